package lxd

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

func onMember(path, member string) string {
	if member == "" {
		return path
	}
	return path + "?target=" + url.QueryEscape(member)
}

// members gives the members of the cluster by name, or nil for a server that stands alone.
func (at site) members(ctx context.Context) (map[string]*object, error) {
	if info, err := at.info(ctx); err != nil || !info.Environment.ServerClustered {
		return nil, err
	}
	return at.in("").list(ctx, members.collection)
}

// candidates lists the members that a `target` means: one, or those of an @group.
func (at site) candidates(ctx context.Context, target string) ([]string, error) {
	all, err := at.members(ctx)
	if err != nil {
		return nil, err
	}
	if all == nil {
		return nil, modules.Fail("target", "`target` names a member of a cluster, and this server is in none")
	}
	var names []string
	for name, member := range all {
		if group, ok := strings.CutPrefix(target, "@"); name == target || ok && slices.Contains(member.Groups, group) {
			names = append(names, name)
		}
	}
	if slices.Sort(names); names == nil {
		return nil, modules.Fail("target", "%q is no member or group of the cluster, whose members are %s", target, quoted(slices.Collect(maps.Keys(all))))
	}
	return names, nil
}

func (at site) requireMember(ctx context.Context, target string) error {
	if target == "" {
		return nil
	}
	_, err := at.candidates(ctx, target)
	return err
}

// split separates the keys that members hold for themselves from those of the whole cluster.
func (c *class) split(config map[string]string) (own, common keys) {
	own, common = keys{}, keys{}
	for key, value := range config {
		if slices.Contains(c.perMember, key) {
			own[key] = value
		} else {
			common[key] = value
		}
	}
	return own, common
}

// spread takes from a new object the keys that each member must be given first, except those that a run cut short has told.
func (c *class) spread(ctx context.Context, at site, want, begun *object) (map[string]keys, error) {
	if c.perMember == nil || want.Type == "ovn" {
		return nil, nil
	}
	all, err := at.members(ctx)
	if all == nil {
		return nil, err
	}
	own, common := c.split(want.Config)
	want.Config = common
	spread := map[string]keys{}
	for name := range all {
		if begun == nil || !slices.Contains(begun.Locations, name) {
			spread[name] = own
		}
	}
	return spread, nil
}

// planMembers compares the declared keys that members hold for themselves, and takes them out of the settings.
func (c *class) planMembers(ctx context.Context, at site, name string, s *settings, step *objectStep) ([]modules.Change, error) {
	own, common := c.split(s.Config)
	if len(own) == 0 {
		return nil, nil
	}
	all, err := at.members(ctx)
	if all == nil {
		return nil, err
	}
	var changes []modules.Change
	s.Config, step.PerMember = common, map[string]keys{}
	for _, member := range slices.Sorted(maps.Keys(all)) {
		live := &object{}
		if _, err := at.get(ctx, onMember(c.path(name), member), live); err != nil {
			return nil, fmt.Errorf("on %s: %w", member, err)
		}
		want := (&settings{Config: own}).onto(c, live)
		if want.Config["source"] != live.Config["source"] {
			return nil, modules.Fail("config.source", "the source of %s on %s is %s, and LXD cannot change that", name, member, live.Config["source"])
		}
		for _, change := range differences(live, want) {
			change.Path += " on " + member
			changes, step.PerMember[member] = append(changes, change), own
		}
	}
	return changes, nil
}

func (c *class) applyMembers(ctx context.Context, at site, name string, step *objectStep) error {
	for _, member := range slices.Sorted(maps.Keys(step.PerMember)) {
		var err error
		if own := step.PerMember[member]; step.Create != nil {
			err = at.do(ctx, http.MethodPost, onMember(c.collection, member), object{Name: name, Driver: step.Create.Driver, Type: step.Create.Type, Config: own})
		} else {
			err = at.rewrite(ctx, onMember(c.path(name), member), func(now *object) error {
				now.Config, _ = c.split((&settings{Config: own}).onto(c, now).Config)
				return nil
			})
		}
		if err != nil {
			return fmt.Errorf("on %s: %w", member, err)
		}
	}
	return nil
}

// findVolume gives the volume of a name on a member, since each member may hold one.
func (at site) findVolume(ctx context.Context, name, member string) (*object, error) {
	volume, err := at.findNow(ctx, volumes, name)
	if volume != nil && volume.twin != nil && member == "" {
		return nil, modules.Fail("name", "several members hold a volume %s; say which is meant with `target`", name)
	}
	for member != "" && volume != nil && volume.member() != "" && volume.member() != member {
		volume = volume.twin
	}
	return volume, err
}

// member is the one that holds an object, if one does.
func (o *object) member() string {
	if o.Location == "none" {
		return ""
	}
	return o.Location
}
