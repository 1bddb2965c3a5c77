package service

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// disk is the unit files as pending work would leave them. systemd's own view may be older.
type disk struct {
	*fileplan.Planner
	env modules.Env
}

func (d disk) pending(path string) bool {
	_, ok := d.env.Pending.Get(fileplan.Key(path))
	return ok
}

// candidates are the paths in some folders that may define a unit, the one that wins first.
func candidates(unit string, dirs []string) []string {
	var paths []string
	for _, name := range fileNames(unit) {
		for _, dir := range dirs {
			paths = append(paths, dir+"/"+name)
		}
	}
	return paths
}

// fragment finds the file that defines a unit, or nil.
func (d disk) fragment(unit string) (*hostfs.Place, error) {
	for _, path := range candidates(unit, unitDirs) {
		place, err := d.Locate("name", path, true, true)
		if err != nil || place.Node != nil {
			return place, err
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
	case place == nil:
		err = d.withoutFile(u)
	case place.Node.Type != hostfs.File:
	case u.masked():
		u.stale = u.stale || d.pending(place.Path)
	case d.pending(place.Path) || u.missing() || u.stale:
		u.stale = true
		err = d.describe(ctx, u, place)
	}
	if err != nil {
		return err
	}
	return d.noticeDropIns(u)
}

// withoutFile is update for a unit that no file defines: it is gone, or is generated.
func (d disk) withoutFile(u *unit) error {
	hadFile := slices.Contains(unitDirs, filepath.Dir(u.fragment))
	if !hadFile && !u.missing() && !u.isScript() {
		u.stale = u.stale || u.source != "" && d.pending(u.source)
		return nil
	}
	script, err := d.script(u.id)
	switch {
	case err != nil:
		return err
	case script != "":
		u.stale = u.stale || u.source != script || d.pending(script)
		u.load, u.source, u.fileState = "loaded", script, scriptState(script)
	case !u.missing():
		u.load, u.stale = "not-found", true
	}
	return nil
}

// noticeDropIns marks a unit as stale for drop-ins that systemd has not read. It does not notice a folder of them that is new.
func (d disk) noticeDropIns(u *unit) error {
	known := strings.ReplaceAll(strings.Join(u.dropIns, " "), `\`, "") // systemctl quotes odd names for the shell
	for _, folder := range dropInFolders(u.id) {
		dir, err := d.Locate("name", adminDir+"/"+folder, true, true)
		if err != nil {
			return err
		}
		u.stale = u.stale || len(d.env.Pending.Children(fileplan.Key(dir.Path+"/"))) > 0
		if dir.Node == nil || dir.Node.Type != hostfs.Dir || u.load != "loaded" || isTemplate(u.id) {
			continue
		}
		entries, _ := d.View.List(dir.Path, dir.Node) // a folder that cannot be read is left to systemd's own answer
		for _, entry := range entries {
			if isDropIn(entry) && !strings.Contains(known, "/"+strings.ReplaceAll(entry, `\`, "")) {
				file, err := d.Locate("name", dir.Path+"/"+entry, true, true)
				u.stale = u.stale || err == nil && file.Node != nil && file.Node.Type == hostfs.File
			}
		}
	}
	return nil
}

// describe predicts what systemd will make of a file that it has not read yet.
func (d disk) describe(ctx context.Context, u *unit, file *hostfs.Place) error {
	u.load, u.source = "loaded", ""
	isLinked := u.isEnabled() || strings.HasPrefix(u.fileState, "linked")
	if !isLinked {
		u.fileState = "disabled" // enablement finds out whether it is static
	}
	if !tool.IsKnown(file.Node) {
		return nil
	}
	s, err := d.settings(ctx, u.id, file)
	if err != nil {
		return err
	}
	u.canReload = s["ExecReload"] != nil || s.last("Type") == "notify-reload" || u.canReload && u.dropIns != nil
	u.oneshot, u.remains = s.last("Type") == "oneshot", s.affirms("RemainAfterExit")
	u.refusesStart, u.refusesStop = s.affirms("RefuseManualStart"), s.affirms("RefuseManualStop")
	u.serves = ""
	if strings.HasSuffix(u.id, ".socket") && !s.affirms("Accept") {
		u.serves = cmp.Or(s.last("Service"), activated(u.id))
	}
	return nil
}
