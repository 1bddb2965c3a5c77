package instance

import (
	"context"
	"errors"
	"net/http"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type instanceStep struct {
	// Name, Status and Location are the instance's as the plan found them.
	Name       string `json:"name"`
	Status     string `json:"status"`
	Location   string `json:"location,omitempty"`
	WantStatus string `json:"want_status"`

	// At most one of these is set. With none, the instance is updated.
	Delete bool      `json:"delete,omitzero"`
	Create *creation `json:"create,omitzero"`
	Move   *move     `json:"move,omitzero"`

	// DiscardReplacement first deletes what a rebuild that was cut short has left.
	DiscardReplacement bool `json:"discard_replacement,omitzero"`
	// DiscardCopy first deletes a copy of this name that was cut short.
	DiscardCopy bool `json:"discard_copy,omitzero"`
	// Member is the member of the cluster to create it on, or to move it to.
	Member string `json:"member,omitempty"`
	// Resumable is set if it carries a record of unfinished work, which goes at the end.
	Resumable bool `json:"resumable,omitzero"`

	// The rest are the parts of an update, in the order in which they are done.
	StopFirst bool `json:"stop_first,omitzero"`
	// Pool is the one that its root disk moves to, as a part of Edit.
	Pool string        `json:"pool,omitempty"`
	Edit *project.Edit `json:"edit,omitzero"`
	// SourceRecord is a new record of what it was made from.
	SourceRecord string `json:"source_record,omitempty"`
	// MoveLive keeps it running through its move to Member.
	MoveLive bool `json:"move_live,omitzero"`
	Restart  bool `json:"restart,omitzero"`
}

func applyInstance(ctx context.Context, client project.Client, spec *instanceSpec, step *instanceStep) (modules.Outputs, error) {
	h := &handle{client: client, name: step.Name, status: step.Status, stop: spec.stopPolicy()}
	if step.Delete {
		return nil, h.remove(ctx)
	}
	if step.DiscardReplacement {
		if err := client.Do(ctx, http.MethodDelete, project.Instances.Path(replacementName(spec.Name)), nil); err != nil {
			return nil, err
		}
	}
	if step.DiscardCopy {
		if err := h.discardUnfinishedCopy(ctx); err != nil {
			return nil, err
		}
	}
	var err error
	switch {
	case step.Move != nil:
		err = step.Move.run(ctx, client, spec, step.WantStatus)
	case step.Create != nil:
		err = step.create(ctx, h)
	default:
		err = step.update(ctx, h, spec.Name)
	}
	if err != nil {
		return nil, err
	}
	return nil, step.finish(ctx, h, spec)
}

// finish waits for an instance that this run or an unfinished one has started, and then removes the records of that work.
func (step *instanceStep) finish(ctx context.Context, h *handle, spec *instanceSpec) error {
	owesWait := h.started || step.Resumable
	if owesWait && step.WantStatus == project.Running {
		if err := spec.waitUntilReady(ctx, h.client, spec.Name); err != nil {
			return err
		}
	}
	if !step.Resumable {
		return nil
	}
	ctx, cancel := lxdconn.Steady(ctx)
	defer cancel()
	return h.named(spec.Name).setKeys(ctx, project.Keys{resumeKey: "", replacesKey: ""})
}

// update alters an instance that exists. One that was stopped for a change that then fails is started again.
func (step *instanceStep) update(ctx context.Context, h *handle, name string) error {
	if step.Resumable {
		if err := step.requireAsPlanned(ctx, h); err != nil {
			return err
		}
	}
	restartsToChange := step.StopFirst && step.WantStatus != project.Stopped
	if restartsToChange {
		if err := h.setKeys(ctx, project.Keys{resumeKey: step.WantStatus}); err != nil {
			return err
		}
		step.Resumable = true
	}
	steady, cancel := lxdconn.Steady(ctx)
	defer cancel()
	if step.StopFirst {
		if err := h.setStatus(steady, project.Stopped); err != nil {
			return err
		}
	}
	err := step.writeChanges(steady, h, name)
	if err == nil && step.Member != "" { // a move takes long, so an interrupt ends it
		err = h.moveToMember(ctx, step.Member, step.MoveLive)
	}
	if err != nil && restartsToChange {
		return step.startAfterFailure(steady, h, err)
	}
	if err != nil {
		return err
	}
	if err := h.setStatus(steady, step.WantStatus); err != nil {
		return err
	}
	if step.Restart {
		return h.restart(steady)
	}
	return nil
}

// requireAsPlanned waits for what an unfinished run has asked of the server, and fails as stale if that has changed
// the instance since the plan.
func (step *instanceStep) requireAsPlanned(ctx context.Context, h *handle) error {
	if err := h.finishOperations(ctx); err != nil {
		return err
	}
	now, err := h.read(ctx)
	if err != nil {
		return err
	}
	if now == nil || now.PowerState() != step.Status || now.Location != step.Location {
		return project.Stale(h.name)
	}
	return nil
}

// writeChanges gives the instance its settings, its record and its name.
func (step *instanceStep) writeChanges(ctx context.Context, h *handle, name string) error {
	var err error
	switch {
	case step.Pool != "":
		step.Resumable = true
		err = h.moveToPool(ctx, step.Pool, name, step.Edit)
	case step.Edit != nil:
		err = step.Edit.Write(ctx, h.client, h.path())
	}
	if err != nil {
		return err
	}
	if step.SourceRecord != "" {
		if err := h.setKeys(ctx, project.Keys{sourceKey: step.SourceRecord}); err != nil {
			return err
		}
	}
	return h.rename(ctx, name)
}

// startAfterFailure gives an instance back the status that it had before it was stopped for a change.
func (step *instanceStep) startAfterFailure(ctx context.Context, h *handle, cause error) error {
	err := errors.Join(cause, h.setStatus(ctx, step.Status))
	if h.status == step.Status {
		err = errors.Join(err, h.setKeys(ctx, project.Keys{resumeKey: ""}))
	}
	failure := modules.AsFailure(err)
	failure.Untouched = false // it has been stopped, whatever the cause says
	return failure
}
