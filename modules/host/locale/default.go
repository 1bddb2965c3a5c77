package locale

import (
	"context"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// The files that hold the system's locale. From Debian 13 on, the first is a link to the second.
const (
	debianSettings  = "/etc/default/locale"
	systemdSettings = "/etc/locale.conf"
)

// settings is one of those files.
type settings struct{ path, text string }

// readSettings gives the files that exist, or else the one that this system would read.
func readSettings(ctx context.Context, view *tool.View) ([]settings, error) {
	var all []settings
	seen := map[string]bool{}
	for _, path := range []string{systemdSettings, debianSettings} {
		place, err := view.Find("default", path)
		if err != nil {
			return nil, err
		}
		if place.Node == nil || seen[place.Path] {
			continue
		}
		seen[place.Path] = true
		text, err := view.KnownText(ctx, path)
		if err != nil {
			return nil, err
		}
		all = append(all, settings{path: path, text: text})
	}
	switch {
	case all != nil:
		return all, nil
	case view.System.IsFile("/etc/debian_version"):
		return []settings{{path: debianSettings}}, nil
	}
	return []settings{{path: systemdSettings}}, nil
}

var assignment = tool.Pattern(`^(\s*(?:export\s+)?(\w+)=["']?)([^"'\s#]*)(.*)$`)

// find gives the last line that sets a variable, or -1, and the text before, of and after its value.
func find(lines *tool.Lines, variable string) (line int, before, value, after string) {
	for i := lines.Len() - 1; i >= 0; i-- {
		parts := assignment().FindStringSubmatch(lines.At(i))
		if parts != nil && parts[2] == variable {
			return i, parts[1], parts[3], parts[4]
		}
	}
	return -1, "", "", ""
}

func (s settings) value(variable string) string {
	_, _, value, _ := find(tool.SplitLines(s.text), variable)
	return value
}

func (s settings) lang() string { return s.value("LANG") }

func (s settings) withLang(name string) string {
	lines := tool.SplitLines(s.text)
	line, before, _, after := find(lines, "LANG")
	if line < 0 {
		lines.Insert(lines.Len(), "LANG="+name)
	} else {
		lines.Set(line, before+name+after)
	}
	return lines.String()
}

func planDefault(ctx context.Context, o *tool.Outline, installed *inventory, it *item) error {
	name := it.Spec.Name
	// Some programs look for just this spelling.
	base, codeset, modifier := split(name)
	if strings.HasSuffix(normal(base+"."+codeset), ".utf8") {
		name = base + ".UTF-8" + modifier
	}
	label := "default"
	for _, s := range installed.settings {
		overriding := s.value("LC_ALL")
		if overriding != "" && normal(overriding) != normal(name) {
			o.Plan.Notice = s.path + " also sets LC_ALL to " + overriding + ", which overrides the default"
		}
		if normal(s.lang()) == normal(name) {
			continue
		}
		o.Show(label, s.lang(), name)
		label = "default in " + debianSettings
		if err := o.Write(ctx, &it.Step.Files, s.path, s.withLang(name)); err != nil {
			return err
		}
	}
	return nil
}
