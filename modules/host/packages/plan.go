package packages

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// planner plans one batch.
type planner struct {
	manager Manager
	env     modules.Env
	// inventory is the system as pending work would leave it, and pending is that work.
	inventory *Inventory
	pending   []Target
	// providers lists the packages of the inventory by each virtual name that they provide.
	providers map[string][]string
	// declared is every package that the files name, in this batch or not.
	declared []modules.Declaration
}

// draft is the plan of one resource as it takes shape.
type draft struct {
	*item
	plan *modules.Plan
	// lookups lists the names about which the index must be asked.
	lookups []string
}

func (d *draft) options() Options { return d.Spec.options() }

// plan plans a batch. Where an apply would refresh the index first, a dry run fetches a copy of it and plans from that.
func (k *kind) plan(ctx context.Context, b batch) []modules.Plan {
	plans := k.planFromIndex(ctx, b)
	if !b.Sight.Downloads() || !slices.ContainsFunc(b.Items, refreshes) {
		return plans
	}
	if err := k.refreshCopy(ctx, b); err != nil {
		for i, it := range b.Items {
			if refreshes(it) {
				plans[i].Reason += "; the plan cannot see the new one: " + err.Error()
			}
		}
		return plans
	}
	for _, it := range b.Items {
		it.Step = step{}
	}
	return k.planFromIndex(ctx, b)
}

func refreshes(it *item) bool { return it.Step.Refresh }

func (k *kind) refreshCopy(ctx context.Context, b batch) error {
	ctx, cancel := b.Limit(ctx, modules.ApplyLimit)
	defer cancel()
	manager, err := k.manager(ctx)
	if err != nil {
		return err
	}
	return manager.RefreshCopy(ctx, b.Env)
}

// planFromIndex takes four steps, and a batch with nothing to do needs the manager only for the first:
//
//  1. compare finds the names that the inventory does not satisfy.
//  2. chooseVersions asks the index about those, and makes them targets.
//  3. resolve has the manager simulate the targets, to find all that comes with them.
//  4. describe words the result.
func (k *kind) planFromIndex(ctx context.Context, b batch) []modules.Plan {
	ctx, cancel := b.Limit(ctx, modules.ReadLimit)
	defer cancel()
	p, err := k.newPlanner(ctx, b)
	if err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	plans := make([]modules.Plan, len(b.Items))
	drafts := make([]*draft, len(b.Items))
	for i, it := range b.Items {
		drafts[i] = &draft{item: it, plan: &plans[i]}
		p.compare(drafts[i])
	}
	for _, group := range groupByOptions(drafts, (*draft).options) {
		p.chooseVersions(ctx, group)
		ready := slices.DeleteFunc(slices.Clone(group), (*draft).hasNothingToResolve)
		p.resolve(ctx, ready)
		waitForRefresh(ready, group)
	}
	for _, d := range drafts {
		if d.plan.Error == nil && d.plan.Action == "" {
			p.describe(d)
		}
	}
	return plans
}

// waitForRefresh has some resolved resources wait for the refresh that others of their group need, if they may rest on those:
// a removal may be possible only with the install that takes its place, and may otherwise bring that package as its own.
func waitForRefresh(resolved, group []*draft) {
	var refreshing *draft
	var undecided []string
	for _, d := range group {
		if d.Step.Refresh {
			refreshing = d
			undecided = append(undecided, d.lookups...)
		}
	}
	if refreshing == nil {
		return
	}
	for _, d := range resolved {
		if d.plan.Error != nil || d.Step.among(undecided) != nil {
			*d.plan = *refreshing.plan
			d.Step = refreshing.Step
		}
	}
}

func (d *draft) hasNothingToResolve() bool {
	return d.plan.Error != nil || d.Step.Refresh || d.Step.Targets == nil
}

func (k *kind) newPlanner(ctx context.Context, b batch) (*planner, error) {
	manager, inventory, err := k.installed(ctx)
	if err != nil {
		return nil, err
	}
	if err := inventory.readMarks(ctx, manager, b.Env); err != nil {
		return nil, err
	}
	pending, err := overlayPending(inventory, b.Pending)
	if err != nil {
		return nil, err
	}
	return &planner{
		manager:   manager,
		env:       b.Env,
		inventory: inventory,
		pending:   pending,
		providers: inventory.providers(),
		declared:  b.Items[0].Declared,
	}, nil
}

// compare settles what the inventory alone can: the removals, and which names need the index.
func (p *planner) compare(d *draft) {
	if len(d.Unknown) > 0 {
		d.plan.Action = modules.Deferred
		return
	}
	for _, field := range d.Spec.optionalFields() {
		reason := p.manager.Unsupported(field)
		if reason != "" {
			d.plan.Error = modules.Fail(field, "%s", reason)
			return
		}
	}
	for _, declaredName := range d.Spec.Name {
		name := p.inventory.canonical(declaredName)
		// No package can have such a name, so the index has nothing to add.
		isProvided := isCapability(name) && p.providers[name] != nil && d.Spec.Version == ""
		if isProvided || p.isSatisfied(&d.Spec, p.inventory.Packages[name]) {
			continue
		}
		problems := p.manager.NameProblems(name)
		switch {
		case problems != nil:
			d.plan.Error = modules.Fail("name", "%s", problems[0])
		case d.Spec.State.Absent():
			p.addTarget(d, Target{Name: name, Remove: true, Purge: d.Spec.Purge})
		default:
			d.lookups = append(d.lookups, name)
		}
	}
}

// isSatisfied reports whether a package is as declared. Only the index can say that of the latest version.
func (p *planner) isSatisfied(s *spec, have Package) bool {
	if s.State.Absent() {
		keepsConfig := have.ConfigOnly && !s.Purge
		return have.Version == "" || keepsConfig
	}
	return have.present() && !s.latest() && hasAllowedVersion(p.manager, have, s.Version)
}

func (p *planner) addTarget(d *draft, target Target) {
	if p.inventory.Packages[target.Name].Held && d.Spec.Hold == nil {
		d.plan.Error = modules.Fail("name",
			"%s is held, so it is not changed; declare `hold` to change it all the same", target.Name)
	}
	d.Step.Targets = append(d.Step.Targets, target)
}
