package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// frame is what names mean at one place in the files.
type frame struct {
	file  *file
	scope *scope
	each  collection // nil outside a for_each
}

// evaluation works out the values of one resource, or of one setting of a file.
type evaluation struct {
	doc    *Document
	at     *frame
	inputs Inputs // nil while loading
	usage
	node   *yaml.Node // the scalar being evaluated
	memo   map[*variable]evaluated
	effort effort
	// probing is set while a value is worked out again, to see what its empty parts have done to it.
	probing bool
	reads   []read
	emptied string  // explains a null, if the expression has met a default that was replaced by nothing
	faults  []error // from the fields of an eager mapping, so that all are reported
}

// value evaluates a node. Mappings come back as collections when lazy is set.
func (e *evaluation) value(n *yaml.Node, lazy bool) (any, error) {
	switch n.Tag {
	case "!vault":
		return nil, e.at.file.problem(n, "%s", noVaults)
	case unsafeTag:
		return n.Value, nil
	}
	if lazy {
		if err := e.checkJinja(n); err != nil {
			return nil, err
		}
	}
	if n.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}, n.Tag) {
		return nil, e.at.file.problem(n, "the YAML tag %s is not supported; text that starts with ! needs quotes", n.Tag)
	}
	switch {
	case n.Kind == yaml.SequenceNode:
		return e.list(n, lazy)
	case n.Kind == yaml.MappingNode && lazy:
		return e.merge("", []source{{node: n, at: e.at}})
	case n.Kind == yaml.MappingNode:
		return e.mapping(n), nil
	case !strings.Contains(n.Value, opener):
		return scalar(n), nil
	}
	outer := e.node
	e.node = n
	v, err := e.interpolate(n.Value)
	if err == nil && !lazy {
		v, err = e.force(v, keep)
	}
	e.node = outer
	switch {
	case errors.Is(err, errUnknown):
		return unknown{}, nil
	case err != nil:
		return nil, e.at.file.place(n, err)
	}
	return v, nil
}

// within is the place of an expression in a block of text, or else that of the scalar.
func (e *evaluation) within(source string) *yaml.Node {
	n, f := e.node, e.at.file
	for line := n.Line + 1; n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && line <= len(f.lines()); line++ {
		text := f.line(line)
		if i := strings.Index(text, source); i >= 0 && strings.HasSuffix(strings.TrimRight(text[:i], " "), opener) {
			return &yaml.Node{Line: line, Column: utf8.RuneCountInString(text[:i]) + 1}
		}
	}
	return n
}

// list evaluates a sequence. An expression that gives null leaves its item out.
func (e *evaluation) list(n *yaml.Node, lazy bool) (any, error) {
	list := make([]any, 0, len(n.Content))
	for _, item := range items(n) {
		v, err := e.value(item, lazy)
		if err != nil {
			return nil, err
		}
		if v == nil && !isNull(item) {
			v = e.part(nil)
			if v == nil {
				continue
			}
		}
		list = append(list, v)
	}
	return list, nil
}

func (e *evaluation) mapping(n *yaml.Node) map[string]any {
	pairs, errs := e.at.file.pairs(n, "this")
	e.faults = append(e.faults, errs...)
	m := make(map[string]any, len(pairs))
	for _, p := range pairs {
		e.field(m, p)
	}
	return m
}

// field evaluates one entry into m. An expression that gives null leaves it
// out, and a faulty one counts as unknown so that it causes no further faults.
func (e *evaluation) field(m map[string]any, p pair) {
	key, err := e.key(p.key)
	if _, taken := m[key]; err == nil && taken {
		err = e.at.file.problem(p.key, "duplicate key %q", key)
	}
	if err != nil {
		e.faults = append(e.faults, err)
		return
	}
	v, err := e.value(p.value, false)
	if err != nil {
		e.faults, v = append(e.faults, err), unknown{}
	}
	if v != nil || isNull(p.value) {
		m[key] = v
	}
}

// key evaluates a mapping's key or a resource's id.
func (e *evaluation) key(n *yaml.Node) (string, error) {
	if !strings.Contains(n.Value, opener) {
		return n.Value, nil
	}
	return e.earlyText(n, "an id or a key")
}

