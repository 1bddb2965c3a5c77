package dnf

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/shellscan"
)

// addScripts reads those that are in the shell's language. One without a text only runs its program, such as ldconfig.
func addScripts(contents *packages.Contents, scripts []scriptlet) {
	for _, s := range scripts {
		contents.Scripted = true
		if s.text == "" {
			contents.Script.Add(shellscan.OfCall([]string{s.program}))
			continue
		}
		script, err := shellscan.Parse(s.text, nil)
		if err != nil || !shellscan.IsShell([]byte("#!"+s.program)) {
			contents.Opaque = true
			continue
		}
		contents.Script.Add(script)
	}
}

// readUnits finds the units that a first install enables and starts. An upgrade leaves that as it is.
func readUnits(ctx context.Context, view *tool.View, operations []packages.Operation, all []packages.Contents) error {
	rules, err := readPresets(ctx, view, all)
	for i, op := range operations {
		if op.From != "" {
			continue
		}
		contents := &all[i]
		for _, call := range contents.Script.Calls {
			verb, units := unitCall(call)
			switch verb {
			case "preset", "install-system-units":
				contents.Enables = append(contents.Enables, slices.DeleteFunc(units, rules.disable)...)
			case "enable":
				contents.Enables = append(contents.Enables, units...)
			}
			starts := verb == "start" || verb == "restart" || (verb == "enable" && slices.Contains(call, "--now"))
			if starts {
				contents.Starts = append(contents.Starts, units...)
			}
		}
		contents.Enables = slices.DeleteFunc(contents.Enables, func(unit string) bool { return isStatic(unit, contents.Files) })
	}
	return err
}

// unitCall gives the verb and the units of a call of systemctl, or of the helper that the macros of systemd use.
func unitCall(call []string) (verb string, units []string) {
	program := path.Base(call[0])
	isForSystem := !slices.Contains(call, "--user") && !slices.Contains(call, "--global")
	words := slices.DeleteFunc(slices.Clone(call[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	if (program != "systemctl" && program != "systemd-update-helper") || !isForSystem || len(words) < 2 {
		return "", nil
	}
	for _, unit := range words[1:] {
		if path.Ext(unit) == "" {
			unit += ".service"
		}
		if !strings.Contains(unit, shellscan.Unknown) {
			units = append(units, unit)
		}
	}
	return words[0], units
}

// isStatic reports whether a unit is among some files, and has nothing by which to enable it.
func isStatic(unit string, files []packages.File) bool {
	return slices.ContainsFunc(files, func(file packages.File) bool {
		isUnit := strings.HasSuffix(file.Path, "/systemd/system/"+unit) && file.Node.Is(hostfs.File)
		return isUnit && !strings.Contains(string(file.Node.Content.Bytes), "[Install]")
	})
}

// presetDirs hold systemd's policy on new units. A file in a later one takes the place of one of the same name.
var presetDirs = []string{"/usr/lib/systemd/system-preset", "/usr/local/lib/systemd/system-preset", "/etc/systemd/system-preset"}

func isPreset(file string) bool {
	return slices.Contains(presetDirs, path.Dir(file)) && strings.HasSuffix(file, ".preset")
}

// presets are the lines of that policy, in order, each as a verb and a pattern.
type presets [][]string

// disable reports whether the first line that matches a unit keeps it from being enabled.
func (p presets) disable(unit string) bool {
	for _, rule := range p {
		matches, _ := path.Match(rule[1], unit) // A pattern that is not valid matches nothing.
		if matches {
			return rule[0] != "enable"
		}
	}
	return false
}

// readPresets reads the policy as it is once some packages are installed.
func readPresets(ctx context.Context, view *tool.View, all []packages.Contents) (presets, error) {
	byName := map[string]string{}
	for _, dir := range presetDirs {
		paths, err := ListFiles(view, dir, ".preset")
		if err != nil {
			return nil, err
		}
		for _, file := range paths {
			byName[path.Base(file)], err = view.Text(ctx, file)
			if err != nil {
				return nil, err
			}
		}
		for _, contents := range all {
			for _, file := range contents.Files {
				if path.Dir(file.Path) == dir && isPreset(file.Path) && file.Node.Is(hostfs.File) {
					byName[path.Base(file.Path)] = string(file.Node.Content.Bytes)
				}
			}
		}
	}
	var rules presets
	for _, name := range lists.SortedKeys(byName) {
		for line := range strings.Lines(byName[name]) {
			fields := strings.Fields(line)
			if len(fields) >= 2 && slices.Contains([]string{"enable", "disable", "ignore"}, fields[0]) {
				rules = append(rules, fields)
			}
		}
	}
	return rules, nil
}
