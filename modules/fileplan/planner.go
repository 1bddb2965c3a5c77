// Package fileplan plans and applies changes to this host's files, for every kind that writes one.
//
// It owns the "path:" keys, whose effects hold a hostfs.Node, and reads the
// "user:" and "group:" ones, whose effects hold an Account.
package fileplan

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// Key is the key of a path.
func Key(path string) string { return "path:" + path }

// Planner reads the host for one call. It is safe for concurrent use.
type Planner struct {
	View     *hostfs.View
	Accounts *account.Directory
	env      modules.Env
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
	if lossless.Unmarshal(effect.Value, node) != nil || node.Type == "" {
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

// Account is the effect of a pending user or group. ID is nil until the system has chosen one.
type Account struct {
	ID *int `json:"id,omitempty"`
	// Home and GID are a user's, where they are known.
	Home string `json:"home,omitempty"`
	GID  *int   `json:"gid,omitempty"`
}

// AccountID gives the id of a "user" or a "group", or hostfs.PendingID. A number stands for itself.
func (p *Planner) AccountID(ctx context.Context, field, space, name string) (int, error) {
	number, err := strconv.ParseUint(name, 10, 31)
	if err == nil {
		return int(number), nil
	}
	key := space + ":" + name
	missing := func() error { return modules.Lacks(field, key, fmt.Sprintf("%s %q", field, name)) }
	effect, pending := p.env.Pending.Get(key)
	var planned Account
	if effect.Gone {
		return 0, missing()
	}
	if effect.Value != nil {
		if err := json.Unmarshal(effect.Value, &planned); err != nil {
			return 0, err
		}
	}
	if planned.ID != nil {
		return *planned.ID, nil
	}
	id, found, err := p.Accounts.ID(ctx, space, name)
	switch {
	case found || err != nil:
		return id, err
	case pending:
		return hostfs.PendingID, nil
	}
	return 0, missing()
}

// Access is the declared mode and ownership of a path. What is empty is not managed.
type Access struct {
	Mode  string `json:"mode,omitempty"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
}

// Needs lists the keys of the owner and the group.
func (a Access) Needs() []string {
	var keys []string
	if a.Owner != "" {
		keys = append(keys, "user:"+a.Owner)
	}
	if a.Group != "" {
		keys = append(keys, "group:"+a.Group)
	}
	return keys
}

// AccessOf describes a node for export. A user who is not root cannot give files away, so gets no owner.
func (p *Planner) AccessOf(ctx context.Context, node *hostfs.Node) Access {
	access := Access{Mode: ModeText(node.Mode)}
	if os.Geteuid() == 0 || node.UID != os.Geteuid() {
		access.Owner = p.Accounts.Name(ctx, "user", node.UID)
		access.Group = p.Accounts.Name(ctx, "group", node.GID)
	}
	return access
}

// ModeText spells a mode as specs and reports do.
func ModeText(mode uint32) string { return fmt.Sprintf("%04o", mode) }
