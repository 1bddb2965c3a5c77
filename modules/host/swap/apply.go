package swap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// apply lists an area only once the kernel has taken it, and deletes one only once it is no longer listed.
func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		step := &it.Step
		if step.Size > 0 {
			// It is gone already unless something has failed, and the next run would remove it too.
			defer func() { _ = os.Remove(k.system.Path(stagedPath(step.Path))) }()
			s.Do(func() error { return modules.Untouched(k.stage(ctx, step)) })
		}
		if step.Format {
			s.Do(func() error { return k.format(ctx, step.Path) })
		}
		s.WriteFiles(ctx, step.Access)
		for _, area := range step.Off {
			s.Run(ctx, "swapoff", area)
		}
		if step.Size > 0 {
			s.Do(func() error { return k.publish(step.Path) })
		}
		if step.On != "" {
			// With nofail, swapon would report success for an area that it has passed over.
			options := slices.DeleteFunc(fstab.SplitOptions(step.On), func(option string) bool { return option == "nofail" })
			s.Run(ctx, "swapon", "--options="+strings.Join(append(options, "defaults"), ","), step.Path)
		}
		step.Table.Apply(ctx, k.system, b.Env, s)
		if step.Delete {
			s.Do(func() error { return k.delete(step.Path) })
		}
	})
}

// stagedPath is where a file is made. Its name is that of any staged file, so the next run takes over what a killed one leaves.
func stagedPath(file string) string { return path.Join(path.Dir(file), "."+path.Base(file)+".trueup~") }

// stage makes a whole swap file beside its path.
func (k kind) stage(ctx context.Context, s *step) error {
	staged := k.system.Path(stagedPath(s.Path))
	if err := tool.IgnoreNotExist(os.Remove(staged)); err != nil {
		return err
	}
	file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(ctx, file, s.Size), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("cannot make the swap file: %w", err)
	}
	return k.mkswap(ctx, stagedPath(s.Path))
}

// fill gives a file all its blocks, by writing zeros if the file system has no quicker way.
func fill(ctx context.Context, file *os.File, size int64) error {
	err := allocate(file, size)
	if !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	zeros := make([]byte, minSize)
	for left := size; left > 0 && ctx.Err() == nil; left -= minSize {
		if _, err := file.Write(zeros[:min(left, minSize)]); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (k kind) mkswap(ctx context.Context, area string) error {
	_, err := k.system.RunExplained(ctx, "mkswap", proc.Command{Argv: []string{"mkswap", area}})
	return err
}

func changedSincePlan(area string) error {
	return &modules.Failure{Message: area + " has changed since it was read", Stale: true, Untouched: true}
}

func (k kind) format(ctx context.Context, device string) error {
	blank, err := isBlank(k.system, device)
	if err != nil {
		return err
	}
	if !blank {
		return changedSincePlan(device)
	}
	return k.mkswap(ctx, device)
}

// checkExpendable fails unless a path holds swap or nothing.
func (k kind) checkExpendable(file string) error {
	isSwap, err := holdsSwap(k.system, file)
	switch {
	case isSwap || errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return changedSincePlan(file)
}

// publish puts the staged file in place, durably, since an entry is to name it.
func (k kind) publish(file string) error {
	if err := k.checkExpendable(file); err != nil {
		return err
	}
	if err := os.Rename(k.system.Path(stagedPath(file)), k.system.Path(file)); err != nil {
		return err
	}
	dir, err := os.Open(k.system.Path(path.Dir(file)))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

func (k kind) delete(file string) error {
	if err := k.checkExpendable(file); err != nil {
		return err
	}
	return tool.IgnoreNotExist(os.Remove(k.system.Path(file)))
}
