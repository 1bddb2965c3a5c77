package instance

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

const (
	defaultStopTimeout = 30 * time.Second
	// noTimeout lets LXD take as long as it needs.
	noTimeout = -1
)

// timeouts is the fields of a spec that say how long a stop and a start may take.
type timeouts struct {
	StopTimeout *modules.Duration `json:"stop_timeout,omitzero"`
	ForceStop   bool              `json:"force_stop,omitzero"`
	WaitFor     []string          `json:"wait_for,omitempty"`
	WaitTimeout modules.Duration  `json:"wait_timeout,omitzero"`
}

// stopPolicy is how an instance is stopped. It is asked and given its grace, if it has any, and then killed if force is set.
type stopPolicy struct {
	grace time.Duration
	force bool
}

func (t timeouts) stopPolicy() stopPolicy {
	policy := stopPolicy{force: t.ForceStop}
	if t.StopTimeout != nil {
		policy.grace = time.Duration(*t.StopTimeout)
	}
	if policy.grace <= 0 && !policy.force {
		policy.grace = defaultStopTimeout
	}
	return policy
}

// setStatus takes the instance to a status, by way of running. Any other status than stopped and frozen means running,
// since an instance may be told to get back one such as "error".
func (h *handle) setStatus(ctx context.Context, want string) error {
	if h.status == want {
		return nil
	}
	if want != project.Stopped && want != project.Frozen {
		want = project.Running
	}
	for h.status != want {
		if err := h.stepTowards(ctx, want); err != nil {
			return err
		}
	}
	return nil
}

func (h *handle) stepTowards(ctx context.Context, want string) error {
	switch {
	case h.status == project.Stopped:
		return h.changeState(ctx, api.InstanceStatePut{Action: "start", Timeout: noTimeout}, project.Running)
	case h.status == project.Frozen:
		return h.changeState(ctx, api.InstanceStatePut{Action: "unfreeze", Timeout: noTimeout}, project.Running)
	case h.status == project.Running && want == project.Frozen:
		return h.changeState(ctx, api.InstanceStatePut{Action: "freeze", Timeout: noTimeout}, project.Frozen)
	case h.status == project.Running || h.stop.force:
		return h.shutDown(ctx, "stop", project.Stopped)
	}
	return fmt.Errorf("the status of %s is %s; `force_stop: true` lets it be stopped from there", h.name, h.status)
}

func (h *handle) restart(ctx context.Context) error {
	return h.shutDown(ctx, "restart", project.Running)
}

// shutDown stops or restarts the instance, as its policy says. The result is the status that the action leaves.
func (h *handle) shutDown(ctx context.Context, action, result string) error {
	forced := api.InstanceStatePut{Action: action, Timeout: noTimeout, Force: true}
	if h.stop.grace <= 0 || h.status != project.Running {
		return h.changeState(ctx, forced, result)
	}
	seconds := int(math.Ceil(h.stop.grace.Seconds()))
	err := h.changeState(ctx, api.InstanceStatePut{Action: action, Timeout: seconds}, result)
	switch {
	case err == nil:
		return nil
	case h.hasStopped(ctx): // it has done so just as its time ran out
		h.status = project.Stopped
		return h.setStatus(ctx, result)
	case h.stop.force:
		return h.changeState(ctx, forced, result)
	}
	return fmt.Errorf("%w; allow it more than %s with `stop_timeout`, or set `force_stop: true`", err, h.stop.grace)
}

// hasStopped reports whether the instance is known to be stopped or gone.
func (h *handle) hasStopped(ctx context.Context) bool {
	now, err := h.read(ctx)
	if err != nil {
		return false
	}
	return now == nil || now.PowerState() == project.Stopped
}

// changeState sends one action. The result is the status that it leaves.
func (h *handle) changeState(ctx context.Context, request api.InstanceStatePut, result string) error {
	progress.Report(ctx, request.Action)
	if err := h.client.Do(ctx, http.MethodPut, h.path()+"/state", request); err != nil {
		return fmt.Errorf("cannot %s %s: %w", request.Action, h.name, err)
	}
	h.status = result
	if request.Action == "start" || request.Action == "restart" {
		h.started = true
	}
	return nil
}
