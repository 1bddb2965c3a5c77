package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

type instanceStep struct {
	// Name is what the instance is called now. From is its status now, and To the one that it is to have.
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
	// Location is where it is now.
	Location string `json:"location,omitempty"`

	Delete bool `json:"delete,omitzero"`
	// Discard removes what a rebuild that was cut short has left.
	Discard bool      `json:"discard,omitzero"`
	Create  *creation `json:"create,omitzero"`
	Move    *move     `json:"move,omitzero"`
	// Halt stops the instance before it is changed.
	Halt bool  `json:"halt,omitzero"`
	Edit *edit `json:"edit,omitzero"`
	// Source is a new record of what it was made from.
	Source string `json:"source,omitempty"`
	// Member is the member of the cluster to create it on, or to move it to.
	Member  string `json:"member,omitempty"`
	Live    bool   `json:"live,omitzero"`
	Restart bool   `json:"restart,omitzero"`
	// Marked is set if it carries a record of unfinished work, which goes at the end.
	Marked bool `json:"marked,omitzero"`
}

type creation struct {
	Instance *object            `json:"instance"`
	Source   api.InstanceSource `json:"source"`
	// Import is the image, if that must be brought to the server first.
	Import *offer `json:"import,omitzero"`
	// Replaces is the status of the instance that has the name now, if one does.
	Replaces string `json:"replaces,omitempty"`
}

func applyInstance(ctx context.Context, at site, spec *instanceSpec, step *instanceStep) (modules.Outputs, error) {
	m := &machine{site: at, name: step.Name, status: step.From, stopping: spec.stopping()}
	var err error
	if step.Discard {
		err = at.do(ctx, http.MethodDelete, instances.path(stagedName(spec.Name)), nil)
	}
	switch {
	case err != nil:
	case step.Delete:
		return nil, m.remove(ctx)
	case step.Move != nil:
		err = step.Move.run(ctx, at, spec, step.To)
	case step.Create != nil:
		err = step.create(ctx, m)
	default:
		err = step.change(ctx, m, spec.Name)
	}
	if err == nil && step.To == running && (m.started || step.Marked) {
		err = spec.await(ctx, at, spec.Name)
	}
	if err != nil || !step.Marked {
		return nil, err
	}
	ctx, cancel := lxdconn.Steady(ctx)
	defer cancel()
	return nil, at.mark(ctx, spec.Name, keys{resumeKey: "", stagedKey: ""})
}

// posted is the request for a new instance.
func posted(o *object, source api.InstanceSource) api.InstancesPost {
	return api.InstancesPost{Name: o.Name, Type: api.InstanceType(o.Type), Source: source, InstancePut: api.InstancePut{
		Architecture: o.Architecture, Config: o.Config, Devices: o.Devices, Ephemeral: o.Ephemeral, Profiles: o.Profiles, Description: o.Description,
	}}
}

// create makes the instance. A replacement is built under another name first, so that the old one goes only once the new one exists.
func (step *instanceStep) create(ctx context.Context, m *machine) error {
	if err := step.Create.Import.fetch(ctx, m.site); err != nil {
		return err
	}
	name, want := m.name, step.Create.Instance
	request := posted(want, step.Create.Source)
	if step.Create.Replaces != "" {
		m.name, want.Config[stagedKey] = stagedName(name), name
		// Two instances cannot hold one address, so the interfaces come later.
		request.Name, request.Devices = m.name, maps.Clone(want.Devices)
		maps.DeleteFunc(request.Devices, func(_ string, device map[string]string) bool { return device["type"] == "nic" })
		if step.Edit == nil {
			step.Edit = &edit{From: &object{}}
		}
	}
	progress.Report(ctx, "creating")
	if err := m.do(ctx, http.MethodPost, onMember(instances.collection, step.Member), request); err != nil {
		return fmt.Errorf("cannot create %s: %w", name, err)
	}
	if step.Create.Replaces != "" && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := lxdconn.Steady(ctx)
	defer cancel()
	if step.Create.Replaces != "" {
		old := *m
		old.name, old.status = name, step.Create.Replaces
		if err := old.remove(ctx); err != nil {
			return err
		}
	}
	if step.Edit != nil {
		err := m.rewrite(ctx, instances.path(m.name), func(now *object) error {
			architecture := now.Architecture
			// The original of a copy may have been in the middle of something itself.
			maps.DeleteFunc(now.Config, func(key, _ string) bool { return hasPrefix(key, ownPrefix) })
			(&edit{step.Edit.From, want}).replay(now)
			now.Architecture = architecture
			for _, device := range now.Devices {
				dropInitial(device)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := m.rename(ctx, name); err != nil {
		return err
	}
	return m.reach(ctx, step.To)
}

// change alters an instance that exists. One that was stopped for a change that then fails is started again.
func (step *instanceStep) change(ctx context.Context, m *machine, name string) error {
	if step.Marked { // what the earlier run asked for may still be going on
		if err := m.settle(ctx); err != nil {
			return err
		}
		if now, err := m.read(ctx, m.name); err != nil || now == nil || statusOf(now) != step.From || now.Location != step.Location {
			return cmp.Or[error](err, stale(m.name))
		}
	}
	steady, cancel := lxdconn.Steady(ctx)
	defer cancel()
	if step.Halt {
		if step.To != stopped {
			if err := m.mark(ctx, m.name, keys{resumeKey: step.To}); err != nil {
				return err
			}
			step.Marked = true
		}
		if err := m.reach(steady, stopped); err != nil {
			return err
		}
	}
	var err error
	if step.Edit != nil {
		err = step.Edit.write(steady, m.site, instances.path(m.name))
	}
	if step.Source != "" && err == nil {
		err = m.mark(steady, m.name, keys{sourceKey: step.Source})
	}
	if err == nil {
		err = m.rename(steady, name)
	}
	if step.Member != "" && err == nil {
		progress.Report(ctx, "moving to "+step.Member)
		err = m.do(ctx, http.MethodPost, onMember(instances.path(name), step.Member), api.InstancePost{Name: name, Migration: true, Live: step.Live})
	}
	if err != nil && step.Halt && step.To != stopped {
		if err = errors.Join(err, m.reach(steady, step.From)); m.status == step.From {
			err = errors.Join(err, m.mark(steady, m.name, keys{resumeKey: ""}))
		}
		failure := modules.AsFailure(err)
		failure.Untouched = false
		return failure
	} else if err != nil {
		return err
	}
	if err := m.reach(steady, step.To); err != nil || !step.Restart {
		return err
	}
	return m.restart(steady)
}
