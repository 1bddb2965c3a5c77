package kernelmodule

import (
	"context"
	"path"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

const (
	loadDir    = "/etc/modules-load.d"
	optionsDir = "/etc/modprobe.d"
)

func loadFile(name string) string    { return loadDir + "/trueup-" + name + ".conf" }
func optionsFile(name string) string { return optionsDir + "/trueup-" + name + ".conf" }

// directive is what one line of a file says about a module.
type directive struct {
	file string
	// verb is "blacklist", "install" or "options", as in modprobe.d, or "load" for a line of modules-load.d.
	verb, rest string
}

// directives are those about one module, in the order in which they are read.
type directives []directive

// readBoot gives the directives of each module.
func readBoot(ctx context.Context, view *tool.View) (map[string]directives, error) {
	all := map[string]directives{}
	err := eachLine(ctx, view, "modules-load.d", func(file, line string) {
		name := canonical(strings.Fields(line)[0])
		all[name] = append(all[name], directive{file: file, verb: "load"})
	})
	if err != nil {
		return nil, err
	}
	err = eachLine(ctx, view, "modprobe.d", func(file, line string) {
		parts := directivePattern().FindStringSubmatch(line)
		if parts != nil {
			name := canonical(parts[2])
			all[name] = append(all[name], directive{file: file, verb: parts[1], rest: parts[3]})
		}
	})
	return all, err
}

var directivePattern = tool.Pattern(`^(blacklist|install|options)\s+(\S+)\s*(.*)$`)

// eachLine visits the lines that are not blank or comments, in the files of all the folders that have a name.
// The files go by their names, and one in /etc hides those of its name elsewhere.
func eachLine(ctx context.Context, view *tool.View, folder string, visit func(file, line string)) error {
	files := map[string]string{}
	for _, prefix := range []string{"/lib/", "/usr/lib/", "/usr/local/lib/", "/etc/"} {
		names, err := view.Names(prefix + folder)
		if err != nil {
			return err
		}
		for _, name := range names {
			if tool.IsConfFile(name) {
				files[name] = prefix + folder + "/" + name
			}
		}
	}
	for _, name := range lists.SortedKeys(files) {
		text, err := readConf(ctx, view, files[name])
		if err != nil {
			return err
		}
		for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && line[0] != ';' {
				visit(files[name], line)
			}
		}
	}
	return nil
}

// readConf gives no text for what is not a file, such as a link to /dev/null.
func readConf(ctx context.Context, view *tool.View, file string) (string, error) {
	place, err := view.Find("name", file)
	if err != nil || !place.Node.Is(hostfs.File) {
		return "", err
	}
	return view.KnownText(ctx, file)
}

// without leaves out a module's own files.
func (all directives) without(name string) directives {
	var others directives
	for _, d := range all {
		if d.file != loadFile(name) && d.file != optionsFile(name) {
			others = append(others, d)
		}
	}
	return others
}

// first gives the earliest directive with a verb. Its file is empty if there is none.
func (all directives) first(verb string) directive {
	for _, d := range all {
		if d.verb == verb {
			return d
		}
	}
	return directive{}
}

// disabledBy names the file that has modprobe do nothing in place of loading the module, if one does.
func (all directives) disabledBy() string {
	install := all.first("install")
	program, _, _ := strings.Cut(install.rest, " ")
	if path.Base(program) == "true" || path.Base(program) == "false" {
		return install.file
	}
	return ""
}

// status words what becomes of the module at boot. It is empty if nothing is said.
func (all directives) status() string {
	isBlacklisted := all.first("blacklist").file != ""
	switch {
	case all.disabledBy() != "":
		return string(disabled)
	case isBlacklisted:
		return string(blacklisted)
	case all.first("load").file != "":
		return "loaded"
	}
	return ""
}

// setting is the value of a parameter, and the file that has the last word on it.
type setting struct{ value, file string }

// parameters gives the settings by the canonical names of their parameters.
func (all directives) parameters() map[string]setting {
	settings := map[string]setting{}
	for _, d := range all {
		if d.verb != "options" {
			continue
		}
		for name, value := range parseParameters(d.rest) {
			settings[name] = setting{value: value, file: d.file}
		}
	}
	return settings
}

var word = tool.Pattern(`(?:[^\s"]|"[^"]*")+`)

// parseParameters reads NAME=VALUE words as the kernel does. A name alone is a flag that is set.
func parseParameters(text string) map[string]string {
	values := map[string]string{}
	for _, found := range word().FindAllString(text, -1) {
		name, value, hasValue := strings.Cut(strings.ReplaceAll(found, `"`, ""), "=")
		if !hasValue {
			value = "1"
		}
		values[canonical(name)] = value
	}
	return values
}

// parameterWords spells parameters for modprobe and its files.
func parameterWords(parameters map[string]string) []string {
	var words []string
	for _, name := range lists.SortedKeys(parameters) {
		value := parameters[name]
		if strings.ContainsAny(value, " \t") {
			value = `"` + value + `"`
		}
		words = append(words, name+"="+value)
	}
	return words
}
