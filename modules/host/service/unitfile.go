package service

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// settings are what a unit's file and drop-ins say: for each key, its values in order.
type settings map[string][]string

// add reads one more file. An empty value drops those before it.
func (s settings) add(text string) {
	unwrapped := strings.ReplaceAll(text+"\n", "\\\n", " ")
	for line := range strings.Lines(unwrapped) {
		key, value, assigns := strings.Cut(line, "=")
		if !assigns {
			continue
		}
		key = strings.TrimSpace(key)
		value = strings.TrimSpace(value)
		switch {
		case value != "":
			s[key] = append(s[key], value)
		case strings.HasPrefix(key, "Listen"): // A socket has one list for the addresses of all types.
			maps.DeleteFunc(s, func(other string, _ []string) bool { return strings.HasPrefix(other, "Listen") })
		default:
			delete(s, key)
		}
	}
}

// last is the value that counts for a key that takes one.
func (s settings) last(key string) string {
	values := s[key]
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

func (s settings) isTrue(key string) bool {
	return slices.Contains([]string{"1", "y", "yes", "t", "true", "on"}, strings.ToLower(s.last(key)))
}

// words gives the items of the lists that some keys hold.
func (s settings) words(keys ...string) []string {
	var words []string
	for _, key := range keys {
		for _, value := range s[key] {
			words = append(words, strings.Fields(value)...)
		}
	}
	return words
}

// wantedBy lists the units that start this one once it is enabled.
func (s settings) wantedBy() []string { return s.words("WantedBy", "RequiredBy", "UpheldBy") }

// makesLinks reports whether enabling the unit makes links to the unit itself.
func (s settings) makesLinks() bool { return s.wantedBy() != nil || s["Alias"] != nil }

// needsInstance reports whether a template cannot be enabled as it is: it has no default instance,
// and is wanted by a unit that has no instance to lend it.
func (s settings) needsInstance() bool {
	hasNoInstance := func(name string) bool { return !strings.Contains(name, "@") }
	return s.last("DefaultInstance") == "" && slices.ContainsFunc(s.wantedBy(), hasNoInstance)
}

// also names the units that are enabled and disabled along with the named one.
func (s settings) also(name string) []string {
	stem := strings.TrimSuffix(name, path.Ext(name))
	prefix, instance, _ := strings.Cut(stem, "@")
	instance = cmp.Or(instance, s.last("DefaultInstance"))
	specifiers := strings.NewReplacer("%n", name, "%N", stem, "%p", prefix, "%i", instance)
	var others []string
	for _, word := range s.words("Also") {
		other := specifiers.Replace(word)
		if isUnitName(other) {
			others = append(others, other)
		}
	}
	return others
}

// readSettings reads a unit's file, and the drop-ins that bear its name.
func (f unitFiles) readSettings(ctx context.Context, name string, file *hostfs.Place) (settings, error) {
	dropIns, err := f.listDropIns(name)
	if err != nil {
		return nil, err
	}
	s := settings{}
	for _, path := range append([]string{file.Path}, dropIns...) {
		text, err := f.Text(ctx, path)
		if err != nil {
			return nil, err
		}
		s.add(text)
	}
	return s, nil
}

// Setting gives the values that one of the system's units has for a key, in its files as pending work leaves them.
func Setting(ctx context.Context, view *tool.View, name, key string) ([]string, error) {
	f := unitFiles{view, systemLayout()}
	f.unitDirs = slices.Insert(f.unitDirs, 2, f.generatedDir)
	file, err := f.find(name)
	if err != nil || file == nil {
		return nil, err
	}
	s, err := f.readSettings(ctx, name, file)
	return s[key], err
}

// listDropIns gives a unit's drop-ins in the order of their names. Of those with one name only the first counts.
func (f unitFiles) listDropIns(name string) ([]string, error) {
	pathByFile := map[string]string{}
	collect := func(file string, place *hostfs.Place) error {
		if tool.IsConfFile(file) && pathByFile[file] == "" {
			pathByFile[file] = place.Path
		}
		return nil
	}
	for _, dir := range f.unitDirs {
		for _, folder := range dropInFolders(name) {
			place, err := f.Find("name", dir+"/"+folder)
			if err != nil {
				return nil, err
			}
			if err := f.Children(place, collect); err != nil {
				return nil, err
			}
		}
	}
	var paths []string
	for _, file := range slices.Sorted(maps.Keys(pathByFile)) {
		paths = append(paths, pathByFile[file])
	}
	return paths, nil
}
