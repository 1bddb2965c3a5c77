package accounts

import (
	"context"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// step is the work on one account, as calls of the system's own tools.
type step struct {
	Calls [][]string `json:"calls,omitempty"`
	// SetsPassword is set if the spec's hash is to be set. It is not among the calls, since others can see a command line.
	SetsPassword bool `json:"password,omitzero"`
	// StartsManager is set if the user is to linger. The calls for that take the uid, which may not be known yet.
	StartsManager bool `json:"lingers,omitzero"`
	// TakesID is set if the account gets a declared id.
	TakesID bool `json:"numbered,omitzero"`
}

func (s *step) addCall(argv ...string) { s.Calls = append(s.Calls, argv) }

// toolLock keeps this process's own calls apart, since the tools give up on their lock after a few tries.
var toolLock sync.Mutex

// applyInTurn applies one item at a time. Those that take a declared id go first,
// so that the system does not give that id to another.
func applyInTurn[Spec any](
	ctx context.Context, b modules.Batch[Spec, step], apply func(context.Context, *modules.Item[Spec, step]) error,
) []modules.Result {
	toolLock.Lock()
	defer toolLock.Unlock()
	results := make([]modules.Result, len(b.Items))
	for _, takesID := range []bool{true, false} {
		for i, it := range b.Items {
			if it.Step.TakesID != takesID {
				continue
			}
			results[i].Error = it.Do(ctx, modules.ApplyLimit, func(ctx context.Context) error {
				return apply(ctx, it)
			})
		}
	}
	return results
}

func runCalls(ctx context.Context, system *tool.System, calls [][]string) error {
	for _, argv := range calls {
		if err := runTool(ctx, system, proc.Command{Argv: argv}); err != nil {
			return err
		}
	}
	return nil
}

func setPassword(ctx context.Context, system *tool.System, user, hash string) error {
	return runTool(ctx, system, proc.Command{
		Argv:  []string{"chpasswd", "--encrypted"},
		Stdin: []byte(user + ":" + hash + "\n"),
	})
}

func runTool(ctx context.Context, system *tool.System, command proc.Command) error {
	result, err := system.Try(ctx, command)
	switch {
	case err != nil:
		return err
	case result.ExitCode == 0:
		return nil
	case !system.Privileged:
		return modules.Untouched(modules.NeedsRoot("", "only root can change users and groups"))
	case command.Stdin != nil:
		// Its reason may quote the hash, so that stays out of the message.
		return tool.Failed(command.Argv[0], result)
	}
	return tool.Refused(command.Argv[0], result)
}
