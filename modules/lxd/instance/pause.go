package instance

import (
	"cmp"
	"context"
	"errors"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// WhileStopped does some work while an instance is stopped, and then gives it its status back, also after a failure or
// an interrupt. If the run is killed, the next one that comes here or declares the instance does that.
// It fails as stale if the instance is up and may not stop.
func WhileStopped(ctx context.Context, client project.Client, name string, mayStop bool, work func() error) error {
	h := &handle{client: client, name: name, stop: timeouts{}.stopPolicy()}
	live, err := h.require(ctx)
	if err != nil {
		return modules.Untouched(err)
	}
	h.status = live.PowerState()
	owed := live.Config[resumeKey]
	status := cmp.Or(owed, h.status)
	isUp := h.status != project.Stopped
	switch {
	case isUp && (!mayStop || live.Ephemeral):
		return project.Stale(name)
	case status == project.Stopped:
		return work()
	}
	if err := h.setKeys(ctx, project.Keys{resumeKey: status}); err != nil {
		return err
	}
	steady, cancel := lxdconn.Steady(ctx)
	defer cancel()
	err = h.setStatus(steady, project.Stopped)
	if err == nil {
		err = work()
	}
	if startErr := h.setStatus(steady, status); startErr != nil {
		return errors.Join(err, startErr)
	}
	return errors.Join(err, h.setKeys(steady, project.Keys{resumeKey: ""}))
}
