package files

import (
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// undoer is the kind that `undo` is made of. Its spec is a hostfs.History.
type undoer struct{ modules.Kind }

func (undoer) Restorations(backupDir string) ([]modules.Restoration, error) {
	backup, err := hostfs.ReadBackup(backupDir)
	if err != nil {
		return nil, err
	}
	restorations := make([]modules.Restoration, len(backup.Paths))
	for i, history := range backup.Paths {
		restorations[i] = modules.Restoration{
			ID:     lossless.Readable(history.Path),
			Spec:   modules.JSON(history),
			Causes: slices.Compact(slices.Concat(history.With, history.Resources)),
		}
	}
	return restorations, nil
}
