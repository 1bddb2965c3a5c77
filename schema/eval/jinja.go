package eval

import (
	"errors"
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/schema/jinja"
	"github.com/trueup-dev/trueup/schema/jinja/syntax"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// jinjaSource is a piece of Jinja: the text of a variable, or a file that is read with some options.
type jinjaSource struct {
	path, text string
	options    syntax.Options
	// isTop is set if a header may change those.
	isTop bool
}

func (ev *Evaluator) parseJinja(from jinjaSource, text string) (*syntax.Template, error) {
	if t, ok := ev.parsed[from]; ok {
		return t, nil
	}
	t, err := syntax.Parse(from.path, text, from.options, from.isTop)
	if err != nil {
		return nil, err
	}
	if ev.parsed == nil {
		ev.parsed = map[jinjaSource]*syntax.Template{}
	}
	ev.parsed[from] = t
	return t, nil
}

// RenderJinja gives the text of the template at a path, or value.Unknown.
func (e *Evaluation) RenderJinja(path, text string) (result any, err error) {
	t, err := e.parseJinja(jinjaSource{path: path, options: syntax.Defaults(), isTop: true}, text)
	if err != nil {
		return nil, err
	}
	host := &jinjaHost{Evaluation: e, template: path}
	return host.run(t, func() (any, error) { return jinja.Render(t, host) })
}

// undefinedValue is the problem of a variable that needs one which is not defined. To Jinja it is then undefined itself.
type undefinedValue struct{ *source.Problem }

func (u undefinedValue) Unwrap() error { return u.Problem }

// Undefined makes a problem that of a variable which needs something that is not defined.
func Undefined(problem *source.Problem) error { return undefinedValue{problem} }

// IsUndefined reports whether the fault of a variable is only that its Jinja needs something that is not defined.
func IsUndefined(err error) bool {
	_, ok := errors.AsType[undefinedValue](err)
	return ok
}

// JinjaValue evaluates the Jinja of a variable, which is written at a node.
func (e *Evaluation) JinjaValue(n *yaml.Node, text string) (any, error) {
	f := e.At.File
	if source.NeedsScan(text) {
		return nil, f.Problem(n, "this has both Jinja and ${{ }}; use one of them, and write a dollar before Jinja as {{ '$' }}")
	}
	options := syntax.Defaults()
	options.RawStrings = true
	t, err := e.parseJinja(jinjaSource{text: text, options: options, isTop: true}, text)
	if err != nil {
		return nil, f.Problem(n, "in its Jinja: %v; to keep it as text, put !unsafe before it", err)
	}
	if v, isAlias := e.aliased(t); isAlias {
		return v, nil
	}
	outer := e.Node
	e.Node = n
	defer func() { e.Node = outer }()
	host := &jinjaHost{Evaluation: e}
	v, err := host.run(t, func() (v any, err error) {
		v, err = jinja.Evaluate(t, host)
		if err == nil {
			err = python.Try(func() { v = host.fromPython(v) })
		}
		return v, err
	})
	_, isUndefined := errors.AsType[*python.UndefinedError](err)
	switch {
	case isUndefined:
		return nil, undefinedValue{f.Problem(n, "%v", err)}
	case err != nil:
		return nil, f.Place(n, err)
	}
	return v, nil
}

// aliased gives the list or the mapping that a template just names, if that holds a secret. As text it would be one as a whole.
func (e *Evaluation) aliased(t *syntax.Template) (v any, isAlias bool) {
	name := jinja.JustName(t)
	if name == "" || !e.At.Vars.Has(name) {
		return nil, false
	}
	trial := e.Start(e.At, nil)
	trial.Trial = true
	whole, err := trial.Forced(e.At.Vars, name)
	hasParts := value.Is[[]any](whole) || value.Is[map[string]any](whole)
	if err != nil || !hasParts || !trial.Used.Late {
		return nil, false
	}
	v, _, err = e.At.Vars.Get(e, name)
	return v, err == nil
}

// jinjaHost is an evaluation as a jinja.Host.
type jinjaHost struct {
	*Evaluation
	// template is the path of the one that is rendered. It is empty for a variable.
	template string
	// loaded are the further templates that have been.
	loaded []*syntax.Template
	// found holds what each name of one has led to.
	found map[string]*syntax.Template
	// depth is that of templates within the lookups of others.
	depth int
	// lazy are the mappings that have not been worked out whole.
	lazy []*lazyMapping
	// asked holds the names that have been looked up.
	asked map[string]bool
	// passedBy is set if a statement has been left unfinished.
	passedBy bool
}

func (h *jinjaHost) PassBy() { h.passedBy = true }

// run does the work on a template, and sees to what is unknown or private.
func (h *jinjaHost) run(t *syntax.Template, work func() (any, error)) (any, error) {
	outer := h.Used
	h.Used = Usage{}
	defer func() { h.Used.Add(outer) }()
	v, err := work()
	if errors.Is(err, value.ErrUnknown) {
		h.mention(t)
		return value.Unknown{}, nil
	}
	if err != nil {
		return nil, h.showable(err)
	}
	text, isText := v.(string)
	if isText && h.template == "" && h.Used.Secret && h.Run != nil {
		h.Run.Conceal(text)
	}
	return v, nil
}

// mention uses what some templates may have passed by, since they have met an unknown value.
// Of a mapping that they have only picked from, the other entries stay unused: those may be other hosts' secrets.
func (h *jinjaHost) mention(top *syntax.Template) {
	for _, t := range append(h.loaded, top) {
		for _, name := range t.Names {
			if h.passedBy && h.At.Vars.Has(name) && !h.asked[name] {
				_ = python.Try(func() { h.Variable(name) }) // Its fault counts only once it is really needed.
			}
		}
		var secrets strings.Builder
		for _, name := range t.Members["secrets"] {
			secrets.WriteString(" secrets." + name)
		}
		h.At.Scope.Mention(h.Evaluation, secrets.String(), t.Members["resources"])
	}
	for _, m := range h.lazy {
		if h.passedBy && (m.listed || !m.picked) {
			_, _ = h.force(m.of, value.AsIs) // So does this one's.
		}
	}
}

// showable takes the reason off an error if that may quote what is private. Its place stays.
func (h *jinjaHost) showable(err error) error {
	undefined, isUndefined := errors.AsType[*python.UndefinedError](err)
	if isUndefined && undefined.Name != "" && h.template != "" && h.MayHint() {
		return fmt.Errorf("%w%s", err, source.DidYouMean(undefined.Name, h.At.Vars.Keys()))
	}
	_, isOfAVariable := errors.AsType[*source.Problem](err)
	hidden := h.whyFailureIsHidden(err)
	if hidden == "" || isUndefined || isOfAVariable {
		return err
	}
	reason := fmt.Errorf("the Jinja failed; the reason is hidden%s", hidden)
	if placed, ok := errors.AsType[*syntax.Error](err); ok {
		return &syntax.Error{Name: placed.Name, Line: placed.Line, Err: reason}
	}
	return reason
}

func (h *jinjaHost) CountTurns(turns int) { python.Check(h.Evaluation.CountTurns(turns)) }

func (h *jinjaHost) CountBytes(bytes int) { python.Check(h.exert(effort{bytes: bytes})) }

// Part matters only in a variable, which may be a path.
func (h *jinjaHost) Part(v any) any {
	if h.template != "" {
		return v
	}
	return h.part(v)
}

// Function gives one of the table that expressions have.
func (h *jinjaHost) Function(name string) python.Func {
	f, known := Functions()[name]
	if !known {
		return nil
	}
	return func(args *python.Args) any {
		given := h.fromPython(python.Tuple(args.Rest())).([]any)
		return h.toPython(python.Must(f.Apply(h.Evaluation, name, given)))
	}
}
