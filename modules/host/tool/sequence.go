package tool

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Sequence carries out the parts of one resource's work. Once a part has failed it skips the rest.
type Sequence struct {
	system   *System
	env      modules.Env
	resource *modules.Resource
	failure  *modules.Failure
	touched  bool
}

// ApplyInSequence applies the items of a batch one after another.
func ApplyInSequence[Spec, Step any](
	ctx context.Context, system *System, batch modules.Batch[Spec, Step],
	apply func(ctx context.Context, s *Sequence, item *modules.Item[Spec, Step]),
) []modules.Result {
	batch.Jobs = 1
	return batch.ApplyEach(ctx, func(ctx context.Context, item *modules.Item[Spec, Step]) (modules.Outputs, error) {
		s := &Sequence{system: system, env: batch.Env, resource: item.Resource}
		apply(ctx, s, item)
		if s.failure == nil {
			return nil, nil
		}
		return nil, s.failure
	})
}

// Do carries out a part that changes something.
func (s *Sequence) Do(part func() error) {
	if s.failure != nil {
		return
	}
	s.failure = modules.AsFailure(part())
	if s.failure != nil && s.touched {
		s.failure.Untouched = false
	}
	s.touched = true
}

// Run runs a program that says why it fails.
func (s *Sequence) Run(ctx context.Context, argv ...string) {
	s.Do(func() error {
		_, err := s.system.RunExplained(ctx, argv[0], proc.Command{Argv: argv})
		return err
	})
}

// WriteFiles carries out a step, if it has work.
func (s *Sequence) WriteFiles(ctx context.Context, step fileplan.Step) {
	if len(step.Ops) == 0 {
		return
	}
	s.Do(func() error { return ApplyFiles(ctx, s.env, s.resource, step) })
}

// ApplyFiles carries out one resource's work on files.
func ApplyFiles(ctx context.Context, env modules.Env, resource *modules.Resource, step fileplan.Step) error {
	failure := fileplan.Apply(ctx, env, []*modules.Resource{resource}, []fileplan.Step{step})[0].Error
	if failure == nil {
		return nil
	}
	return failure
}
