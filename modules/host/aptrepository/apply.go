package aptrepository

import (
	"context"
	"fmt"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
)

// apply writes the files of all the repositories, and then refreshes the index once.
func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	for _, it := range b.Items {
		if err := apt.RepositoryMarker(b.Env, it.Spec.Name).Set(); err != nil {
			return modules.FailResults(len(b.Items), modules.Untouched(err))
		}
	}
	results := fileplan.ApplyEach(ctx, b)
	ctx, cancel := b.Limit(ctx, modules.ApplyLimit)
	defer cancel()
	refreshErr := k.manager.Refresh(ctx, b.Env)
	_, warnings := k.manager.Refreshed(b.Env)
	for i, it := range b.Items {
		switch {
		case results[i].Error != nil:
		case refreshErr != nil:
			results[i].Error = modules.AsFailure(fmt.Errorf("cannot refresh the package index: %w", refreshErr))
			results[i].Error.Untouched = false // Its files have been written.
		default:
			results[i].Error = modules.AsFailure(confirmUsable(b.Env, &it.Spec, warnings))
		}
	}
	return results
}

// confirmUsable clears a repository's marker if the refresh could use it. Otherwise the next run tries again.
func confirmUsable(env modules.Env, s *spec, warnings string) error {
	for _, source := range s.sources("") {
		if apt.SourceFailed(warnings, source.location(), source.suite) {
			return &modules.Failure{
				Field:   "uris",
				Message: "apt cannot use the repository; check its address, suites and key",
				Output:  warnings,
			}
		}
	}
	return apt.RepositoryMarker(env, s.Name).Clear()
}
