package project

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// This file has what the exports of all kinds share.

// Selection holds the names that an export asks for, each with whether it has been found. No names select everything.
type Selection map[string]bool

// Select begins a selection. An object in another project than the default one is named PROJECT:NAME.
func Select(names []string) Selection {
	selection := Selection{}
	for _, name := range names {
		selection[strings.TrimPrefix(name, api.ProjectDefaultName+":")] = false
	}
	return selection
}

// Match reports whether an object of a project is asked for under any of its names, and notes those as found.
func (s Selection) Match(client Client, names ...string) bool {
	matched := len(s) == 0
	for _, name := range names {
		name = client.ExportName(name)
		if _, asked := s[name]; asked {
			s[name] = true
			matched = true
		}
	}
	return matched
}

// RequireFound fails for the first name that nothing has matched.
func (s Selection) RequireFound(noun string) error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if !s[name] {
			return fmt.Errorf("the server has no %s %q", noun, name)
		}
	}
	return nil
}

// ExportName is how an export names an object of the project.
func (c Client) ExportName(name string) string {
	if c.IsDefault() {
		return name
	}
	return c.Project + ":" + name
}

// EachOwner visits, in order, the projects that have objects of a class of their own.
func (c Client) EachOwner(ctx context.Context, class *Class, visit func(owner Client) error) error {
	if class.Global {
		return visit(c)
	}
	all, err := c.List(ctx, Projects.Collection)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		owner, err := c.In(name).Owner(ctx, class)
		if err != nil {
			return err
		}
		if owner.Project != name {
			continue
		}
		if err := visit(owner); err != nil {
			return err
		}
	}
	return nil
}

// Listed is an object together with its project.
type Listed struct {
	Client Client
	// Name is the whole name, which for a volume is POOL/NAME.
	Name   string
	Object *Object
	// Parent is set for a part of another object.
	Parent *Object
}

// ListEverywhere lists the objects of a class in every project, in order.
func (c Client) ListEverywhere(ctx context.Context, class *Class) ([]Listed, error) {
	supported, err := c.Supports(ctx, class)
	if !supported {
		return nil, err
	}
	var all []Listed
	err = c.EachOwner(ctx, class, func(owner Client) error {
		own, err := owner.listOwn(ctx, class)
		all = append(all, own...)
		return err
	})
	return all, err
}

func (c Client) listOwn(ctx context.Context, class *Class) ([]Listed, error) {
	if class.Parent != nil {
		return c.listOwnParts(ctx, class)
	}
	if class != Volumes {
		return c.listCollection(ctx, class, class.Collection, "")
	}
	pools, err := c.InDefault().List(ctx, Pools.Collection)
	if err != nil {
		return nil, err
	}
	var all []Listed
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		inPool, err := c.listCollection(ctx, class, volumesPath(pool), pool+"/")
		if err != nil {
			return nil, err
		}
		all = append(all, inPool...)
	}
	return all, nil
}

func (c Client) listCollection(ctx context.Context, class *Class, collection, namePrefix string) ([]Listed, error) {
	byName, err := c.List(ctx, collection)
	if err != nil {
		return nil, err
	}
	var all []Listed
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		isVolumeSnapshot := strings.Contains(name, "/")
		if isVolumeSnapshot || class.IsHostInterface(byName[name]) {
			continue
		}
		for o := byName[name]; o != nil; o = o.namesake {
			all = append(all, Listed{Client: c, Name: namePrefix + name, Object: o})
		}
	}
	return all, nil
}

// ExportObjects describes the objects of a class that the names select, each followed by notes on the parts of it that
// no kind manages. For an object that it leaves out, describe gives only a note.
func (c Client) ExportObjects(ctx context.Context, class *Class, names []string, describe func(Listed) modules.Exported) ([]modules.Exported, error) {
	objects, err := c.ListEverywhere(ctx, class)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	selection := Select(names)
	for _, listed := range objects {
		if !selection.Match(listed.Client, listed.Name, listed.Object.Name) {
			continue
		}
		exported := describe(listed)
		all = append(all, exported)
		if exported.Spec == nil {
			continue
		}
		notes, err := listed.omittedParts(ctx, class)
		if err != nil {
			return nil, err
		}
		all = append(all, notes...)
	}
	return all, selection.RequireFound(class.Noun)
}

// NewExported begins the description of an object, with its id and its key.
func (c Client) NewExported(class *Class, name string) modules.Exported {
	id := strings.NewReplacer(":", "-", "/", "-").Replace(c.ExportName(name))
	return modules.Exported{
		ID:     strings.TrimPrefix(class.Kind, "lxd.") + "-" + id,
		Object: c.Key(class, name),
	}
}

// Describe gives the settings that declare an object as it is, and the fields among them that may hold a secret.
func Describe(class *Class, live *Object) (settings Settings, private []string) {
	if live.Description != "" {
		settings.Description = &live.Description
	}
	settings.Content = live.Content
	settings.Config = Keys{}
	for key, value := range Without(live.Config, IsRecord) {
		settings.Config[key] = value
		if IsPrivate(key) {
			private = append(private, "config."+key)
		}
	}
	if class.exclusive {
		settings.Devices = map[string]Keys{}
		for name, device := range live.Devices {
			settings.Devices[name] = device
			if slices.ContainsFunc(slices.Collect(maps.Keys(device)), IsPrivate) {
				private = append(private, "devices."+name)
			}
		}
		if private != nil {
			settings.Exclusive = new(false) // the keys that the export leaves out must stay
		}
	}
	slices.Sort(private)
	return settings, private
}
