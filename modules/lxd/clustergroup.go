package lxd

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

var clusterGroupKind = objectKind{
	class:       project.ClusterGroups,
	info:        modules.Info{Prune: modules.PruneDeletes},
	hasDefault:  true,
	check:       checkClusterGroup,
	planCreate:  validateClusterGroup,
	planUpdate:  validateClusterGroup,
	objectHooks: objectHooks{checkAny: checkAnyClusterGroup, planDelete: planClusterGroupDelete},
}

// checkAnyClusterGroup puts the groups that members usually leave after those that they join.
func checkAnyClusterGroup(client project.Client, spec *objectSpec, checked *modules.Checked) {
	if checked.Absent || spec.Name == "default" {
		checked.Prefers = append(checked.Prefers, client.KeptKey(project.ClusterGroups))
	}
}

func checkClusterGroup(client project.Client, spec *objectSpec, checked *modules.Checked) {
	if err := validate.IsClusterGroupName(spec.Name); err != nil {
		checked.Refuse("name", "%q cannot name a cluster group: %v", spec.Name, err)
	}
	for i, member := range spec.Members {
		if slices.Contains(spec.Members[:i], member) && !client.Resource.Waits("members") {
			checked.Refuse("members", "the member %s is listed twice", member)
		}
	}
}

func validateClusterGroup(ctx context.Context, d *objectDraft) error {
	if len(d.want.Config) > 0 {
		if err := d.client.RequireExtension(ctx, "config", "clustering_groups_config"); err != nil {
			return err
		}
	}
	if d.client.Resource.Waits("members") {
		return nil
	}
	members, err := d.client.Members(ctx)
	if err != nil {
		return err
	}
	for _, name := range d.spec.Members {
		if members[name] == nil {
			return modules.Fail("members", "%q is no member of the cluster, whose members are %s", name, strings.Join(slices.Sorted(maps.Keys(members)), ", "))
		}
	}
	if d.live == nil {
		return nil
	}
	stranded, err := strandedMember(ctx, d, d.want.Members)
	if stranded != "" {
		return modules.Fail("members", strandedMessage, stranded)
	}
	return err
}

const strandedMessage = "the member %s would be in no group; add it to another first"

// strandedMember gives a member whose last group the live one is, and that is not among those that it keeps.
func strandedMember(ctx context.Context, d *objectDraft, kept []string) (string, error) {
	groups, err := d.client.Planned(ctx, project.ClusterGroups)
	if err != nil {
		return "", err
	}
	delete(groups, d.spec.Name)
	delete(groups, d.spec.RenamedFrom)
	placed := slices.Clone(kept)
	for _, group := range groups {
		placed = append(placed, group.Members...)
	}
	for _, member := range d.live.Members {
		if !slices.Contains(placed, member) {
			return member, nil
		}
	}
	return "", nil
}

// planClusterGroupDelete takes the members out first, since the server removes only an empty group.
func planClusterGroupDelete(ctx context.Context, d *objectDraft) error {
	stranded, err := strandedMember(ctx, d, nil)
	if err != nil || len(d.live.Members) == 0 {
		return err
	}
	if stranded != "" {
		d.plan, err = d.client.RefuseRemoval("state", strandedMessage, stranded)
		return err
	}
	emptied := *d.live
	emptied.Members = []string{}
	edit := &project.Edit{From: d.live, To: &emptied}
	d.step.First = []sideWrite{{Method: http.MethodPut, Path: project.ClusterGroups.Path(d.spec.Name), Edit: edit}}
	return nil
}
