package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// DidYouMean gives ` (did you mean "x"?)` for the candidate nearest to a
// mistyped name, or nothing when none is near.
func DidYouMean(name string, candidates []string) string {
	best := ""
	limit := min(3, 1+(len(name)+1)/4)
	for _, candidate := range candidates {
		gap := len(candidate) - len(name)
		if candidate == name || max(gap, -gap) > limit {
			continue
		}
		d := distance(name, candidate)
		near := d < len(name) && d <= limit
		better := best == "" || d < limit || candidate < best
		if near && better {
			best = candidate
			limit = d
		}
	}
	if best == "" {
		return ""
	}
	return Suggest(best)
}

// Suggest gives ` (did you mean "x"?)`.
func Suggest(name string) string { return fmt.Sprintf(" (did you mean %q?)", name) }

// distance counts the slips between two names, whatever their case. Two letters that are swapped are one.
func distance(a, b string) int {
	d := levenshtein.Distance(strings.ToLower(a), strings.ToLower(b), nil)
	if d == 2 && slices.Equal(sortedLetters(a), sortedLetters(b)) {
		return 1
	}
	return d
}

func sortedLetters(s string) []byte {
	letters := []byte(s)
	slices.Sort(letters)
	return letters
}

// UnknownKey words the complaint about a key that is not one of known.
func UnknownKey(key string, known []string) string {
	hint := DidYouMean(key, known)
	if hint == "" {
		hint = "; the keys here are " + strings.Join(known, ", ")
	}
	return fmt.Sprintf("unknown key %q%s", key, hint)
}
