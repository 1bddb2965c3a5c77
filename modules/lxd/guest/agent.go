package guest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// agentGrace is how long after its start a virtual machine is expected to have its agent up.
const agentGrace = 2 * time.Minute

// retryUntilAgentRuns makes a request to the inside of an instance, and repeats it while a virtual machine is still
// booting. The instance's state cannot tell that: it says nothing of an agent whose metrics are off.
func retryUntilAgentRuns(ctx context.Context, client project.Client, name string, request func() error) error {
	outcome := request()
	if !errors.Is(outcome, lxdconn.ErrAgentDown) {
		return outcome
	}
	deadline, err := agentDeadline(ctx, client, name)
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
		outcome = request()
		if !errors.Is(outcome, lxdconn.ErrAgentDown) {
			return outcome
		}
	}
	return fmt.Errorf("%w, more than %s after %s started; see that it runs lxd-agent, or give one that boots slowly `wait_for: exec`",
		outcome, agentGrace, name)
}

// agentDeadline counts from the instance's start, so that one with no agent does not hold up every run.
func agentDeadline(ctx context.Context, client project.Client, name string) (time.Time, error) {
	var live *api.Instance
	err := client.Read(ctx, func(lxd lxdconn.API) (err error) {
		live, _, err = lxd.GetInstance(name)
		return err
	})
	if err != nil {
		return time.Time{}, err
	}
	started := live.LastUsedAt
	if started.After(time.Now()) { // the server's clock is ahead
		started = time.Now()
	}
	return started.Add(agentGrace), nil
}
