package openshift

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/oci"
)

// step is the work on one stream.
type step struct {
	// Delete is the uid of a stream that is to go.
	Delete   string    `json:"delete,omitempty"`
	Create   bool      `json:"create,omitzero"`
	Edits    []edit    `json:"edits,omitempty"`
	Removals []removal `json:"removals,omitempty"`
}

// edit gives a tag its settings, if it still comes from where it Was. If it Moves, it also gets another image.
type edit struct {
	Tag   string   `json:"tag"`
	Was   origin   `json:"was,omitzero"`
	To    settings `json:"to"`
	Moves bool     `json:"moves,omitzero"`
}

// removal is a tag to remove, if it is still as it was read.
type removal struct {
	Tag    string `json:"tag"`
	Was    origin `json:"was,omitzero"`
	Digest string `json:"digest,omitempty"`
}

// applier carries out the step of one stream.
type applier struct {
	project
	name string
	step *step
	// touched is set once a request may have changed something.
	touched bool
}

// run imports first: a tag that is written before its import is one that the cluster's
// controller imports too, in a race. Nothing is pointed at, or removed, unless all imports succeed.
func (a *applier) run(ctx context.Context) error {
	uid := a.step.Delete
	if uid != "" {
		options := fields{
			"apiVersion":    modules.JSON("v1"),
			"kind":          modules.JSON("DeleteOptions"),
			"preconditions": modules.JSON(map[string]string{"uid": uid}),
		}
		return a.remove(ctx, request{
			method:   http.MethodDelete,
			resource: "imagestreams",
			name:     a.name,
			body:     modules.JSON(options),
		})
	}
	if err := a.importAll(ctx); err != nil {
		return err
	}
	if err := a.attempt(ctx, func(live *stream) error { return a.save(ctx, live) }); err != nil {
		return fmt.Errorf("cannot write the image stream %s/%s: %w", a.Namespace, a.name, err)
	}
	return a.purge(ctx)
}

// sent notes a request that writes. Only a refusal is sure to have changed nothing.
func (a *applier) sent(err error) error {
	refused := cluster.HasCode(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity)
	a.touched = a.touched || !refused
	return err
}

func stale(tag string) error {
	return &modules.Failure{Stale: true, Message: "something else changed the tag " + tag + " after it was read"}
}

// attempt reads the stream and hands it to write, and again as long as somebody else writes in between.
func (a *applier) attempt(ctx context.Context, write func(live *stream) error) error {
	for wait := 20 * time.Millisecond; ; wait *= 2 {
		live, err := a.read(ctx, a.name)
		if err != nil {
			return err
		}
		tags := live.specTags()
		for _, e := range a.step.Edits {
			from := tags[e.Tag].From
			if from != e.Was && from != e.To.From {
				return stale(e.Tag)
			}
		}
		if err = write(live); !cluster.HasCode(err, http.StatusConflict) || wait > 2*time.Second {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (a *applier) importAll(ctx context.Context) error {
	var all []imageImport
	for _, e := range a.step.Edits {
		if e.Moves && e.To.From.Kind == external {
			all = append(all, entry(e.Tag, e.To))
		}
	}
	var failures []error
	done := 0
	for _, group := range groups(all) {
		progress.Report(ctx, fmt.Sprintf("imported %d of %d tags", done, len(all)))
		var reply importStatus
		err := a.attempt(ctx, func(live *stream) (err error) {
			version := metadata{Name: a.name, ResourceVersion: live.Metadata.ResourceVersion}
			reply, err = a.submit(ctx, version, importSpec{Import: true, Images: group})
			return a.sent(err)
		})
		if err != nil {
			return oci.Summary(append([]error{fmt.Errorf("cannot import into %s/%s: %w", a.Namespace, a.name, err)}, failures...))
		}
		for i, e := range group {
			if _, err := reply.Images[i].digest(); err != nil {
				failures = append(failures, importFailure(e, err))
			}
		}
		done += len(group)
	}
	return oci.Summary(failures)
}

// save writes what an import does not: aliases, a reference policy, and a source or a flag that changes with no new image.
func (a *applier) save(ctx context.Context, live *stream) error {
	positions := map[string]int{}
	for i, tag := range live.Spec.Tags {
		positions[tag.Name] = i
	}
	differs := a.step.Create && !live.exists()
	for _, e := range a.step.Edits {
		i, there := positions[e.Tag]
		if !there {
			i = len(live.Spec.Tags)
			live.Spec.Tags = append(live.Spec.Tags, tagRef{Name: e.Tag})
		}
		changed := e.applyTo(&live.Spec.Tags[i])
		differs = differs || changed
	}
	if !differs {
		return nil
	}
	r := request{method: http.MethodPost, resource: "imagestreams", body: modules.JSON(live)}
	if live.exists() {
		r.method = http.MethodPut
		r.name = a.name
	}
	_, err := a.call(ctx, r)
	return a.sent(err)
}

// applyTo gives a tag the edit's settings, and reports whether it must be written.
func (e edit) applyTo(tag *tagRef) bool {
	to := e.To
	// What is not managed keeps the default that the server has just given it.
	if to.Import.Mode == "" {
		to.Import.Mode = tag.Import.Mode
	}
	if to.Reference.Type == "" {
		to.Reference = tag.Reference
	}
	changed := tag.settings != to || tag.Unimported
	tag.settings = to
	tag.Unimported = false
	if e.Moves && to.From.Kind == alias {
		// A generation of zero has the server look at the tag again, though its settings may be the same.
		tag.Generation = new(int64(0))
		return true
	}
	return changed
}

// purge removes each tag by itself, since a stream that is written without a tag keeps its status.
func (a *applier) purge(ctx context.Context) error {
	if len(a.step.Removals) == 0 {
		return nil
	}
	live, err := a.read(ctx, a.name)
	if err != nil {
		return err
	}
	tags := live.specTags()
	digests := live.digests()
	for _, r := range a.step.Removals {
		// An alias has just moved with its target; any other tag that has, was pushed to.
		pushedTo := r.Was.Kind != alias && digests[r.Tag] != r.Digest
		if tags[r.Tag].From != r.Was || pushedTo {
			return stale(r.Tag)
		}
	}
	for _, r := range a.step.Removals {
		if err := a.remove(ctx, request{
			method:   http.MethodDelete,
			resource: "imagestreamtags",
			name:     a.name + ":" + r.Tag,
		}); err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) remove(ctx context.Context, r request) error {
	_, err := a.call(ctx, r)
	if a.sent(err) == nil || cluster.HasCode(err, http.StatusNotFound) {
		return nil
	}
	return &modules.Failure{Stale: cluster.HasCode(err, http.StatusConflict), Message: fmt.Sprintf("cannot remove %s/%s: %v", a.Namespace, r.name, err)}
}
