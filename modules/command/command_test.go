package command_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/trueup-dev/trueup/modules/command"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestCommandConforms(t *testing.T) {
	for guard, value := range map[string]string{"creates": "work/made", "unless": "[test, -e, made]", "only_if": "test ! -e made"} {
		dir := t.TempDir()
		work := filepath.Join(dir, "work")
		testbed.Must(t, os.Mkdir(work, 0o755))
		moduletest.Run(moduletest.Scenario{
			Driver:  moduletest.Driver{T: t, Family: command.Family(), Kind: "command", Dir: dir},
			Spec:    `{run: "cat > $NAME", cwd: work, env: {NAME: made}, stdin: text, ` + guard + ": " + value + "}",
			Observe: func() string { return testbed.Tree(t, work) },
			Verify: func() error {
				_, err := os.Stat(work + "/made")
				return err
			},
			Drifts: map[string]moduletest.Drift{guard: {Do: func() { testbed.Must(t, os.Remove(work+"/made")) }, Paths: []string{"run"}}},
			Inert:  []string{"run", "cwd", "env", "stdin"},
			Break: func() func() {
				testbed.Must(t, os.RemoveAll(work))
				testbed.Must(t, os.Symlink("work", work))
				return func() { testbed.Must(t, os.Remove(work)) }
			},
		})
	}
}
