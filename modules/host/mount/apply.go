package mount

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// apply writes the table last, so that it never gets an entry which has failed.
func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		for range it.Step.Unmounts {
			s.Run(ctx, "umount", it.Step.Point)
		}
		if it.Step.NewPoint.Ops != nil {
			s.Do(func() error { return makePoint(ctx, b.Env, it) })
		}
		if it.Step.Mount != nil {
			s.Do(func() error { return k.mountOrFallBack(ctx, &it.Step) })
		}
		if it.Step.Remount != nil {
			s.Do(func() error { return k.remount(ctx, &it.Step) })
		}
		it.Step.Table.Apply(ctx, k.system, b.Env, s)
	})
}

// makePoint keeps no record for undo, which leaves the mount in place and so could not remove its point.
func makePoint(ctx context.Context, env modules.Env, it *item) error {
	env.BackupDir = ""
	return tool.ApplyFiles(ctx, env, it.Resource, it.Step.NewPoint)
}

func (k kind) mountOrFallBack(ctx context.Context, s *step) error {
	failure := modules.AsFailure(k.mount(ctx, *s.Mount, s.Point))
	if failure == nil {
		return nil
	}
	if s.Fallback == nil {
		return failure
	}
	if err := k.mount(ctx, *s.Fallback, s.Point); err != nil {
		failure.Advise("nor could " + s.Fallback.Source + " be mounted again: " + err.Error())
	} else {
		failure.Advise(s.Fallback.Source + " is mounted again")
	}
	return failure
}

func (k kind) remount(ctx context.Context, s *step) error {
	failure := modules.AsFailure(k.mount(ctx, *s.Remount, s.Point))
	if failure == nil {
		return nil
	}
	failure.Advise("if the options are right but need a fresh mount, set `live: false` until the next boot")
	return modules.Untouched(failure)
}

// mount names both source and target, so that the program does not look at /etc/fstab.
func (k kind) mount(ctx context.Context, e fstab.Entry, point string) error {
	// With these, mount would report success for a mount that has not happened.
	options := slices.DeleteFunc(fstab.SplitOptions(e.Options), func(option string) bool { return option == "nofail" || option == "bg" })
	argv := []string{"mount", "--types=" + e.Type, "--source=" + e.Source, "--target=" + point}
	if len(options) > 0 {
		argv = append(argv, "--options="+strings.Join(options, ","))
	}
	_, err := k.system.RunExplained(ctx, "mount", proc.Command{Argv: argv})
	return err
}

// foresee casts no doubt on the files below a mount whose work leaves them as they are.
func foresee(_ context.Context, b batch) []modules.Foresight {
	all := make([]modules.Foresight, len(b.Items))
	for i, it := range b.Items {
		all[i].Affects = &modules.Extent{Complete: true}
		if it.Step.Reaches {
			all[i].Affects.Keys = []string{fileplan.Key(it.Spec.Path)}
		}
	}
	return all
}
