package fakelxd

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/pkg/sftp"

	"github.com/trueup-dev/trueup/modules/lib/linkwalk"
)

// fileSystem is the files of an instance, by real path. Anyone may do anything to them.
type fileSystem map[string]*file

// file is a regular file, a folder or a link.
type file struct {
	Mode     fs.FileMode
	UID, GID uint32
	Data     []byte
	Target   string
}

func emptyFileSystem() fileSystem { return fileSystem{"/": {Mode: fs.ModeDir | 0o755}} }

func (files fileSystem) clone() fileSystem {
	cloned := fileSystem{}
	for name, original := range files {
		copied := *original
		copied.Data = slices.Clone(original.Data)
		cloned[name] = &copied
	}
	return cloned
}

// realPath follows the links in a path. What it names need not exist, but the folders above that must.
func (files fileSystem) realPath(name string, followLast bool) (string, error) {
	end, err := linkwalk.Walk("/", name, followLast, func(dir, entry string) (string, bool, error) {
		if files[dir] == nil {
			return "", false, syscall.ENOENT
		}
		if !files[dir].Mode.IsDir() {
			return "", false, syscall.ENOTDIR
		}
		found := files[path.Join(dir, entry)]
		if found == nil {
			return "", false, nil
		}
		return found.Target, found.Mode.Type() == fs.ModeSymlink, nil
	})
	return end.Path, err
}

// find gives a file that must exist, with its real path.
func (files fileSystem) find(name string, followLast bool) (string, *file, error) {
	name, err := files.realPath(name, followLast)
	if err != nil {
		return "", nil, err
	}
	if files[name] == nil {
		return "", nil, syscall.ENOENT
	}
	return name, files[name], nil
}

// create adds a file where there is none.
func (files fileSystem) create(name string, created *file) error {
	name, err := files.realPath(name, false)
	if err != nil {
		return err
	}
	if files[name] != nil {
		return syscall.EEXIST
	}
	files[name] = created
	return nil
}

// openOrCreate gives a regular file, which is made for an owner if it is missing.
func (files fileSystem) openOrCreate(name string, uid, gid uint32) (*file, error) {
	_, found, err := files.find(name, true)
	if err == nil {
		return found, nil
	}
	created := &file{Mode: 0o644, UID: uid, GID: gid}
	return created, files.create(name, created)
}

// children lists the real paths in a real folder.
func (files fileSystem) children(dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool {
		return name == "/" || path.Dir(name) != dir
	})
}

func (files fileSystem) remove(name string) error {
	name, _, err := files.find(name, false)
	if err != nil {
		return err
	}
	if len(files.children(name)) > 0 {
		return syscall.ENOTEMPTY
	}
	delete(files, name)
	return nil
}

// rename puts a file or a link in place of another.
func (files fileSystem) rename(from, to string) error {
	from, moved, err := files.find(from, false)
	if err != nil {
		return err
	}
	to, err = files.realPath(to, false)
	if err != nil {
		return err
	}
	replacesFolder := files[to] != nil && files[to].Mode.IsDir()
	if replacesFolder || moved.Mode.IsDir() {
		return syscall.EISDIR
	}
	delete(files, from)
	files[to] = moved
	return nil
}

// chmod takes a mode as the kernel numbers it.
func (f *file) chmod(mode uint32) {
	given := (&sftp.FileStat{Mode: mode & 0o7777}).FileMode()
	f.Mode = f.Mode.Type() | given&^fs.ModeType
}

// chown clears the set-id bits, as the kernel does.
func (f *file) chown(uid, gid uint32) {
	f.UID = uid
	f.GID = gid
	f.Mode &^= fs.ModeSetuid | fs.ModeSetgid
}
