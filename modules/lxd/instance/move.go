package instance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// rollBackLimit is how long the undoing of a failed move may take, even after an interrupt.
const rollBackLimit = 2 * time.Minute

// move is the move of an instance from another server.
type move struct {
	// Source is the instance to copy. It is nil once the copy has arrived.
	Source *project.Object `json:"source,omitzero"`
	// Want is the copy's settings.
	Want *project.Object `json:"want"`
	// Arrived is the copy, if it has arrived.
	Arrived *project.Object `json:"arrived,omitzero"`
	// SourceRemains is set if the source is still to be deleted.
	SourceRemains bool `json:"source_remains,omitzero"`
	// Resumes is set if an earlier run began the move, and may have left a copy or operations.
	Resumes bool `json:"resumes,omitzero"`
	Live    bool `json:"live,omitzero"`
	// Volumes are those that follow the instance.
	Volumes []project.VolumeCopy `json:"volumes,omitempty"`
}

// mover is a move while it is carried out.
type mover struct {
	*move
	from *handle
	to   *handle
	// member and wantStatus are where the copy is to be in its cluster, and how.
	member     string
	wantStatus string
}

// run carries out a move. Each step leaves the two instances in a state from which a plan can go on:
//
//  1. The source gets its records, its autostart is turned off, and it is stopped.
//  2. The volumes that follow it are brought up to date. It is copied, with its records and its snapshots.
//  3. The copy is started, and recorded as arrived.
//  4. The source is deleted.
//  5. The copy gets its autostart back and loses its records.
//
// A failure before the copy has started removes the copy and restores the source.
func (planned *move) run(ctx context.Context, client project.Client, spec *instanceSpec, wantStatus string) error {
	m := &mover{
		move:       planned,
		from:       &handle{client: spec.formerClient(client), name: spec.formerName(), stop: spec.stopPolicy()},
		to:         &handle{client: client, name: spec.Name, status: project.Stopped, stop: spec.stopPolicy()},
		member:     spec.Target,
		wantStatus: wantStatus,
	}
	if err := m.requireAsPlanned(ctx); err != nil {
		return err
	}
	if m.Arrived == nil {
		if err := m.copyAndStart(ctx); err != nil {
			return m.rollBack(ctx, err)
		}
	}
	ctx, cancel := lxdconn.Steady(ctx)
	defer cancel()
	if err := m.to.setKeys(ctx, project.Keys{movePhaseKey: phaseArrived}); err != nil {
		return err
	}
	if err := m.releaseVolumes(ctx); err != nil {
		return err
	}
	if m.SourceRemains {
		if err := m.deleteSource(ctx); err != nil {
			return fmt.Errorf("the copy has arrived, and the next apply finishes the move: %w", err)
		}
	}
	if err := m.to.setStatus(ctx, wantStatus); err != nil {
		return err
	}
	return m.to.update(ctx, func(now *project.Object) { *now = *spec.applyTo(withoutMove(now)) })
}

// requireAsPlanned ends what an earlier run has left in flight, and fails as stale unless the plan still holds.
// It discards a copy that such a run did not finish.
func (m *mover) requireAsPlanned(ctx context.Context) error {
	if m.Resumes {
		if err := errors.Join(m.from.finishOperations(ctx), m.to.finishOperations(ctx)); err != nil {
			return err
		}
	}
	original, err := m.from.read(ctx)
	if err != nil {
		return modules.Untouched(err)
	}
	copied, err := m.to.read(ctx)
	if err != nil {
		return modules.Untouched(err)
	}
	stale := project.Stale(m.to.name)
	if m.Arrived != nil {
		if copied == nil || !sameMove(copied, m.Arrived) {
			return stale
		}
		m.to.status = copied.PowerState()
		return nil
	}
	if original == nil || !m.isPlannedSource(original) {
		return stale
	}
	m.from.status = original.PowerState()
	if copied == nil {
		return nil
	}
	isLeftover := m.Resumes && sameMove(copied, original) && !hasArrived(copied)
	if !isLeftover {
		return stale
	}
	return m.to.discard(ctx)
}

// isPlannedSource reports whether the source has been neither started, stopped nor moved since the plan.
func (m *mover) isPlannedSource(now *project.Object) bool {
	return now.Status == m.Source.Status && now.LastUsed == m.Source.LastUsed && sameMove(now, m.Source)
}

