package schema

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// input is a variable that a file declares with a JSON Schema, for others to set.
type input struct {
	at  *eval.Frame
	key *yaml.Node
	// keywords are those of its schema. `default` may be among them.
	keywords source.Pairs
}

func (in input) name() string { return in.key.Value }

// defaultsAt is where its default is evaluated. That may be Jinja, as a role's is.
func (in input) defaultsAt() *eval.Frame {
	file := *in.at.File
	file.Role = source.Defaults
	at := *in.at
	at.File = &file
	return &at
}

// inputChecks is what the loader keeps of the inputs of all scopes.
type inputChecks struct {
	// schemas holds that of each input, by its key.
	schemas map[*yaml.Node]*shape.Schema
	// names are those of all.
	names map[string]bool
	// undeclared are the --var flags that no top file has a variable for.
	undeclared []undeclaredFlag
	// failed is set once one is missing or wrong. Nothing that follows from that is worth reporting.
	failed bool
}

type undeclaredFlag struct {
	name string
	err  error
}

// place is a node, with what names mean there.
type place struct {
	at   *eval.Frame
	node *yaml.Node
}

// noteInputs adds those of a document to its scope.
func (l *loader) noteInputs(p *part) {
	f := p.at.File
	entries, errs := f.Pairs(p.pairs.Get("inputs"), "inputs")
	l.report(errs...)
	if entries == nil {
		return
	}
	own, _ := f.Pairs(p.pairs.Get("vars"), "") // Its faults are reported where it is defined.
	s := scopeOf(p.at)
	s.vars.NoteAdded(entries)
	for _, entry := range entries {
		name := entry.Key.Value
		keywords, errs := f.Pairs(entry.Value, "the input "+name+", a JSON Schema such as {type: string, default: x},")
		l.inputs.failed = l.report(errs...) || l.inputs.failed
		if own.Has(name) {
			l.report(f.Problem(own.Find(name).Key, "%s is an input of this file; give it a `default` there", name))
		}
		s.inputs = append(s.inputs, input{at: p.at, key: entry.Key, keywords: keywords})
		l.inputs.names[name] = true
	}
}

// defaultsNeeded gives a layer for the default of each input that nothing sets.
func (s *scope) defaultsNeeded() []eval.Definition {
	var layers []eval.Definition
	for _, in := range s.inputs {
		if in.keywords.Has("default") && !s.vars.Has(in.name()) {
			layer := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{in.key, in.keywords.Get("default")}}
			layers = append(layers, eval.Definition{Node: layer, At: in.defaultsAt()})
		}
	}
	return layers
}

// noteSkippedInputs lets a --var name an input of an include that is left out here, since another host may take it.
func (l *loader) noteSkippedInputs(settings source.Pairs, at *eval.Frame) {
	if l.inputs.undeclared == nil {
		return
	}
	// What is left out need not be sound.
	given, _ := l.evaluation(at).EarlyText(settings.Get("path"), "")
	paths, _ := at.File.Expand(given)
	for _, path := range paths {
		inputs, _ := InputsOf(path)
		if given == "" || inputs == nil || inputs.Fields == nil {
			continue
		}
		l.doc.Files = append(l.doc.Files, path)
		for _, field := range inputs.Fields {
			l.inputs.names[field.Name] = true
		}
	}
}

// checkVarFlags refuses each --var that is neither a variable nor an input.
func (l *loader) checkVarFlags() {
	for _, flag := range l.inputs.undeclared {
		if !l.inputs.names[flag.name] {
			l.report(flag.err)
		}
	}
}

// checkInputs validates those of a scope, and reports whether they are all sound. The include that has made it is the zero place at the top.
func (l *loader) checkInputs(s *scope, include place) bool {
	if s.inputs == nil {
		return true
	}
	l.declareReferents()
	errs := s.checkPassed()
	for _, in := range s.inputs {
		errs = append(errs, l.checkInput(in, include)...)
	}
	isAtFault := l.report(errs...)
	l.inputs.failed = l.inputs.failed || isAtFault
	return !isAtFault
}

// checkPassed refuses what an include passes to a file that has inputs, and has neither an input nor a variable of that name.
func (s *scope) checkPassed() []error {
	var names []string
	for _, in := range s.inputs {
		names = append(names, in.name())
	}
	var errs []error
	for _, key := range s.vars.Own.Keys() {
		first := s.vars.Own.Variable(key).Definitions[0]
		isOnlyPassed := s.parent != nil && first.Node != nil && !s.wrote(first)
		if isOnlyPassed && !slices.Contains(names, key) {
			hint := cmp.Or(source.DidYouMean(key, names), "; its inputs are "+strings.Join(names, ", "))
			errs = append(errs, first.At.File.Problem(first.Node, "%s has no input %q%s", s.inputs[0].at.File.Name, key, hint))
		}
	}
	return errs
}

