package eval

import (
	"cmp"
	"fmt"
	"regexp"
	"sync"

	"github.com/expr-lang/expr/vm/runtime"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/value"
)

// This file refuses the comparisons whose answer is not the one that their author is after.

// factOf names the fact that a text of this expression may be, if any.
func (e *Evaluation) factOf(text string) string {
	if !e.Used.Facts {
		return ""
	}
	return e.At.Scope.Facts().NameOf(text)
}

// checkSpelling is given values that were found to differ. It refuses those that differ only in how they are written.
func (e *Evaluation) checkSpelling(v any, others ...any) error {
	for _, other := range others {
		if err := cmp.Or(e.misspelt(v, other), e.misspelt(other, v)); err != nil {
			return err
		}
	}
	return nil
}

// checkKeySpelling is checkSpelling for a key that a mapping lacks.
func (e *Evaluation) checkKeySpelling(key string, m Mapping) error {
	if e.factOf(key) == "" {
		return nil
	}
	return e.checkSpelling(key, value.Items(value.Native(m.Keys()))...)
}

func (e *Evaluation) misspelt(v, other any) error {
	ours, _ := v.(string)
	fact := e.factOf(ours)
	if fact == "" {
		return nil
	}
	if value.Is[float64](other) && runtime.Equal(value.AsNumber(ours), other) {
		return fmt.Errorf("%s is the text %q, and as a number that is %v; put the version in quotes", fact, ours, other)
	}
	theirs, _ := other.(string)
	if facts.MeansSame(ours, theirs) {
		return fmt.Errorf("%s is %q here, and never %q; `trueup facts` shows how each is spelled", fact, ours, theirs)
	}
	return nil
}

var versionLike = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^v?\d+(\.\d\S*)?$`) })

// checkOrder refuses to order versions as text, where "12" comes before "9", or as fractions, where 8.10 comes before 8.9.
func (e *Evaluation) checkOrder(a any, op string, b any) error {
	x, _ := value.Text(a) // compare refuses what has none
	y, _ := value.Text(b)
	if !versionLike().MatchString(x) || !versionLike().MatchString(y) {
		return nil
	}
	if ordersAsNumbers(a, b) {
		ofSystem := e.factOf(x) != "" || e.factOf(y) != ""
		asFractions, _ := compare(a, b) // both are numbers
		if !ofSystem || asFractions == value.CompareVersions(x, y) {
			return nil
		}
	}
	return fmt.Errorf("%s %s %s would not order them as versions; write version(A, %[2]q, B), or compare numbers, such as facts.os.major",
		value.Describe(a), op, value.Describe(b))
}
