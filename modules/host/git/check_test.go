package git_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/host/git"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
)

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	m := hosttest.New(t)
	m.Driver(git.Kind(m.System)).Checks([]hosttest.CheckCase{
		{Spec: "{repo: 'git@host:a.git', path: /a, ref: release/1.0}"},
		{Spec: "{repo: --upload-pack=x, path: /a}", Field: "repo"},
		{Spec: "{repo: 'ext::sh -c x', path: /a}", Field: "repo"},
		{Spec: "{repo: r, path: /a, ref: --orphan}", Field: "ref"},
	})
}
