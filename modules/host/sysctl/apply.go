package sysctl

import (
	"context"
	"errors"
	"os"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

// apply gives the kernel each value first, so that one that it refuses is not kept for the next boot.
func apply(ctx context.Context, b batch) []modules.Result {
	results := make([]modules.Result, len(b.Items))
	for i, it := range b.Items {
		if it.Step.Live {
			results[i].Error = it.Do(ctx, modules.ApplyLimit, func(context.Context) error { return writeLive(it) })
		}
	}
	// One parameter may bound another, so a value that was refused may be taken now that the others have theirs.
	for i, it := range b.Items {
		if results[i].Error != nil {
			results[i].Error = it.Do(ctx, modules.ApplyLimit, func(context.Context) error { return writeLive(it) })
		}
	}
	var accepted []int
	var resources []*modules.Resource
	var steps []fileplan.Step
	for i, it := range b.Items {
		if results[i].Error == nil {
			accepted = append(accepted, i)
			resources = append(resources, it.Resource)
			steps = append(steps, it.Step.Files)
		}
	}
	for j, result := range fileplan.Apply(ctx, b.Env, resources, steps) {
		i := accepted[j]
		if result.Error != nil && b.Items[i].Step.Live {
			result.Error.Untouched = false
		}
		results[i] = result
	}
	return results
}

func writeLive(it *item) error {
	if err := os.WriteFile(livePath(it.Spec.Name), []byte(it.Spec.value()+"\n"), 0); err != nil {
		return modules.Untouched(modules.Fail("value", "the kernel refuses that value for %s: %v", it.Spec.Name, errors.Unwrap(err)))
	}
	return nil
}
