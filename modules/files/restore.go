package files

import (
	"context"
	"os"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

func checkRestore(it *item[hostfs.History]) modules.Checked {
	return modules.Checked{Object: fileplan.Key(it.Spec.Path), Absent: it.Spec.Before == nil, NoFollow: true}
}

func planRestore(ctx context.Context, d *fileplan.Draft, it *item[hostfs.History]) error {
	h := &it.Spec
	place, err := d.Target(h.Path, false, h.Before == nil)
	if err != nil {
		return err
	}
	if h.Lost {
		return modules.Fail("", "no copy of %s was kept, so it cannot be restored", h.Path)
	}
	if err := checkKept(ctx, d, h); err != nil {
		return err
	}
	restored, err := matchesNow(ctx, d, place.Node, h.Before)
	if err != nil || restored {
		return err
	}
	if err := checkOnlyOurs(ctx, d, place.Node, h); err != nil {
		return err
	}
	if h.Before == nil {
		removed, err := removeIfEmpty(ctx, d, place)
		if err != nil || removed {
			return err
		}
		return modules.Fail("", "%s", notEmpty(place))
	}
	if err := d.Parents(place, false); err != nil {
		return err
	}
	return d.Restore(ctx, place, h.Before)
}

// checkKept requires that the backup still holds the old bytes.
func checkKept(ctx context.Context, d *fileplan.Draft, h *hostfs.History) error {
	if h.Before == nil || h.Before.Content == nil {
		return nil
	}
	kept := h.Before.Content
	info, err := os.Stat(kept.File)
	if err != nil {
		return modules.Fail("", "the backup of %s is gone, so it cannot be restored: %v", h.Path, err)
	}
	if kept.SHA256 == "" {
		// The backup is a hard link, which also has what a program wrote to the old file later.
		kept.Size = info.Size()
		return nil
	}
	sum, err := d.Opener.Sum(ctx, &content.Content{File: kept.File})
	if err == nil && sum != kept.SHA256 {
		return modules.Fail("", "the backup of %s is damaged, so it cannot be restored; what is left of it is %s", h.Path, kept.File)
	}
	return err
}

// checkOnlyOurs refuses a path that anyone else has changed, during the run or since. Restoring it would lose that.
func checkOnlyOurs(ctx context.Context, d *fileplan.Draft, now *hostfs.Node, h *hostfs.History) error {
	for i, found := range h.Between {
		same, err := matches(ctx, d, found, h.After[i])
		if err != nil {
			return err
		}
		if !same {
			return modules.Fail("", "something else changed %s between %s and %s of that run, so it is left as it is",
				h.Path, h.Resources[i], h.Resources[i+1])
		}
	}
	for _, after := range h.After {
		same, err := matchesNow(ctx, d, now, after)
		if err != nil || same {
			return err
		}
	}
	return modules.Fail("", "%s has changed since that run, so it is left as it is", h.Path)
}

// matchesNow is matches for what is at the path now, whose attributes can be compared too.
func matchesNow(ctx context.Context, d *fileplan.Draft, now, then *hostfs.Node) (bool, error) {
	same, err := matches(ctx, d, now, then)
	if err != nil || !same || now == nil {
		return same, err
	}
	differing, err := fileplan.DifferingAttributes(d.Root, now, then)
	return differing == nil, err
}

// matches reports whether a node is as it was recorded. The bytes count only where both sides tell of them.
func matches(ctx context.Context, d *fileplan.Draft, now, then *hostfs.Node) (bool, error) {
	if now == nil || then == nil {
		return now == then, nil
	}
	sameAccess := now.Mode == then.Mode && now.UID == then.UID && now.GID == then.GID
	if now.Type != then.Type || now.Target != then.Target || !sameAccess {
		return false, nil
	}
	if now.Content == nil || then.Content == nil {
		return true, nil
	}
	return d.Opener.Equal(ctx, now.Content, then.Content)
}
