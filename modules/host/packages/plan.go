package packages

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
)

// planner plans one batch.
type planner struct {
	kind
	env modules.Env
	// inv is the system as pending work would leave it, and pending is that work.
	inv       *Inventory
	pending   []Target
	providers map[string][]string
	declared  []modules.Declaration
}

// draft is the plan of one resource as it takes shape.
type draft struct {
	*item
	plan *modules.Plan
	// open lists the names about which the index must be asked.
	open []string
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	ctx, cancel := b.Limit(ctx, modules.ReadLimit)
	defer cancel()
	p := &planner{kind: k, env: b.Env, declared: b.Items[0].Declared}
	if err := p.read(ctx); err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	plans, drafts := make([]modules.Plan, len(b.Items)), make([]*draft, len(b.Items))
	for i, it := range b.Items {
		drafts[i] = &draft{item: it, plan: &plans[i]}
		if len(it.Unknown) > 0 {
			plans[i].Action = modules.Deferred
		} else {
			p.survey(drafts[i])
		}
	}
	for _, group := range byOptions(drafts, func(d *draft) Options { return d.Spec.options() }) {
		p.choose(ctx, group)
		p.resolve(ctx, slices.DeleteFunc(group, func(d *draft) bool { return d.plan.Error != nil || d.Step.Refresh || d.Step.Targets == nil }))
	}
	for _, d := range drafts {
		if d.plan.Error == nil && d.plan.Action == "" {
			p.describe(d)
		}
	}
	return plans
}

// byOptions splits a batch into the parts that one call of the manager can serve, keeping the order.
func byOptions[T any](all []T, options func(T) Options) [][]T {
	var groups [][]T
	index := map[Options]int{}
	for _, member := range all {
		i, ok := index[options(member)]
		if !ok {
			i, index[options(member)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], member)
	}
	return groups
}

func (p *planner) read(ctx context.Context) (err error) {
	if p.inv, err = p.Installed(ctx); err != nil {
		return err
	}
	keys := p.env.Pending.Children(space)
	for _, key := range p.env.Pending.Children(foreignSpace) {
		keys = append(keys, space+strings.Replace(strings.TrimPrefix(key, foreignSpace), " ", ":", 1))
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		if err := p.overlay(key); err != nil {
			return err
		}
	}
	p.providers = p.inv.providers()
	return nil
}

func (p *planner) overlay(key string) error {
	effect, ok := p.env.Pending.Get(key)
	if !ok {
		return nil
	}
	name := strings.TrimPrefix(key, space)
	var after Package
	if !effect.Gone {
		if err := json.Unmarshal(effect.Value, &after); err != nil {
			return err
		}
	}
	if after.Version != p.inv.Packages[name].Version || p.inv.Packages[name].Residue {
		p.pending = append(p.pending, Target{Name: name, Version: after.Version, Remove: effect.Gone})
	}
	p.inv.Packages[name] = after
	return nil
}

// survey settles what the inventory alone can.
func (p *planner) survey(d *draft) {
	for _, name := range d.Spec.Name {
		name = p.inv.canonical(name)
		switch have := p.inv.Packages[name]; {
		case d.Spec.State.Absent():
			if have.Version != "" && (!have.Residue || d.Spec.Purge) {
				p.target(d, Target{Name: name, Remove: true, Purge: d.Spec.Purge})
			}
		case !have.present() || d.Spec.latest() || !p.matches(have.Version, d.Spec.Version):
			d.open = append(d.open, name)
		}
	}
}

func (p *planner) target(d *draft, t Target) {
	if p.inv.Packages[t.Name].Held && d.Spec.Hold == nil {
		d.plan.Error = modules.Fail("name", "%s is held, so it is not changed; declare `hold` to change it all the same", t.Name)
	}
	d.Step.Targets = append(d.Step.Targets, t)
}

// choose asks the index about the open names of resources that share their options.
func (p *planner) choose(ctx context.Context, group []*draft) {
	var names []string
	for _, d := range group {
		names = append(names, d.open...)
	}
	if names == nil {
		return
	}
	offers, err := p.Offers(ctx, p.env, group[0].Spec.options(), names)
	refreshed, trouble := p.Refreshed(p.env)
	for _, d := range group {
		if d.open == nil || d.plan.Error != nil {
			continue
		}
		unknown := err
		for _, name := range d.open {
			unknown = cmp.Or(unknown, p.pick(d, name, offers))
		}
		switch {
		case refreshed && unknown != nil:
			d.plan.Error = modules.AsFailure(unknown)
			d.plan.Error.Output = cmp.Or(d.plan.Error.Output, trouble)
		case refreshed && trouble != "":
			d.plan.Notice = "the package index could be refreshed only in part: " + trouble
		case !refreshed && (unknown != nil || d.Step.Targets != nil || d.Spec.latest()):
			p.awaitRefresh(d, unknown)
		}
	}
}

// pick chooses the version for a name. It fails if the index has none.
func (p *planner) pick(d *draft, name string, offers map[string]Offer) error {
	have := p.inv.Packages[name]
	offer, known := offers[name]
	virtual := len(offer.Versions) == 0 && d.Spec.Version == "" && have.Broken == ""
	version := offer.Candidate
	if d.Spec.latest() && have.present() {
		version = offer.Upgrade
	}
	switch {
	case virtual && (p.providers[name] != nil || have.present()):
		return nil
	case !known && strings.Contains(name, ":"):
		return modules.Fail("name", "the package index has no package %s; a foreign architecture needs `dpkg --add-architecture` first", name)
	case !known:
		return modules.Fail("name", "the package index has no package %s", name)
	case virtual: // the manager chooses the provider, or says which there are
	case have.Broken != "" && !d.Spec.latest() && p.matches(have.Version, d.Spec.Version):
		version = have.Version
	case version == "" && d.Spec.Version == "":
		return modules.Fail("name", "no version of %s can be installed; is it pinned in /etc/apt/preferences.d?", name)
	case version == "" || !p.matches(version, d.Spec.Version):
		fitting := slices.DeleteFunc(slices.Clone(offer.Versions), func(v string) bool { return !p.matches(v, d.Spec.Version) })
		if len(fitting) == 0 {
			return modules.Fail("version", "the package index has no version %s of %s; it has %s", d.Spec.Version, name, cmp.Or(strings.Join(offer.Versions, ", "), "none"))
		}
		version = slices.MaxFunc(fitting, p.Compare)
	case d.Spec.latest() && have.present() && p.Compare(version, have.Version) <= 0:
		return nil
	}
	p.target(d, Target{Name: name, Version: version})
	return nil
}

// awaitRefresh puts the decision off if the index is due to be refreshed.
func (p *planner) awaitRefresh(d *draft, unknown error) {
	maxAge := 24 * time.Hour
	if d.Spec.IndexMaxAge != nil {
		maxAge = time.Duration(*d.Spec.IndexMaxAge)
	}
	reason, err := p.Outdated(p.env, maxAge)
	if reason == "" && unknown != nil {
		reason = unknown.Error()
	}
	if err != nil {
		d.plan.Error = modules.AsFailure(err)
	} else if reason != "" && d.plan.Error == nil {
		*d.plan = modules.Plan{Action: modules.Update, Prepares: true, Reason: "an apply refreshes the package index first, since " + reason}
		d.Step = step{Refresh: true}
	}
}
