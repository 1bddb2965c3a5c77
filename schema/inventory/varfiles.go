package inventory

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// fileSets reads the files of some groups or a host: beside each inventory in turn, and then beside the state.
func (inv *Inventory) fileSets(folder string, names []string) []*varSet {
	dirs := inv.dirs
	if inv.options.StateDir != "" {
		dirs = append(slices.Clip(dirs), inv.options.StateDir)
	}
	var sets []*varSet
	for _, dir := range dirs {
		for _, name := range names {
			base := filepath.Join(dir, folder, name)
			own, known := inv.varFiles[base]
			if !known && filepath.IsLocal(name) {
				own = inv.readVarFiles(base)
				inv.varFiles[base] = own
			}
			sets = append(sets, own...)
		}
	}
	return sets
}

// varExtensions are tried in this order.
var varExtensions = []string{"", ".yml", ".yaml", ".json"}

// readVarFiles reads the first that exists of a folder or a file with each extension.
func (inv *Inventory) readVarFiles(base string) []*varSet {
	for _, extension := range varExtensions {
		info, err := os.Stat(base + extension)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case err == nil && info.IsDir():
			return inv.readVarFolder(base + extension)
		default:
			return inv.readVarFile(base + extension)
		}
	}
	return nil
}

func (inv *Inventory) readVarFolder(dir string) []*varSet {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []*varSet{{err: err}}
	}
	var sets []*varSet
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, name)
		extension := filepath.Ext(name)
		info, err := os.Stat(path)
		switch {
		case err != nil, name[0] == '.', strings.HasSuffix(name, "~"):
		case info.IsDir() && extension == "":
			sets = append(sets, inv.readVarFolder(path)...)
		case info.Mode().IsRegular() && slices.Contains(varExtensions, extension):
			sets = append(sets, inv.readVarFile(path)...)
		}
	}
	return sets
}

func (inv *Inventory) readVarFile(path string) []*varSet {
	f, err := inv.open(path)
	if err != nil {
		return []*varSet{{err: err}}
	}
	var sets []*varSet
	for _, doc := range f.Docs {
		pairs, errs := f.Pairs(doc, "a file of variables")
		sets = append(sets, &varSet{file: f, pairs: pairs, err: cmp.Or(errs...)})
	}
	return sets
}
