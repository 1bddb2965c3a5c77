package project

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// OnMember directs a request at a member of a cluster, unless the member is empty.
func OnMember(path, member string) string {
	if member == "" {
		return path
	}
	return path + "?target=" + url.QueryEscape(member)
}

// Members gives the members of the cluster by name, or nil for a server that stands alone.
func (c Client) Members(ctx context.Context) (map[string]*Object, error) {
	info, err := c.Info(ctx)
	if err != nil || !info.Environment.ServerClustered {
		return nil, err
	}
	return c.InDefault().List(ctx, "cluster/members")
}

// TargetMembers lists, sorted, the members that a `target` means: one, or those of an @group. It fails for none.
func (c Client) TargetMembers(ctx context.Context, target string) ([]string, error) {
	members, err := c.Members(ctx)
	if err != nil {
		return nil, err
	}
	if members == nil {
		return nil, modules.Fail("target", "`target` names a member of a cluster, and this server is in none")
	}
	group, isGroup := strings.CutPrefix(target, "@")
	all := slices.Sorted(maps.Keys(members))
	var meant []string
	for _, name := range all {
		inGroup := isGroup && c.isInGroup(members[name], group)
		if name == target || inGroup {
			meant = append(meant, name)
		}
	}
	if meant == nil {
		return nil, modules.Fail("target", "%q is no member or group of the cluster, whose members are %s", target, quoted(all))
	}
	return meant, nil
}

// isInGroup reports whether a member is in a group once pending work is done.
func (c Client) isInGroup(member *Object, group string) bool {
	if !c.WillChange(c.Key(ClusterGroups, group)) {
		return slices.Contains(member.Groups, group)
	}
	return slices.ContainsFunc(c.pendingObjects(ClusterGroups), func(planned *Object) bool {
		return planned.Name == group && slices.Contains(planned.Members, member.Name)
	})
}

// RequireTarget fails for a `target` that is given and means no member.
func (c Client) RequireTarget(ctx context.Context, target string) error {
	if target == "" {
		return nil
	}
	_, err := c.TargetMembers(ctx, target)
	return err
}

// FindVolume gives the volume of a name on a member, or nil. Each member may hold one, so the member may be left out
// only if at most one does.
func (c Client) FindVolume(ctx context.Context, name, member string) (*Object, error) {
	return c.FindListedOnMember(ctx, Volumes, name, member)
}
