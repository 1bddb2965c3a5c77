package accounts

import (
	"context"
	"strconv"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

type groupSpec struct {
	Name   string        `json:"name"`
	State  modules.State `json:"state,omitempty"`
	GID    *int          `json:"gid,omitzero"`
	System bool          `json:"system,omitzero"`
}

type (
	groupItem  = modules.Item[groupSpec, step]
	groupBatch = modules.Batch[groupSpec, step]
)

// Group is the group kind.
func Group() modules.Kind {
	return modules.Define(modules.Definition[groupSpec, step]{
		Info: modules.Info{Name: "group", Schema: schemas.Of("group"), Prune: modules.PruneDeletes},
		Check: func(it *groupItem) modules.Checked {
			c := modules.Checked{Object: "group:" + it.Spec.Name, Absent: it.Spec.State.Absent()}
			CheckName(&c, "name", it.Spec.Name)
			return c
		},
		Plan:   planGroups,
		Apply:  func(ctx context.Context, b groupBatch) []modules.Result { return applyEach(ctx, b, nil) },
		Export: exportGroups,
	})
}

func planGroups(ctx context.Context, b groupBatch) []modules.Plan {
	p := fileplan.New(b.Env)
	var names []string
	for _, it := range b.Items {
		names = append(names, it.Spec.Name)
	}
	if err := Preload(ctx, p, nil, names); err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *groupItem) (modules.Plan, error) { return planGroup(ctx, p, b.Env, it) })
}

func Preload(ctx context.Context, p *fileplan.Planner, users, groups []string) error {
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	if err := p.Accounts.Preload(ctx, "user", users); err != nil {
		return err
	}
	return p.Accounts.Preload(ctx, "group", groups)
}

func planGroup(ctx context.Context, p *fileplan.Planner, env modules.Env, it *groupItem) (plan modules.Plan, err error) {
	s, key := &it.Spec, "group:"+it.Spec.Name
	live, err := p.Accounts.Group(ctx, s.Name)
	if err != nil {
		return plan, err
	}
	// The removal of a user takes the user's own group along.
	if effect, _ := env.Pending.Get(key); effect.Gone {
		live = nil
	}
	switch absent := s.State.Absent(); {
	case absent && live == nil, !absent && live != nil && (s.GID == nil || *s.GID == live.GID):
		return plan, nil
	case live != nil && !p.Accounts.IsLocal("group", s.Name):
		return plan, notLocal("group", s.Name)
	case absent:
		it.Step.call("groupdel", "--", s.Name)
		plan = modules.Plan{Action: modules.Delete, Changes: []modules.Change{modules.Removed("gid", strconv.Itoa(live.GID))}, Effects: []modules.Effect{{Key: key, Gone: true}}}
		user, err := primaryOf(ctx, p, env, live, "")
		if err == nil && user != "" {
			err = modules.Fail("state", "%s is the primary group of the user %s; change or remove that user first", s.Name, user)
		}
		return plan, err
	}
	argv := []string{"groupmod"}
	plan = modules.Plan{Action: modules.Update, Effects: []modules.Effect{Planned{Account: fileplan.Account{ID: s.GID}}.effect(key)}}
	if live == nil {
		if err := checkLength(s.Name); err != nil {
			return plan, err
		}
		argv, plan.Action, plan.Changes = []string{"groupadd"}, modules.Create, []modules.Change{modules.Added("name", s.Name)}
		if s.System {
			argv, plan.Changes = append(argv, "--system"), append(plan.Changes, modules.Added("system", "true"))
		}
	}
	if s.GID != nil {
		change := modules.Added("gid", strconv.Itoa(*s.GID))
		if live != nil {
			change.From = new(strconv.Itoa(live.GID))
		}
		argv, plan.Changes, it.Step.Numbered = append(argv, "--gid="+*change.To), append(plan.Changes, change), true
		err = checkFree(ctx, p, "group", "gid", *s.GID)
	}
	it.Step.call(append(argv, "--", s.Name)...)
	return plan, err
}

// primaryOf names a local user, other than except, whose primary group a group will still be.
func primaryOf(ctx context.Context, p *fileplan.Planner, env modules.Env, group *account.Group, except string) (string, error) {
	names, err := p.Accounts.Local("user")
	for _, name := range names {
		user, err := p.Accounts.User(ctx, name)
		if err != nil {
			return "", err
		}
		if user == nil || user.GID != group.GID || name == except {
			continue
		}
		if after, gone, err := PendingAccount(env, "user:"+name); err != nil || !gone && (after == nil || after.Group == group.Name) {
			return name, err
		}
	}
	return "", err
}

func exportGroups(ctx context.Context, env modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	p := fileplan.New(env)
	names, err := ExportNames(ctx, p, "group", request)
	for _, name := range names {
		group, err := p.Accounts.Group(ctx, name)
		if err != nil {
			return nil, err
		}
		all = append(all, modules.Exported{ID: group.Name, Object: "group:" + group.Name, Spec: modules.JSON(groupSpec{Name: group.Name, GID: &group.GID})})
	}
	return all, err
}
