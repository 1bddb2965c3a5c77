package modules

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// The time limits of a resource that sets no `timeout`.
const (
	ReadLimit  = 5 * time.Minute
	ApplyLimit = time.Hour
)

// Definition is a kind written with its own types: Spec is decoded from a
// resource, and Step is the work that Plan hands to Apply.
type Definition[Spec, Step any] struct {
	Info Info
	// Check must not keep the item.
	Check func(item *Item[Spec, Step]) Checked
	// Plan fills in the Step of each item that has work.
	Plan  func(ctx context.Context, batch Batch[Spec, Step]) []Plan
	Apply func(ctx context.Context, batch Batch[Spec, Step]) []Result
	// Foresee, if set, makes the kind a Foreseer.
	Foresee func(ctx context.Context, batch Batch[Spec, Step]) []Foresight
	// Export is nil for a kind that has no objects to describe.
	Export func(ctx context.Context, env Env, request ExportRequest) ([]Exported, error)
}

// Item is a resource with its spec decoded.
type Item[Spec, Step any] struct {
	*Resource
	Spec Spec
	Step Step
}

// Batch is the resources of one call. They do not depend on each other.
type Batch[Spec, Step any] struct {
	Env
	Items []*Item[Spec, Step]
}

// PlanEach plans the items in parallel, each within its time limit.
func (b Batch[Spec, Step]) PlanEach(ctx context.Context, plan func(context.Context, *Item[Spec, Step]) (Plan, error)) []Plan {
	plans := make([]Plan, len(b.Items))
	parallel.Each(len(b.Items), b.Jobs, func(i int) {
		failure := b.Items[i].Do(ctx, ReadLimit, func(ctx context.Context) (err error) {
			plans[i], err = plan(ctx, b.Items[i])
			return err
		})
		if failure != nil {
			plans[i] = Plan{Error: failure, Guarded: plans[i].Guarded, Probed: plans[i].Probed, Preview: plans[i].Preview}
		}
	})
	return plans
}

// ApplyEach applies the items in parallel, each within its time limit.
func (b Batch[Spec, Step]) ApplyEach(ctx context.Context, apply func(context.Context, *Item[Spec, Step]) (Outputs, error)) []Result {
	results := make([]Result, len(b.Items))
	parallel.Each(len(b.Items), b.Jobs, func(i int) {
		results[i].Error = b.Items[i].Do(ctx, ApplyLimit, func(ctx context.Context) (err error) {
			results[i].Outputs, err = apply(ctx, b.Items[i])
			return err
		})
	})
	return results
}

// Limit bounds work that serves the whole batch. The resources of a batch share their timeout.
func (b Batch[Spec, Step]) Limit(ctx context.Context, fallback time.Duration) (context.Context, context.CancelFunc) {
	limited := b.Items[0].limit(ctx, fallback)
	return limited, limited.end
}

// Do runs one step of a resource within its time limit, unless the run has been interrupted.
func (r *Resource) Do(ctx context.Context, fallback time.Duration, step func(context.Context) error) *Failure {
	if ctx.Err() != nil {
		return &Failure{Message: context.Cause(ctx).Error(), NotStarted: true, Untouched: true}
	}
	limited := r.limit(progress.For(ctx, r.ID), fallback)
	defer limited.end()
	return AsFailure(step(limited))
}

func (r *Resource) limit(ctx context.Context, fallback time.Duration) *limited {
	return newLimited(ctx, cmp.Or(time.Duration(r.Timeout), fallback))
}

// Define turns a definition into a Kind.
func Define[Spec, Step any](d Definition[Spec, Step]) Kind {
	if d.Foresee != nil {
		return foreseeing[Spec, Step]{defined[Spec, Step]{d}}
	}
	return defined[Spec, Step]{d}
}

type defined[Spec, Step any] struct{ d Definition[Spec, Step] }

func (k defined[Spec, Step]) Info() Info { return k.d.Info }

// decode makes the items. A spec or a step that does not fit its type is a fault of the kind's own.
func (k defined[Spec, Step]) decode(resources []Resource, steps []jsontext.Value) ([]*Item[Spec, Step], *Failure) {
	items := make([]*Item[Spec, Step], len(resources))
	failures := make([]*Failure, len(resources))
	parallel.Chunks(len(resources), func(i int) {
		items[i] = &Item[Spec, Step]{Resource: &resources[i]}
		err := json.Unmarshal(resources[i].Spec, &items[i].Spec)
		if err == nil && steps != nil {
			err = lossless.Unmarshal(steps[i], &items[i].Step)
		}
		failures[i] = AsFailure(Untouched(err))
	})
	return items, cmp.Or(failures...)
}

func (k defined[Spec, Step]) Check(resources []Resource) []Checked {
	checked := make([]Checked, len(resources))
	var item Item[Spec, Step]
	for i := range resources {
		item = Item[Spec, Step]{Resource: &resources[i]}
		err := json.Unmarshal(item.Resource.Spec, &item.Spec)
		if err != nil {
			checked[i].Problems = []Failure{*AsFailure(Untouched(err))}
		} else {
			checked[i] = k.d.Check(&item)
		}
	}
	return checked
}

func (k defined[Spec, Step]) Plan(ctx context.Context, env Env, resources []Resource) []Plan {
	items, failure := k.decode(resources, nil)
	if failure != nil {
		return FailPlans(len(items), failure)
	}
	plans := k.d.Plan(ctx, Batch[Spec, Step]{env, items})
	for i := range plans {
		plans[i].Action = cmp.Or(plans[i].Action, None)
		if !plans[i].Action.Works() {
			continue
		}
		steps, err := lossless.Marshal(&items[i].Step)
		if err != nil {
			plans[i] = Plan{Error: AsFailure(err)}
			continue
		}
		plans[i].Steps = steps
	}
	return plans
}

func (k defined[Spec, Step]) Apply(ctx context.Context, env Env, resources []Resource, steps []jsontext.Value) []Result {
	items, failure := k.decode(resources, steps)
	if failure != nil {
		return FailResults(len(items), failure)
	}
	return k.d.Apply(ctx, Batch[Spec, Step]{env, items})
}

func (k defined[Spec, Step]) Export(ctx context.Context, env Env, request ExportRequest) ([]Exported, error) {
	if k.d.Export == nil {
		return nil, fmt.Errorf("%s %w", k.d.Info.Name, ErrNoExport)
	}
	return k.d.Export(ctx, env, request)
}

// FailPlans fails n plans for one reason, such as a listing that they share.
func FailPlans(n int, err error) []Plan {
	plans := make([]Plan, n)
	for i := range plans {
		plans[i].Error = AsFailure(err)
	}
	return plans
}

// FailResults fails n results for one reason.
func FailResults(n int, err error) []Result {
	results := make([]Result, n)
	for i := range results {
		results[i].Error = AsFailure(err)
	}
	return results
}
