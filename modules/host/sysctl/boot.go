package sysctl

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// setting is a line of a file in sysctl.d.
type setting struct{ name, value, dir, file string }

// settings are in the order in which they are read.
type settings []setting

// readBoot reads the settings as systemd-sysctl does: the files in the order of
// their names, and of those with one name only that in the first folder.
func readBoot(ctx context.Context, p *fileplan.Planner) (settings, error) {
	var all settings
	_, err := p.Draft(&fileplan.Step{}, func(d *fileplan.Draft) error {
		dirs := map[string]string{}
		for _, dir := range slices.Backward([]string{adminDir, "/run/sysctl.d", "/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d", "/lib/sysctl.d"}) {
			place, err := d.Locate("name", dir, true, true)
			if err == nil {
				err = d.Children(place, func(name string, _ *hostfs.Place) error {
					dirs[name] = dir
					return nil
				})
			}
			if err != nil {
				return err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(dirs)) {
			if !strings.HasSuffix(name, ".conf") || name[0] == '.' {
				continue
			}
			text, err := tool.Settings(ctx, d, dirs[name]+"/"+name)
			if err != nil {
				return err
			}
			all = append(all, parseSettings(dirs[name], name, text)...)
		}
		return nil
	})
	return all, err
}

func parseSettings(dir, file, text string) settings {
	var all settings
	for line := range strings.Lines(text) {
		key, value, assigns := strings.Cut(line, "=")
		key = strings.TrimPrefix(strings.TrimSpace(key), "-")
		if assigns && namePattern().MatchString(key) {
			all = append(all, setting{canonical(key), tidy(value), dir, file})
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
// It reports false if no file names the parameter itself.
func (all settings) outcome(name string) (last setting, named bool) {
	names := []string{name}
	byCause := map[string]coupling{}
	for _, c := range couplings(name) {
		if c.how != seeds { // a value of its own outlasts the default
			names = append(names, c.cause)
			byCause[c.cause] = c
		}
	}
	for _, s := range all.writes(names) {
		c := byCause[s.name]
		switch {
		case s.name == name:
			last, named = s, true
		case c.onlyOnChange && isZero(s.value): // which is what it has at boot
		default:
			last = setting{name, c.result(s.value), s.dir, s.file}
		}
	}
	return last, named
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
