package lxd

import (
	"context"
	"encoding/json/v2"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

// pending gives an object as earlier resources would leave it, if they touch it.
func (at site) pending(key string) (o *object, touched bool, err error) {
	planned, touched := at.env.Pending.Get(key)
	if touched && !planned.Gone {
		err = json.Unmarshal(planned.Value, &o)
	}
	return o, touched, err
}

// holder gives the site whose objects of a class this one sees, and whether its project is still to be created.
func (at site) holder(ctx context.Context, c *class) (holder site, unborn bool, err error) {
	if c.global || at.project == api.ProjectDefaultName {
		return at.in(""), false, nil
	}
	project, err := at.existing(ctx, "project", projects, at.project)
	if err != nil {
		return at, false, err
	}
	if c.feature != "" && !shared.IsTrue(project.Config[c.feature]) {
		return at.in(""), false, nil
	}
	return at, project.New, nil
}

// find gives an object through what is pending, or nil. The result is shared, and must not be changed.
func (at site) find(ctx context.Context, c *class, name string) (*object, error) {
	holder, _, err := at.holder(ctx, c)
	if err != nil {
		return nil, err
	}
	if o, touched, err := at.pending(holder.key(c, name)); touched {
		return o, err
	}
	return at.findNow(ctx, c, name)
}

// lister gives the site through which a class is listed, and whether it has nothing to list yet.
// That is its own project wherever possible, since a restricted client may ask no other.
func (at site) lister(ctx context.Context, c *class) (lister site, unborn bool, err error) {
	holder, unborn, err := at.holder(ctx, c)
	if _, changing := at.env.Pending.Get(at.key(projects, at.project)); changing || c.global {
		return holder, unborn, err
	}
	return at, unborn, err
}

// findNow is find for an object that nothing pending touches.
func (at site) findNow(ctx context.Context, c *class, name string) (*object, error) {
	at, unborn, err := at.lister(ctx, c)
	if err != nil {
		return nil, err
	}
	if unborn && c == profiles && name == "default" {
		return &object{Name: name, Description: "Default LXD profile for project " + at.project}, nil
	} else if unborn {
		return nil, nil
	}
	if c == volumes {
		name, _, _ := strings.Cut(name, "/")
		if pool, err := at.find(ctx, pools, name); pool == nil || pool.New {
			return nil, err
		}
	}
	collection, last := c.collectionOf(name)
	all, err := at.list(ctx, collection)
	return all[last], err
}

// existing is find for an object that a field requires.
func (at site) existing(ctx context.Context, field string, c *class, name string) (*object, error) {
	o, err := at.find(ctx, c, name)
	if err == nil && (o == nil || c == networks && !o.Managed) {
		return nil, at.lacks(field, c, name)
	}
	return o, err
}

// projectGone reports whether the site's project does not exist, so that nothing in it does.
func (at site) projectGone(ctx context.Context) (bool, error) {
	if at.project == api.ProjectDefaultName {
		return false, nil
	}
	project, err := at.find(ctx, projects, at.project)
	return project == nil, err
}

// list reads a collection as it is now, by name.
func (at site) list(ctx context.Context, collection string) (map[string]*object, error) {
	return at.listings.Get(ctx, at.connection+"\x00"+at.project+"\x00"+collection, func() (map[string]*object, error) {
		var all []*object
		if _, err := at.get(ctx, collection+"?recursion=1", &all); err != nil {
			return nil, err
		}
		byName := make(map[string]*object, len(all))
		for _, o := range all {
			if o.ServerName != "" {
				o.Name = o.ServerName
			}
			byName[o.Name], o.twin = o, byName[o.Name]
		}
		return byName, nil
	})
}
