package kernelmodule

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// loadedModule is a line of /proc/modules.
type loadedModule struct {
	// uses counts all that holds it, and holders names the modules among that.
	uses    int
	holders []string
}

// reader is what the plans of one call share. Each part is read when it is first needed.
type reader struct {
	view    *tool.View
	boot    func() (map[string]directives, error)
	loaded  func() (map[string]loadedModule, error)
	builtIn func() (map[string][]string, error)
	// available gives each module that the running kernel can load, with those that it needs.
	available func() (map[string][]string, error)
}

func (k kind) newReader(ctx context.Context, view *tool.View) *reader {
	return &reader{
		view:      view,
		boot:      sync.OnceValues(func() (map[string]directives, error) { return readBoot(ctx, view) }),
		loaded:    sync.OnceValues(func() (map[string]loadedModule, error) { return readLoaded(k.system) }),
		builtIn:   sync.OnceValues(func() (map[string][]string, error) { return readIndex(ctx, view, "modules.builtin") }),
		available: sync.OnceValues(func() (map[string][]string, error) { return readIndex(ctx, view, "modules.dep") }),
	}
}

func readLoaded(system *tool.System) (map[string]loadedModule, error) {
	data, err := system.ReadFile("/proc/modules")
	all := map[string]loadedModule{}
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		uses, _ := strconv.Atoi(fields[2]) // A kernel that cannot unload has "-".
		holders := slices.DeleteFunc(strings.Split(fields[3], ","), func(holder string) bool { return holder == "" || holder == "-" })
		all[fields[0]] = loadedModule{uses: uses, holders: holders}
	}
	return all, tool.IgnoreNotExist(err) // A kernel without modules has no list.
}

// modulesDir holds those of the running kernel.
func modulesDir(system *tool.System) (string, error) {
	release, err := system.ReadFile("/proc/sys/kernel/osrelease")
	return "/lib/modules/" + strings.TrimSpace(string(release)), err
}

func readModulesFile(ctx context.Context, view *tool.View, name string) (string, error) {
	dir, err := modulesDir(view.System)
	if err != nil {
		return "", err
	}
	return view.KnownText(ctx, dir+"/"+name)
}

// readIndex reads a list of the files of modules, each perhaps with others after a colon, and gives their names.
func readIndex(ctx context.Context, view *tool.View, index string) (map[string][]string, error) {
	text, err := readModulesFile(ctx, view, index)
	all := map[string][]string{}
	for line := range strings.Lines(text) {
		var names []string
		for _, file := range strings.Fields(line) {
			name, _, _ := strings.Cut(path.Base(file), ".")
			names = append(names, canonical(name))
		}
		if names != nil {
			all[names[0]] = names[1:]
		}
	}
	return all, err
}

// aliasTarget gives the module that a name stands for, if it is an alias.
func aliasTarget(ctx context.Context, view *tool.View, name string) (string, error) {
	text, err := readModulesFile(ctx, view, "modules.alias")
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) == 3 && canonical(words[1]) == name {
			return words[2], nil
		}
	}
	return "", err
}

// isBuiltIn reports whether a module that is not loaded is part of the kernel. A container has only /sys to tell by.
func (r *reader) isBuiltIn(name string) (bool, error) {
	_, err := r.view.System.Stat("/sys/module/" + name)
	if err == nil && !r.view.System.IsFile("/sys/module/"+name+"/initstate") {
		return true, nil
	}
	builtIn, err := r.builtIn()
	_, isListed := builtIn[name]
	return isListed, err
}

// isSameValue reports whether two spellings give a parameter one value. The kernel reports a flag as Y or N.
func isSameValue(a, b string) bool { return a == b || plainValue(a) == plainValue(b) }

func plainValue(value string) string {
	switch strings.ToLower(value) {
	case "y", "yes", "on", "true":
		return "1"
	case "n", "no", "off", "false":
		return "0"
	}
	number, err := strconv.ParseInt(value, 0, 64)
	if err != nil {
		return value
	}
	return strconv.FormatInt(number, 10)
}
