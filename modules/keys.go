package modules

import (
	"iter"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

const pathSpace = "path:"

// PathKey is the key of a path on this host.
func PathKey(path string) string { return pathSpace + path }

// PathOf gives the path on this host that a key names, if it names one.
func PathOf(key string) (path string, ok bool) { return strings.CutPrefix(key, pathSpace) }

// IsPath reports whether a key names a path on this host.
func IsPath(key string) bool { return strings.HasPrefix(key, pathSpace) }

// InTree reports whether a key is a place in a tree, on this host or elsewhere.
func InTree(key string) bool { return strings.Contains(key, ":/") }

// Above gives the keys above a place in a tree, nearest first.
func Above(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		root := strings.Index(key, ":/") + 1
		if root == 0 {
			return
		}
		for end := strings.LastIndexByte(key, '/'); end > root; end = strings.LastIndexByte(key[:end], '/') {
			if !yield(key[:end]) {
				return
			}
		}
	}
}

// NameOf words a key for a person: "user app", or just the path.
func NameOf(key string) string {
	if path, ok := PathOf(key); ok {
		return path
	}
	if strings.HasPrefix(key, hostfs.InodeSpace) {
		return "the one file that their hard links share"
	}
	return strings.Replace(key, ":", " ", 1)
}

// KeySpace knows where the keys of this host's paths lead. It is the engine's only view of
// the files that resources manage. Other keys may be given to it, and lead nowhere else.
type KeySpace interface {
	// Locate finds each resource's Location as it will be once the declared links and folders are there.
	// It also lists the keys of the folders above their objects that do not exist yet.
	Locate(resources []*Checked) (locations []Location, missing []string)
	// LocateNow finds the Location of one resource as the host stands.
	LocateNow(resource *Checked) Location
	// Resolve gives the key that another leads to, and those of the links on the way.
	// With follow, a link at the key itself is followed too. It sees what is pending, which may be nil.
	Resolve(pending *Pending, key string, follow bool) (real string, via []string)
	// IsLeftover reports whether a key is that of something which a killed run was writing.
	IsLeftover(key string) bool
}

// Location holds the other keys that a resource touches, by way of links.
type Location struct {
	// Aliases are the other keys of its object.
	Aliases []string
	// Via are the links that it passes, and the aliases of what it needs.
	Via []string
	// Spared are the aliases of what it spares, and where its object leads until a link is repointed.
	Spared []string
	// Inode is the key that its file shares with its other hard links, if it has any.
	Inode string
	// Found is what was at its object's path, if no link led there.
	Found *hostfs.Node
}

// noLinks is the KeySpace of a program without the kinds for files.
type noLinks struct{}

func (noLinks) Locate(resources []*Checked) ([]Location, []string) {
	return make([]Location, len(resources)), nil
}

func (noLinks) LocateNow(*Checked) Location { return Location{} }

func (noLinks) Resolve(_ *Pending, key string, _ bool) (string, []string) { return key, nil }

func (noLinks) IsLeftover(string) bool { return false }