func (l *loader) checkInput(in input, include place) []error {
	s, err := l.schemaOf(in)
	if err != nil {
		return []error{err}
	}
	variable := in.at.Vars.Find(in.name())
	if variable == nil {
		return []error{in.missing(include)}
	}
	top := variable.Top()
	fromFlag := top.Node == nil && (include.at == nil || in.at.Vars.Own.Variable(in.name()) == nil)
	written := cmp.Or(place{at: top.At, node: top.Node}, include, place{at: in.at, node: in.key})
	b := &specBuilder{Evaluation: l.evaluation(written.at), doc: l.doc, schema: s, subject: "inputs"}
	b.root = source.Pair{Key: written.node, Value: &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{source.Literal(in.name()), written.node}}}
	b.root.Value.Content[0].Line = written.node.Line
	b.root.Value.Content[0].Column = written.node.Column
	b.Trial = true
	b.checkInputValue(in, fromFlag)
	for i, fault := range b.Faults {
		problem, isPlaced := errors.AsType[*source.Problem](fault)
		if fromFlag && isPlaced {
			b.Faults[i] = fmt.Errorf("--var %s", strings.TrimPrefix(problem.Message, "inputs."))
		}
	}
	return b.Faults
}

func (in input) missing(include place) error {
	description := ""
	if in.keywords.Has("description") {
		description = " (" + strings.TrimSuffix(strings.TrimSpace(in.keywords.Get("description").Value), ".") + ")"
	}
	if include.at == nil {
		return in.at.File.Problem(in.key, "the input %s%s has no value; give it one with --var, a var-file or the inventory", in.name(), description)
	}
	return include.at.File.Problem(include.node, "%s needs the input %s%s; pass it in `vars`, or set a variable of that name",
		in.at.File.Name, in.name(), description)
}

// checkInputValue validates an input, and gives a scalar the type that its schema asks for. Faults are left in the evaluation.
func (b *specBuilder) checkInputValue(in input, fromFlag bool) {
	name := in.name()
	own := b.schema.Fields.Get(name)
	given, err := b.Forced(in.at.Vars, name)
	text, _ := given.(string)
	if fromFlag && !own.Types.Allows("string") && strings.ContainsAny(text[:min(len(text), 1)], "[{") {
		given, err = eval.Literal(text)
	}
	b.noteHidden(name, b.Used)
	b.path = []string{name}
	mayBeNull := own.Types.Allows("null") || (in.keywords.Has("default") && source.IsNull(in.keywords.Get("default")))
	switch {
	case err != nil:
		b.Fail(err)
		return
	case given == nil && !mayBeNull:
		b.fault("expected %s, not null", own.Types)
		return
	}
	b.path = nil
	isScalar := !value.Is[[]any](given) && !value.Is[map[string]any](given)
	fields := map[string]any{name: given}
	b.object(fields, b.schema.Shape)
	b.validate(fields)
	typed, isKnown := fields[name]
	// What has an empty part must stay as it is written, for the probe that finds those.
	mayReplace := isKnown && len(own.Types) > 0 && b.Faults == nil && !b.Used.Empty && !b.Used.Late
	if mayReplace && (fromFlag || (isScalar && !reflect.DeepEqual(typed, given))) {
		in.at.Vars.Override(name, eval.Definition{Value: typed, Used: b.Used})
	}
}

// schemaOf compiles that of an input, once, as the schema of a mapping that has only this input.
func (l *loader) schemaOf(in input) (*shape.Schema, error) {
	if known, ok := l.inputs.schemas[in.key]; ok {
		return known, nil
	}
	e := l.evaluation(in.at)
	own := map[string]any{}
	for _, keyword := range in.keywords {
		if keyword.Key.Value != "default" {
			e.SetEntry(own, keyword)
		}
	}
	if e.Faults != nil {
		return nil, errors.Join(e.Faults...)
	}
	whole := map[string]any{"properties": map[string]any{in.name(): own}}
	if own["$defs"] != nil {
		whole["$defs"] = own["$defs"]
	}
	raw, err := json.Marshal(value.MapScalars(whole, value.AsJSON))
	var s *shape.Schema
	if err == nil {
		s, err = shape.CompileInput(raw)
	}
	if err != nil {
		return nil, in.at.File.Problem(in.key, "the input %s is no valid JSON Schema: %v", in.name(), err)
	}
	l.inputs.schemas[in.key] = s
	return s, nil
}
