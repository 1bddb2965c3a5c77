package tool

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// IsTrue reports whether an optional field is declared, and as true.
func IsTrue(flag *bool) bool { return flag != nil && *flag }

// IsFalse reports whether an optional field is declared, and as false.
func IsFalse(flag *bool) bool { return flag != nil && !*flag }

// OneLine reports whether text can go into a line of a system file without ending it.
func OneLine(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return unicode.IsControl(r) && r != '\t'
	})
}

// Pattern compiles a regular expression on first use, so that a run does not pay for the kinds that it leaves unused.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(expression)
	})
}

// SortedSet gives a sorted copy of some names, with each name once.
func SortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
