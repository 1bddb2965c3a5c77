package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// draft is the plan of one unit as it takes shape.
type draft struct {
	*item
	systemd systemd
	files   unitFiles
	// name is as declared, with its type. It may be an alias of the unit.
	name string
	// unit is as it will be once systemd has read the files that pending work leaves.
	unit unit
	plan modules.Plan
	// unmasks is set if the plan lifts a mask. behindMask is then the unit's file, if it has one.
	unmasks    bool
	behindMask *hostfs.Place
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	managers, err := openManagers(ctx, view, b)
	if err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	readings := readBatch(ctx, b, managers)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		manager := managers[it.Spec.User]
		read := readings[it.Spec.User]
		if read.err != nil {
			return modules.Plan{}, read.err
		}
		d := &draft{item: it, systemd: manager, files: unitFiles{view, manager.layout}, name: unitName(it.Spec.Name)}
		if err := d.load(ctx, read.units); err != nil {
			return modules.Plan{}, err
		}
		// The plan goes with a failure too, since it says whether pending work may yet lift that.
		err := d.decide(ctx)
		if err == nil && k.guardSSH != nil && d.movesSSH() {
			err = k.guardSSH(ctx, view, d.unit.running())
		}
		needsManager := err != nil || d.plan.Action.Works()
		if needsManager && manager.unreachable != nil {
			return modules.Plan{}, manager.unreachable
		}
		d.addEffect()
		return d.plan, err
	})
}

// reading is what one manager has said.
type reading struct {
	units map[string]*unit
	err   error
}

// readBatch asks each manager about all its units of a batch at once.
func readBatch(ctx context.Context, b batch, managers map[string]systemd) map[string]reading {
	names := map[string][]string{}
	for _, it := range b.Items {
		names[it.Spec.User] = append(names[it.Spec.User], withActivated(unitName(it.Spec.Name))...)
	}
	readings := map[string]reading{}
	for user, manager := range managers {
		ctx, cancel := b.Limit(ctx, modules.ReadLimit)
		units, err := manager.read(ctx, tool.SortedSet(names[user]))
		cancel()
		readings[user] = reading{units, err}
	}
	return readings
}

// movesSSH reports whether the plan may have sshd listen elsewhere.
func (d *draft) movesSSH() bool {
	return d.Step.Starts && !d.files.isUsers() && slices.Contains(sshUnits, d.unit.id)
}

// addEffect tells later plans that one of the system's units is started or stopped.
func (d *draft) addEffect() {
	stops := slices.ContainsFunc(d.Step.Calls, func(call []string) bool { return call[0] == "stop" })
	if !d.files.isUsers() && (stops || d.Step.MustStayUp) {
		d.plan.Effects = append(d.plan.Effects, tool.RunningEffect(d.unit.id, !stops))
	}
}

// load takes the draft's own copy of the unit. A change to the service that it activates counts as one to itself.
func (d *draft) load(ctx context.Context, units map[string]*unit) error {
	d.unit = *units[d.name]
	if err := d.files.update(ctx, &d.unit); err != nil {
		return err
	}
	serviceName := activatedBy(d.name)
	if serviceName == "" {
		return nil
	}
	service := *units[serviceName]
	if err := d.files.update(ctx, &service); err != nil {
		return err
	}
	if service.needsDaemonReload {
		d.unit.needsDaemonReload = true
	}
	return nil
}

// addCall plans a call of systemctl on the unit.
func (d *draft) addCall(args ...string) {
	d.Step.Calls = append(d.Step.Calls, args)
}

// showChange lists a change to a field, which makes the plan an update.
func (d *draft) showChange(field, from, to string) {
	d.plan.Action = modules.Update
	d.plan.Changes = append(d.plan.Changes, modules.Changed(field, from, to))
}

func (d *draft) decide(ctx context.Context) error {
	s := &d.Spec
	d.Step.Unit = d.unit.id
	dependsOnRunning := s.Status != "" || len(d.Triggers) > 0 || tool.IsTrue(s.Masked)
	d.plan.Provisional = d.unit.mayRunOrNot && dependsOnRunning
	if err := d.planUnmask(ctx); err != nil {
		return err
	}
	switch {
	case d.unit.missing() && (s.needsUnit() || s.onlyReacts()):
		return d.planMissing()
	case d.unit.missing():
		// A package that is still to come may bring it, and start it. Only a mask holds either way.
		onlyMasks := tool.IsTrue(s.Masked) && s.Status == ""
		d.plan.Guarded = !onlyMasks
	case d.unit.masked() && s.needsUnit():
		return modules.Fail("name", "%s is masked; `masked: false` lifts that", d.name)
	}
	if err := d.planStop(); err != nil {
		return err
	}
	if err := d.planEnabled(ctx); err != nil {
		return err
	}
	if err := d.planMask(); err != nil {
		return err
	}
	if err := d.planStartOrReaction(ctx); err != nil {
		return err
	}
	d.planDaemonReload()
	return d.planSocketService(ctx)
}

// planMissing fails for a unit that is needed and is not there, unless a generator may yet make it.
func (d *draft) planMissing() error {
	if d.unmasks || !d.files.mayGenerate(d.Triggers != nil) {
		return d.files.lacksUnit(d.name)
	}
	d.plan = modules.Plan{
		Action:   modules.Update,
		Prepares: true,
		Reason:   "a generator may make " + d.name + " once systemd has read its files again",
	}
	d.Step.DaemonReload = true
	d.Step.AwaitsGenerator = true
	return nil
}

func (l *layout) lacksUnit(name string) error {
	return modules.Lacks("name", l.key(name), "the unit "+name)
}

// planDaemonReload has systemd read changed files before any other call. For a unit that keeps running, that is work
// in itself. systemd reads the files of any other when it is next needed, unless something keeps it loaded.
func (d *draft) planDaemonReload() {
	d.Step.DaemonReload = d.unit.needsDaemonReload || d.needsGenerators()
	keepsRunning := d.unit.running() && d.Spec.Status != statusStopped
	if d.unit.needsDaemonReload && keepsRunning && !d.unmasks {
		d.plan.Action = cmp.Or(d.plan.Action, modules.Run)
		d.plan.Changes = slices.Insert(d.plan.Changes, 0, modules.Changed("unit", "changed on disk", "read again"))
	}
}

// needsGenerators reports whether the generators must run before the unit starts. systemd does not know what they read,
// and one may have made nothing for the unit so far, so any change that the unit watches could be their input.
func (d *draft) needsGenerators() bool {
	if !d.Step.Starts {
		return false
	}
	lastCall := d.Step.Calls[len(d.Step.Calls)-1]
	if lastCall[0] == "reload" {
		return false
	}
	return d.Triggers != nil || d.files.hasGeneratedFiles(&d.unit)
}

// planSocketService plans the restart of a running service whose socket is to be opened.
func (d *draft) planSocketService(ctx context.Context) error {
	name := d.unit.socketService
	if !d.Step.MustStayUp || name == "" {
		return nil
	}
	service, err := d.systemd.showOne(ctx, name)
	if err != nil {
		return err
	}
	if !service.stopped() {
		d.Step.SocketService = name
		d.plan.Changes = append(d.plan.Changes, modules.Added("also "+name, "restart"))
	}
	return nil
}
