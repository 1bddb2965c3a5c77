package fileplan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// setIDs are the bits setuid and setgid of a mode.
const setIDs = 0o6000

// grant gives the node that is planned for a place its declared access, and lists how that differs from what is there.
// Of a new node it lists only the attributes.
func (d *Draft) grant(ctx context.Context, place *hostfs.Place, node *hostfs.Node, access Access) ([]modules.Change, error) {
	if node.Unsure && access != (Access{}) {
		d.plan.Provisional = true
	}
	if err := d.grantOwners(ctx, node, access); err != nil {
		return nil, err
	}
	// As with chown. Otherwise whoever could write the file would get a program that runs as its new owner.
	if place.Node.Is(hostfs.File) && !sameOwners(place.Node, node) {
		node.Mode &^= setIDs
	}
	if !access.hasAttributes() || node.Type == hostfs.Link {
		node.Mode = access.modeOf(node.Type, node.Mode)
		return d.accessChanges(ctx, cmp.Or(place.Node, node), node), nil
	}
	return d.grantAttributes(ctx, place, node, access)
}

func (d *Draft) grantOwners(ctx context.Context, node *hostfs.Node, access Access) error {
	if access.Owner != "" {
		uid, err := d.AccountID(ctx, "owner", "user", access.Owner)
		if err != nil {
			return err
		}
		node.UID = uid
		if uid == hostfs.PendingID {
			node.Owner = access.Owner
		}
	}
	if access.Group != "" {
		gid, err := d.AccountID(ctx, "group", "group", access.Group)
		if err != nil {
			return err
		}
		node.GID = gid
		if gid == hostfs.PendingID {
			node.Group = access.Group
		}
	}
	return nil
}

func sameAccess(a, b *hostfs.Node) bool { return a.Mode == b.Mode && sameOwners(a, b) }

func sameOwners(a, b *hostfs.Node) bool {
	return a.UID == b.UID && a.GID == b.GID && a.Owner == b.Owner && a.Group == b.Group
}

// accessChanges lists how the mode and ownership of a node differ from those of old.
func (d *Draft) accessChanges(ctx context.Context, old, node *hostfs.Node) []modules.Change {
	if sameAccess(old, node) {
		return nil
	}
	fields := func(n *hostfs.Node) map[string]string {
		m := map[string]string{"mode": ModeText(n.Mode), "owner": n.Owner, "group": n.Group}
		if n.UID != hostfs.PendingID {
			m["owner"] = d.Accounts.Name(ctx, "user", n.UID)
		}
		if n.GID != hostfs.PendingID {
			m["group"] = d.Accounts.Name(ctx, "group", n.GID)
		}
		return m
	}
	return modules.DiffFields("", fields(old), fields(node))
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
	missing := func() error {
		return modules.Lacks(field, key, fmt.Sprintf("%s %q", strings.Replace(field, "acl", space, 1), name))
	}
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

// Access is who may do what with a path, as it is declared. What is empty is not managed.
type Access struct {
	Mode  string `json:"mode,omitempty"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group,omitempty"`
	// ACL and Capabilities hold all that the path is to have, so an empty list removes them.
	ACL          *[]string `json:"acl,omitzero"`
	Capabilities *[]string `json:"capabilities,omitzero"`
	// SELinuxType is a type, or PolicyType.
	SELinuxType string `json:"selinux_type,omitempty"`
}

// modeOf gives what the declared mode makes of another.
func (a Access) modeOf(kind hostfs.Type, old uint32) uint32 {
	if kind == hostfs.Dir {
		return filemode.Of(a.Mode).ForFolder(old)
	}
	return filemode.Of(a.Mode).ForFile(old)
}

// Needs lists the keys of the users and groups that are named.
func (a Access) Needs() []string {
	var keys []string
	for _, rule := range a.rules() {
		if rule.Tag.IsNamed() {
			keys = append(keys, rule.Tag.Word()+":"+rule.Name)
		}
	}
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
