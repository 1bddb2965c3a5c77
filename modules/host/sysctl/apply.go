package sysctl

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

// apply gives the kernel each value first, so that one that it refuses is not kept for the next boot.
func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	results := make([]modules.Result, len(b.Items))
	for i, it := range b.Items {
		if it.Step.Live {
			results[i].Error = k.writeLive(ctx, it)
		}
	}
	// One parameter may bound another, so a value that was refused may be taken now that the others have theirs.
	for i, it := range b.Items {
		if results[i].Error != nil {
			results[i].Error = k.writeLive(ctx, it)
		}
	}
	writeFiles(ctx, b, results)
	return results
}

func (k kind) writeLive(ctx context.Context, it *item) *modules.Failure {
	return it.Do(ctx, modules.ApplyLimit, func(context.Context) error {
		return k.kernel.write(it.Spec.Name, it.Spec.value())
	})
}

// writeFiles applies the files of the items that have not failed, and fills in their results.
func writeFiles(ctx context.Context, b batch, results []modules.Result) {
	var positions []int
	var resources []*modules.Resource
	var steps []fileplan.Step
	for i, it := range b.Items {
		if results[i].Error == nil {
			positions = append(positions, i)
			resources = append(resources, it.Resource)
			steps = append(steps, it.Step.Files)
		}
	}
	for j, result := range fileplan.Apply(ctx, b.Env, resources, steps) {
		i := positions[j]
		if result.Error != nil && b.Items[i].Step.Live {
			result.Error.Untouched = false
		}
		results[i] = result
	}
}
