package lxd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// run carries out a move. Each step leaves the two instances in a state from which a plan can go on:
//
//  1. The source is marked, its autostart turned off, and it is stopped.
//  2. It is copied, with its marks and its snapshots.
//  3. The copy is started, and marked as arrived.
//  4. The source is deleted.
//  5. The copy gets its autostart back and loses its marks.
//
// A failure before the copy has started removes the copy and restores the source.
func (m *move) run(ctx context.Context, at site, spec *instanceSpec, status string) error {
	from := &machine{site: at.through(spec.MovedFrom), name: spec.formerName(), stopping: spec.stopping()}
	to := &machine{site: at, name: spec.Name, status: stopped, stopping: spec.stopping()}
	if err := m.takeOver(ctx, from, to); err != nil {
		return err
	}
	steady, cancel := lxdconn.Steady(ctx)
	defer cancel()
	if m.Arrived == nil {
		err := m.copy(ctx, from, to, spec.Target, status)
		if err == nil && m.Live {
			to.status = running
		} else if err == nil && status != stopped {
			err = to.reach(steady, running)
		}
		if err != nil {
			return m.undo(ctx, from, to, err)
		}
	}
	if err := to.mark(steady, to.name, keys{movePhaseKey: phaseArrived}); err != nil {
		return err
	}
	if m.Remains {
		source, err := from.read(steady, from.name)
		if source != nil {
			from.status, from.stopping = statusOf(source), stopping{force: true} // only a live move can have left it running
			err = from.remove(steady)
		}
		if err != nil {
			return fmt.Errorf("the copy has arrived, and the next apply finishes the move: %w", err)
		}
	}
	if err := to.reach(steady, status); err != nil {
		return err
	}
	return to.rewrite(steady, instances.path(to.name), func(now *object) error {
		plain, _ := unmarked(now)
		*now = *spec.onto(plain)
		return nil
	})
}

// takeOver ends what an earlier run has left in flight, and requires that the plan still holds.
func (m *move) takeOver(ctx context.Context, from, to *machine) error {
	if m.Resumes {
		if err := errors.Join(from.settle(ctx), to.settle(ctx)); err != nil {
			return err
		}
	}
	source, err := from.read(ctx, from.name)
	if err != nil {
		return modules.Untouched(err)
	}
	copied, err := to.read(ctx, to.name)
	if err != nil {
		return modules.Untouched(err)
	}
	if source != nil {
		from.status = statusOf(source)
	}
	switch {
	case m.Arrived != nil && copied != nil && copied.Config[moveIDKey] == m.Arrived.Config[moveIDKey]:
		to.status = statusOf(copied)
		return nil
	case m.Arrived != nil, source == nil, source.Status != m.Source.Status, source.LastUsed != m.Source.LastUsed,
		source.Config[moveIDKey] != m.Source.Config[moveIDKey]:
	case copied == nil:
		return nil
	case m.Resumes && copied.Config[moveIDKey] == source.Config[moveIDKey] && !arrived(copied):
		return to.discard(ctx)
	}
	return stale(to.name)
}

func (m *move) copy(ctx context.Context, from, to *machine, member, status string) error {
	plain, was := unmarked(m.Source)
	id := cmp.Or(m.Source.Config[moveIDKey], rand.Text())
	marks := keys{moveIDKey: id, movePhaseKey: phaseCopying, moveStatusKey: was, moveAutostartKey: plain.Config["boot.autostart"], "boot.autostart": "false"}
	m.Source.Config = marks.onto(plain.Config, keepAll)
	if err := from.mark(ctx, from.name, marks); err != nil {
		return err
	}
	if !m.Live {
		steady, cancel := lxdconn.Steady(ctx)
		defer cancel()
		if err := from.reach(steady, stopped); err != nil {
			return err
		}
	}
	// Stopping has changed LXD's own keys, which go along.
	source, err := from.read(ctx, from.name)
	if source == nil {
		return cmp.Or(err, fmt.Errorf("%s has vanished", from.name))
	}
	copied := *source
	(&edit{plain, m.Want}).replay(&copied)
	marks[moveStatusKey], marks[moveAutostartKey], marks[moveUsedKey] = status, m.Want.Config["boot.autostart"], source.LastUsed
	if m.Live {
		marks[moveLiveKey] = "true"
	}
	copied.Name, copied.Config = to.name, marks.onto(copied.Config, keepAll)
	return transfer(ctx, from, to, &copied, member, m.Live)
}

// undo restores the source after a failure. It starts the source only once the copy is known to be gone.
func (m *move) undo(ctx context.Context, from, to *machine, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	err := errors.Join(to.settle(ctx), from.settle(ctx))
	copied, readErr := to.read(ctx, to.name)
	if err = errors.Join(err, readErr); err == nil && copied != nil && copied.Config[moveIDKey] == m.Source.Config[moveIDKey] {
		if statusOf(copied) != stopped {
			return fmt.Errorf("%w; the copy has started all the same, and the next apply finishes the move", cause)
		}
		err = to.discard(ctx)
	}
	if err == nil {
		err = restore(ctx, from, m.Source.Config[moveStatusKey])
	}
	if err != nil {
		return fmt.Errorf("%w; the move could not be undone either, and the next apply takes it up: %w", cause, err)
	}
	return fmt.Errorf("%w; %s is as it was, on its old server", cause, from.name)
}

func restore(ctx context.Context, from *machine, status string) error {
	source, err := from.read(ctx, from.name)
	if source == nil {
		return cmp.Or(err, fmt.Errorf("%s has vanished", from.name))
	}
	from.status = statusOf(source)
	if err := from.reach(ctx, status); err != nil {
		return err
	}
	return from.rewrite(ctx, instances.path(from.name), func(now *object) error {
		plain, _ := unmarked(now)
		now.Config = plain.Config
		return nil
	})
}

// discard deletes a copy that has never run.
func (m *machine) discard(ctx context.Context) error {
	err := m.do(ctx, http.MethodDelete, instances.path(m.name), nil)
	if errors.Is(err, lxdconn.ErrProtected) {
		if err = m.mark(ctx, m.name, keys{"security.protection.delete": "false"}); err == nil {
			err = m.do(ctx, http.MethodDelete, instances.path(m.name), nil)
		}
	}
	if lxdconn.IsNotFound(err) {
		return nil
	}
	return err
}
