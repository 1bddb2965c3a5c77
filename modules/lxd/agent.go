package lxd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// agentGrace is how long after its start a virtual machine is expected to have its agent up.
const agentGrace = 2 * time.Minute

// throughAgent makes a request to the inside of an instance, and repeats it while a virtual machine is still booting.
// The instance's state cannot tell that: it says nothing of an agent whose metrics are off.
func (at site) throughAgent(ctx context.Context, name string, request func() error) error {
	down := request()
	if !errors.Is(down, lxdconn.ErrAgentDown) {
		return down
	}
	deadline, err := at.agentDeadline(ctx, name)
	if err != nil {
		return err
	}
	progress.Report(ctx, "waiting for the agent")
	for pause := 100 * time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("while waiting for the agent of %s: %w", name, context.Cause(ctx))
		case <-time.After(pause):
		}
		down = request()
		if !errors.Is(down, lxdconn.ErrAgentDown) {
			return down
		}
	}
	return fmt.Errorf("%w, more than %s after %s started; see that it runs lxd-agent, or give one that boots slowly `wait_for: exec`", down, agentGrace, name)
}

// agentDeadline counts from the instance's start, so that one with no agent does not hold up every run.
func (at site) agentDeadline(ctx context.Context, name string) (time.Time, error) {
	var instance struct {
		Started time.Time `json:"last_used_at"`
	}
	_, err := at.get(ctx, instances.path(name), &instance)
	if instance.Started.After(time.Now()) { // the server's clock is ahead
		instance.Started = time.Now()
	}
	return instance.Started.Add(agentGrace), err
}
