package sysctl

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// setting is the value that a parameter gets at boot, and the file that has the last word on it.
type setting struct{ value, dir, file string }

// readBoot reads the settings as systemd-sysctl does: the files in the order of
// their names, and of those with one name only that in the first folder.
func readBoot(ctx context.Context, p *fileplan.Planner) (map[string]setting, error) {
	settings := map[string]setting{}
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
			for line := range strings.Lines(text) {
				key, value, ok := strings.Cut(line, "=")
				if key = strings.TrimPrefix(strings.TrimSpace(key), "-"); ok && namePattern().MatchString(key) {
					settings[canonical(key)] = setting{tidy(value), dirs[name], name}
				}
			}
		}
		return nil
	})
	return settings, err
}
