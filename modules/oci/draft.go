package oci

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// draft is one resource's plan while it is worked out. Its methods may be called concurrently.
type draft struct {
	source, target *view
	// follow is set if what is attached to an image goes with it, and pinned if a tag that exists is never moved.
	follow, pinned bool
	// own is the tag of a resource that has just one, whose change is shown as "digest".
	own string

	needed   tasks
	attached parallel.Memo[attachment]

	mu      sync.Mutex
	work    work
	images  map[v1.Hash]*transfer
	changes map[string]modules.Change
	effects []modules.Effect
	notices []string
}

// newDraft starts a plan. With no source, the target is its own.
func newDraft(open opener, source, target place) (*draft, error) {
	targetView, err := open(target)
	if err != nil {
		return nil, err
	}
	sourceView, err := open(cmp.Or(source, target))
	if err != nil {
		return nil, err
	}
	return &draft{
		source:  sourceView,
		target:  targetView,
		work:    work{Source: source, Target: target, Send: map[string]bool{}, Made: map[string][]byte{}},
		images:  map[v1.Hash]*transfer{},
		changes: map[string]modules.Change{},
	}, nil
}

func (d *draft) locked(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *draft) notice(format string, args ...any) {
	d.locked(func() { d.notices = append(d.notices, fmt.Sprintf(format, args...)) })
}

// invent adds content that no source has.
func (d *draft) invent(kind types.MediaType, data []byte) v1.Descriptor {
	made := registry.Describe(kind, data)
	d.locked(func() { d.work.Made[made.Digest.String()] = data })
	return made
}

// made gives invented content, or nil.
func (d *draft) made(digest v1.Hash) (data []byte) {
	d.locked(func() { data = d.work.Made[digest.String()] })
	return data
}

// read gives a manifest that is to be copied.
func (d *draft) read(ctx context.Context, of v1.Descriptor) (*manifest, error) {
	data := d.made(of.Digest)
	if data != nil {
		return parseManifest(of.Digest, data)
	}
	return d.source.manifest(ctx, of)
}

// move records that a tag goes from one manifest to another. Either may be nil.
func (d *draft) move(tag string, from, to *v1.Descriptor) {
	change := modules.Change{Path: "tags." + tag}
	effect := modules.Effect{Key: effectKey(d.target.place, tag), Gone: to == nil}
	if tag == d.own {
		change.Path = "digest"
	}
	if from != nil && to != nil && from.Digest == to.Digest {
		change.From = new(from.Digest.String() + " (incomplete)")
	} else if from != nil {
		change.From = new(from.Digest.String())
	}
	if to != nil {
		change.To = new(to.Digest.String())
		effect.Value = modules.JSON(planned{Manifest: to})
	}
	d.record(change, effect)
}

// record adds a change to the plan, with the effect that later resources see of it.
func (d *draft) record(change modules.Change, effect modules.Effect) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.changes[change.Path] = change
	d.effects = append(d.effects, effect)
}

// point plans that a tag, which is now on current, names a manifest. It reports whether the tag must be written for that.
func (d *draft) point(ctx context.Context, tag string, current *v1.Descriptor, to v1.Descriptor) (bool, error) {
	if current != nil && current.Digest == to.Digest {
		whole, err := d.target.whole(ctx, *current)
		if err != nil || whole || d.source == d.target {
			return false, err
		}
	}
	d.move(tag, current, &to)
	return true, d.need(ctx, to)
}

// keeps reports whether `update: never` settles a tag that is on current: it does unless some of the image is gone.
func (d *draft) keeps(ctx context.Context, current *v1.Descriptor) (bool, error) {
	if !d.pinned || current == nil {
		return false, nil
	}
	return d.target.whole(ctx, *current)
}

// put plans that a tag, which is now on current, names an image of the source, with all that is attached to it.
func (d *draft) put(ctx context.Context, tag string, current *v1.Descriptor, image v1.Descriptor) error {
	if d.pinned && current != nil && current.Digest != image.Digest {
		return fmt.Errorf("%s lacks part of its image, and the source has another by now; `update: follow` copies that one", spell(d.target.place, tag))
	}
	writes, err := d.point(ctx, tag, current, image)
	if err != nil {
		return err
	}
	attached, err := d.attachments(ctx, image)
	if err != nil {
		return err
	}
	if !writes && len(attached) == 0 {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.images[image.Digest] == nil {
		d.images[image.Digest] = &transfer{Manifest: image, Attached: attached}
	}
	if writes {
		d.images[image.Digest].Tags = append(d.images[image.Digest].Tags, tag)
	}
	return nil
}

// finish gives the plan, whose action is the one given if there is any work, and fills in its step.
func (d *draft) finish(action modules.Action, step *work) modules.Plan {
	d.notices = slices.Compact(slices.Sorted(slices.Values(d.notices)))
	extra := len(d.notices) - 3
	if extra > 1 {
		d.notices = append(d.notices[:3], fmt.Sprintf("and %d more like these", extra))
	}
	plan := modules.Plan{Action: modules.None, Notice: strings.Join(d.notices, "; ")}
	if len(d.changes) == 0 {
		return plan
	}
	if folder, ok := d.target.store.(*layout); ok {
		if _, err := folder.locate(); err != nil {
			return modules.Plan{Error: modules.Fail("target", "%v", err)}
		}
	}
	plan.Action = action
	plan.Effects = d.effects
	for _, path := range slices.Sorted(maps.Keys(d.changes)) {
		plan.Changes = append(plan.Changes, d.changes[path])
	}
	for _, image := range d.images {
		slices.Sort(image.Tags)
		d.work.Images = append(d.work.Images, *image)
	}
	slices.SortFunc(d.work.Images, func(a, b transfer) int { return cmp.Compare(a.Manifest.Digest.Hex, b.Manifest.Digest.Hex) })
	maps.DeleteFunc(d.work.Made, func(digest string, _ []byte) bool { return !d.work.Send[digest] })
	if d.work.Bytes > 0 {
		plan.Reason = progress.Bytes(d.work.Bytes) + " to send"
	}
	*step = d.work
	return plan
}
