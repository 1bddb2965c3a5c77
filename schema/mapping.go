package schema

import (
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// pair is one entry of a mapping, with aliases followed.
type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's entries in written order, with merge keys applied.
// Null counts as an empty mapping. It returns what it can beside an error.
func (f *file) pairs(n *yaml.Node, what string) ([]pair, []error) {
	if isNull(n) {
		return nil, nil
	}
	if n.Kind != yaml.MappingNode {
		remedy := ""
		if i := strings.IndexAny(n.Value, ":="); i > 0 && n.Style == 0 {
			remedy = "; write each as `key: value`, with a colon and a space"
		}
		return nil, []error{f.problem(n, "%s must be a mapping of keys to values, not %s%s", what, describeNode(n), remedy)}
	}
	var errs []error
	var merges []*yaml.Node
	set := pairSet{list: make([]pair, 0, len(n.Content)/2)}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := deref(n.Content[i]), deref(n.Content[i+1])
		switch {
		case key.Kind == yaml.MappingNode:
			errs = append(errs, f.problem(n, "an expression is written ${{ … }}; text that starts with {{ needs quotes"))
		case key.Kind != yaml.ScalarNode:
			errs = append(errs, f.problem(key, "a key must be text, not %s", describeNode(key)))
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merges = append(merges, value.Content...)
		case key.Tag == "!!merge":
			merges = append(merges, value)
		default:
			if first := set.add(pair{key, value}); first != nil {
				errs = append(errs, f.problem(key, "duplicate key %q; the first is at %s", key.Value, f.position(first)))
			}
		}
	}
	for _, merge := range merges {
		merged, mergeErrs := f.pairs(deref(merge), "a merged value (<<)")
		errs = append(errs, mergeErrs...)
		for _, p := range merged {
			set.add(p)
		}
	}
	return set.list, errs
}

// pairSet keeps the first pair of each key. Most mappings are too small to be worth an index.
type pairSet struct {
	list  []pair
	index map[string]*yaml.Node
}

// add returns the earlier key if there is one.
func (s *pairSet) add(p pair) *yaml.Node {
	if s.index == nil && len(s.list) > 16 {
		s.index = make(map[string]*yaml.Node, cap(s.list))
		for _, old := range s.list {
			s.index[old.key.Value] = old.key
		}
	}
	if s.index != nil {
		if first := s.index[p.key.Value]; first != nil {
			return first
		}
		s.index[p.key.Value] = p.key
	} else if first := find(s.list, p.key.Value).key; first != nil {
		return first
	}
	s.list = append(s.list, p)
	return nil
}

// find gives the pair with a key, or the zero pair.
func find(pairs []pair, key string) pair {
	if i := slices.IndexFunc(pairs, func(p pair) bool { return p.key.Value == key }); i >= 0 {
		return pairs[i]
	}
	return pair{}
}

// locate follows a path of keys and indexes as far as the text goes: a value
// that an expression made is placed at that expression.
func (f *file) locate(at pair, path []string) pair {
	for _, step := range path {
		var next pair
		if i, err := strconv.Atoi(step); at.value.Kind == yaml.SequenceNode && err == nil && i < len(at.value.Content) {
			next = pair{at.value.Content[i], deref(at.value.Content[i])}
		} else if at.value.Kind == yaml.MappingNode {
			pairs, _ := f.pairs(at.value, "") // its faults were reported when it was evaluated
			next = find(pairs, step)
		}
		if next.key == nil {
			break
		}
		at = next
	}
	return at
}

// items lists a sequence. One value stands for a list of one.
func items(n *yaml.Node) []*yaml.Node {
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	list := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		list[i] = deref(item)
	}
	return list
}

func describeNode(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	}
	return describe(scalar(n))
}
