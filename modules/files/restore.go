package files

import (
	"context"
	"fmt"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// Restore is the kind that `undo` is made of. Its spec is a hostfs.History, and no state file can name it.
func Restore() modules.Kind { return define("restore", checkRestore, planRestore, nil) }

func checkRestore(it *item[hostfs.History]) modules.Checked {
	return modules.Checked{Object: fileplan.Key(it.Spec.Path), Absent: it.Spec.Before == nil, NoFollow: true}
}

func planRestore(ctx context.Context, d *fileplan.Draft, it *item[hostfs.History]) error {
	h := &it.Spec
	place, err := d.Target(h.Path, false, h.Before == nil)
	if err != nil {
		return err
	}
	left := false
	for _, after := range h.After {
		same, err := matches(ctx, d, place.Node, after)
		if left = left || same; err != nil {
			return err
		}
	}
	if restored, err := matches(ctx, d, place.Node, h.Before); err != nil || restored && !h.Lost {
		return err
	}
	switch {
	case h.Lost:
		return modules.Fail("", "no copy of %s was kept, so it cannot be restored", h.Path)
	case !left:
		return modules.Fail("", "%s has changed since that run, so it is left as it is", h.Path)
	case h.Before == nil:
		return removeIfEmpty(ctx, d, place)
	case h.Before.Type == hostfs.Dir && place.Node != nil && place.Node.Type != hostfs.Dir:
		return modules.Fail("", "%s was an empty directory; remove the %s, and make it again", h.Path, place.Node.Type)
	}
	if err := d.Parents(place, false); err != nil {
		return err
	}
	return d.Restore(ctx, place, h.Before)
}

// matches reports whether a node is as it was recorded. The bytes count only if the record has a checksum.
func matches(ctx context.Context, d *fileplan.Draft, now, then *hostfs.Node) (bool, error) {
	if now == nil || then == nil {
		return now == then, nil
	}
	if now.Type != then.Type || now.Mode != then.Mode || now.UID != then.UID || now.GID != then.GID || now.Target != then.Target {
		return false, nil
	}
	if then.Content == nil {
		return true, nil
	}
	sum, err := d.Opener.Sum(ctx, now.Content)
	return sum == then.Content.SHA256, err
}

// prune removes what a state created, unless it has become something else, or could not be had back.
func prune(ctx context.Context, d *fileplan.Draft, place *hostfs.Place, made hostfs.Type) error {
	switch node := place.Node; {
	case node != nil && node.Type != made:
		d.Notify(fmt.Sprintf("it is a %s now, and not the %s that this state created, so it stays", node.Type, made))
	case node != nil && node.Type == hostfs.File && node.Size > fileplan.MaxBackup:
		d.Notify("no copy of it could be kept, so it stays; to remove it, declare `file: {path: " + string(modules.JSON(place.Path)) + ", state: absent}`")
	default:
		return removeIfEmpty(ctx, d, place)
	}
	return nil
}

// removeIfEmpty removes a node, unless it is a folder that holds anything. Then it says what to write instead.
func removeIfEmpty(ctx context.Context, d *fileplan.Draft, place *hostfs.Place) error {
	if place.Node == nil || place.Node.Type != hostfs.Dir {
		return d.Remove(ctx, place)
	}
	empty := true
	err := d.Children(place, func(name string, _ *hostfs.Place) error {
		empty = empty && hostfs.IsLeftover(name)
		return nil
	})
	if err == nil && empty {
		return removeDirectory(ctx, d, place, false)
	}
	d.Notify("it is not empty, so it stays; to remove it with all that it holds, declare `directory: " +
		"{path: " + string(modules.JSON(place.Path)) + ", state: absent, recursive: true}`")
	return err
}
