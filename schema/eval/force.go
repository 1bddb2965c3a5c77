package eval

import (
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// force works out every part of a value, and converts its scalars. The result shares nothing with v.
func (e *Evaluation) force(v any, convert value.Conversion) (any, error) {
	f := forcing{Evaluation: e, convert: convert}
	out, err := f.copy(v, 0)
	if err != nil {
		return nil, err
	}
	return out, e.exert(effort{bytes: f.weight})
}

// Forced works out every part of a variable. One that is not known yet is value.Unknown.
func (e *Evaluation) Forced(vars *Vars, name string) (any, error) {
	v, _, err := vars.Get(e, name)
	if err != nil {
		return nil, err
	}
	return e.force(v, value.AsIs)
}

// Finished is force for a function that needs every part. It fails with value.ErrUnknown if one is not known.
func (e *Evaluation) Finished(v any, convert value.Conversion) (any, error) {
	known := true
	out, err := e.force(v, func(v any) any {
		known = known && !value.IsUnknown(v)
		return convert(v)
	})
	if err == nil && !known {
		err = value.ErrUnknown
	}
	return out, err
}

type forcing struct {
	*Evaluation
	convert value.Conversion
	weight  int
}

func (f *forcing) copy(v any, depth int) (any, error) {
	v = value.Native(v)
	s, _ := v.(string)
	f.weight += source.ValueWeight + len(s)
	if f.weight > source.MaxBytes+source.ValueWeight {
		return nil, ErrTooLarge
	}
	if depth > source.MaxNesting {
		return nil, source.ErrTooDeep
	}
	if list, ok := v.([]any); ok {
		return f.copyList(list, depth)
	}
	if m, ok := AsMapping(v); ok {
		return f.copyMapping(m, depth)
	}
	return f.convert(v), nil
}

func (f *forcing) copyList(list []any, depth int) (any, error) {
	out := make([]any, len(list))
	for i, item := range list {
		var err error
		out[i], err = f.copy(item, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (f *forcing) copyMapping(m Mapping, depth int) (any, error) {
	out := map[string]any{}
	for _, key := range m.Keys() {
		entry, found, err := m.Get(f.Evaluation, key)
		if err == nil && found {
			out[key], err = f.copy(entry, depth+1)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}
