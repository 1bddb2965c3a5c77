package apt

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/sandbox"
)

// Rehearse runs apt-get in the sandbox, under a policy that forbids every start.
func (m *Manager) Rehearse(ctx context.Context, env modules.Env, request packages.Request, operations []packages.Operation) error {
	archives, err := m.archivesOf(ctx, env, operations)
	if err != nil {
		return err
	}
	policy := content.Of([]byte("#!/bin/sh\nexit 101\n"))
	setUp := []sandbox.Change{
		{Path: policyPath, Node: &hostfs.Node{Type: hostfs.File, Mode: 0o755, Content: policy}},
		{Path: "/run/lock", Node: &hostfs.Node{Type: hostfs.Dir, Mode: 0o1777}},
	}
	for _, a := range archives {
		link := &hostfs.Node{Type: hostfs.Link, Target: a.pathIn(env)}
		setUp = append(setUp, sandbox.Change{Path: archivesDir + "/" + a.name, Node: link})
	}
	if err := env.Sandbox.Put(ctx, setUp); err != nil {
		return err
	}
	inside := New(&tool.System{Runner: env.Sandbox.Run})
	_, err = inside.install(ctx, request, noPrompts, m.indexSettings(env)...)
	return err
}
