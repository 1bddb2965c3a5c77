package schema

import (
	"errors"
	"time"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// Settings say how a resource of any kind is run.
type Settings struct {
	Tags    []string
	Timeout time.Duration
	// Attempts and Delay are those of `retry`.
	Attempts int
	Delay    time.Duration
	// Sensitive is nil unless it is written.
	Sensitive *bool
	// Protect and Unprotect are `protect` written as true and as false.
	Protect, Unprotect bool
}

// Shown reports whether the resource says `sensitive: false`.
func (s *Settings) Shown() bool { return s.Sensitive != nil && !*s.Sensitive }

// Hidden reports whether the resource says `sensitive: true`.
func (s *Settings) Hidden() bool { return s.Sensitive != nil && *s.Sensitive }

func (l *loader) readSetting(e *eval.Evaluation, r *Resource, p source.Pair) (err error) {
	switch p.Key.Value {
	case string(Requires), string(Before), string(Watch), string(Notify):
		l.link(e, r, p)
	case "tags":
		r.Tags, err = e.EarlyTexts(p.Value, "tags")
	case "timeout":
		r.Timeout, err = readDuration(e, p)
	case "retry":
		err = r.readRetry(e, p.Value)
	case "sensitive":
		r.Sensitive, err = readOptionalFlag(e, p)
	case "protect":
		err = r.readProtect(e, p)
	}
	return err
}

func (s *Settings) readProtect(e *eval.Evaluation, p source.Pair) error {
	protect, err := readOptionalFlag(e, p)
	if protect != nil {
		s.Protect = *protect
		s.Unprotect = !*protect
	}
	return err
}

func (s *Settings) readRetry(e *eval.Evaluation, n *yaml.Node) (err error) {
	pairs, errs := e.At.File.KnownPairs(n, "retry, as in {attempts: 3, delay: 2s},", []string{"attempts", "delay"})
	if errs != nil || source.IsNull(n) {
		return errors.Join(errs...)
	}
	s.Attempts = 3
	s.Delay = time.Second
	if pairs.Has("attempts") {
		s.Attempts, err = readAttempts(e, pairs.Get("attempts"))
	}
	if err == nil && pairs.Has("delay") {
		s.Delay, err = readDuration(e, pairs.Find("delay"))
	}
	return err
}

func readAttempts(e *eval.Evaluation, n *yaml.Node) (int, error) {
	v, err := e.Early(n, "retry", eval.Eager)
	if err != nil {
		return 0, err
	}
	attempts, _ := value.AsNumber(v).(int)
	if attempts < 1 {
		return 0, e.At.File.Problem(n, "retry.attempts: expected a whole number from 1, not %s", value.Describe(v))
	}
	return attempts, nil
}

func readDuration(e *eval.Evaluation, p source.Pair) (time.Duration, error) {
	v, err := e.Early(p.Value, p.Key.Value, eval.Eager)
	if v == nil {
		return 0, err
	}
	text, _ := value.Text(v) // what has no text is no duration
	d, err := value.ParseDuration(text)
	if err != nil {
		return 0, e.At.File.Problem(p.Value, "%s: %v", p.Key.Value, err)
	}
	return d, nil
}

// readOptionalFlag reads a boolean setting, which is nil if it is not given.
func readOptionalFlag(e *eval.Evaluation, p source.Pair) (*bool, error) {
	if p.Key == nil {
		return nil, nil
	}
	v, err := e.Early(p.Value, p.Key.Value, eval.Eager)
	if v == nil {
		return nil, err
	}
	truth, err := value.Truth(v)
	if err != nil {
		return nil, e.At.File.Problem(p.Value, "%s: %v", p.Key.Value, err)
	}
	return &truth, nil
}

// flag reads a boolean setting that is false by default.
func (l *loader) flag(at *eval.Frame, p source.Pair) bool {
	truth, err := readOptionalFlag(l.evaluation(at), p)
	l.report(err)
	return truth != nil && *truth
}
