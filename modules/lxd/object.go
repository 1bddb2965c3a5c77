package lxd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
)

// objectSpec is a project, a storage pool, a network, a volume or a profile. Each schema allows its own of the fields.
type objectSpec struct {
	where
	settings
	Name   string        `json:"name"`
	State  modules.State `json:"state,omitempty"`
	Type   string        `json:"type,omitempty"`
	Driver string        `json:"driver,omitempty"`
	Pool   string        `json:"pool,omitempty"`
	Target string        `json:"target,omitempty"`
}

func (s *objectSpec) fullName() string { return strings.TrimPrefix(s.Pool+"/"+s.Name, "/") }

func objectKind(c *class) kind[objectSpec, objectStep] {
	prune := modules.PruneDeletes
	if c == pools || c == volumes {
		prune = modules.PruneNames
	}
	return kind[objectSpec, objectStep]{name: c.kind, prune: prune, check: c.check, plan: c.plan, apply: c.apply, export: c.export}
}

func (c *class) check(at site, spec *objectSpec) modules.Checked {
	checked := modules.Checked{Object: at.key(c, spec.fullName()), Absent: spec.State.Absent()}
	c.order(at, &checked)
	if c.checkName(&checked, "name", spec.Name); spec.Target != "" {
		checked.Provides, checked.Object = append(checked.Provides, checked.Object), at.key(c, spec.fullName()+"@"+spec.Target)
	}
	switch {
	case checked.Absent && spec.Name == "default" && (c == profiles || c == projects):
		checked.Refuse("state", "LXD never removes the default %s", c.noun)
	case checked.Absent:
		return checked
	case c == networks && cmp.Or(spec.Type, "bridge") == "bridge" && !at.Waits("type"):
		if err := validate.IsInterfaceName(spec.Name); err != nil {
			checked.Refuse("name", "%q cannot name a bridge: %v", spec.Name, err)
		}
	case c == pools:
		c.checkStored(&checked, "name", spec.Name, "")
	case c == volumes:
		c.checkStored(&checked, "name", spec.Name, at.project+"_")
		pools.checkName(&checked, "pool", spec.Pool)
		at.need(&checked, pools, spec.Pool)
	}
	if uplink := cmp.Or(spec.Config["network"], spec.Config["parent"]); c == networks && uplink != "" {
		checked.Prefers = append(checked.Prefers, at.in("").key(networks, uplink))
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(spec.Devices)), func(device keys) bool { return device == nil }) {
		checked.Prefers = append(checked.Prefers, instances.gone(at)) // it may be their root disk
	}
	spec.check(at, &checked)
	return checked
}

func (c *class) plan(ctx context.Context, at site, spec *objectSpec, step *objectStep) (modules.Plan, error) {
	if c.global {
		at = at.in("")
	}
	if gone, err := at.projectGone(ctx); err != nil || gone && spec.State.Absent() {
		return modules.Plan{}, err
	}
	name := spec.fullName()
	holder, _, err := at.holder(ctx, c)
	if err != nil {
		return modules.Plan{}, err
	}
	if !c.global && holder.project != at.project {
		return modules.Plan{}, modules.Fail("project", "the project %s has no %ss of its own; set its %s, or leave `project` out", at.project, c.noun, c.feature)
	}
	live, err := at.find(ctx, c, name)
	if c == volumes {
		live, err = at.findVolume(ctx, name, spec.Target)
	}
	foreign := c == networks && live != nil && !live.Managed
	switch {
	case err != nil || spec.State.Absent() && (live == nil || foreign):
		return modules.Plan{}, err
	case foreign:
		return modules.Plan{}, modules.Fail("name", "%s is an interface of the server that LXD does not manage; choose another name", name)
	case live == nil || live.Status == api.NetworkStatusPending && !spec.State.Absent():
		return c.planCreate(ctx, at, spec, live, step)
	}
	step.Member = live.member()
	if spec.State.Absent() {
		users, err := at.users(ctx, c, name, live)
		if err == nil && users != nil {
			return at.spare("state", "the %s %s is used by %s; remove or change that first", c.noun, name, strings.Join(users, ", "))
		}
		step.Delete = true
		return modules.Plan{Action: modules.Delete, Effects: []modules.Effect{effect(at.key(c, name), nil)}}, err
	}
	return c.planUpdate(ctx, at, spec, live, step)
}

