package schema

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// specBuilder evaluates the fields of a resource or a connection, gives them the types that its schema asks for, and validates them.
type specBuilder struct {
	*eval.Evaluation
	doc    *Document
	schema *shape.Schema
	// subject is what messages call it: its kind.
	subject string
	root    source.Pair
	// path leads from root to the value at hand.
	path []string

	values Values
	// connections are the names that the spec holds, and filesRead what its expressions have read.
	connections []string
	filesRead   []string
	// rejected holds the paths that have had their fault.
	rejected [][]string
	// hidden holds, for each top-level field whose value the report hides, the reason.
	hidden map[string]string
}

// build fills in values. Faults are left in the evaluation.
func (b *specBuilder) build() {
	fields := b.evaluateFields()
	if fields == nil {
		return
	}
	if b.schema.StandsFor != nil {
		for field, implied := range b.schema.StandsFor.With {
			fields[field] = cmp.Or(fields[field], any(implied))
		}
	}
	templateField := b.schema.Fields.WithFormat(shape.Template)
	var templateVars map[string]any
	if templateField != "" {
		templateVars = takeTemplateVars(fields)
	}
	b.object(fields, b.schema.Shape)
	if templateField != "" {
		b.absorb(b.Measure(func() { b.render(fields, templateField, templateVars) }))
	}
	slices.Sort(b.values.Unknown)
	b.validate(fields)
	spec, err := json.Marshal(fields, json.Deterministic(true))
	if err != nil {
		b.fault("%v", err)
	}
	b.values.Spec = spec
	if b.Run == nil {
		_ = b.Spend(len(spec)) // the loader stops before the next resource
	}
}

// written is the entry that the value at hand comes from.
func (b *specBuilder) written() source.Pair { return b.At.File.Locate(b.root, b.path) }

// fault reports a problem with the value at hand.
func (b *specBuilder) fault(format string, args ...any) {
	at := b.written()
	node := at.Value
	if len(b.path) == 0 || source.IsNull(node) {
		node = at.Key
	}
	name := strings.Join(append([]string{b.subject}, b.path...), ".")
	b.Fail(b.At.File.Problem(node, "%s: %s", name, fmt.Sprintf(format, args...)))
	b.rejected = append(b.rejected, slices.Clone(b.path))
}

// valueFault is fault for a message that may quote the value.
func (b *specBuilder) valueFault(message string) {
	if len(b.path) > 0 && b.hidden[b.path[0]] != "" {
		message = "the value does not fit this field, and is hidden, since " + b.hidden[b.path[0]]
	}
	b.fault("%s", message)
}

// noteHidden notes whether the report hides what went into a top-level field.
func (b *specBuilder) noteHidden(field string, used eval.Usage) {
	reason := b.doc.whyHidden(used.Origins)
	if reason == "" {
		return
	}
	if b.hidden == nil {
		b.hidden = map[string]string{}
	}
	b.hidden[field] = reason
}

// absorb notes what went into a part of the spec.
func (b *specBuilder) absorb(used eval.Usage) {
	b.values.Privacy = b.values.Privacy.Join(b.doc.privacyOf(used.Origins...))
	b.filesRead = append(b.filesRead, used.FilesRead()...)
}

// evaluateFields evaluates the top-level fields one by one, to see what goes into each.
func (b *specBuilder) evaluateFields() map[string]any {
	n := b.root.Value
	if n.Kind == yaml.ScalarNode && source.NeedsScan(n.Value) {
		return b.evaluateWhole()
	}
	pairs, errs := b.At.File.Pairs(n, b.subject)
	b.Fail(errs...)
	if pairs == nil && errs != nil {
		return nil
	}
	fields := make(map[string]any, len(pairs))
	for _, p := range pairs {
		used := b.Measure(func() { b.SetEntry(fields, p) })
		b.path = append(b.path, p.Key.Value)
		b.checkField(p, fields[p.Key.Value], used)
		b.path = b.path[:0]
	}
	return fields
}