// copyAndStart takes the move up to the point of no return. Only the transfer itself is ended by an interrupt.
func (m *mover) copyAndStart(ctx context.Context) error {
	steady, cancel := lxdconn.Steady(ctx)
	defer cancel()
	plain := withoutMove(m.Source)
	records := project.Keys{
		moveIDKey:        cmp.Or(m.Source.Config[moveIDKey], rand.Text()),
		movePhaseKey:     phaseCopying,
		moveStatusKey:    statusWithoutMove(m.Source),
		moveAutostartKey: plain.Config[autostartKey],
		autostartKey:     "false",
	}
	m.Source.Config = records.ApplyTo(plain.Config) // a rollback reads them there
	if err := m.from.setKeys(ctx, records); err != nil {
		return err
	}
	if !m.Live {
		if err := m.from.setStatus(steady, project.Stopped); err != nil {
			return err
		}
	}
	if err := m.refreshVolumes(ctx); err != nil {
		return err
	}
	copied, err := m.describeCopy(ctx, plain, records)
	if err != nil {
		return err
	}
	if err := m.transfer(ctx, copied); err != nil {
		return err
	}
	if m.Live {
		m.to.status = project.Running
		return nil
	}
	if m.wantStatus == project.Stopped {
		return nil
	}
	return m.to.setStatus(steady, project.Running)
}

// describeCopy gives the instance that the new server is asked to create, from the source's settings without a move
// and its records of this one. It reads the source again, since stopping has changed LXD's own keys, which go along.
func (m *mover) describeCopy(ctx context.Context, plain *project.Object, sourceRecords project.Keys) (*project.Object, error) {
	copied, err := m.from.require(ctx)
	if err != nil {
		return nil, err
	}
	copied = adopted(ctx, m.from.client, m.to.client, copied)
	edit := &project.Edit{From: adopted(ctx, m.from.client, m.to.client, plain), To: m.Want}
	edit.Replay(copied)
	records := maps.Clone(sourceRecords)
	records[moveStatusKey] = m.wantStatus
	records[moveAutostartKey] = m.Want.Config[autostartKey]
	records[moveUsedKey] = copied.LastUsed
	if m.Live {
		records[moveLiveKey] = "true"
	}
	copied.Name = m.to.name
	copied.Config = records.ApplyTo(copied.Config)
	return copied, nil
}

func (m *mover) deleteSource(ctx context.Context) error {
	original, err := m.from.read(ctx)
	if original == nil {
		return err
	}
	m.from.status = original.PowerState()
	m.from.stop = stopPolicy{force: true} // only a live move can have left it running
	return m.from.remove(ctx)
}

// errCopyStarted keeps a move from being undone.
var errCopyStarted = errors.New("the copy has started all the same, and the next apply finishes the move")

// rollBack restores the source after a failure, and words how that went. It starts the source only once the copy is
// known to be gone.
func (m *mover) rollBack(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollBackLimit)
	defer cancel()
	err := m.discardCopy(ctx)
	if err == nil {
		err = m.restoreSource(ctx)
	}
	switch {
	case errors.Is(err, errCopyStarted):
		return fmt.Errorf("%w; %w", cause, err)
	case err != nil:
		return fmt.Errorf("%w; the move could not be undone either, and the next apply takes it up: %w", cause, err)
	}
	return fmt.Errorf("%w; %s is as it was, on its old server", cause, m.from.name)
}

func (m *mover) discardCopy(ctx context.Context) error {
	operationsErr := errors.Join(m.to.finishOperations(ctx), m.from.finishOperations(ctx))
	copied, readErr := m.to.read(ctx)
	if err := errors.Join(operationsErr, readErr); err != nil {
		return err
	}
	if copied == nil || !sameMove(copied, m.Source) {
		return nil
	}
	if copied.PowerState() != project.Stopped {
		return errCopyStarted
	}
	return m.to.discard(ctx)
}

func (m *mover) restoreSource(ctx context.Context) error {
	original, err := m.from.require(ctx)
	if err != nil {
		return err
	}
	m.from.status = original.PowerState()
	if err := m.from.setStatus(ctx, m.Source.Config[moveStatusKey]); err != nil {
		return err
	}
	return m.from.update(ctx, func(now *project.Object) { now.Config = withoutMove(now).Config })
}
