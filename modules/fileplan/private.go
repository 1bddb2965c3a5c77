package fileplan

import (
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
)

// IsPrivate reports whether others cannot read a file at a path: for its own mode, or that of a folder above it.
func (d *Draft) IsPrivate(path string, node *hostfs.Node) bool {
	return node != nil && (node.Private() || d.shielded(path))
}

// shielded reports whether a folder above a real path, as it is or as it is planned, keeps others out.
func (d *Draft) shielded(path string) bool {
	for folder := filepath.Dir(path); folder != "/" && folder != "."; folder = filepath.Dir(folder) {
		node := d.folders[folder]
		if node == nil {
			node = d.existingFolder(folder)
		}
		if node != nil && privacy.Shields(folder, node.Mode, path, d.env.StateFolders) {
			return true
		}
	}
	return false
}

func (d *Draft) existingFolder(path string) *hostfs.Node {
	known, ok := d.seenFolders.Load(path)
	if ok {
		return known.(*hostfs.Node)
	}
	var node *hostfs.Node
	place, err := d.View.Resolve(path, true)
	if err == nil {
		node = place.Node
	}
	d.seenFolders.Store(path, node)
	return node
}

// IsShieldedSource reports whether only a folder keeps others from a source. Its copy has no such mode to take over.
func (d *Draft) IsShieldedSource(source *hostfs.Place) bool {
	return source != nil && !source.Node.Private() && d.shielded(source.Path)
}