// evaluateWhole evaluates a spec that is one expression.
func (b *specBuilder) evaluateWhole() map[string]any {
	var v any
	var err error
	used := b.Measure(func() { v, err = b.Early(b.root.Value, "a whole "+b.subject, eval.Eager) })
	b.absorb(used)
	fields, isMapping := v.(map[string]any)
	b.Fail(err)
	if err == nil && !isMapping {
		b.fault("expected a mapping, not %s", value.Describe(v))
	}
	var probed map[string]any
	if used.Empty {
		probed, _ = b.Probe(b.root.Value, eval.Eager).(map[string]any)
	}
	for name, v := range fields {
		b.noteHidden(name, used)
		s := b.schema.Fields.Get(name)
		nullPath := v == nil && s.IsPath()
		shortened := locates(s) && isShorter(v, probed[name])
		if nullPath || shortened {
			b.values.Blank = append(b.values.Blank, name)
		}
	}
	return fields
}

// checkField checks one top-level field against what went into it.
func (b *specBuilder) checkField(p source.Pair, v any, used eval.Usage) {
	name := p.Key.Value
	s := b.schema.Fields.Get(name)
	// The refusal of an expression in a shell string quotes the expression, and no value.
	if !s.Has(shape.Shell) {
		b.noteHidden(name, used)
	}
	if b.isBlank(p.Value, s, v, used) {
		b.values.Blank = append(b.values.Blank, name)
	}
	if s.IsIdentity() {
		b.checkName(p.Value, used)
		return
	}
	b.absorb(used)
	// An unknown value is not coerced, but one that is text and an expression is plainly a string.
	waitsForRun := used.Late && value.IsUnknown(v)
	if s.Has(shape.Shell) && waitsForRun && len(source.Segments(p.Value.Value)) > 1 {
		b.fault("%v", b.checkShell())
	}
}

// checkName checks a field that says which object is meant. Reports show those, so it does not make the resource private.
func (b *specBuilder) checkName(n *yaml.Node, used eval.Usage) {
	b.filesRead = append(b.filesRead, used.FilesRead()...)
	if b.doc.privacyOf(used.Origins...).Level == privacy.Secret {
		b.fault("a secret cannot name an object, because reports and the journal show names")
		return
	}
	b.Fail(b.CheckJinja(n))
}

// isBlank reports whether a field lacks a path, or a part of one, that an expression was to give it.
func (b *specBuilder) isBlank(n *yaml.Node, s *shape.Shape, v any, used eval.Usage) bool {
	if v == nil {
		return s.IsPath() && !source.IsNull(n)
	}
	return used.Empty && locates(s) && isShorter(v, b.Probe(n, eval.Eager))
}

// locates reports whether a field says where something is, so that a blank in it can widen a removal.
func locates(s *shape.Shape) bool { return s.IsPath() || s.IsIdentity() }

// isShorter reports whether a value is a path with fewer parts than its probe.
func isShorter(v, probed any) bool {
	actual, isText := v.(string)
	intended, _ := probed.(string)
	return isText && countParts(actual) < countParts(intended)
}

func countParts(path string) int {
	parts := 0
	for part := range strings.SplitSeq(path, "/") {
		if part != "" && part != "." {
			parts++
		}
	}
	return parts
}

// validate applies the rest of the JSON Schema. It passes over what is unknown or was already reported.
func (b *specBuilder) validate(fields map[string]any) {
	violations, err := b.schema.Validate(fields)
	if err != nil {
		b.fault("%v", err)
	}
	for _, violation := range violations {
		b.path = violation.Path
		below := strings.Join(append(slices.Clip(b.path), ""), ".")
		incomplete := slices.ContainsFunc(b.values.Unknown, func(path string) bool { return strings.HasPrefix(path, below) })
		reported := slices.ContainsFunc(b.rejected, func(path []string) bool { return slices.Equal(path, b.path) })
		if !incomplete && !reported {
			b.fault("%s", violation.Message)
		}
	}
	b.path = nil
}
