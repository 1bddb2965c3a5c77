package lxd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// The records of a move. They are on the source before anything else happens, and on the copy from its creation.
const (
	movePrefix = ownPrefix + "move."
	// moveIDKey is the same on an instance and its copy, which tells them from two that only share a name.
	moveIDKey = movePrefix + "id"
	// movePhaseKey is phaseCopying, or on the copy phaseArrived once there is no way back.
	movePhaseKey = movePrefix + "phase"
	// moveStatusKey and moveAutostartKey hold what the instance had; on the copy, what it is to have.
	moveStatusKey    = movePrefix + "status"
	moveAutostartKey = movePrefix + "autostart"
	// moveUsedKey, on the copy, is when the source was last started.
	moveUsedKey = movePrefix + "used"
	moveLiveKey = movePrefix + "live"

	phaseCopying = "copying"
	phaseArrived = "arrived"
)

// move is the move of an instance from another server.
type move struct {
	// Source is the instance to copy. It is nil once the copy has arrived.
	Source *object `json:"source,omitzero"`
	// Want is the copy's settings.
	Want *object `json:"want"`
	// Arrived is the copy, if it has arrived.
	Arrived *object `json:"arrived,omitzero"`
	// Remains is set if the source is still there.
	Remains bool `json:"remains,omitzero"`
	// Resumes is set if an earlier run began it, and may have left a copy or operations.
	Resumes bool `json:"resumes,omitzero"`
	Live    bool `json:"live,omitzero"`
}

// arrived reports whether a copy may hold data that its source has not, so that the move can only go forward.
func arrived(copied *object) bool {
	everStarted := copied.LastUsed != "" && !hasPrefix(copied.LastUsed, "0001-", "1970-", "1969-")
	return copied.Config[movePhaseKey] == phaseArrived || statusOf(copied) != stopped || everStarted
}

// unmarked gives an instance as it would be without the records of a move, and its status then.
func unmarked(o *object) (*object, string) {
	plain := *o
	if o.Config[moveIDKey] == "" {
		return &plain, statusOf(o)
	}
	plain.Config = keys{"boot.autostart": o.Config[moveAutostartKey]}.onto(o.Config, func(key string) bool { return !strings.HasPrefix(key, movePrefix) })
	return &plain, o.Config[moveStatusKey]
}

// move plans the instance's move from `moved_from`, and reports whether there is one to make or to finish.
func (d *instanceDraft) move(ctx context.Context, live *object) (moving bool, err error) {
	spec := d.spec
	origin := d.through(spec.MovedFrom)
	if spec.MovedFrom == "" {
		return false, nil
	}
	if origin.server == d.server {
		d.plan.Notice = "`moved_from` is the server that it is declared on, so nothing moves; `connection` names the new server"
		return false, nil
	}
	var source *object
	if gone, err := origin.projectGone(ctx); err != nil {
		return false, err
	} else if !gone {
		if source, err = origin.find(ctx, instances, spec.formerName()); err != nil {
			return false, err
		}
	}
	begun := live != nil && live.Config[moveIDKey] != ""
	if source == nil && !begun {
		return false, nil
	}
	here, err := d.info(ctx)
	if err != nil {
		return false, err
	}
	there, err := origin.info(ctx)
	if err != nil || here.Environment.Certificate == there.Environment.Certificate { // two ways to one server
		return false, err
	}
	switch {
	case source != nil && live != nil && (!begun || live.Config[moveIDKey] != source.Config[moveIDKey]):
		return true, modules.Fail("moved_from", "%s is on both servers, so neither is touched; remove the one that is not wanted", spec.Name)
	case begun && arrived(live):
		err = d.finishMove(source, live)
	case source == nil:
		return true, modules.Fail("moved_from", "%s is a copy that a move left unfinished, and its source is gone; if it is whole, start it and apply again", spec.Name)
	default:
		err = d.beginMove(ctx, origin, source)
	}
	if err != nil {
		return true, err
	}
	d.plan.Action = modules.Update
	d.plan.Changes = append([]modules.Change{modules.Changed("server", cmp.Or(origin.server, "local"), cmp.Or(d.server, "local"))}, d.plan.Changes...)
	d.vacates(origin, spec.formerName())
	planned := *d.step.Move.Want
	planned.Elsewhere = true
	d.leaves(&planned, stopped)
	return true, nil
}

