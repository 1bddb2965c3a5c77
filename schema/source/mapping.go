package source

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// Pair is one entry of a mapping, with aliases followed.
type Pair struct{ Key, Value *yaml.Node }

// Pairs are the entries of a mapping, in written order.
type Pairs []Pair

// Find gives the pair with a key, or the zero Pair.
func (pairs Pairs) Find(key string) Pair {
	for _, p := range pairs {
		if p.Key.Value == key {
			return p
		}
	}
	return Pair{}
}

// Get gives the value of a key, or nil.
func (pairs Pairs) Get(key string) *yaml.Node { return pairs.Find(key).Value }

// Has reports whether a key is written, even as null.
func (pairs Pairs) Has(key string) bool { return pairs.Find(key).Key != nil }

// Pairs lists a mapping's entries, with merge keys applied. Null counts as an empty mapping.
// It gives what it can beside its faults, in which the mapping is called what.
func (f *File) Pairs(n *yaml.Node, what string) (Pairs, []error) {
	if IsNull(n) {
		return nil, nil
	}
	if n.Kind != yaml.MappingNode {
		return nil, []error{f.notMapping(n, what)}
	}
	var errs []error
	var merges []*yaml.Node
	set := pairSet{list: make(Pairs, 0, len(n.Content)/2)}
	for i := 0; i < len(n.Content); i += 2 {
		p := Pair{Key: Deref(n.Content[i]), Value: Deref(n.Content[i+1])}
		switch {
		case p.Key.Kind == yaml.MappingNode:
			errs = append(errs, f.Problem(n, "an expression is written ${{ … }}; text that starts with {{ needs quotes"))
		case p.Key.Kind != yaml.ScalarNode:
			errs = append(errs, f.Problem(p.Key, "a key must be text, not %s", Describe(p.Key)))
		case p.Key.Tag == "!!merge" && p.Value.Kind == yaml.SequenceNode:
			merges = append(merges, p.Value.Content...)
		case p.Key.Tag == "!!merge":
			merges = append(merges, p.Value)
		default:
			first := set.add(p)
			if first != nil {
				errs = append(errs, f.Problem(p.Key, "duplicate key %q; the first is at %s", p.Key.Value, f.Position(first)))
			}
		}
	}
	for _, merge := range merges {
		merged, mergeErrs := f.Pairs(Deref(merge), "a merged value (<<)")
		errs = append(errs, mergeErrs...)
		for _, p := range merged {
			set.add(p)
		}
	}
	return set.list, errs
}

func (f *File) notMapping(n *yaml.Node, what string) error {
	remedy := ""
	looksLikeEntry := n.Style == 0 && strings.IndexAny(n.Value, ":=") > 0
	if looksLikeEntry {
		remedy = "; write each as `key: value`, with a colon and a space"
	}
	return f.Problem(n, "%s must be a mapping of keys to values, not %s%s", what, Describe(n), remedy)
}

// KnownPairs is Pairs for a mapping that may have only some keys.
func (f *File) KnownPairs(n *yaml.Node, what string, known []string) (Pairs, []error) {
	pairs, errs := f.Pairs(n, what)
	for _, p := range pairs {
		if !slices.Contains(known, p.Key.Value) {
			errs = append(errs, f.Problem(p.Key, "%s", UnknownKey(p.Key.Value, known)))
		}
	}
	return pairs, errs
}

// pairSet keeps the first pair of each key.
type pairSet struct {
	list  Pairs
	index map[string]*yaml.Node
}

// add returns the earlier key if there is one.
func (s *pairSet) add(p Pair) *yaml.Node {
	first := s.find(p.Key.Value)
	if first != nil {
		return first
	}
	s.list = append(s.list, p)
	if s.index != nil {
		s.index[p.Key.Value] = p.Key
	}
	return nil
}

func (s *pairSet) find(key string) *yaml.Node {
	const worthIndex = 16 // most mappings are smaller
	if len(s.list) <= worthIndex {
		return s.list.Find(key).Key
	}
	if s.index == nil {
		s.index = make(map[string]*yaml.Node, cap(s.list))
		for _, p := range s.list {
			s.index[p.Key.Value] = p.Key
		}
	}
	return s.index[key]
}

// Locate follows a path of keys and indexes as far as the text goes: a value
// that an expression made is placed at that expression.
func (f *File) Locate(at Pair, path []string) Pair {
	for _, step := range path {
		next := f.child(at.Value, step)
		if next.Key == nil {
			break
		}
		at = next
	}
	return at
}

func (f *File) child(n *yaml.Node, step string) Pair {
	if n.Kind == yaml.MappingNode {
		pairs, _ := f.Pairs(n, "") // its faults were reported when it was evaluated
		return pairs.Find(step)
	}
	i, err := strconv.Atoi(step)
	if n.Kind != yaml.SequenceNode || err != nil || i >= len(n.Content) {
		return Pair{}
	}
	return Pair{Key: n.Content[i], Value: Deref(n.Content[i])}
}

// Items lists a sequence. One value stands for a list of one.
func Items(n *yaml.Node) []*yaml.Node {
	if IsNull(n) {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	list := make([]*yaml.Node, len(n.Content))
	for i, item := range n.Content {
		list[i] = Deref(item)
	}
	return list
}

// IsNull reports whether n is missing, empty or a written null.
func IsNull(n *yaml.Node) bool {
	return n == nil || (n.Kind == yaml.ScalarNode && n.Tag == "!!null")
}

// Deref follows an alias.
func Deref(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Describe words a node for a message.
func Describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	}
	return value.Describe(value.OfScalar(n))
}

// PairsAsLoaded is Pairs in the order in which Ansible has them: merged keys come first, those of the last merge before the others.
func (f *File) PairsAsLoaded(n *yaml.Node, what string) (Pairs, []error) {
	pairs, errs := f.Pairs(n, what)
	isMerge := func(key *yaml.Node) bool { return key.Tag == "!!merge" }
	if len(pairs) == 0 || errs != nil || !slices.ContainsFunc(n.Content, isMerge) {
		return pairs, errs
	}
	places := map[string]int{}
	for entry := range slices.Chunk(n.Content, 2) {
		if !isMerge(entry[0]) {
			continue
		}
		for _, merge := range slices.Backward(Items(Deref(entry[1]))) {
			merged, _ := f.PairsAsLoaded(Deref(merge), what) // It has had no fault above.
			for _, p := range merged {
				places[p.Key.Value] = cmp.Or(places[p.Key.Value], len(places)+1)
			}
		}
	}
	place := func(p Pair) int { return cmp.Or(places[p.Key.Value], len(places)+1) }
	slices.SortStableFunc(pairs, func(a, b Pair) int { return cmp.Compare(place(a), place(b)) })
	return pairs, nil
}
