package accounts

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

// readMemberships lists, by user, the local groups that name the user as a member.
func readMemberships(ctx context.Context, view *tool.View) (map[string][]string, error) {
	names, err := view.Accounts.Local("group")
	if err != nil {
		return nil, err
	}
	byUser := map[string][]string{}
	for _, name := range names {
		group, err := view.Accounts.Group(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, member := range group.Members {
			byUser[member] = append(byUser[member], name)
		}
	}
	return byUser, nil
}

// planMemberships plans `groups`. It uses gpasswd, which unlike usermod also takes a user from a directory service.
func (d *userDraft) planMemberships(ctx context.Context) error {
	s := &d.Spec
	if len(s.Groups) == 0 && !s.ExclusiveGroups {
		return nil
	}
	byUser, err := d.memberships()
	if err != nil {
		return err
	}
	have := slices.DeleteFunc(slices.Clone(byUser[s.Name]), func(group string) bool {
		return willBeGone(d.view, groupKey(group))
	})
	want, err := d.wantedGroups(ctx, have)
	if err != nil {
		return err
	}
	changed := false
	for _, group := range tool.SortedSet(slices.Concat(have, want)) {
		switch {
		case !slices.Contains(have, group):
			d.Step.addCall("gpasswd", "--add", s.Name, "--", group)
			changed = true
		case !slices.Contains(want, group):
			d.Step.addCall("gpasswd", "--delete", s.Name, "--", group)
			changed = true
		}
	}
	if changed {
		d.showField("groups", strings.Join(have, ", "), strings.Join(want, ", "))
	}
	return nil
}

// wantedGroups lists, in order, the local groups that the user is to be in.
func (d *userDraft) wantedGroups(ctx context.Context, have []string) ([]string, error) {
	var want []string
	if !d.Spec.ExclusiveGroups {
		want = slices.Clone(have)
	}
	for _, declared := range d.Spec.Groups {
		name, err := d.localGroupName(ctx, declared)
		if err != nil {
			return nil, err
		}
		if name != "" {
			want = append(want, name)
		}
	}
	return tool.SortedSet(want), nil
}

// localGroupName gives the name of a group, declared by name or by number, that is or will be local.
// It is empty for a group from a directory service, which must have the user already.
func (d *userDraft) localGroupName(ctx context.Context, declared string) (string, error) {
	group, err := d.view.Accounts.Group(ctx, declared)
	switch {
	case err != nil:
		return "", err
	case group == nil && isNumber(declared):
		return "", modules.Lacks("groups", groupKey(declared), "the group "+declared)
	case group == nil && declared == d.after.Group:
		return declared, nil // useradd makes it.
	case group == nil:
		return declared, d.requireGroup(ctx, declared)
	case d.view.Accounts.IsLocal("group", group.Name):
		return group.Name, d.requireGroup(ctx, group.Name)
	}
	isMember, err := d.isInDirectoryGroup(ctx, group)
	if err != nil || isMember {
		return "", err
	}
	return "", notLocal("group", declared)
}

// requireGroup fails unless a group will exist once pending work is done.
func (d *userDraft) requireGroup(ctx context.Context, name string) error {
	if _, err := d.view.Accounts.PlannedID(ctx, "group", "group", name); err != nil {
		failure := modules.AsFailure(err)
		failure.Field = "groups"
		return failure
	}
	return nil
}

// isInDirectoryGroup also asks for the user's groups, since a directory service need not list a group's members.
func (d *userDraft) isInDirectoryGroup(ctx context.Context, group *account.Group) (bool, error) {
	if slices.Contains(group.Members, d.Spec.Name) {
		return true, nil
	}
	if d.live == nil {
		return false, nil
	}
	ids, err := d.view.Accounts.GroupIDs(ctx, d.Spec.Name)
	if err != nil {
		return false, err
	}
	return slices.Contains(ids, uint32(group.GID)), nil
}
