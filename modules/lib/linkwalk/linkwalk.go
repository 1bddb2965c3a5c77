// Package linkwalk follows the symbolic links in a path as the kernel does, in any file system that can be read one
// name at a time.
package linkwalk

import (
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// MaxLinks is how many links Linux follows for one path.
const MaxLinks = 40

// Step reads one name in a folder, as lstat and readlink do. The folder's path holds no link, but it need not exist
// or be a folder: the Step decides whether that is an error. The name may be "..", which is never a link.
type Step func(dir, name string) (target string, isLink bool, err error)

// Result is where a walk has ended.
type Result struct {
	// Path holds no link, except as its last element if that was not to be followed.
	Path string
	// Links are the paths of the links that were followed, in order.
	Links []string
}

// Walk goes from a folder along a path, and calls step for each name on the way. A link at the end of the path is
// followed only if followLast is set. More than MaxLinks links are an error that wraps syscall.ELOOP.
func Walk(dir, name string, followLast bool, step Step) (Result, error) {
	result := Result{Path: dir}
	remaining := strings.Split(name, "/")
	for len(remaining) > 0 {
		next := remaining[0]
		remaining = remaining[1:]
		if next == "" || next == "." {
			continue
		}
		target, isLink, err := step(result.Path, next)
		if err != nil {
			return Result{}, err
		}
		reached := path.Join(result.Path, next)
		stopsHere := len(remaining) == 0 && !followLast
		if !isLink || stopsHere {
			result.Path = reached
			continue
		}
		if len(result.Links) == MaxLinks {
			return Result{}, TooManyLinks(reached)
		}
		result.Links = append(result.Links, reached)
		remaining = append(strings.Split(target, "/"), remaining...)
		if path.IsAbs(target) {
			result.Path = "/"
		}
	}
	return result, nil
}

// TooManyLinks is the error of a link that would be one more than MaxLinks.
func TooManyLinks(link string) error {
	return &fs.PathError{Op: "cannot follow", Path: link, Err: syscall.ELOOP}
}
