// Package storage holds the kinds for LVM's volume groups and logical volumes, and for file systems.
// All three hold data, so a prune only names them.
package storage

import (
	"context"
	_ "embed"
	"encoding/json/v2"
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

func info(name string, aliases ...string) modules.Info {
	return modules.Info{Name: name, Schema: schemas.Of(name), Aliases: aliases, Prune: modules.PruneNames}
}

// newChecked makes a resource a barrier, so that storage, mounts and swap take turns. Its effects tell all that it changes.
func newChecked(key string, state modules.State, packages ...string) modules.Checked {
	c := modules.Checked{Object: key, Absent: state.Absent(), Barrier: modules.Host, Affects: &modules.Extent{Complete: true}}
	for _, name := range packages {
		c.Prefers = append(c.Prefers, "package:"+name)
	}
	return c
}

// step is the work of any of the kinds.
type step struct {
	// Holds gives what the plan has found on each device that is to be written over.
	Holds    map[string]string `json:"holds,omitempty"`
	Commands [][]string        `json:"commands"`
}

func (s *step) run(argv ...string) { s.Commands = append(s.Commands, argv) }

// applier carries out steps. It looks once more at each device that is to be written over.
func applier[Spec any](system *tool.System) func(context.Context, modules.Batch[Spec, step]) []modules.Result {
	return func(ctx context.Context, b modules.Batch[Spec, step]) []modules.Result {
		return tool.ApplyInSequence(ctx, system, b, func(ctx context.Context, s *tool.Sequence, it *modules.Item[Spec, step]) {
			if it.Step.Holds != nil {
				s.Do(func() error { return modules.Untouched(requireUnchanged(ctx, system, it.Step.Holds)) })
			}
			for _, argv := range it.Step.Commands {
				s.Do(func() error { return run(ctx, system, argv) })
			}
		})
	}
}

func run(ctx context.Context, system *tool.System, argv []string) error {
	result, err := system.Try(ctx, proc.Command{Argv: argv, Env: []string{quietLVM}})
	hasMended := argv[0] == "e2fsck" && result.ExitCode == 1
	if err != nil || result.ExitCode == 0 || hasMended {
		return err
	}
	return tool.Refused(argv[0], result)
}

func requireUnchanged(ctx context.Context, system *tool.System, holds map[string]string) error {
	for _, path := range slices.Sorted(maps.Keys(holds)) {
		now, err := (&prober{system: system}).read(ctx, "", path)
		if err != nil {
			return err
		}
		if now.Holds != holds[path] {
			return &modules.Failure{Message: path + " has changed since it was read", Stale: true}
		}
	}
	return nil
}

// pendingValue gives what pending work leaves under a key, which is nil if the object is gone.
func pendingValue[T any](pending *modules.Pending, key string) (value *T, isPending bool, err error) {
	effect, isPending := pending.Get(key)
	if !isPending || effect.Gone {
		return nil, isPending, nil
	}
	value = new(T)
	return value, true, json.Unmarshal(effect.Value, value)
}

// inUse is the outcome for a device that must be free. Pending work may well be what frees it.
func inUse(o *tool.Outline, path string) error {
	if o.Pending.Empty() {
		return modules.Fail("", "%s is in use, so it is left alone; unmount it or turn it off first", path)
	}
	o.Plan = modules.Plan{Action: modules.Deferred, Reason: path + " is in use now"}
	return nil
}