// early evaluates something that shapes the run, and so must be known on loading.
func (e *evaluation) early(n *yaml.Node, what string, lazy bool) (any, error) {
	outer := e.usage
	e.usage = usage{}
	v, err := e.value(n, lazy)
	used := e.usage
	e.usage = outer
	if !used.late {
		e.add(used)
	}
	switch {
	case err != nil:
		return nil, err
	case used.secret:
		return nil, e.at.file.problem(n, "a secret cannot be used in %s, which reports show", what)
	case used.late:
		return nil, e.at.file.problem(n, "another resource's output cannot be used in %s, which must be known before the run", what)
	}
	return v, nil
}

func (e *evaluation) earlyText(n *yaml.Node, what string) (string, error) {
	v, err := e.early(n, what, false)
	if err != nil {
		return "", err
	}
	s, err := text(v)
	if err != nil {
		return "", e.at.file.problem(n, "%s: %v", what, err)
	}
	return s, nil
}

// interpolate evaluates the expressions in a scalar. Their results are never scanned again.
func (e *evaluation) interpolate(s string) (any, error) {
	segments, err := scan(s)
	if err != nil {
		return nil, err
	}
	if len(segments) == 1 && segments[0].expression {
		return e.expression(segments[0].text)
	}
	var out strings.Builder
	known := true
	var first error
	for _, seg := range segments {
		piece := seg.text
		if seg.expression {
			v, err := e.expression(seg.text)
			if err == nil {
				piece, err = e.printable(e.part(v), "${{ "+seg.text+" }}")
			}
			if errors.Is(err, errUnknown) {
				known = false
			} else if err != nil && first == nil {
				first = e.at.file.place(e.within(seg.text), err)
			} else if err != nil {
				e.faults = append(e.faults, e.at.file.place(e.within(seg.text), err))
			}
		}
		if out.Len()+len(piece) > maxFileBytes {
			return nil, errValueTooLarge
		}
		out.WriteString(piece)
	}
	if first != nil || !known {
		return unknown{}, first
	}
	return out.String(), e.doc.spend(out.Len() / 2)
}

// printable is the text that a value puts into a longer text.
func (e *evaluation) printable(v any, what string) (string, error) {
	s, err := text(v)
	remedy := cmp.Or(e.emptied, "give it a default")
	e.emptied = ""
	switch {
	case err == nil || errors.Is(err, errUnknown):
		return s, err
	case v == nil:
		return "", fmt.Errorf("%s is null, which has no text; %s", what, remedy)
	}
	return "", fmt.Errorf("%s is %s, which has no text; use join or toJSON", what, describe(v))
}

// member is object.key or object[key]. With lenient, what is missing is null.
func (e *evaluation) member(object, key any, lenient bool, name string) (any, error) {
	if object == (unknown{}) || key == (unknown{}) {
		return unknown{}, nil
	}
	k, err := text(key)
	if err != nil {
		return nil, fmt.Errorf("cannot look up %s in %s", describe(key), name)
	}
	if list, ok := native(object).([]any); ok {
		if i, err := strconv.Atoi(k); err == nil && -len(list) <= i && i < len(list) {
			return native(list[(i+len(list))%len(list)]), nil
		}
	}
	c, isMap := asCollection(native(object))
	if isMap {
		if v, found, err := c.get(e, k); found || err != nil {
			return v, err
		}
	}
	switch {
	case lenient && isMap:
		return nil, e.checkKeySpelling(k, c)
	case lenient:
		return nil, nil
	case !isMap:
		return nil, fmt.Errorf("%s is %s, and has no %q", name, describe(object), k)
	}
	if explainer, ok := c.(interface{ whyMissing(key string) error }); ok {
		if err := explainer.whyMissing(k); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s.%s is not defined%s", name, k, e.doc.hint(name, k, c))
}

// hint suggests a key. The search is linear, so only the first few get one.
func (d *Document) hint(name, key string, c collection) string {
	if d.hints++; d.hints > 100 {
		return ""
	}
	keys := c.keys()
	if i := slices.IndexFunc(keys, func(k string) bool { return strings.HasPrefix(k, key+"-") }); i >= 0 {
		return fmt.Sprintf(" (did you mean %s[%q]?)", name, keys[i])
	}
	return DidYouMean(key, keys)
}
