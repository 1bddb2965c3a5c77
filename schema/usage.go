package schema

import "slices"

// usage is what a value was made from.
type usage struct {
	late   bool // a secret or an output, which only a run can supply
	secret bool
	facts  bool
	// empty is set if an empty or null value went into a longer text, or was left out of a list.
	empty bool
	// origins are shared between copies, so they are only ever added to through add.
	origins []*origin
}

func (u *usage) add(other usage) {
	u.late = u.late || other.late
	u.secret = u.secret || other.secret
	u.facts = u.facts || other.facts
	u.empty = u.empty || other.empty
	for _, o := range other.origins {
		if !slices.Contains(u.origins, o) {
			u.origins = append(slices.Clip(u.origins), o)
		}
	}
}

// traced is a mapping that was worked out ahead of its use, as `each` is. It passes on what it was made from.
type traced struct {
	collection
	used usage
	// probed is the mapping as a probe gives it, or nil.
	probed collection
}

func (t traced) get(e *evaluation, key string) (any, bool, error) {
	e.add(t.used)
	if e.probing && t.probed != nil {
		return t.probed.get(e, key)
	}
	return t.collection.get(e, key)
}
