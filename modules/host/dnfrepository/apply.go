package dnfrepository

import (
	"context"
	"fmt"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// apply writes the files, and then has dnf fetch each repository.
func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	for _, it := range b.Items {
		if err := it.Spec.marker(b.Env).Set(); err != nil {
			return modules.FailResults(len(b.Items), modules.Untouched(err))
		}
	}
	results := fileplan.ApplyEach(ctx, b)
	ctx, cancel := b.Limit(ctx, modules.ApplyLimit)
	defer cancel()
	all, surveyErr := k.survey(ctx, b.Env)
	for i, it := range b.Items {
		if results[i].Error != nil {
			continue
		}
		err := surveyErr
		if err == nil {
			err = k.try(ctx, b.Env, &it.Spec, all)
		}
		results[i].Error = modules.AsFailure(err)
		if err != nil {
			results[i].Error.Untouched = false // Its files have been written.
		}
	}
	return results
}

// try clears a repository's marker if dnf can fetch it, or need not. Otherwise the next run tries again.
func (k kind) try(ctx context.Context, env modules.Env, s *spec, all *survey) error {
	section, exists := all.sections[s.Name]
	isDisabled := normalise("enabled", section.Get("enabled")) == "0"
	if exists && !isDisabled && !tool.IsTrue(s.SkipIfUnavailable) {
		if err := k.manager.TryRepository(ctx, env, s.Name); err != nil {
			return fmt.Errorf("dnf cannot use the repository; check its address and its credentials: %w", err)
		}
	}
	return s.marker(env).Clear()
}
