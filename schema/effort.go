package schema

import "errors"

// effort measures the work of expressions and templates, which their size does not bound.
type effort struct {
	// turns counts the turns of loops, and bytes the text and the values that were read or made.
	turns, bytes int
}

// The limits on the effort for one resource, and for a whole state.
const (
	maxTurns      = 2_000_000
	maxBytes      = 512 << 20
	maxStateTurns = 50_000_000
	maxStateBytes = 16 << 30
	// itemWeight is the effort, in bytes, of passing over one item of a list.
	itemWeight = 8
)

// exert counts work that is about to be done, and fails past a limit.
func (e *evaluation) exert(more effort) error {
	e.effort.turns += min(more.turns, maxTurns+1)
	e.effort.bytes += min(more.bytes, maxBytes+1)
	switch {
	case e.effort.turns > maxTurns:
		return errors.New("its loops run more than 2,000,000 times, which is the limit")
	case e.effort.bytes > maxBytes:
		return errors.New("it works through more than 512 MiB of values, which is the limit")
	case e.inputs != nil:
		return nil // a run only repeats what loading has counted
	}
	total := &e.doc.effort
	total.turns += more.turns
	total.bytes += more.bytes
	if total.exhausted() {
		return errStateEffort
	}
	return nil
}

var errStateEffort = errors.New("the state's expressions and templates loop more than 50,000,000 times or work through more than 16 GiB, which is the limit")

// handle counts one pass over each of some values, and refuses a text that is too large.
func (e *evaluation) handle(values ...any) error {
	bytes := 0
	for _, v := range values {
		switch v := v.(type) {
		case string:
			if len(v) > maxFileBytes {
				return errValueTooLarge
			}
			bytes += len(v)
		case []any:
			bytes += itemWeight * len(v)
		}
	}
	return e.exert(effort{bytes: bytes})
}

// exhausted reports whether the state as a whole has passed a limit.
func (e effort) exhausted() bool { return e.turns > maxStateTurns || e.bytes > maxStateBytes }
