package fileplan

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// ApplyEach applies a batch of a kind whose work is all on files.
func ApplyEach[Spec any](ctx context.Context, batch modules.Batch[Spec, Step]) []modules.Result {
	resources := make([]*modules.Resource, len(batch.Items))
	steps := make([]Step, len(batch.Items))
	for i, item := range batch.Items {
		resources[i] = item.Resource
		steps[i] = item.Step
	}
	return Apply(ctx, batch.Env, resources, steps)
}

// Apply carries out the step of each resource. They share the cost of being made durable.
func Apply(ctx context.Context, env modules.Env, resources []*modules.Resource, steps []Step) []modules.Result {
	commit := &hostfs.Commit{CacheDir: env.CacheDir, RescueDir: rescueDir(env), BackupDir: env.BackupDir, Earlier: env.Earlier}
	defer commit.Close()
	changes := make([]hostfs.Change, len(steps))
	errs := make([]error, len(steps))
	doers := doersOf(resources, steps)
	// A sync that fails leaves every resource in doubt.
	sync := func() {
		if err := commit.Sync(); err != nil {
			for i := range errs {
				errs[i] = errors.Join(errs[i], err)
			}
		}
	}
	parallel.Each(len(steps), env.Jobs, func(i int) {
		if doers[i] == parted {
			errs[i] = errParted
			return
		}
		changes[i] = hostfs.Change{
			Resource: resources[i].ID,
			With:     steps[i].AlsoFor,
			Ops:      steps[i].Ops,
			Validate: validator(steps[i].Validate, resources[i].Dir),
		}
		stage := func(ctx context.Context) error { return markStale(commit.Stage(ctx, &changes[i])) }
		failure := resources[i].Do(ctx, modules.ApplyLimit, stage)
		if failure != nil {
			errs[i] = failure
		}
	})
	sync()
	parallel.Each(len(steps), min(env.Jobs, runtime.GOMAXPROCS(0)), func(i int) {
		if errs[i] == nil {
			errs[i] = markStale(commit.Publish(&changes[i]))
		}
		errs[i] = errors.Join(errs[i], commit.Discard(&changes[i]))
	})
	sync()
	results := make([]modules.Result, len(steps))
	for i, doer := range doers {
		if doer == parted {
			doer = i
		}
		if errs[doer] != nil {
			results[i].Error = new(*modules.AsFailure(errs[doer]))
			results[i].Error.Untouched = !changes[doer].Touched
		}
	}
	return results
}

// parted stands for the doer of a step that was planned together with one that is not to be applied.
const parted = -1

var errParted = &modules.Failure{Message: "it was planned together with an edit that is not to be made", Stale: true}

// doersOf gives, for each step, the index of the one whose operations do its work.
func doersOf(resources []*modules.Resource, steps []Step) []int {
	doers := make([]int, len(steps))
	served := map[string][]int{}
	for i, step := range steps {
		doers[i] = i
		if step.DoneBy != "" {
			doers[i] = parted
			served[step.DoneBy] = append(served[step.DoneBy], i)
			continue
		}
		others := served[resources[i].ID]
		if len(others) != len(step.AlsoFor) {
			doers[i] = parted
			continue
		}
		for _, other := range others {
			doers[other] = i
		}
	}
	return doers
}

func markStale(err error) error {
	if errors.Is(err, hostfs.ErrStale) {
		return &modules.Failure{Message: err.Error(), Stale: true}
	}
	return err
}

// CheckValidate refuses a `validate` that would never look at the candidate.
func CheckValidate(argv []string, c *modules.Checked) {
	if len(argv) == 0 {
		return
	}
	namesFile := slices.ContainsFunc(argv, func(arg string) bool { return strings.Contains(arg, "{}") })
	if len(argv) == 1 {
		c.Refuse("validate", `validate is a list of a program and its arguments, as in [visudo, -cf, "{}"]`)
	} else if !namesFile {
		c.Refuse("validate", `validate must name the new file as "{}", as in [visudo, -cf, "{}"]`)
	}
	if err := proc.CheckArguments(argv); err != nil {
		c.Refuse("validate", "%v", err)
	}
	if strings.HasPrefix(argv[0], "/") {
		c.Prefers = append(c.Prefers, Key(argv[0]))
	}
}

// shellSyntax holds the characters that mean something to a shell.
const shellSyntax = "\"'`$;&|<>(){}*?!#\\ \t\n"

// validator gives the function that judges a new file with a command, or nil if there is no command.
func validator(argv []string, dir string) func(context.Context, string) error {
	if len(argv) == 0 {
		return nil
	}
	return func(ctx context.Context, candidate string) error {
		command := proc.Command{Dir: dir}
		for _, arg := range argv {
			embeds := arg != "{}" && strings.Contains(arg, "{}")
			if embeds && strings.ContainsAny(candidate, shellSyntax) {
				return modules.Fail("validate", `the file's name could be read as code inside %q; pass "{}" as an argument of its own`, arg)
			}
			command.Argv = append(command.Argv, strings.ReplaceAll(arg, "{}", candidate))
		}
		result, err := proc.Run(ctx, command)
		if err == nil && result.ExitCode != 0 {
			err = fmt.Errorf("%s exited with %d", argv[0], result.ExitCode)
		}
		if err != nil {
			return &modules.Failure{
				Field:   "validate",
				Message: fmt.Sprintf("validate: %v, so the file is left as it was", err),
				Output:  result.Output(),
			}
		}
		return nil
	}
}
