package lxd

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// stopping is how an instance is stopped: asked and given its grace, if it has any, and then killed if force is set.
type stopping struct {
	grace time.Duration
	force bool
}

// patience is the fields that say how long a stop and a start may take.
type patience struct {
	StopTimeout *modules.Duration `json:"stop_timeout,omitzero"`
	ForceStop   bool              `json:"force_stop,omitzero"`
	WaitFor     []string          `json:"wait_for,omitempty"`
	WaitTimeout modules.Duration  `json:"wait_timeout,omitzero"`
}

func (p patience) stopping() stopping {
	switch {
	case p.StopTimeout != nil && (*p.StopTimeout > 0 || p.ForceStop):
		return stopping{time.Duration(*p.StopTimeout), p.ForceStop}
	case p.ForceStop:
		return stopping{force: true}
	}
	return stopping{grace: 30 * time.Second}
}

// machine is an instance while an apply works on it.
type machine struct {
	site
	name, status string
	stopping     stopping
	// started is set once it has been started or restarted.
	started bool
}

func (m *machine) act(ctx context.Context, request api.InstanceStatePut, status string) error {
	progress.Report(ctx, request.Action)
	if err := m.do(ctx, http.MethodPut, instances.path(m.name)+"/state", request); err != nil {
		return fmt.Errorf("cannot %s %s: %w", request.Action, m.name, err)
	}
	m.status, m.started = status, m.started || request.Action == "start" || request.Action == "restart"
	return nil
}

// shutDown stops or restarts an instance.
func (m *machine) shutDown(ctx context.Context, action, status string) error {
	if m.stopping.grace > 0 && m.status == running {
		err := m.act(ctx, api.InstanceStatePut{Action: action, Timeout: int(math.Ceil(m.stopping.grace.Seconds()))}, status)
		if err == nil {
			return nil
		}
		// It may have stopped just as its time ran out.
		if now, readErr := m.read(ctx, m.name); readErr == nil && (now == nil || statusOf(now) == stopped) {
			m.status = stopped
			return m.reach(ctx, status)
		}
		if !m.stopping.force {
			return fmt.Errorf("%w; allow it more than %s with `stop_timeout`, or set `force_stop: true`", err, m.stopping.grace)
		}
	}
	return m.act(ctx, api.InstanceStatePut{Action: action, Timeout: -1, Force: true}, status)
}

func (m *machine) restart(ctx context.Context) error { return m.shutDown(ctx, "restart", running) }

// reach takes an instance to a status, by way of running.
func (m *machine) reach(ctx context.Context, status string) (err error) {
	if m.status != status && status != stopped && status != frozen {
		status = running // also for one that is to get back a status such as "error"
	}
	for m.status != status && err == nil {
		switch {
		case m.status == stopped:
			err = m.act(ctx, api.InstanceStatePut{Action: "start", Timeout: -1}, running)
		case m.status == frozen:
			err = m.act(ctx, api.InstanceStatePut{Action: "unfreeze", Timeout: -1}, running)
		case m.status == running && status == frozen:
			err = m.act(ctx, api.InstanceStatePut{Action: "freeze", Timeout: -1}, frozen)
		case m.status == running || m.stopping.force:
			err = m.shutDown(ctx, "stop", stopped)
		default:
			err = fmt.Errorf("the status of %s is %s; `force_stop: true` lets it be stopped from there", m.name, m.status)
		}
	}
	return err
}

// remove stops an instance, by force if it will not, and deletes it.
func (m *machine) remove(ctx context.Context) error {
	m.stopping.force = true
	if err := m.reach(ctx, stopped); err != nil {
		return err
	}
	err := m.do(ctx, http.MethodDelete, instances.path(m.name), nil)
	if err == nil {
		return nil
	}
	// An ephemeral one deletes itself, a moment after it has stopped.
	for range 20 {
		if now, readErr := m.read(ctx, m.name); readErr == nil && now == nil {
			return nil
		} else if readErr != nil || !now.Ephemeral {
			break
		}
		time.Sleep(250 * time.Millisecond)
	}
	return fmt.Errorf("cannot delete %s: %w", m.name, err)
}

func (m *machine) rename(ctx context.Context, name string) error {
	if m.name == name {
		return nil
	}
	if err := m.do(ctx, http.MethodPost, instances.path(m.name), api.InstancePost{Name: name}); err != nil {
		return fmt.Errorf("cannot rename %s: %w", m.name, err)
	}
	m.name = name
	return nil
}

// read gives an instance as it is this moment, or nil.
func (at site) read(ctx context.Context, name string) (*object, error) {
	now := &object{}
	if _, err := at.get(ctx, instances.path(name), now); lxdconn.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return now, nil
}
