package fileplan

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/acl"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

func checkACL(entries []string, kind hostfs.Type, c *modules.Checked) {
	seen := map[acl.Rule]bool{}
	for _, entry := range entries {
		rule, err := acl.ParseRule(entry)
		rule.Letters = ""
		switch {
		case err != nil:
			c.Refuse("acl", "%v", err)
		case rule.Tag == acl.Mask:
			c.Refuse("acl", "leave out %q: the mask is set so that it takes nothing away", entry)
		case rule.Default && kind != hostfs.Dir:
			c.Refuse("acl", "only a folder has a default entry such as %q", entry)
		case !rule.Default && !rule.Tag.IsNamed():
			c.Refuse("acl", "%q names nobody; `mode` gives the permissions of the owner, the group and others", entry)
		case seen[rule]:
			c.Refuse("acl", "%s is listed twice", strings.TrimSuffix(rule.String(), ":"))
		}
		seen[rule] = true
	}
}

// rules reads the declared ACL, less the entries that checkACL refuses as malformed.
func (a Access) rules() []acl.Rule {
	if a.ACL == nil {
		return nil
	}
	var rules []acl.Rule
	for _, entry := range *a.ACL {
		rule, err := acl.ParseRule(entry)
		if err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// aclPair is the lists of a node.
type aclPair struct {
	access acl.List
	// inherited is the default list of a folder, if it has one.
	inherited *acl.List
}

// withPermissions gives a mode with other permissions. Setuid, setgid and the sticky bit stay.
func withPermissions(mode, permissions uint32) uint32 { return mode&^0o777 | permissions&0o777 }

// grantPermissions plans the mode and the ACL. Where an ACL is declared, the mode's middle digit
// is that of the owning group, as the user means it, and not the mask that stat shows there.
func (a *attributeDraft) grantPermissions(ctx context.Context, access Access) error {
	node := a.node
	if access.ACL == nil {
		node.Mode = access.modeOf(node.Type, node.Mode)
		a.changes = a.accessChanges(ctx, cmp.Or(a.place.Node, node), node)
		return nil
	}
	have, err := a.readACLs()
	if err != nil {
		return err
	}
	before := *cmp.Or(a.place.Node, node)
	if a.place.Node != nil {
		// Until the end, both modes hold the owning group's permissions in place of the mask.
		node.Mode &^= 0o070 &^ have.access.Mode
		before.Mode = withPermissions(before.Mode, have.access.Mode)
	}
	node.Mode = access.modeOf(node.Type, node.Mode)
	if a.place.Node != nil {
		a.changes = a.accessChanges(ctx, &before, node)
	}
	want, pending, err := a.wantedACLs(ctx, access.rules())
	if err != nil {
		return err
	}
	a.note("acl", strings.Join(a.spell(ctx, have, node.PendingRules), ", "), strings.Join(a.spell(ctx, want, pending), ", "))
	node.PendingRules = pending
	node.Mode = withPermissions(node.Mode, want.access.FileMode())
	a.set(acl.AccessAttribute, want.access.Encode())
	if want.inherited != nil {
		a.set(acl.DefaultAttribute, want.inherited.Encode())
	} else if node.Type == hostfs.Dir {
		a.set(acl.DefaultAttribute, nil)
	}
	return nil
}

func (a *attributeDraft) readACLs() (aclPair, error) {
	stored, err := a.read("acl", acl.AccessAttribute)
	lists := aclPair{access: acl.Decode(stored)}
	if err != nil || a.node.Type != hostfs.Dir {
		return lists, err
	}
	stored, err = a.read("acl", acl.DefaultAttribute)
	if len(stored) > 0 {
		lists.inherited = new(acl.Decode(stored))
	}
	return lists, err
}

// baseShifts gives the place in a mode of each entry that names nobody.
var baseShifts = map[acl.Tag]uint32{acl.Owner: 6, acl.OwningGroup: 3, acl.Others: 0}

// wantedACLs gives the lists that rules make for the node. It spells apart the rules of accounts that are still to be made.
func (a *attributeDraft) wantedACLs(ctx context.Context, rules []acl.Rule) (want aclPair, pending []string, err error) {
	isFolder := a.node.Type == hostfs.Dir
	want.access.Mode = a.node.Mode & 0o777
	// names holds the name by which each account was first listed, under a rule that has its number.
	names := map[acl.Rule]string{}
	for _, rule := range rules {
		list := &want.access
		if rule.Default && !isFolder {
			continue
		}
		if rule.Default {
			want.inherited = cmp.Or(want.inherited, &acl.List{Mode: want.access.Mode})
			list = want.inherited
		}
		permissions := rule.Permissions(isFolder || a.node.Mode&0o100 != 0)
		if !rule.Tag.IsNamed() {
			shift := baseShifts[rule.Tag]
			list.Mode = list.Mode&^(7<<shift) | uint32(permissions)<<shift
			continue
		}
		id, err := a.AccountID(ctx, "acl", rule.Tag.Word(), rule.Name)
		if err != nil {
			return want, nil, err
		}
		numbered := acl.Rule{Default: rule.Default, Tag: rule.Tag, Name: strconv.Itoa(id)}
		if first, isListed := names[numbered]; isListed && id != hostfs.PendingID {
			return want, nil, modules.Fail("acl", "%s and %s are the same %s; list it once", first, rule.Name, rule.Tag.Word())
		}
		names[numbered] = rule.Name
		if id == hostfs.PendingID {
			rule.Letters = acl.Letters(permissions)
			pending = append(pending, rule.String())
		}
		list.Named = append(list.Named, acl.Entry{Tag: rule.Tag, Permissions: permissions, ID: uint32(id)})
	}
	return want, pending, nil
}

// spell gives the entries of two lists, and some more, as a spec has them.
func (a *attributeDraft) spell(ctx context.Context, lists aclPair, more []string) []string {
	entries := slices.Clone(more)
	named := func(list acl.List, isDefault bool) {
		for _, entry := range list.Named {
			id := int(int32(entry.ID))
			if id != hostfs.PendingID {
				name := a.Accounts.Name(ctx, entry.Tag.Word(), int(entry.ID))
				entries = append(entries, acl.Rule{Default: isDefault, Tag: entry.Tag, Name: name, Letters: acl.Letters(entry.Permissions)}.String())
			}
		}
	}
	named(lists.access, false)
	if lists.inherited != nil {
		named(*lists.inherited, true)
		for tag, shift := range baseShifts {
			entries = append(entries, acl.Rule{Default: true, Tag: tag, Letters: acl.Letters(uint16(lists.inherited.Mode >> shift & 7))}.String())
		}
	}
	slices.Sort(entries)
	return entries
}