// planCreate also finishes an object that only some members of a cluster were told of.
func (c *class) planCreate(ctx context.Context, at site, spec *objectSpec, begun *object, step *objectStep) (modules.Plan, error) {
	want := spec.onto(c, &object{Name: spec.Name})
	want.Config = spec.Config.onto(nil, keepAll) // with the keys that only a creation takes
	changes := append([]modules.Change{modules.Added("name", spec.Name)}, differences(&object{}, want)...)
	err := at.admit(ctx, &object{}, want)
	switch c {
	case pools:
		want.Driver = cmp.Or(spec.Driver, "dir")
		changes = append(changes, modules.Added("driver", want.Driver))
		err = cmp.Or(err, at.requireDriver(ctx, want.Driver), checkPoolName(want))
	case networks:
		if want.Type, want.Managed = cmp.Or(spec.Type, "bridge"), true; want.Type != "bridge" && err == nil {
			err = at.require(ctx, "type", "network_type_"+want.Type)
		}
		changes = append(changes, modules.Added("type", want.Type))
	case volumes:
		want.Type, want.ContentType, step.Member = "custom", cmp.Or(spec.Type, "filesystem"), spec.Target
		if _, missing := at.existing(ctx, "pool", pools, spec.Pool); err == nil {
			err = cmp.Or(missing, at.requireMember(ctx, spec.Target))
		}
	}
	planned := *want
	planned.New = true
	if c == projects {
		planned.Config = spec.Config.onto(keys{images.feature: "true", profiles.feature: "true", volumes.feature: "true"}, keepAll)
		err = cmp.Or(err, checkRestriction(&planned))
	}
	err = cmp.Or(err, at.vet(ctx, c, &object{}, want))
	if step.Create = want; err == nil {
		step.PerMember, err = c.spread(ctx, at, want, begun)
		step.Spread = step.PerMember != nil
	}
	return modules.Plan{Action: modules.Create, Changes: changes, Effects: []modules.Effect{effect(at.key(c, spec.fullName()), &planned)}}, err
}

func (at site) requireDriver(ctx context.Context, driver string) error {
	info, err := at.info(ctx)
	if err != nil {
		return err
	}
	var offered []string
	for _, supported := range info.Environment.StorageSupportedDrivers {
		offered = append(offered, supported.Name)
	}
	if offered != nil && !slices.Contains(offered, driver) {
		failure := modules.Fail("driver", "the server has no storage driver %q, only %s; install its tools and restart LXD", driver, quoted(offered))
		failure.Missing = "lxd-driver:" + driver
		return failure
	}
	return nil
}

func (c *class) planUpdate(ctx context.Context, at site, spec *objectSpec, live *object, step *objectStep) (modules.Plan, error) {
	if live.Status == api.NetworkStatusErrored {
		return modules.Plan{}, modules.Fail("", "the cluster failed to create the %s %s; remove it with `state: absent`, and declare it again", c.noun, spec.Name)
	}
	common := spec.settings
	changes, err := c.planMembers(ctx, at, spec.Name, &common, step)
	if err != nil {
		return modules.Plan{}, err
	}
	want := common.onto(c, live)
	for _, fixed := range []struct{ field, live, declared string }{
		{"driver", live.Driver, spec.Driver},
		{"type", cmp.Or(live.ContentType, live.Type), spec.Type},
		{"config.source", live.Config["source"], want.Config["source"]},
	} {
		if fixed.declared != "" && fixed.live != "" && fixed.live != fixed.declared {
			return modules.Plan{}, modules.Fail(fixed.field, "the %s of the %s %s is %s, and LXD cannot change that; declare another %[2]s",
				fixed.field, c.noun, spec.Name, fixed.live)
		}
	}
	if own := differences(live, want); own != nil {
		changes, step.Edit = append(changes, own...), &edit{live, want}
	}
	var plan modules.Plan
	if c == pools && spec.Config["size"] != "" && fillsItsSource(live) {
		plan.Notice = "config.size has no effect, since the pool takes all of its source"
	}
	if changes == nil {
		return plan, nil
	}
	plan.Action, plan.Changes = modules.Update, changes
	plan.Effects = []modules.Effect{effect(at.key(c, spec.fullName()), want)}
	if err := cmp.Or(at.vet(ctx, c, live, want), at.admit(ctx, live, want)); err != nil {
		return plan, err
	}
	switch c {
	case projects:
		return plan, cmp.Or(checkRestriction(want), at.spareFeatures(ctx, live, want))
	case profiles:
		plan.Reason, err = at.lagging(ctx, live, want)
		return plan, cmp.Or(err, at.spareInstances(ctx, live, want))
	case volumes:
		return plan, at.spareRunning(ctx, spec.fullName(), live, want)
	}
	return plan, nil
}

func checkRestriction(project *object) error {
	if shared.IsTrue(project.Config["restricted"]) && !shared.IsTrue(project.Config[profiles.feature]) {
		return modules.Fail("config.restricted", "a restricted project needs profiles of its own; set %s to true", profiles.feature)
	}
	return nil
}
