package schema

func keep(v any) any { return v }

// force works out every part of a value, and passes its scalars through leaf.
func (e *evaluation) force(v any, leaf func(any) any) (any, error) {
	budget := maxFileBytes
	out, err := e.forceWithin(v, leaf, &budget, 0)
	if err != nil {
		return nil, err
	}
	return out, e.exert(effort{bytes: maxFileBytes - budget})
}

func (e *evaluation) forceWithin(v any, leaf func(any) any, budget *int, depth int) (any, error) {
	v = native(v)
	s, _ := v.(string)
	if *budget -= valueWeight + len(s); *budget < -valueWeight {
		return nil, errValueTooLarge
	}
	if depth > maxNesting {
		return nil, errTooDeep
	}
	if list, ok := v.([]any); ok {
		out := make([]any, len(list))
		for i, item := range list {
			var err error
			if out[i], err = e.forceWithin(item, leaf, budget, depth+1); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	c, ok := asCollection(v)
	if !ok {
		return leaf(v), nil
	}
	out := map[string]any{}
	for _, key := range c.keys() {
		item, found, err := c.get(e, key)
		if err == nil && found {
			out[key], err = e.forceWithin(item, leaf, budget, depth+1)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// forceKnown is force for a function that needs every part.
func (e *evaluation) forceKnown(v any, leaf func(any) any) (any, error) {
	known := true
	out, err := e.force(v, func(v any) any {
		known = known && v != unknown{}
		return leaf(v)
	})
	if err == nil && !known {
		err = errUnknown
	}
	return out, err
}
