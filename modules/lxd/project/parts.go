package project

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// This file finds the objects that are parts of others, and those of which each member of a cluster may hold one.

// SplitPart splits the name of a part into its parent's and its own.
func SplitPart(name string) (parent, own string) {
	i := strings.LastIndex(name, "/")
	return name[:max(i, 0)], name[i+1:]
}

// Fits reports whether an object can have parts of the class.
func (class *Class) Fits(parent *Object) bool {
	if class.Parent.IsHostInterface(parent) {
		return false
	}
	return class.ParentTypes == nil || slices.Contains(class.ParentTypes, parent.Type)
}

// ListParts lists the objects of a class that a parent holds now, by their own names. The parent may be nil.
func (c Client) ListParts(ctx context.Context, class *Class, parentName string, parent *Object) (map[string]*Object, error) {
	if parent == nil || parent.ToBeCreated || !class.Fits(parent) {
		return nil, nil
	}
	supported, err := c.Supports(ctx, class)
	if !supported {
		return nil, err
	}
	lister, toBeCreated, err := c.lister(ctx, class)
	if err != nil || toBeCreated {
		return nil, err
	}
	collection, _ := class.CollectionOf(parentName + "/")
	all, err := lister.List(ctx, OnMember(collection, parent.Member()))
	if class == Buckets && api.StatusErrorCheck(err, http.StatusBadRequest) { // the pool's driver has none
		return nil, nil
	}
	return all, err
}

// findPart is findListed for a class that has a parent. The member is that of the parent, where that has one.
func (c Client) findPart(ctx context.Context, class *Class, name, member string) (*Object, error) {
	parentName, own := SplitPart(name)
	parent, err := c.FindOnMember(ctx, class.Parent, parentName, member)
	if err != nil {
		return nil, err
	}
	all, err := c.ListParts(ctx, class, parentName, parent)
	return all[own], err
}

// MemberKey is the key of an object of which each member of a cluster may hold one. The member may be empty.
func (c Client) MemberKey(class *Class, name, member string) string {
	if member == "" {
		return c.Key(class, name)
	}
	return c.Key(class, name+"@"+member)
}

// FindOnMember is Find for an object of which each member of a cluster may hold one. The member may be left out only if
// at most one does.
func (c Client) FindOnMember(ctx context.Context, class *Class, name, member string) (*Object, error) {
	owner, err := c.Owner(ctx, class)
	if err != nil {
		return nil, err
	}
	if owner.WillChange(owner.Key(class, name)) {
		planned, err := c.Find(ctx, class, name)
		isElsewhere := planned != nil && !planned.isOn(member)
		if !isElsewhere {
			return planned, err
		}
	}
	return c.FindListedOnMember(ctx, class, name, member)
}

// FindListedOnMember is FindOnMember without what is pending for the object itself.
func (c Client) FindListedOnMember(ctx context.Context, class *Class, name, member string) (*Object, error) {
	var first *Object
	var err error
	if class.Parent != nil {
		first, err = c.findPart(ctx, class, name, member)
	} else {
		first, err = c.findListed(ctx, class, name)
	}
	if first == nil {
		return nil, err
	}
	if member == "" && first.namesake != nil {
		return nil, modules.Fail("name", "several members hold a %s %s; say which is meant with `target`", class.Noun, name)
	}
	return first.On(member), nil
}

// On picks, among a listed object and its namesakes, the one that a member holds. It is nil if there is none.
func (o *Object) On(member string) *Object {
	for o != nil && !o.isOn(member) {
		o = o.namesake
	}
	return o
}

func (o *Object) isOn(member string) bool {
	onAllMembers := o.Member() == ""
	return member == "" || onAllMembers || o.Member() == member
}

// listOwnParts is listOwn for a class that has a parent.
func (c Client) listOwnParts(ctx context.Context, class *Class) ([]Listed, error) {
	parentClient, err := c.Owner(ctx, class.Parent)
	if err != nil {
		return nil, err
	}
	parents, err := parentClient.listOwn(ctx, class.Parent)
	if err != nil {
		return nil, err
	}
	var all []Listed
	for _, parent := range parents {
		parts, err := c.ListParts(ctx, class, parent.Name, parent.Object)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(parts)) {
			for o := parts[name]; o != nil; o = o.namesake {
				all = append(all, Listed{Client: c, Name: parent.Name + "/" + name, Object: o, Parent: parent.Object})
			}
		}
	}
	return all, nil
}
