package service

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// unitFiles is the units' files as pending work would leave them. What systemd says of a unit may be older.
type unitFiles struct {
	*tool.View
	*layout
}

// find gives the file that defines a unit, or nil.
func (f unitFiles) find(name string) (*hostfs.Place, error) {
	for _, path := range unitPaths(name, f.unitDirs) {
		place, err := f.Find("name", path)
		if err != nil || place.Node != nil {
			return place, err
		}
	}
	return nil, nil
}

// update brings what systemd says of a unit in line with the files.
func (f unitFiles) update(ctx context.Context, u *unit) error {
	file, err := f.find(u.id)
	if err != nil {
		return err
	}
	if file == nil {
		err = f.updateWithoutFile(u)
	} else {
		err = f.updateFromFile(ctx, u, file)
	}
	if err != nil {
		return err
	}
	changed, err := f.dropInsChanged(u)
	if err != nil {
		return err
	}
	if changed {
		u.needsDaemonReload = true
	}
	return nil
}

func (f unitFiles) updateFromFile(ctx context.Context, u *unit, file *hostfs.Place) error {
	if file.Node.Type != hostfs.File {
		return nil
	}
	if f.IsPending(file.Path) {
		u.needsDaemonReload = true
	}
	systemdIsBehind := u.needsDaemonReload || u.missing()
	if u.masked() || !systemdIsBehind {
		return nil
	}
	u.needsDaemonReload = true
	if err := f.predict(ctx, u, file); err != nil {
		return err
	}
	return f.afterInstall(u, file)
}

// afterInstall gives a unit the state that the install of its package is to leave it in.
func (f unitFiles) afterInstall(u *unit, file *hostfs.Place) error {
	effect, isShipped := f.Pending.Get(f.key(u.id))
	if !isShipped || effect.Value == nil {
		return nil
	}
	var shipped tool.ShippedUnit
	if err := json.Unmarshal(effect.Value, &shipped); err != nil {
		return err
	}
	u.needsDaemonReload = file.Node.Content.SHA256 != shipped.SHA256
	// An upgrade leaves a unit as it finds it.
	if u.fragmentPath != "" {
		return nil
	}
	u.mayRunOrNot = shipped.Unsure
	if shipped.Enabled {
		u.fileState = "enabled"
	}
	if shipped.Running && !u.exitsWhenDone() {
		u.activeState = "active"
	}
	return nil
}

// updateWithoutFile is update for a unit that no file defines: it is generated, is made from an init script, or is gone.
func (f unitFiles) updateWithoutFile(u *unit) error {
	hadFile := slices.Contains(f.unitDirs, filepath.Dir(u.fragmentPath))
	if !hadFile && !u.missing() && !u.isScript() {
		if u.sourcePath != "" && f.IsPending(u.sourcePath) {
			u.needsDaemonReload = true
		}
		return nil
	}
	script, err := f.findScript(u.id)
	switch {
	case err != nil:
		return err
	case script != "":
		if u.sourcePath != script || f.IsPending(script) {
			u.needsDaemonReload = true
		}
		u.loadState = "loaded"
		u.sourcePath = script
		u.fileState = scriptState(f.System, script)
	case !u.missing():
		u.loadState = "not-found"
		u.needsDaemonReload = true
	}
	return nil
}

// dropInsChanged reports whether a unit has drop-ins that systemd has not read. systemd does not notice a new folder of them.
func (f unitFiles) dropInsChanged(u *unit) (bool, error) {
	changed := false
	for _, folder := range dropInFolders(u.id) {
		dir, err := f.Find("name", f.adminDir+"/"+folder)
		if err != nil {
			return false, err
		}
		if f.HasPendingIn(dir.Path) || f.hasUnreadDropIn(u, dir) {
			changed = true
		}
	}
	return changed, nil
}

// hasUnreadDropIn looks in one folder. What cannot be read is left to systemd's own answer.
func (f unitFiles) hasUnreadDropIn(u *unit, dir *hostfs.Place) bool {
	if !tool.Is(dir.Node, hostfs.Dir) || !u.loaded() || isTemplate(u.id) {
		return false
	}
	// systemctl quotes odd names for the shell, so names are compared without their backslashes.
	unquote := func(text string) string { return strings.ReplaceAll(text, `\`, "") }
	known := unquote(strings.Join(u.dropInPaths, " "))
	names, _ := f.Planner.View.List(dir.Path, dir.Node)
	for _, name := range names {
		if !tool.IsConfFile(name) || strings.Contains(known, "/"+unquote(name)) {
			continue
		}
		file, err := f.Find("name", dir.Path+"/"+name)
		if err == nil && tool.Is(file.Node, hostfs.File) {
			return true
		}
	}
	return false
}

// predict fills in what systemd will make of a file that it has not read yet.
func (f unitFiles) predict(ctx context.Context, u *unit, file *hostfs.Place) error {
	u.loadState = "loaded"
	u.sourcePath = ""
	isLinked := u.enabled() || strings.HasPrefix(u.fileState, "linked")
	if !isLinked {
		u.fileState = "disabled" // planEnabled finds out whether it is static.
	}
	if !tool.IsKnown(file.Node) {
		return nil
	}
	s, err := f.readSettings(ctx, u.id, file)
	if err != nil {
		return err
	}
	// A drop-in that is not under the unit's own name is not read here, and may be what lets it reload.
	reloadsByDropIn := u.canReload && u.dropInPaths != nil
	u.canReload = s["ExecReload"] != nil || s.last("Type") == "notify-reload" || reloadsByDropIn
	u.oneshot = s.last("Type") == "oneshot"
	u.remainAfterExit = s.isTrue("RemainAfterExit")
	u.refusesStart = s.isTrue("RefuseManualStart")
	u.refusesStop = s.isTrue("RefuseManualStop")
	u.socketService = ""
	if strings.HasSuffix(u.id, ".socket") && !s.isTrue("Accept") {
		u.socketService = cmp.Or(s.last("Service"), activatedBy(u.id))
	}
	return nil
}
