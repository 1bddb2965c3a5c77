package eval

import (
	"errors"
	"fmt"

	"github.com/expr-lang/expr/builtin"
	exprcompiler "github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	exprfile "github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// program is a compiled expression.
type program struct {
	code *vm.Program
	// mentions are the ids that it looks up in `resources` by a constant, on any branch.
	mentions []string
}

// compiler compiles each expression once.
type compiler struct {
	functions map[string]Function
	config    conf.Config
	programs  map[string]*program
}

func newCompiler() *compiler {
	c := &compiler{functions: Functions(), programs: map[string]*program{}}
	c.config.Functions = conf.FunctionsTable{}
	for _, table := range []map[string]Function{c.functions, primitives()} {
		for name, f := range table {
			// The rewriter gives each call the evaluation as its first argument.
			call := func(args ...any) (any, error) { return f.Apply(args[0].(*Evaluation), name, args[1:]) }
			c.config.Functions[name] = &builtin.Function{Name: name, Func: call}
		}
	}
	return c
}

func (c *compiler) compile(text string) (*program, error) {
	if p, ok := c.programs[text]; ok {
		return p, nil
	}
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	mentions, err := rewrite(&tree.Node, c.functions)
	if err != nil {
		return nil, err
	}
	code, err := exprcompiler.Compile(tree, &c.config)
	if err != nil {
		return nil, err
	}
	p := &program{code: code, mentions: mentions}
	c.programs[text] = p
	return p, nil
}

// expression evaluates the text of one ${{ … }}.
func (e *Evaluation) expression(text string) (v any, err error) {
	if e.compiler == nil {
		e.compiler = newCompiler()
	}
	p, err := e.compiler.compile(text)
	if err != nil {
		return nil, fmt.Errorf("in ${{ %s }}: %w", text, causeOf(err))
	}
	outer := e.Used
	e.Used = Usage{}
	v, err = e.runProgram(p, text)
	e.Used.Add(outer)
	return v, err
}

// runProgram expects Used to be that of this expression alone.
func (e *Evaluation) runProgram(p *program, text string) (any, error) {
	v, err := vm.Run(p.code, e)
	if err != nil {
		err = causeOf(err)
	}
	v = value.Native(v)
	if errors.Is(err, value.ErrUnknown) || value.IsUnknown(v) {
		e.At.Scope.Mention(e, text, p.mentions)
		return value.Unknown{}, nil
	}
	if err != nil {
		return nil, e.showable(err, "${{ "+text+" }}")
	}
	s, isText := v.(string)
	if isText && e.Used.Secret && e.Run != nil {
		e.Run.Conceal(s)
	}
	return v, nil
}

// showable words the failure of an expression, without a reason that may quote what is private.
func (e *Evaluation) showable(err error, written string) error {
	if problem, ok := errors.AsType[*source.Problem](err); ok {
		return problem
	}
	hidden := e.whyFailureIsHidden(err)
	if hidden != "" {
		return fmt.Errorf("%s failed; the reason is hidden%s", written, hidden)
	}
	return fmt.Errorf("in %s: %w", written, err)
}

// whyFailureIsHidden is empty if an error of the work that Used is of may be shown.
func (e *Evaluation) whyFailureIsHidden(err error) string {
	_, holdsNoValue := errors.AsType[*InputError](err)
	hidden := e.At.Scope.WhyHidden(e.Used.Origins)
	switch {
	case holdsNoValue:
	case e.Used.Secret && e.Run != nil:
		return " because it may hold a secret"
	case !e.Used.Secret && hidden != "":
		return ", since " + hidden
	}
	return ""
}

// causeOf takes the library's excerpt off one of its errors, since that shows the rewritten expression.
func causeOf(err error) error {
	located, ok := errors.AsType[*exprfile.Error](err)
	switch {
	case !ok:
		return err
	case located.Message == "memory budget exceeded": // the library exports no error for it
		return errors.New("it makes more than 1,000,000 items or characters, which is the limit")
	case located.Prev != nil:
		return located.Prev
	}
	return errors.New(located.Message)
}
