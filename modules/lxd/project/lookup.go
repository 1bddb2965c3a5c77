package project

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// Find gives an object as pending work would leave it, or nil. The result is shared, and must not be changed.
func (c Client) Find(ctx context.Context, class *Class, name string) (*Object, error) {
	owner, err := c.Owner(ctx, class)
	if err != nil {
		return nil, err
	}
	effect, touched := c.Pending(owner.Key(class, name))
	if !touched {
		return c.findListed(ctx, class, name)
	}
	if effect.Gone {
		return nil, nil
	}
	planned := &Object{}
	if err := json.Unmarshal(effect.Value, planned); err != nil {
		return nil, err
	}
	return planned, nil
}

// Require is Find for an object that a field names, which must exist.
func (c Client) Require(ctx context.Context, field string, class *Class, name string) (*Object, error) {
	found, err := c.findNamed(ctx, class, name)
	if err != nil {
		return nil, err
	}
	if found == nil || class.IsHostInterface(found) {
		return nil, c.Lacks(field, class, name)
	}
	return found, nil
}

// IsHostInterface reports whether an object is one of the host's own interfaces, which LXD lists among its networks.
func (class *Class) IsHostInterface(o *Object) bool { return class == Networks && !o.Managed }

// Exists reports whether the project itself does, once pending work is done.
func (c Client) Exists(ctx context.Context) (bool, error) {
	if c.IsDefault() {
		return true, nil
	}
	found, err := c.Find(ctx, Projects, c.Project)
	return found != nil, err
}

// RequireProject fails unless the project itself exists, once pending work is done.
func (c Client) RequireProject(ctx context.Context) error {
	_, err := c.Owner(ctx, Instances)
	return err
}

// Owner gives the project whose objects of a class this one sees: itself, or the default project if it shares those.
func (c Client) Owner(ctx context.Context, class *Class) (Client, error) {
	owner, _, err := c.findOwner(ctx, class)
	return owner, err
}

// findOwner is Owner, and also reports whether that project is still to be created.
func (c Client) findOwner(ctx context.Context, class *Class) (owner Client, toBeCreated bool, err error) {
	if class.Global || c.IsDefault() {
		return c.InDefault(), false, nil
	}
	own, err := c.Require(ctx, "project", Projects, c.Project)
	if err != nil {
		return c, false, err
	}
	feature, err := c.FeatureOf(ctx, class)
	if err != nil {
		return c, false, err
	}
	if feature != "" && !shared.IsTrue(own.Config[feature]) {
		return c.InDefault(), false, nil
	}
	return c, own.ToBeCreated, nil
}

// lister gives the project through which a class is listed, and whether that is still to be created. It is this
// project wherever possible, since a restricted client may ask no other.
func (c Client) lister(ctx context.Context, class *Class) (lister Client, toBeCreated bool, err error) {
	owner, toBeCreated, err := c.findOwner(ctx, class)
	if class.Global || c.WillChange(c.Key(Projects, c.Project)) {
		return owner, toBeCreated, err
	}
	return c, toBeCreated, err
}

// findListed is Find for an object that nothing pending touches.
func (c Client) findListed(ctx context.Context, class *Class, name string) (*Object, error) {
	if class.Parent != nil {
		return c.findPart(ctx, class, name, "")
	}
	supported, err := c.Supports(ctx, class)
	if !supported {
		return nil, err
	}
	lister, toBeCreated, err := c.lister(ctx, class)
	if err != nil {
		return nil, err
	}
	if toBeCreated {
		return lister.inNewProject(class, name), nil
	}
	if class == Volumes {
		poolName, _, _ := strings.Cut(name, "/")
		pool, err := lister.findNamed(ctx, Pools, poolName)
		if pool == nil || pool.ToBeCreated {
			return nil, err
		}
	}
	collection, listedName := class.CollectionOf(name)
	all, err := lister.List(ctx, collection)
	return all[listedName], err
}

// findNamed is Find for an object that another one names. Incus lets a restricted client use pools that it may not see,
// so such a pool is taken to be there.
func (c Client) findNamed(ctx context.Context, class *Class, name string) (*Object, error) {
	found, err := c.Find(ctx, class, name)
	if class == Pools && lxdconn.IsForbidden(err) {
		return &Object{Name: name}, nil
	}
	return found, err
}

// inNewProject gives an object of a project that has just been created. It has only its default profile.
func (c Client) inNewProject(class *Class, name string) *Object {
	if class != Profiles || name != "default" {
		return nil
	}
	return &Object{Name: name, Description: "Default LXD profile for project " + c.Project}
}

// List reads a collection once for the session, by name, without what is pending.
func (c Client) List(ctx context.Context, collection string) (map[string]*Object, error) {
	return c.session.listings.Get(ctx, memoKey(c.Connection, c.Project, collection), func() (map[string]*Object, error) {
		var all []*Object
		if _, err := c.Get(ctx, withRecursion(collection), &all); err != nil {
			return nil, err
		}
		byName := make(map[string]*Object, len(all))
		for _, o := range all {
			o.Name = cmp.Or(o.ServerName, o.ListenAddress, o.Name)
			o.namesake = byName[o.Name]
			byName[o.Name] = o
		}
		return byName, nil
	})
}

// withRecursion asks for the whole objects of a collection, whose path may have a query already.
func withRecursion(collection string) string {
	if strings.Contains(collection, "?") {
		return collection + "&recursion=1"
	}
	return collection + "?recursion=1"
}

func memoKey(parts ...string) string { return strings.Join(parts, "\x00") }
