package service

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// settings are what a unit's file and drop-ins say: for each key, its values in order.
type settings map[string][]string

// add reads one more file. An empty value drops those before it.
func (s settings) add(text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		key, value, assigns := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case !assigns:
		case value == "":
			delete(s, key)
		default:
			s[key] = append(s[key], value)
		}
	}
}

func (s settings) last(key string) string {
	if values := s[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (s settings) affirms(key string) bool {
	return slices.Contains([]string{"1", "y", "yes", "t", "true", "on"}, strings.ToLower(s.last(key)))
}

// words gives the items of the lists that some keys hold.
func (s settings) words(keys ...string) []string {
	var words []string
	for _, key := range keys {
		words = append(words, strings.Fields(strings.Join(s[key], " "))...)
	}
	return words
}

// wanters are the units that start this one once it is enabled.
func (s settings) wanters() []string { return s.words("WantedBy", "RequiredBy", "UpheldBy") }

// hasLinks reports whether enabling the unit makes links to the unit itself.
func (s settings) hasLinks() bool { return s.wanters() != nil || s["Alias"] != nil }

// also names the units that are enabled and disabled along with this one.
func (s settings) also(unit string) []string {
	stem := strings.TrimSuffix(unit, path.Ext(unit))
	prefix, instance, _ := strings.Cut(stem, "@")
	if instance == "" {
		instance = s.last("DefaultInstance")
	}
	specifiers := strings.NewReplacer("%n", unit, "%N", stem, "%p", prefix, "%i", instance)
	var names []string
	for _, word := range s.words("Also") {
		name := specifiers.Replace(word)
		if isUnitName(name) {
			names = append(names, name)
		}
	}
	return names
}

// settings reads a unit's file, and the drop-ins that bear its name.
func (d disk) settings(ctx context.Context, unit string, file *hostfs.Place) (settings, error) {
	s := settings{}
	_, err := d.Draft(&fileplan.Step{}, func(files *fileplan.Draft) error {
		dropIns, err := dropInsOf(files, unit)
		if err != nil {
			return err
		}
		for _, name := range append([]string{file.Path}, dropIns...) {
			text, err := tool.Settings(ctx, files, name)
			if err != nil {
				return err
			}
			s.add(text + "\n")
		}
		return nil
	})
	return s, err
}

// dropInsOf lists a unit's drop-ins in the order of their names. Of those with one name only the first counts.
func dropInsOf(files *fileplan.Draft, unit string) ([]string, error) {
	byName := map[string]string{}
	for _, dir := range unitDirs {
		for _, folder := range dropInFolders(unit) {
			place, err := files.Locate("name", dir+"/"+folder, true, true)
			if err != nil {
				return nil, err
			}
			err = files.Children(place, func(name string, child *hostfs.Place) error {
				if isDropIn(name) && byName[name] == "" {
					byName[name] = child.Path
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	var paths []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		paths = append(paths, byName[name])
	}
	return paths, nil
}

func isDropIn(name string) bool { return strings.HasSuffix(name, ".conf") && name[0] != '.' }

// dropInFolders are the names of the folders that may hold a unit's drop-ins.
func dropInFolders(unit string) []string {
	var folders []string
	for _, name := range fileNames(unit) {
		if len(name+".d") <= maxName {
			folders = append(folders, name+".d")
		}
	}
	return folders
}
