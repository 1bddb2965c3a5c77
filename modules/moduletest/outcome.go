package moduletest

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// Fails requires a failure whose message has all the words.
func Fails(t T, failure *modules.Failure, words ...string) {
	t.Helper()
	if failure == nil || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(failure.Message, word) }) {
		t.Fatalf("the failure is %v; want one with %q", failure, words)
	}
}

// Paths lists those of a plan's changes.
func Paths(plan modules.Plan) (all []string) {
	for _, change := range plan.Changes {
		all = append(all, change.Path)
	}
	return all
}
