// Package fileplan plans and applies changes to this host's files, for every kind that writes one.
//
// It owns the "path:" keys, whose effects hold a hostfs.Node, and reads the
// "user:" and "group:" ones, whose effects hold an Account.
package fileplan

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lib/selinux"
)

// Key is the key of a path.
func Key(path string) string { return "path:" + path }

// Planner reads the host for one call. It is safe for concurrent use.
type Planner struct {
	View     *hostfs.View
	Accounts *account.Directory
	env      modules.Env
	policy   selinux.Lazy
	// seenFolders holds a *hostfs.Node for each folder whose mode has been asked for.
	seenFolders sync.Map
}

// New starts to read the host, through the pending effects of env.
func New(env modules.Env) *Planner {
	return &Planner{
		View:     &hostfs.View{Overlay: overlay{env.Pending}, RescueDir: rescueDir(env)},
		Accounts: &account.Directory{},
		env:      env,
	}
}

func rescueDir(env modules.Env) string { return filepath.Join(env.StateDir, "rescue") }

// overlay presents pending effects as a hostfs.Overlay.
type overlay struct{ pending *modules.Pending }

func (o overlay) Node(path string) (*hostfs.Node, bool) {
	effect, ok := o.pending.Get(Key(path))
	if !ok || effect.Gone {
		return nil, ok
	}
	// A kind that does not describe its file leaves one of unknown content.
	node := &hostfs.Node{}
	if err := lossless.Unmarshal(effect.Value, node); err != nil || node.Type == "" {
		return hostfs.UnknownFile(), true
	}
	if node.Type == hostfs.File && node.Content == nil {
		node.Content = hostfs.UnknownFile().Content
	}
	return node, true
}

func (o overlay) Inode(key string) *hostfs.Node {
	effect, ok := o.pending.Get(key)
	node := &hostfs.Node{}
	if !ok || lossless.Unmarshal(effect.Value, node) != nil {
		return nil
	}
	return node
}

func (o overlay) Names(dir string) []string {
	keys := o.pending.Children(Key(strings.TrimSuffix(dir, "/") + "/"))
	for i, key := range keys {
		keys[i] = key[strings.LastIndexByte(key, '/')+1:]
	}
	return keys
}

// Locate resolves the path in a field. If mayBeMissing, a path that leads
// through a file is simply not there.
func (p *Planner) Locate(field, path string, follow, mayBeMissing bool) (*hostfs.Place, error) {
	place, err := p.View.Resolve(path, follow)
	_, blocked := errors.AsType[*hostfs.NotDirError](err)
	if blocked && mayBeMissing {
		return &hostfs.Place{Path: path}, nil
	}
	if err != nil {
		return nil, modules.Fail(field, "%v", err)
	}
	return place, nil
}

// Existing resolves the path in a field, which must lead to something of a type.
func (p *Planner) Existing(field, path string, want hostfs.Type) (*hostfs.Place, error) {
	place, err := p.Locate(field, path, true, false)
	switch {
	case err != nil:
		return nil, err
	case place.Node == nil:
		return nil, modules.Lacks(field, Key(path), fmt.Sprintf("the %s %s", want, path))
	case place.Node.Type != want:
		return nil, modules.Fail(field, "%s is a %s, not a %s", path, place.Node.Type, want)
	}
	return place, nil
}

// DiversionKey is the key of a path's diversion, which comes before the path is written. It is no place in a tree.
func DiversionKey(path string) string { return "diversion:of " + path }
