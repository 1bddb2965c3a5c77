package files

import (
	"context"
	"fmt"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// prune removes what a state created, unless it has become something else, or is a folder that holds anything.
func prune(ctx context.Context, d *fileplan.Draft, place *hostfs.Place, made hostfs.Type) error {
	if place.Node != nil && place.Node.Type != made {
		d.Notify(fmt.Sprintf("it is a %s now, and not the %s that this state created, so it stays", place.Node.Type, made))
		return nil
	}
	removed, err := removeIfEmpty(ctx, d, place)
	if err == nil && !removed {
		d.Notify(notEmpty(place))
	}
	return err
}

// removeIfEmpty removes a node, unless it is a folder that holds anything.
func removeIfEmpty(ctx context.Context, d *fileplan.Draft, place *hostfs.Place) (removed bool, err error) {
	if !place.Node.Is(hostfs.Dir) {
		return true, d.Remove(ctx, place)
	}
	empty := true
	err = d.Children(place, func(name string, _ *hostfs.Place) error {
		empty = empty && hostfs.IsLeftover(name)
		return nil
	})
	if err != nil || !empty {
		return false, err
	}
	return true, removeDirectory(ctx, d, place, false)
}

// notEmpty says why a folder stays, and what to write to remove it.
func notEmpty(place *hostfs.Place) string {
	return fmt.Sprintf("it is not empty, so it stays; to remove it with all that it holds, declare `directory: {path: %s, state: absent, recursive: true}`",
		modules.JSON(place.Path))
}
