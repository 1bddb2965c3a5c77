//go:build real

package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// Each run overwrites 300 KB, so that the bound on size is reached as well as that on the number of runs.
func BenchmarkHistory(b *testing.B) {
	drifting := func() (contender, string) {
		dir := b.TempDir()
		testbed.Write(b, dir+"/state.yaml", "resources: {f: {file: {path: f, content: right}}}", 0o600)
		argv := trueup(b, "apply", dir+"/state.yaml")
		drift := func() { testbed.Write(b, dir+"/f", strings.Repeat("\x00", 300_000), 0o644) }
		stateDir := strings.TrimPrefix(argv[0], "TRUEUP_STATE_DIR=")
		return contender{argv: argv, before: drift}, stateDir
	}
	old, stateDir := drifting()
	fresh, _ := drifting()
	race(b, 10_000-51, old)
	times := race(b, 51, old, fresh)
	within("The last of 10,000 runs with a change", "the first ones", times[0], times[1], 1.25)
	bytes, err := strconv.Atoi(strings.Fields(testbed.Run(b, "du", "-sb", stateDir))[0])
	testbed.Must(b, err)
	result("The state directory after those runs", fmt.Sprintf("%d MiB", bytes>>20), "at most 256 MiB", bytes <= 256<<20)
}
