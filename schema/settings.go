package schema

import (
	"fmt"
	"time"

	"gopkg.in/yaml.v3"
)

func (l *loader) setting(e *evaluation, r *Resource, p pair) error {
	var err error
	switch p.key.Value {
	case "requires", "before", "watch", "notify":
		l.link(e, r, p)
	case "tags":
		r.Tags, err = e.texts(p.value, "tags")
	case "timeout":
		r.Timeout, err = e.duration(p)
	case "retry":
		err = l.retry(e, r, p.value)
	case "sensitive":
		r.Sensitive = l.flag(e, p)
	case "protect":
		protect := l.flag(e, p)
		r.Protect, r.Unprotect = protect != nil && *protect, protect != nil && !*protect
	}
	return err
}

func (l *loader) retry(e *evaluation, r *Resource, n *yaml.Node) error {
	pairs, errs := e.at.file.pairs(n, "retry, as in {attempts: 3, delay: 2s},")
	if l.report(append(errs, checkKeys(e.at.file, pairs, []string{"attempts", "delay"})...)...) || isNull(n) {
		return nil
	}
	r.Attempts, r.Delay = 3, time.Second
	if p := find(pairs, "attempts"); p.key != nil {
		v, err := e.early(p.value, "retry", false)
		if err != nil {
			return err
		}
		if r.Attempts, _ = asNumber(v).(int); r.Attempts < 1 {
			return e.at.file.problem(p.value, "retry.attempts: expected a whole number from 1, not %s", describe(v))
		}
	}
	var err error
	if p := find(pairs, "delay"); p.key != nil {
		r.Delay, err = e.duration(p)
	}
	return err
}

func (e *evaluation) duration(p pair) (time.Duration, error) {
	v, err := e.early(p.value, p.key.Value, false)
	if v == nil {
		return 0, err
	}
	s, _ := text(v) // what has no text is no duration
	d, err := ParseDuration(s)
	if err != nil {
		return 0, e.at.file.problem(p.value, "%s: %v", p.key.Value, err)
	}
	return d, nil
}

// flag reads a boolean setting, which is nil if it is not given.
func (l *loader) flag(e *evaluation, p pair) *bool {
	if p.key == nil {
		return nil
	}
	v, err := e.early(p.value, p.key.Value, false)
	if l.report(err) || v == nil {
		return nil
	}
	value, err := truth(v)
	if err != nil {
		l.report(e.at.file.problem(p.value, "%s: %v", p.key.Value, err))
	}
	return &value
}

// texts reads a list of scalars, or one scalar.
func (e *evaluation) texts(n *yaml.Node, what string) ([]string, error) {
	v, err := e.early(n, what, false)
	var texts []string
	for _, item := range listOf(v) {
		s, textErr := text(item)
		if textErr != nil {
			return nil, e.at.file.place(n, fmt.Errorf("%s: %w", what, textErr))
		}
		texts = append(texts, s)
	}
	return texts, err
}

func listOf(v any) []any {
	if list, ok := v.([]any); ok || v == nil {
		return list
	}
	return []any{v}
}
