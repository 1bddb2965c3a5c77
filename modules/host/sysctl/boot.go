package sysctl

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

const adminDir = "/etc/sysctl.d"

// settingDirs are the folders that systemd-sysctl reads, the one that wins first.
var settingDirs = []string{adminDir, "/run/sysctl.d", "/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d", "/lib/sysctl.d"}

// setting is a line of a file in sysctl.d.
type setting struct {
	name  string
	value string
	dir   string
	file  string
}

// settings are in the order in which they are read.
type settings []setting

// readBootSettings reads the settings as systemd-sysctl does: the files in the order of
// their names, and of those with one name only that in the first folder.
func readBootSettings(ctx context.Context, view *tool.View) (settings, error) {
	dirByFile := map[string]string{}
	for _, dir := range slices.Backward(settingDirs) {
		place, err := view.Find("name", dir)
		if err != nil {
			return nil, err
		}
		err = view.Children(place, func(file string, _ *hostfs.Place) error {
			if tool.IsConfFile(file) {
				dirByFile[file] = dir
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	var all settings
	for _, file := range slices.Sorted(maps.Keys(dirByFile)) {
		dir := dirByFile[file]
		text, err := view.Text(ctx, dir+"/"+file)
		if err != nil {
			return nil, err
		}
		all = append(all, parseSettings(dir, file, text)...)
	}
	return all, nil
}

func parseSettings(dir, file, text string) settings {
	var all settings
	for line := range strings.Lines(text) {
		name, value, assigns := strings.Cut(line, "=")
		// A "-" in front only tells systemd to ignore a failure.
		name = strings.TrimPrefix(strings.TrimSpace(name), "-")
		if assigns && namePattern().MatchString(name) {
			all = append(all, setting{name: canonical(name), value: trimValue(value), dir: dir, file: file})
		}
	}
	return all
}

// writes gives those of the settings for some parameters that systemd writes, in its order. It writes each
// parameter once: in the turn of its last setting, or of the one before if that has the very same text.
func (all settings) writes(names []string) settings {
	var writes settings
	for _, s := range all {
		if !slices.Contains(names, s.name) {
			continue
		}
		earlier := slices.IndexFunc(writes, func(w setting) bool { return w.name == s.name })
		if earlier >= 0 && writes[earlier].value == s.value {
			continue
		}
		if earlier >= 0 {
			writes = slices.Delete(writes, earlier, earlier+1)
		}
		writes = append(writes, s)
	}
	return writes
}

// outcome gives the value that a parameter is left with at boot, and the file that has the last word on it.
// isSet is false if no file names the parameter itself.
func (all settings) outcome(name string) (last setting, isSet bool) {
	names := []string{name}
	byCause := map[string]coupling{}
	for _, c := range couplings(name) {
		// A value of the parameter's own outlasts a default.
		if c.how != setsDefault {
			names = append(names, c.cause)
			byCause[c.cause] = c
		}
	}
	for _, s := range all.writes(names) {
		c := byCause[s.name]
		switch {
		case s.name == name:
			last = s
			isSet = true
		case c.onlyOnChange && isZero(s.value):
			// The cause is 0 at boot, so this write changes nothing.
		default:
			last = setting{name: name, value: c.result(s.value), dir: s.dir, file: s.file}
		}
	}
	return last, isSet
}

// without leaves out the files of some names.
func (all settings) without(files []string) settings {
	return slices.DeleteFunc(slices.Clone(all), func(s setting) bool { return slices.Contains(files, s.file) })
}

// with adds a file to /etc/sysctl.d.
func (all settings) with(file, text string) settings {
	joined := slices.Concat(all, parseSettings(adminDir, file, text))
	slices.SortStableFunc(joined, func(a, b setting) int { return cmp.Compare(a.file, b.file) })
	return joined
}
