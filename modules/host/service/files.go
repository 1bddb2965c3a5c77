package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// disk is the unit files as pending work would leave them. systemd's own view may be older.
type disk struct {
	*fileplan.Planner
	env modules.Env
}

func (d disk) pending(place *hostfs.Place) bool {
	_, ok := d.env.Pending.Get(fileplan.Key(place.Path))
	return ok
}

// fragment finds the file that defines a unit, or nil.
func (d disk) fragment(unit string) (*hostfs.Place, error) {
	for _, name := range fileNames(unit) {
		for _, dir := range unitDirs {
			if place, err := d.Locate("name", dir+"/"+name, true, true); err != nil || place.Node != nil {
				return place, err
			}
		}
	}
	return nil, nil
}

// update brings what systemd says of a unit in line with the files.
func (d disk) update(ctx context.Context, u *unit) error {
	place, err := d.fragment(u.id)
	if err != nil {
		return err
	}
	switch {
	case place == nil && slices.ContainsFunc(unitDirs, func(dir string) bool { return strings.HasPrefix(u.fragment, dir+"/") }):
		u.load, u.stale = "not-found", true
	case place == nil || place.Node.Type != hostfs.File:
	case d.pending(place) || u.missing() || u.stale:
		if err := d.describe(ctx, u, place.Node); err != nil {
			return err
		}
	}
	for _, name := range fileNames(u.id) {
		dir, err := d.Locate("name", adminDir+"/"+name+".d", true, true)
		if err != nil {
			return err
		}
		u.stale = u.stale || len(d.env.Pending.Children(fileplan.Key(dir.Path+"/"))) > 0
		if dir.Node == nil || u.load != "loaded" || isTemplate(u.id) {
			continue
		}
		// systemd does not notice a folder of drop-ins that is new.
		entries, _ := d.View.List(dir.Path, dir.Node)                      // a folder that cannot be read is left to systemd's own answer
		known := strings.ReplaceAll(strings.Join(u.dropIns, " "), `\`, "") // systemctl quotes odd names for the shell
		for _, entry := range entries {
			if strings.HasSuffix(entry, ".conf") && entry[0] != '.' && !strings.Contains(known, "/"+strings.ReplaceAll(entry, `\`, "")) {
				file, err := d.Locate("name", dir.Path+"/"+entry, true, true)
				u.stale = u.stale || err == nil && file.Node != nil && file.Node.Type == hostfs.File
			}
		}
	}
	return nil
}

// describe predicts what systemd will make of a file that it has not read yet.
func (d disk) describe(ctx context.Context, u *unit, file *hostfs.Node) error {
	u.stale = true
	if u.masked() {
		return nil
	}
	u.load = "loaded"
	installable := true
	if !file.Content.Unknown && file.Content.URL == "" {
		opener := content.Opener{CacheDir: d.env.CacheDir}
		defer opener.Close()
		data, err := opener.ReadAll(ctx, file.Content)
		if err != nil {
			return err
		}
		keys := map[string]string{}
		for line := range strings.Lines(string(data)) {
			key, value, _ := strings.Cut(line, "=")
			keys[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		installable = keys["WantedBy"]+keys["RequiredBy"]+keys["UpheldBy"]+keys["Alias"] != ""
		u.canReload = keys["ExecReload"] != "" || keys["Type"] == "notify-reload" || u.canReload && u.dropIns != nil
		if u.dropIns == nil {
			u.oneshot, u.remains = keys["Type"] == "oneshot", affirms(keys["RemainAfterExit"])
			if u.serves = ""; strings.HasSuffix(u.id, ".socket") && !affirms(keys["Accept"]) {
				u.serves = cmp.Or(keys["Service"], withActivated(u.id)[1])
			}
		}
	}
	switch {
	case u.fileState != "" && u.fileState != "static" && u.fileState != "disabled" && u.fileState != "bad":
	case installable:
		u.fileState = "disabled"
	case u.dropIns == nil:
		u.fileState = "static"
	}
	return nil
}

func affirms(value string) bool {
	return slices.Contains([]string{"1", "y", "yes", "t", "true", "on"}, strings.ToLower(value))
}
