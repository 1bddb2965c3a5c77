package accounts

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

// memberships lists the local groups that name a user as a member.
func memberships(ctx context.Context, directory *account.Directory) (map[string][]string, error) {
	names, err := directory.Local("group")
	byUser := map[string][]string{}
	for _, name := range names {
		group, err := directory.Group(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, member := range group.Members {
			byUser[member] = append(byUser[member], name)
		}
	}
	return byUser, err
}

// groups plans the memberships. gpasswd changes one at a time, and also takes a user from a directory.
func (d *userDraft) groups(ctx context.Context) error {
	s := &d.Spec
	if len(s.Groups) == 0 && !s.ExclusiveGroups {
		return nil
	}
	byUser, err := d.memberships()
	if err != nil {
		return err
	}
	have := slices.DeleteFunc(slices.Clone(byUser[s.Name]), func(name string) bool {
		effect, _ := d.env.Pending.Get("group:" + name)
		return effect.Gone
	})
	var want []string
	if !s.ExclusiveGroups {
		want = slices.Clone(have)
	}
	for _, name := range s.Groups {
		if name, local, err := d.joinable(ctx, name); err != nil {
			return err
		} else if local {
			want = append(want, name)
		}
	}
	want = slices.Compact(slices.Sorted(slices.Values(want)))
	before := len(d.Step.Calls)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(have, want)))) {
		if !slices.Contains(have, name) {
			d.Step.call("gpasswd", "--add", s.Name, "--", name)
		} else if !slices.Contains(want, name) {
			d.Step.call("gpasswd", "--delete", s.Name, "--", name)
		}
	}
	if change := modules.Added("groups", strings.Join(want, ", ")); len(d.Step.Calls) > before {
		if d.live != nil {
			change.From = new(strings.Join(have, ", "))
		}
		d.plan.Changes = append(d.plan.Changes, change)
	}
	return nil
}

// joinable gives the name of a group that is or will be local. A group from a directory must have the user already.
func (d *userDraft) joinable(ctx context.Context, key string) (name string, local bool, err error) {
	group, err := d.Accounts.Group(ctx, key)
	switch {
	case err != nil:
		return "", false, err
	case group == nil && isNumber(key):
		return "", false, modules.Lacks("groups", "group:"+key, "the group "+key)
	case group == nil && key == d.after.Group:
		return key, true, nil
	case group == nil || d.Accounts.IsLocal("group", group.Name):
		if group != nil {
			key = group.Name
		}
		if _, err := d.AccountID(ctx, "group", "group", key); err != nil {
			failure := modules.AsFailure(err)
			failure.Field = "groups"
			return "", false, failure
		}
		return key, true, nil
	case slices.Contains(group.Members, d.Spec.Name):
		return "", false, nil
	case d.live != nil: // a directory need not list the members
		if ids, err := account.Groups(ctx, d.Spec.Name); err != nil || slices.Contains(ids, uint32(group.GID)) {
			return "", false, err
		}
	}
	return "", false, notLocal("group", key)
}
