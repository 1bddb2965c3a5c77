package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// launch is a unit that was started, and is watched until it has stayed up for long enough.
type launch struct {
	index      int
	invocation string
	until      time.Time
}

// apply works on the units in order. They share one reload of systemd, and the time in which they are watched.
func apply(ctx context.Context, b batch) []modules.Result {
	results := make([]modules.Result, len(b.Items))
	var launches []launch
	reloaded := false
	for i, it := range b.Items {
		results[i].Error = it.Do(ctx, modules.ApplyLimit, func(ctx context.Context) error {
			if err := validate(ctx, it); err != nil {
				return err
			}
			if it.Step.Reload && !reloaded {
				if _, err := systemctl(ctx, "daemon-reload"); err != nil {
					return modules.Untouched(err)
				}
				reloaded = true
			}
			if it.Step.Generates {
				return afterGenerators(ctx, it.Step.Unit)
			}
			if err := carryOut(ctx, it); err != nil || !it.Step.Stays {
				return err
			}
			u, err := alive(ctx, it.Step.Unit, "")
			if err == nil {
				launches = append(launches, launch{i, u.invocation, time.Now().Add(settleTime(it))})
			}
			return err
		})
	}
	for _, l := range launches {
		it := b.Items[l.index]
		progress.Report(progress.For(ctx, it.ID), "seeing that it stays up")
		select {
		case <-time.After(time.Until(l.until)):
		case <-ctx.Done():
		}
		results[l.index].Error = it.Do(context.WithoutCancel(ctx), modules.ReadLimit, func(ctx context.Context) error {
			_, err := alive(ctx, it.Step.Unit, l.invocation)
			return err
		})
	}
	return results
}

// settleTime is how long a unit is watched. Only a service has a process that could die.
func settleTime(it *item) time.Duration {
	if it.Spec.Settle != nil {
		return time.Duration(*it.Spec.Settle)
	} else if strings.HasSuffix(it.Step.Unit, ".service") {
		return time.Second
	}
	return 0
}

// validate runs the user's check, if the unit is about to read its configuration.
func validate(ctx context.Context, it *item) error {
	if !it.Step.Starts || len(it.Spec.Validate) == 0 {
		return nil
	}
	result, err := proc.Run(ctx, proc.Command{Argv: it.Spec.Validate, Dir: it.Dir})
	if err == nil && result.ExitCode != 0 {
		err = tool.Failed(it.Spec.Validate[0], result)
	}
	if err != nil {
		message := fmt.Sprintf("validate: %v, so %s is left as it was", err, it.Step.Unit)
		return &modules.Failure{Field: "validate", Message: message, Output: result.Output(), Untouched: true}
	}
	return nil
}

// afterGenerators has a unit planned again, if the reload has brought it.
func afterGenerators(ctx context.Context, name string) error {
	units, err := show(ctx, []string{name})
	switch {
	case err != nil:
		return modules.Untouched(err)
	case units[name].missing():
		return modules.Untouched(lacksUnit(name))
	}
	return &modules.Failure{Message: name + " has only now been generated", Stale: true, Untouched: true}
}

func carryOut(ctx context.Context, it *item) error {
	for i, call := range it.Step.Calls {
		var err error
		switch args := slices.Concat(call, []string{"--", it.Step.Unit}); {
		case it.Step.Starts && i == len(it.Step.Calls)-1:
			err = start(ctx, call[0], &it.Step)
		case call[0] == "disable":
			err = disable(ctx, args, it.Step.Unit)
		case call[0] == "reset-failed":
			_, _ = systemctl(ctx, args...) // a unit that has been unloaded since has no failure left to reset
		default:
			_, err = systemctl(ctx, args...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// start starts, restarts or reloads a unit. A socket's service is started again even if the socket fails.
func start(ctx context.Context, verb string, s *step) error {
	do := func(ctx context.Context, verb, name string) error {
		if _, err := systemctl(ctx, verb, "--", name); err != nil {
			return withLog(ctx, name, err)
		}
		return nil
	}
	switch {
	case isTemplate(s.Unit):
		return do(ctx, verb, strings.Replace(s.Unit, "@", "@*", 1))
	case s.Serves == "":
		return do(ctx, verb, s.Unit)
	}
	err := do(ctx, "stop", s.Serves)
	if err == nil {
		err = do(ctx, verb, s.Unit)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), modules.ReadLimit)
	defer cancel()
	return cmp.Or(err, do(ctx, "start", s.Serves))
}

// disable keeps the link through which systemd knows a unit whose file is elsewhere. systemctl removes that with the others.
func disable(ctx context.Context, args []string, unit string) error {
	links := map[string]string{}
	for _, path := range candidates(unit, []string{adminDir, runtimeDir}) {
		if target, err := os.Readlink(path); err == nil { // most are no link
			links[path] = target
		}
	}
	_, err := systemctl(ctx, args...)
	for path, target := range links {
		if linkErr := os.Symlink(target, path); !errors.Is(linkErr, fs.ErrExist) {
			_, reloadErr := systemctl(ctx, "daemon-reload")
			err = cmp.Or(err, linkErr, reloadErr)
		}
	}
	return err
}

// alive fails unless a unit is running, and still as the given invocation, if there is one.
func alive(ctx context.Context, name, invocation string) (*unit, error) {
	units, err := show(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	switch u := units[name]; {
	case !u.running() && u.skipped:
		err = fmt.Errorf("%s did not start, because one of its conditions is not met", name)
	case !u.running():
		err = fmt.Errorf("%s did not stay up: it is %s (%s)", name, u.active, u.sub)
	case invocation != "" && u.invocation != invocation:
		err = fmt.Errorf("%s did not stay up: it ended, and systemd started it again", name)
	default:
		return u, nil
	}
	return nil, withLog(ctx, name, err)
}

// withLog adds a unit's last log lines to its failure.
func withLog(ctx context.Context, name string, err error) error {
	failure := modules.AsFailure(err)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	// The failure stands without them.
	_, _ = tool.Try(ctx, proc.Command{Argv: []string{"journalctl", "--sync"}})
	log, _ := tool.Run(ctx, proc.Command{Argv: []string{"journalctl", "--no-pager", "--quiet", "--boot", "--lines=20", "--output=cat", "--unit=" + name}})
	if log = strings.TrimSpace(log); log != "" {
		failure.Output = log
	}
	return failure
}
