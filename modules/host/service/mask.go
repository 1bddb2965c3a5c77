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

func isMask(place *hostfs.Place) bool {
	return place.Path == "/dev/null" || tool.IsKnown(place.Node) && place.Node.Content.Size == 0
}

// unmask plans the end of a mask, and takes the unit for what is behind it.
func (d *draft) unmask(ctx context.Context) error {
	if !d.masked() || !is(d.Spec.Masked, false) {
		return nil
	}
	d.change("masked", "true", "false")
	d.call("unmask")
	d.call("unmask", "--runtime")
	d.unmasked, d.load, d.fileState, d.fragment = true, "not-found", "", ""
	lifted := []string{adminDir + "/" + d.id, runtimeDir + "/" + d.id}
	for _, path := range candidates(d.id, slices.Concat(unitDirs, []string{generatedDir})) {
		place, err := d.disk.Locate("name", path, true, true)
		switch {
		case err != nil:
			return err
		case place.Node == nil || isMask(place) && slices.Contains(lifted, path):
		case isMask(place):
			// Earlier work may yet remove it.
			message := fmt.Sprintf("%s is masked by %s, which `systemctl unmask %[1]s` leaves in place", d.name, path)
			return &modules.Failure{Field: "masked", Missing: space + d.name, Message: message}
		case isGenerated(path):
			d.load, d.fileState = "loaded", "generated"
			return nil
		default:
			d.behindMask = place
			return d.disk.describe(ctx, &d.unit, place)
		}
	}
	return d.disk.withoutFile(&d.unit)
}

func (d *draft) mask() error {
	if !is(d.Spec.Masked, true) || d.masked() && d.fileState != "masked-runtime" {
		return nil
	}
	place, err := d.disk.Locate("name", adminDir+"/"+d.id, false, true)
	if err != nil {
		return err
	}
	switch dir := filepath.Dir(d.fragment); {
	case place.Node != nil:
		return modules.Fail("masked", "a mask would take the place of %s; remove that file first if it is not needed", place.Path)
	case dir == generatedDir+".early":
		return modules.Fail("masked", "%s outranks a mask; change what it is generated from", d.fragment)
	case dir == transientDir && d.Spec.Status != "stopped":
		return modules.Fail("masked", "%s is transient, which outranks a mask for as long as it lasts; add `status: stopped`", d.name)
	case dir == transientDir:
		d.call("reset-failed") // or it lasts
	}
	d.change("masked", "false", "true")
	d.call("mask")
	return nil
}
