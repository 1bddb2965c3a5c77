package service

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// isMask reports whether a unit's path leads to /dev/null or to an empty file.
func isMask(place *hostfs.Place) bool {
	isEmptyFile := tool.IsKnown(place.Node) && place.Node.Content.Size == 0
	return place.Path == "/dev/null" || isEmptyFile
}

// planUnmask plans `masked: false`. The rest of the plan then sees the unit that is behind the mask.
func (d *draft) planUnmask(ctx context.Context) error {
	if !d.unit.masked() || !tool.IsFalse(d.Spec.Masked) {
		return nil
	}
	d.showChange("masked", "true", "false")
	d.addCall("unmask")
	d.addCall("unmask", "--runtime")
	d.unmasks = true
	return d.lookBehindMask(ctx)
}

func (d *draft) lookBehindMask(ctx context.Context) error {
	u := &d.unit
	u.loadState = "not-found"
	u.fileState = ""
	u.fragmentPath = ""
	lifted := []string{d.files.adminDir + "/" + u.id, d.files.runtimeDir + "/" + u.id}
	for _, path := range unitPaths(u.id, slices.Concat(d.files.unitDirs, []string{d.files.generatedDir})) {
		place, err := d.files.Find("name", path)
		switch {
		case err != nil:
			return err
		case place.Node == nil:
			continue
		case isMask(place) && slices.Contains(lifted, path):
			continue
		case isMask(place):
			// This counts as a missing prerequisite, since earlier work may yet remove that mask.
			return &modules.Failure{
				Field:   "masked",
				Missing: d.files.key(d.name),
				Message: fmt.Sprintf("%s is masked by %s, which `systemctl unmask %[1]s` leaves in place", d.name, path),
			}
		case d.files.isGenerated(path):
			u.loadState = "loaded"
			u.fileState = "generated"
			return nil
		}
		d.behindMask = place
		return d.files.predict(ctx, u, place)
	}
	return d.files.updateWithoutFile(u)
}

// planMask plans `masked: true`. A mask that is only for this boot does not count.
func (d *draft) planMask() error {
	u := &d.unit
	maskedForGood := u.masked() && u.fileState != "masked-runtime"
	if !tool.IsTrue(d.Spec.Masked) || maskedForGood {
		return nil
	}
	place, err := d.files.FindNoFollow("name", d.files.adminDir+"/"+u.id)
	if err != nil {
		return err
	}
	dir := filepath.Dir(u.fragmentPath)
	switch {
	case place.Node != nil:
		return modules.Fail("masked",
			"a mask would take the place of %s; remove that file first if it is not needed", place.Path)
	case dir == d.files.generatedDir+".early":
		return modules.Fail("masked", "%s outranks a mask; change what it is generated from", u.fragmentPath)
	case dir == d.files.transientDir && d.Spec.Status != statusStopped:
		return modules.Fail("masked",
			"%s is transient, which outranks a mask for as long as it lasts; add `status: stopped`", d.name)
	case dir == d.files.transientDir:
		// A transient unit that has failed would outlast its stop.
		d.addCall("reset-failed")
	}
	d.showChange("masked", "false", "true")
	d.addCall("mask")
	return nil
}
