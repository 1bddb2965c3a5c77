package eval

import (
	"errors"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
)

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

// ErrTooLarge refuses a value of more than source.MaxBytes.
var ErrTooLarge = errors.New("the value expands to more than 64 MiB, which is the limit")

var (
	errExpanded    = errors.New("the files expand to more than 512 MiB, which is the limit")
	errStateEffort = errors.New("the state's expressions and templates loop more than 50,000,000 times " +
		"or work through more than 16 GiB, which is the limit")
)

// exert counts work that is about to be done, and fails past a limit.
func (e *Evaluation) exert(more effort) error {
	e.effort.turns += min(more.turns, maxTurns+1)
	e.effort.bytes += min(more.bytes, maxBytes+1)
	switch {
	case e.effort.turns > maxTurns:
		return errors.New("its loops run more than 2,000,000 times, which is the limit")
	case e.effort.bytes > maxBytes:
		return errors.New("it works through more than 512 MiB of values, which is the limit")
	case e.Run != nil:
		return nil // a run only repeats what loading has counted
	}
	e.total.turns += more.turns
	e.total.bytes += more.bytes
	if e.Exhausted() {
		return errStateEffort
	}
	return nil
}

// CountTurns counts the turns that a loop is about to take.
func (e *Evaluation) CountTurns(turns int) error { return e.exert(effort{turns: turns}) }

// CountPass counts one pass over each of some values, and refuses a text that is too large.
func (e *Evaluation) CountPass(values ...any) error {
	bytes := 0
	for _, v := range values {
		switch v := v.(type) {
		case string:
			if len(v) > source.MaxBytes {
				return ErrTooLarge
			}
			bytes += len(v)
		case []any:
			bytes += itemWeight * len(v)
		}
	}
	return e.exert(effort{bytes: bytes})
}

// Exhausted reports whether the state as a whole has passed a limit on effort.
func (ev *Evaluator) Exhausted() bool {
	return ev.total.turns > maxStateTurns || ev.total.bytes > maxStateBytes
}

// Spend counts text that the files have expanded to, and fails once that is too much.
func (ev *Evaluator) Spend(bytes int) error {
	if ev.spent.Add(int64(bytes)) > source.MaxExpanded {
		return errExpanded
	}
	return nil
}

// Buffer is a strings.Builder that refuses to grow past source.MaxBytes.
type Buffer struct{ text strings.Builder }

func (b *Buffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > source.MaxBytes {
		return 0, ErrTooLarge
	}
	return b.text.Write(p)
}

// WriteString is Write for a string.
func (b *Buffer) WriteString(text string) (int, error) {
	if b.text.Len()+len(text) > source.MaxBytes {
		return 0, ErrTooLarge
	}
	return b.text.WriteString(text)
}

func (b *Buffer) String() string { return b.text.String() }
