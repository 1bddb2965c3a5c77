package instance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// handle is an instance while an apply works on it. Its methods keep its name and its status up to date.
type handle struct {
	client project.Client
	name   string
	status string
	stop   stopPolicy
	// started is set once it has been started or restarted.
	started bool
}

// named gives the handle of another instance in the same project, whose status is not known.
func (h *handle) named(name string) *handle {
	return &handle{client: h.client, name: name, stop: h.stop}
}

func (h *handle) path() string { return project.Instances.Path(h.name) }

// read gives the instance as it is this moment, or nil.
func (h *handle) read(ctx context.Context) (*project.Object, error) {
	now := &project.Object{}
	_, err := h.client.Get(ctx, h.path(), now)
	if lxdconn.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return now, nil
}

// require is read for an instance that must exist.
func (h *handle) require(ctx context.Context) (*project.Object, error) {
	now, err := h.read(ctx)
	if err == nil && now == nil {
		return nil, fmt.Errorf("%s has vanished", h.name)
	}
	return now, err
}

// update changes the instance's settings from what they are this moment.
func (h *handle) update(ctx context.Context, change func(now *project.Object)) error {
	return h.client.Update(ctx, h.path(), func(now *project.Object) error {
		change(now)
		return nil
	})
}

// setKeys sets or removes some keys, and leaves the others.
func (h *handle) setKeys(ctx context.Context, keys project.Keys) error {
	return h.client.SetKeys(ctx, h.path(), keys)
}

func (h *handle) rename(ctx context.Context, name string) error {
	if h.name == name {
		return nil
	}
	if err := h.client.Do(ctx, http.MethodPost, h.path(), api.InstancePost{Name: name}); err != nil {
		return fmt.Errorf("cannot rename %s: %w", h.name, err)
	}
	h.name = name
	return nil
}

func (h *handle) moveToMember(ctx context.Context, member string, live bool) error {
	progress.Report(ctx, "moving to "+member)
	request := api.InstancePost{Name: h.name, Migration: true, Live: live}
	return h.client.Do(ctx, http.MethodPost, project.OnMember(h.path(), member), request)
}

func (h *handle) delete(ctx context.Context) error {
	return h.client.Do(ctx, http.MethodDelete, h.path(), nil)
}

// remove stops the instance, by force if it will not, and deletes it.
func (h *handle) remove(ctx context.Context) error {
	h.stop.force = true
	if err := h.setStatus(ctx, project.Stopped); err != nil {
		return err
	}
	err := h.delete(ctx)
	if err == nil || h.deletesItself(ctx) {
		return nil
	}
	return fmt.Errorf("cannot delete %s: %w", h.name, err)
}

// deletesItself reports whether the instance is gone, or goes shortly. An ephemeral one does so a moment after it
// has stopped.
func (h *handle) deletesItself(ctx context.Context) bool {
	for range 20 {
		now, err := h.read(ctx)
		switch {
		case err != nil:
			return false
		case now == nil:
			return true
		case !now.Ephemeral:
			return false
		}
		time.Sleep(250 * time.Millisecond)
	}
	return false
}

// discard deletes a copy that has never run, even if it has brought its original's protection along.
func (h *handle) discard(ctx context.Context) error {
	err := h.delete(ctx)
	if errors.Is(err, lxdconn.ErrProtected) {
		err = h.unprotectAndDelete(ctx)
	}
	if lxdconn.IsNotFound(err) {
		return nil
	}
	return err
}

func (h *handle) unprotectAndDelete(ctx context.Context) error {
	if err := h.setKeys(ctx, project.Keys{protectionKey: "false"}); err != nil {
		return err
	}
	return h.delete(ctx)
}
