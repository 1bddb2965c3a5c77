package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// startedUnit is a unit that is watched until it has stayed up for long enough.
type startedUnit struct {
	item *item
	// result gets the failure if it does not.
	result       *modules.Result
	invocationID string
	settlesAt    time.Time
}

// settleTime is how long a unit is watched. Only a service has a process that could die.
func settleTime(it *item) time.Duration {
	switch {
	case it.Spec.Settle != nil:
		return time.Duration(*it.Spec.Settle)
	case strings.HasSuffix(it.Step.Unit, ".service"):
		return time.Second
	}
	return 0
}

// watch fails unless a unit that has just been started is running, and has awaitSettled look at it again.
func (a *applier) watch(ctx context.Context, it *item, result *modules.Result) error {
	u, err := a.requireRunning(ctx, it.Step.Unit)
	if err != nil {
		return err
	}
	a.started = append(a.started, startedUnit{
		item:         it,
		result:       result,
		invocationID: u.invocationID,
		settlesAt:    time.Now().Add(settleTime(it)),
	})
	return nil
}

// awaitSettled looks at each started unit once its time is up, or at once if the run is interrupted.
func (a *applier) awaitSettled(ctx context.Context) {
	for _, started := range a.started {
		progress.Report(progress.For(ctx, started.item.ID), "seeing that it stays up")
		select {
		case <-time.After(time.Until(started.settlesAt)):
		case <-ctx.Done():
		}
		started.result.Error = started.item.Do(context.WithoutCancel(ctx), modules.ReadLimit, func(ctx context.Context) error {
			return a.requireSameInvocation(ctx, started)
		})
	}
}

func (a *applier) requireSameInvocation(ctx context.Context, started startedUnit) error {
	name := started.item.Step.Unit
	u, err := a.requireRunning(ctx, name)
	if err != nil {
		return err
	}
	if started.invocationID != "" && u.invocationID != started.invocationID {
		return a.withLog(ctx, name, fmt.Errorf("%s did not stay up: it ended, and systemd started it again", name))
	}
	return nil
}

func (a *applier) requireRunning(ctx context.Context, name string) (*unit, error) {
	u, err := a.showOne(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case u.running():
		return u, nil
	case u.conditionFailed:
		err = fmt.Errorf("%s did not start, because one of its conditions is not met", name)
	default:
		err = fmt.Errorf("%s did not stay up: it is %s (%s)", name, u.activeState, u.subState)
	}
	return nil, a.withLog(ctx, name, err)
}