func (d *instanceDraft) beginMove(ctx context.Context, origin site, source *object) (err error) {
	spec := d.spec
	plain, status := unmarked(source)
	want := spec.onto(plain)
	want.Name, d.step.To = spec.Name, cmp.Or(spec.Status, plain.Config[resumeKey], status)
	if d.step.Marked = plain.Config[resumeKey] != "" || spec.WaitFor != nil && d.step.To == running; d.step.Marked {
		want.Config[resumeKey] = d.step.To
	}
	m := &move{Source: source, Want: want, Remains: true, Resumes: source.Config[moveIDKey] != ""}
	d.step.Move = m
	if source.Name != spec.Name {
		d.show(modules.Changed("name", source.Name, spec.Name))
	}
	if d.show(differences(plain, want)...); status != d.step.To {
		d.show(modules.Changed("status", status, d.step.To))
	}
	if m.Resumes {
		d.explain("an earlier run did not finish this move, which begins again")
	}
	if _, _, err := d.holder(ctx, instances); err != nil {
		return err
	}
	whole, err := d.welcomes(ctx, &object{}, want)
	if err = cmp.Or(err, deletable("moved_from", source)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(whole.Devices)) {
		if disk := whole.Devices[name]; disk["type"] == "disk" && disk["source"] != "" {
			d.explain("what its disk " + name + " holds stays on the old server")
		}
	}
	if source.Ephemeral || want.Ephemeral {
		return modules.Fail("moved_from", "%s is ephemeral, so a move that failed would lose it; set `ephemeral: false` where it is now", source.Name)
	}
	if statusOf(source) == stopped || d.step.To == stopped {
		return nil
	}
	if m.Live, err = d.movesLive(ctx, origin, source); err != nil {
		return err
	}
	cold, err := d.coldChanges(ctx, source, source.expanded(), whole)
	if err != nil {
		return err
	}
	m.Live = m.Live && cold == nil
	switch {
	case m.Live:
		d.explain("it will move live")
	case spec.AllowRestart:
		d.explain("it will restart, to move")
	default:
		return modules.Fail("moved_from", "%s is %s and cannot move live; set `allow_restart: true`, or `status: stopped`. A live move needs %s, and no change that needs a restart",
			source.Name, statusOf(source), map[string]string{
				container:      "CRIU and LXD before 6.6 on both servers, migration.incremental.memory=true",
				virtualMachine: "migration.stateful=true",
			}[source.Type])
	}
	return nil
}

// movesLive reports whether an instance is to keep running through a move. No server says whether
// it has CRIU, so a container is taken to have it if it is set up for CRIU's incremental dumps.
func (d *instanceDraft) movesLive(ctx context.Context, origin site, o *object) (bool, error) {
	key, extension := "migration.incremental.memory", "migration_pre_copy"
	if o.Type == virtualMachine {
		key, extension = "migration.stateful", "migration_stateful"
	}
	if d.spec.AllowRestart || statusOf(o) != running || d.step.To == stopped || !shared.IsTrue(o.ExpandedConfig[key]) {
		return false, nil
	}
	for _, at := range []site{origin, d.site} {
		if info, err := at.info(ctx); err != nil || !lxdconn.Has(info, extension) || o.Type == container && since(info, "6.6") {
			return false, err
		}
	}
	return true, nil
}

func (d *instanceDraft) finishMove(source, copied *object) error {
	ran := source != nil && (source.LastUsed != copied.Config[moveUsedKey] || statusOf(source) != stopped && copied.Config[moveLiveKey] == "")
	if ran {
		return modules.Fail("moved_from", "%s has run on both servers since it was copied, so neither is touched; remove the one that is not wanted", d.spec.Name)
	}
	plain, status := unmarked(copied)
	want := d.spec.onto(plain)
	d.step.Marked = copied.Config[resumeKey] != ""
	d.step.To, d.step.Move = cmp.Or(d.spec.Status, status), &move{Want: want, Arrived: copied, Remains: source != nil, Resumes: true}
	if d.show(differences(plain, want)...); statusOf(copied) != d.step.To {
		d.show(modules.Changed("status", statusOf(copied), d.step.To))
	}
	d.explain("an earlier run did not finish this move, whose copy has arrived")
	return nil
}
