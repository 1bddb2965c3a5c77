package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/linkwalk"
)

// place is where a path in an instance leads.
type place struct {
	// path holds no link, except perhaps as its last element.
	path string
	// node is nil if nothing is there.
	node *hostfs.Node
	// missing are the folders above it that do not exist, topmost first.
	missing []string
	// notDir is something on the way that is no folder.
	notDir string
	// unsafeLink is a link of an ordinary user's that led here, though the place is not that user's.
	unsafeLink string
}

func (p place) is(nodeType hostfs.Type) bool { return p.node != nil && p.node.Type == nodeType }

// requireSafe fails if a user of the instance has pointed a link at what is not theirs, to have it written or read out
// with root's power.
func (p place) requireSafe(field string) error {
	if p.unsafeLink == "" {
		return nil
	}
	return modules.Fail(field, "%s is an ordinary user's link to %s, which is not that user's; name that path itself if it is meant",
		p.unsafeLink, p.path)
}

// resolve follows the links in an absolute path, the last element too if followLast is set. A slash at the end
// changes nothing, just as it does not change the file's key.
func (g *guestFS) resolve(ctx context.Context, name string, followLast bool) (place, error) {
	var found place
	trimmed := strings.TrimRight(name, "/")
	end, err := linkwalk.Walk("/", trimmed, followLast, func(dir, entry string) (target string, isLink bool, err error) {
		if found.notDir != "" {
			return "", false, nil
		}
		parent, err := g.nodeOnPath(ctx, dir)
		if err != nil {
			return "", false, err
		}
		if parent != nil && parent.Type != hostfs.Dir {
			found.notDir = dir
			return "", false, nil
		}
		node, err := g.nodeOnPath(ctx, path.Join(dir, entry))
		if node == nil {
			return "", false, err
		}
		return node.Target, node.Type == hostfs.Link, nil
	})
	if errors.Is(err, syscall.ELOOP) {
		return place{}, fmt.Errorf("%s in %s leads through too many links", name, g.instance.Name)
	}
	if err != nil {
		return place{}, err
	}
	found.path = end.Path
	if found.notDir == "" {
		found.node, found.missing, err = g.describePlace(ctx, end.Path)
		if err != nil {
			return place{}, err
		}
	}
	found.unsafeLink, err = g.findUnsafeLink(ctx, end.Links, cmp.Or(found.notDir, end.Path))
	return found, err
}

// nodeOnPath is lstat, except that the root is known without a read, even in an instance that is still to be created.
func (g *guestFS) nodeOnPath(ctx context.Context, name string) (*hostfs.Node, error) {
	if name == "/" {
		return &hostfs.Node{Type: hostfs.Dir, Mode: 0o755}, nil
	}
	return g.lstat(ctx, name)
}

// nearest gives what is at a real path, or else the nearest thing above it that exists. Missing lists the paths that
// were passed over, topmost first.
func (g *guestFS) nearest(ctx context.Context, name string) (node *hostfs.Node, missing []string, err error) {
	for {
		node, err = g.nodeOnPath(ctx, name)
		if node != nil || err != nil {
			return node, missing, err
		}
		missing = slices.Insert(missing, 0, name)
		name = path.Dir(name)
	}
}

// describePlace gives what is at a real path, or else the folders above it that do not exist.
func (g *guestFS) describePlace(ctx context.Context, name string) (node *hostfs.Node, missingDirs []string, err error) {
	node, missing, err := g.nearest(ctx, name)
	if err != nil || len(missing) == 0 {
		return node, nil, err
	}
	return nil, missing[:len(missing)-1], nil
}

// findUnsafeLink picks, among the links that led to a real path, one whose owner is neither root nor the owner of that
// path. What does not exist yet counts as the owner's of the nearest folder above it.
func (g *guestFS) findUnsafeLink(ctx context.Context, links []string, name string) (string, error) {
	reached, _, err := g.nearest(ctx, name)
	if err != nil {
		return "", err
	}
	unsafeLink := ""
	for _, link := range links {
		node, err := g.lstat(ctx, link)
		if err != nil {
			return "", err
		}
		if node.UID != 0 && node.UID != reached.UID {
			unsafeLink = max(unsafeLink, link)
		}
	}
	return unsafeLink, nil
}
