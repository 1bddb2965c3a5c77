package dnf

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Rehearse has rpm carry the operations out in the sandbox, where dnf could reach no repository.
// dnf has chosen and verified the files, and no script can reach systemd from there.
func (m *Manager) Rehearse(ctx context.Context, env modules.Env, _ packages.Request, operations []packages.Operation) error {
	inside := New(&tool.System{Runner: env.Sandbox.Run})
	before, err := inside.readDatabase(ctx)
	if err != nil {
		return err
	}
	archives, err := m.fetch(ctx, env, before, operations)
	if err != nil {
		return err
	}
	var replacing, beside []string
	for _, op := range operations {
		switch {
		case archives[op.Name] == "":
		case op.Others != nil:
			beside = append(beside, archives[op.Name])
		default:
			replacing = append(replacing, archives[op.Name])
		}
	}
	// The files of what is still to be removed may be in the way.
	forced := []string{"--nodeps", "--nosignature", "--oldpackage", "--replacefiles"}
	if err := inside.runRPM(ctx, "--upgrade", forced, replacing); err != nil {
		return err
	}
	if err := inside.runRPM(ctx, "--install", forced, beside); err != nil {
		return err
	}
	now, err := inside.readDatabase(ctx)
	if err != nil {
		return err
	}
	var left []string
	for _, op := range operations {
		for _, b := range now.outgoing(op) {
			left = append(left, b.String())
		}
	}
	return inside.runRPM(ctx, "--erase", []string{"--nodeps"}, left)
}

// runRPM does nothing without operands. rpm's plugins need the kernel's audit, labels or namespaces, which a sandbox withholds.
func (m *Manager) runRPM(ctx context.Context, mode string, options, operands []string) error {
	if operands == nil {
		return nil
	}
	argv := slices.Concat([]string{"rpm", mode, "--noplugins"}, options, []string{"--"}, operands)
	_, err := m.system.RunExplained(ctx, "rpm", proc.Command{Argv: argv, Dir: "/"})
	return err
}
