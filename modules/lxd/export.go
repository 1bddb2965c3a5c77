package lxd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// picker holds the names that an export asks for, each with whether it has been found. One in another project is PROJECT:NAME.
type picker map[string]bool

func newPicker(names []string) picker {
	p := picker{}
	for _, name := range names {
		p[strings.TrimPrefix(name, api.ProjectDefaultName+":")] = false
	}
	return p
}

func (at site) exportName(name string) string {
	if at.project == api.ProjectDefaultName {
		return name
	}
	return at.project + ":" + name
}

// wants reports whether an object is asked for, under any of its names.
func (p picker) wants(at site, names ...string) bool {
	wanted := len(p) == 0
	for _, name := range names {
		if _, asked := p[at.exportName(name)]; asked {
			p[at.exportName(name)], wanted = true, true
		}
	}
	return wanted
}

func (p picker) missing(noun string) error {
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if !p[name] {
			return fmt.Errorf("the server has no %s %q", noun, name)
		}
	}
	return nil
}

// eachHolder visits the projects that have objects of a class of their own.
func (at site) eachHolder(ctx context.Context, c *class, visit func(at site) error) error {
	if c.global {
		return visit(at)
	}
	all, err := at.list(ctx, projects.collection)
	for _, project := range slices.Sorted(maps.Keys(all)) {
		holder, _, err := at.in(project).holder(ctx, c)
		if err == nil && holder.project == project {
			err = visit(holder)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// each visits the objects of a class in every project, in order.
func (at site) each(ctx context.Context, c *class, visit func(at site, name string, o *object) error) error {
	return at.eachHolder(ctx, c, func(at site) error {
		prefixes := []string{""}
		if c == volumes {
			all, err := at.in("").list(ctx, pools.collection)
			if prefixes = nil; err != nil {
				return err
			}
			for _, pool := range slices.Sorted(maps.Keys(all)) {
				prefixes = append(prefixes, pool+"/")
			}
		}
		for _, prefix := range prefixes {
			collection, _ := c.collectionOf(prefix)
			all, err := at.list(ctx, collection)
			if err != nil {
				return err
			}
			for _, name := range slices.Sorted(maps.Keys(all)) {
				// A slash is in the name of a volume's snapshot.
				for o := all[name]; o != nil && !strings.Contains(name, "/") && (c != networks || o.Managed); o = o.twin {
					if err := visit(at, prefix+name, o); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
}

// exported starts the description of an object.
func (at site) exported(c *class, name string) modules.Exported {
	id := strings.NewReplacer(":", "-", "/", "-").Replace(at.exportName(name))
	return modules.Exported{ID: strings.TrimPrefix(c.kind, "lxd.") + "-" + id, Object: at.key(c, name)}
}

// describe gives an object's settings, and tells out which keys are private.
func describe(c *class, live *object, out *modules.Exported) settings {
	s := settings{Config: keys{}}
	if live.Description != "" {
		s.Description = &live.Description
	}
	for _, key := range slices.Sorted(maps.Keys(live.Config)) {
		if bookkeeping(key) {
			continue
		}
		if s.Config[key] = live.Config[key]; private(key) {
			out.Private = append(out.Private, "config."+key)
		}
	}
	if c.exact {
		s.Devices = map[string]keys{}
		for name, device := range live.Devices {
			if s.Devices[name] = device; slices.ContainsFunc(slices.Collect(maps.Keys(device)), private) {
				out.Private = append(out.Private, "devices."+name)
			}
		}
		slices.Sort(out.Private)
		if out.Private != nil {
			s.Exclusive = new(false) // the keys that are left out must stay
		}
	}
	return s
}

func (c *class) export(ctx context.Context, at site, names []string) ([]modules.Exported, error) {
	var all []modules.Exported
	pick := newPicker(names)
	err := at.each(ctx, c, func(at site, name string, o *object) error {
		if !pick.wants(at, name, o.Name) {
			return nil
		}
		if o.ContentType == "iso" {
			all = append(all, omission("the ISO volume %s", at.exportName(name)))
			return nil
		}
		out := at.exported(c, name)
		spec := objectSpec{where: at.where(), settings: describe(c, o, &out), Name: o.Name, Driver: o.Driver, Type: o.Type}
		if c == volumes {
			spec.Pool, _, _ = strings.Cut(name, "/")
			spec.Type, spec.Target = o.ContentType, o.member()
			out.ID = strings.TrimSuffix(out.ID+"-"+spec.Target, "-")
		}
		out.Spec = modules.JSON(spec)
		notes, err := at.omittedParts(ctx, c, name, o)
		all = append(append(all, out), notes...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, pick.missing(c.noun)
}

func exportInstances(ctx context.Context, at site, names []string) ([]modules.Exported, error) {
	var all []modules.Exported
	pick := newPicker(names)
	err := at.each(ctx, instances, func(at site, name string, o *object) error {
		if !pick.wants(at, name) {
			return nil
		}
		out := at.exported(instances, name)
		spec := instanceSpec{
			where: at.where(), settings: describe(instances, o, &out), Name: name,
			Target: o.member(), Type: o.Type, Architecture: o.Architecture, Ephemeral: &o.Ephemeral, Profiles: append([]string{}, o.Profiles...),
		}
		if status := statusOf(o); slices.Contains([]string{running, stopped, frozen}, status) {
			spec.Status = status
		}
		if spec.Source = recordedSource(o); spec.Source == nil {
			spec.Image = o.Config["volatile.base_image"]
		}
		out.Spec = modules.JSON(spec)
		notes, err := at.omittedParts(ctx, instances, name, o)
		all = append(append(all, out), notes...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, pick.missing(instances.noun)
}
