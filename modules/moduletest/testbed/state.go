package testbed

import (
	"slices"
	"testing"
)

// State writes a state file into a folder, which also gets the journal and the cache. It gives
// the command line that runs the program on it, with NAME=VALUE words as its environment.
func State(t testing.TB, dir, state string, env ...string) func(args ...string) []string {
	t.Helper()
	Write(t, dir+"/trueup.yaml", state, 0o644)
	return func(args ...string) []string {
		folders := []string{"TRUEUP_STATE_DIR=" + dir + "/state", "TRUEUP_CACHE_DIR=" + dir + "/cache"}
		return slices.Concat(env, folders, []string{Trueup(t)}, args, []string{dir + "/trueup.yaml"})
	}
}

// ApplyState applies such a state, and requires that the next plan is empty.
func ApplyState(t testing.TB, dir, state string, env ...string) {
	t.Helper()
	command := State(t, dir, state, env...)
	Run(t, command("apply")...)
	Run(t, command("plan", "--detailed-exitcode")...)
}
