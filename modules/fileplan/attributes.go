package fileplan

import (
	"cmp"
	"context"
	"maps"
	"os"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/acl"
	"github.com/trueup-dev/trueup/modules/lib/capability"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/selinux"
)

// PolicyType is the SELinuxType that stands for the type that the policy gives the path.
const PolicyType = "policy"

func (a Access) hasAttributes() bool {
	return a.ACL != nil || a.Capabilities != nil || a.SELinuxType != ""
}

// CheckAttributes refuses an ACL or capabilities that a node of some type cannot have.
func (a Access) CheckAttributes(kind hostfs.Type, c *modules.Checked) {
	if a.ACL != nil {
		checkACL(*a.ACL, kind, c)
	}
	if a.Capabilities == nil {
		return
	}
	if _, err := capability.Parse(*a.Capabilities); err != nil {
		c.Refuse("capabilities", "%v", err)
	}
}

// attributeDraft plans the extended attributes of one node.
type attributeDraft struct {
	*Draft
	place   *hostfs.Place
	node    *hostfs.Node
	changes []modules.Change
}

// grantAttributes is the rest of grant, for access that has attributes.
func (d *Draft) grantAttributes(ctx context.Context, place *hostfs.Place, node *hostfs.Node, access Access) ([]modules.Change, error) {
	a := &attributeDraft{Draft: d, place: place, node: node}
	if err := a.grantPermissions(ctx, access); err != nil {
		return nil, err
	}
	if access.Capabilities != nil {
		if err := a.grantCapabilities(*access.Capabilities); err != nil {
			return nil, err
		}
	}
	if access.SELinuxType != "" && selinux.Enabled() {
		if err := a.grantLabel(access.SELinuxType); err != nil {
			return nil, err
		}
	}
	return a.changes, nil
}

// read gives an attribute of what is at the place. The old node keeps it, so that the backup has it.
func (a *attributeDraft) read(field, name string) ([]byte, error) {
	old := a.place.Node
	value, err := hostfs.Attribute(a.place.Path, old, name)
	if err != nil {
		return nil, modules.Fail(field, "%v", err)
	}
	if old != nil {
		old.Managed = with(old.Managed, name, value)
	}
	return value, nil
}

func (a *attributeDraft) set(name string, value []byte) {
	a.node.Managed = with(a.node.Managed, name, value)
}

// with copies attributes, since nodes that were copied from each other share them.
func with(attributes map[string][]byte, name string, value []byte) map[string][]byte {
	all := map[string][]byte{}
	maps.Copy(all, attributes)
	all[name] = value
	return all
}

// note lists a change of a field, if there is one. Empty text stands for no value.
func (a *attributeDraft) note(field, from, to string) {
	switch {
	case from == to:
	case from == "":
		a.changes = append(a.changes, modules.Added(field, to))
	case to == "":
		a.changes = append(a.changes, modules.Removed(field, from))
	default:
		a.changes = append(a.changes, modules.Changed(field, from, to))
	}
}

func (a *attributeDraft) grantCapabilities(clauses []string) error {
	stored, err := a.read("capabilities", capability.Attribute)
	if err != nil {
		return err
	}
	have := capability.Decode(stored)
	want, _ := capability.Parse(clauses) // CheckAttributes has read them.
	if have != want && os.Geteuid() != 0 {
		return modules.NeedsRoot("capabilities", "only root can change the capabilities of %s", a.place.Path)
	}
	a.note("capabilities", strings.Join(have.Clauses(), " "), strings.Join(want.Clauses(), " "))
	a.set(capability.Attribute, want.Encode())
	return nil
}

func (a *attributeDraft) grantLabel(wantedType string) error {
	stored, err := a.read("selinux_type", selinux.Attribute)
	if err != nil {
		return err
	}
	have := selinux.Decode(stored)
	label := have
	if have == "" || wantedType == PolicyType {
		byPolicy, err := a.policy.Lookup(a.place.Path, a.node.Type.SELinuxClass())
		if err != nil {
			return modules.Fail("selinux_type", "%v", err)
		}
		label = cmp.Or(have, byPolicy)
		if wantedType == PolicyType {
			wantedType = selinux.TypeOf(byPolicy)
		}
	}
	if wantedType == "" {
		// The policy leaves the path alone.
		return nil
	}
	a.note("selinux_type", selinux.TypeOf(have), wantedType)
	a.set(selinux.Attribute, selinux.Encode(selinux.WithType(label, wantedType)))
	return nil
}

// WholeAccessOf is AccessOf with the ACL and the capabilities, where the place has any.
func (d *Draft) WholeAccessOf(ctx context.Context, place *hostfs.Place) Access {
	access := d.AccessOf(ctx, place.Node)
	a := &attributeDraft{Draft: d, place: place, node: place.Node}
	// A file system that cannot hold an attribute has none to describe.
	lists, _ := a.readACLs()
	entries := a.spell(ctx, lists, nil)
	if entries != nil {
		access.ACL = &entries
		access.Mode = ModeText(withPermissions(place.Node.Mode, lists.access.Mode))
	}
	stored, _ := hostfs.Attribute(place.Path, place.Node, capability.Attribute)
	clauses := capability.Decode(stored).Clauses()
	if clauses != nil && place.Node.Type == hostfs.File {
		access.Capabilities = &clauses
	}
	return access
}

// attributeFields names each attribute that can be managed as a spec does.
var attributeFields = []struct{ attribute, field string }{
	{acl.AccessAttribute, "acl"},
	{acl.DefaultAttribute, "default acl"},
	{capability.Attribute, "capabilities"},
	{selinux.Attribute, "selinux_type"},
}

// DifferingAttributes names the managed attributes of a recorded node that the node at a real path has otherwise.
func DifferingAttributes(path string, now, recorded *hostfs.Node) ([]string, error) {
	var fields []string
	for _, known := range attributeFields {
		if _, isManaged := recorded.Managed[known.attribute]; !isManaged {
			continue
		}
		have, err := hostfs.Attribute(path, now, known.attribute)
		if err != nil {
			return nil, err
		}
		want, err := hostfs.Attribute(path, recorded, known.attribute)
		if err != nil {
			return nil, err
		}
		if string(have) != string(want) {
			fields = append(fields, known.field)
		}
	}
	return fields, nil
}
