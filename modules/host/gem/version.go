package gem

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// clause is such as "~>" and "6.4".
type clause struct{ operator, version string }

var (
	clausePattern  = tool.Pattern(`^\s*(=|!=|>=|<=|>|<|~>)?\s*(\d+(?:\.[0-9A-Za-z]+)*)\s*$`)
	segmentPattern = tool.Pattern(`\d+|[A-Za-z]+`)
)

// parseClauses gives nil for a text that is not a list of them.
func parseClauses(text string) []clause {
	var all []clause
	for spelled := range strings.SplitSeq(text, ",") {
		found := clausePattern().FindStringSubmatch(spelled)
		if found == nil {
			return nil
		}
		all = append(all, clause{operator: found[1], version: found[2]})
	}
	return all
}

// isMet reports whether an installed version will do, or one that is pending for the same versions.
func isMet(versions, have string) bool {
	return have == versions || !slices.ContainsFunc(parseClauses(versions), func(c clause) bool { return !c.isMetBy(have) })
}

func (c clause) isMetBy(have string) bool {
	order := compare(have, c.version)
	switch c.operator {
	case "!=":
		return order != 0
	case ">=":
		return order >= 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case "<":
		return order < 0
	case "~>":
		// Only the last number may grow.
		wanted, _ := split(c.version)
		release, _ := split(have)
		fixed := max(1, len(wanted)-1)
		release = append(release, slices.Repeat([]string{"0"}, fixed)...)
		return order >= 0 && compareSegments(release[:fixed], wanted[:fixed]) == 0
	}
	return order == 0
}

func isWord(segment string) bool { return segment[0] > '9' }

// split gives the numbers that a version starts with, and the rest, which makes it a prerelease.
func split(version string) (release, pre []string) {
	segments := segmentPattern().FindAllString(version, -1)
	i := slices.IndexFunc(segments, isWord)
	if i < 0 {
		return segments, nil
	}
	return segments[:i:i], segments[i:]
}

// compare orders versions as RubyGems does: 1.0.a, 1.0.b1, 1, 1.0.1.
func compare(a, b string) int {
	releaseA, preA := split(a)
	releaseB, preB := split(b)
	return cmp.Or(compareSegments(releaseA, releaseB), compareSegments(preA, preB))
}

// compareSegments takes a missing segment for zero, and puts a word before any number.
func compareSegments(a, b []string) int {
	at := func(segments []string, i int) (number int, word string) {
		switch {
		case i >= len(segments):
			return 0, ""
		case isWord(segments[i]):
			return -1, segments[i]
		}
		number, _ = strconv.Atoi(segments[i]) // One that is too large gives the largest.
		return number, ""
	}
	for i := range max(len(a), len(b)) {
		numberA, wordA := at(a, i)
		numberB, wordB := at(b, i)
		order := cmp.Or(cmp.Compare(numberA, numberB), cmp.Compare(wordA, wordB))
		if order != 0 {
			return order
		}
	}
	return 0
}
