package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr/vm/runtime"
)

// This file refuses the comparisons whose answer is not the one that their author is after.

// otherSpellings gives, for the value of a fact, what Ansible or uname call it, in lower case.
var otherSpellings = map[string][]string{
	"amd64": {"x86_64", "x64"}, "arm64": {"aarch64"}, "386": {"i386", "i686"}, "arm": {"armv6l", "armv7l", "armhf"},
	"fedora": {"redhat"}, "rhel": {"redhat"}, "amzn": {"amazon"}, "ol": {"oraclelinux"},
	"opensuse": {"suse"}, "arch": {"archlinux"},
}

// checkSpelling is given values that were found to differ. It refuses those that differ only in how they are written.
func (e *evaluation) checkSpelling(value any, others ...any) error {
	for _, other := range others {
		if err := cmp.Or(e.misspelt(value, other), e.misspelt(other, value)); err != nil {
			return err
		}
	}
	return nil
}

// checkKeySpelling is checkSpelling for a key that a mapping lacks.
func (e *evaluation) checkKeySpelling(key string, c collection) error {
	if !e.facts || e.doc.facts.nameOf(key) == "" {
		return nil
	}
	return e.checkSpelling(key, native(c.keys()).([]any)...)
}

func (e *evaluation) misspelt(value, other any) error {
	ours, isText := value.(string)
	if !isText || !e.facts {
		return nil
	}
	fact := e.doc.facts.nameOf(ours)
	if fact == "" {
		return nil
	}
	if is[float64](other) && runtime.Equal(asNumber(ours), other) {
		return fmt.Errorf("%s is the text %q, and as a number that is %v; put the version in quotes", fact, ours, other)
	}
	theirs, _ := other.(string)
	if strings.EqualFold(ours, theirs) || slices.Contains(otherSpellings[ours], strings.ToLower(theirs)) {
		return fmt.Errorf("%s is %q here, and never %q; `trueup facts` shows how each is spelled", fact, ours, theirs)
	}
	return nil
}

var versionLike = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^v?\d+(\.\d\S*)?$`) })

// checkOrder refuses to order versions as text, where "12" comes before "9", or as fractions, where 8.10 comes before 8.9.
func (e *evaluation) checkOrder(a any, op string, b any) error {
	x, _ := text(a) // compare refuses what has none
	y, _ := text(b)
	if !versionLike().MatchString(x) || !versionLike().MatchString(y) {
		return nil
	}
	_, isNumberA := number(a)
	_, isNumberB := number(b)
	asText := is[string](a) && is[string](b) || !isNumberA || !isNumberB
	if !asText {
		ofSystem := e.facts && (e.doc.facts.nameOf(x) != "" || e.doc.facts.nameOf(y) != "")
		asFractions, _ := compare(a, b) // both are numbers
		if !ofSystem || asFractions == compareVersions(x, y) {
			return nil
		}
	}
	return fmt.Errorf("%s %s %s would not order them as versions; write version(A, %q, B), or compare numbers, such as facts.os.major", describe(a), op, describe(b), op)
}
