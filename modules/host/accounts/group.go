package accounts

import (
	"context"
	"strconv"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
)

// Group is the group kind.
func Group(system *tool.System) modules.Kind {
	k := groupKind{system}
	return modules.Define(modules.Definition[groupSpec, step]{
		Info: modules.Info{
			Name:   "group",
			Schema: schemas.Of("group"),
			Prune:  modules.PruneDeletes,
		},
		Check:  checkGroup,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type groupKind struct {
	system *tool.System
}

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

func checkGroup(it *groupItem) modules.Checked {
	c := modules.Checked{Object: groupKey(it.Spec.Name), Absent: it.Spec.State.Absent()}
	CheckName(&c, "name", it.Spec.Name)
	return c
}

func (k groupKind) plan(ctx context.Context, b groupBatch) []modules.Plan {
	view := k.system.View(b.Env)
	var names []string
	for _, it := range b.Items {
		names = append(names, it.Spec.Name)
	}
	if err := Preload(ctx, view, nil, names); err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *groupItem) (modules.Plan, error) {
		return planGroup(ctx, view, it)
	})
}

func planGroup(ctx context.Context, view *tool.View, it *groupItem) (modules.Plan, error) {
	s := &it.Spec
	live, err := view.Accounts.Group(ctx, s.Name)
	if err != nil {
		return modules.Plan{}, err
	}
	// The removal of a user takes the user's own group along.
	exists := live != nil && !willBeGone(view, groupKey(s.Name))
	absent := s.State.Absent()
	switch {
	case !exists && absent:
		return modules.Plan{}, nil
	case !exists:
		return createGroup(ctx, view, it)
	case !absent && (s.GID == nil || *s.GID == live.GID):
		return modules.Plan{}, nil
	case !view.Accounts.IsLocal("group", s.Name):
		return modules.Plan{}, notLocal("group", s.Name)
	case absent:
		return removeGroup(ctx, view, it, live)
	}
	return renumberGroup(ctx, view, it, live)
}

func (s *groupSpec) effects() []modules.Effect {
	planned := Planned{Account: fileplan.Account{ID: s.GID}}
	return []modules.Effect{planned.effect(groupKey(s.Name))}
}

func createGroup(ctx context.Context, view *tool.View, it *groupItem) (modules.Plan, error) {
	s := &it.Spec
	if err := checkNewName(s.Name); err != nil {
		return modules.Plan{}, err
	}
	argv := []string{"groupadd"}
	changes := []modules.Change{modules.Added("name", s.Name)}
	if s.System {
		argv = append(argv, "--system")
		changes = append(changes, modules.Added("system", "true"))
	}
	if s.GID != nil {
		if err := checkIDFree(ctx, view, "group", "gid", *s.GID); err != nil {
			return modules.Plan{}, err
		}
		gid := strconv.Itoa(*s.GID)
		argv = append(argv, "--gid="+gid)
		changes = append(changes, modules.Added("gid", gid))
		it.Step.TakesID = true
	}
	it.Step.addCall(append(argv, "--", s.Name)...)
	return modules.Plan{Action: modules.Create, Changes: changes, Effects: s.effects(), Provisional: mayBeTaken(view, "group", s.GID)}, nil
}

func renumberGroup(ctx context.Context, view *tool.View, it *groupItem, live *account.Group) (modules.Plan, error) {
	s := &it.Spec
	if err := checkIDFree(ctx, view, "group", "gid", *s.GID); err != nil {
		return modules.Plan{}, err
	}
	gid := strconv.Itoa(*s.GID)
	it.Step.addCall("groupmod", "--gid="+gid, "--", s.Name)
	it.Step.TakesID = true
	return modules.Plan{
		Action:      modules.Update,
		Changes:     []modules.Change{modules.Changed("gid", strconv.Itoa(live.GID), gid)},
		Effects:     s.effects(),
		Provisional: mayBeTaken(view, "group", s.GID),
	}, nil
}

func removeGroup(ctx context.Context, view *tool.View, it *groupItem, live *account.Group) (modules.Plan, error) {
	name := it.Spec.Name
	user, err := primaryUserOf(ctx, view, live, "")
	if err != nil {
		return modules.Plan{}, err
	}
	if user != "" {
		return modules.Plan{}, modules.Fail("state",
			"%s is the primary group of the user %s; change or remove that user first", name, user)
	}
	it.Step.addCall("groupdel", "--", name)
	return modules.Plan{
		Action:  modules.Delete,
		Changes: []modules.Change{modules.Removed("gid", strconv.Itoa(live.GID))},
		Effects: []modules.Effect{{Key: groupKey(name), Gone: true}},
	}, nil
}

// primaryUserOf names a local user, other than except, whose primary group a group will still be. It is empty if none.
func primaryUserOf(ctx context.Context, view *tool.View, group *account.Group, except string) (string, error) {
	users, err := localUsers(ctx, view)
	if err != nil {
		return "", err
	}
	for _, user := range users {
		if user.GID != group.GID || user.Name == except {
			continue
		}
		planned, gone, err := PendingUser(view, user.Name)
		if err != nil {
			return "", err
		}
		changesGroup := planned != nil && planned.Group != group.Name
		if !gone && !changesGroup {
			return user.Name, nil
		}
	}
	return "", nil
}

func (k groupKind) apply(ctx context.Context, b groupBatch) []modules.Result {
	return applyInTurn(ctx, b, func(ctx context.Context, it *groupItem) error {
		return runCalls(ctx, k.system, it.Step.Calls)
	})
}

func (k groupKind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	names, err := ExportNames(ctx, view, "group", request.Names)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	for _, name := range names {
		group, err := view.Accounts.Group(ctx, name)
		if err != nil {
			return nil, err
		}
		all = append(all, modules.Exported{
			ID:     group.Name,
			Object: groupKey(group.Name),
			Spec:   modules.JSON(groupSpec{Name: group.Name, GID: &group.GID}),
		})
	}
	return all, nil
}
