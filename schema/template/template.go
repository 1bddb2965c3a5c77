// Package template renders Go templates with the names, values and functions of expressions.
package template

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	gotemplate "text/template"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/value"
)

// Template is a parsed file. It renders for one evaluation at a time.
type Template struct {
	path, text string
	// onlySubstitutes is set if the template does nothing but print fields. Then parsed is made only if that fails.
	onlySubstitutes bool
	parsed          *gotemplate.Template
	// mentions are the ids that it looks up in `resources`, on any branch.
	mentions []string
	// running is the evaluation that the template's functions serve.
	running *eval.Evaluation
}

const syntaxHint = "a template has Go's syntax, as in {{ .vars.NAME }} and {{ if .vars.NAME }}…{{ end }}, unless its name ends in .j2"

// Parse reads the text of the file at path.
func Parse(path, text string) (*Template, error) {
	if err := checkNotJinja(path, text); err != nil {
		return nil, err
	}
	t := &Template{path: path, text: text, onlySubstitutes: onlySubstitutes(text)}
	if t.onlySubstitutes {
		return t, nil
	}
	if err := t.parse(); err != nil {
		return nil, err
	}
	return t, nil
}

// parse readies the template for the library to run.
func (t *Template) parse() error {
	parsed, err := gotemplate.New(t.path).Funcs(t.functions()).Parse(t.text)
	if err != nil {
		return fmt.Errorf("%w; %s", causeOf(err), syntaxHint)
	}
	t.parsed = parsed.Funcs(t.rewritersFunctions())
	t.mentions = rewrite(parsed)
	return nil
}

// Render gives the text, or value.Unknown.
func (t *Template) Render(e *eval.Evaluation) (any, error) {
	t.running = e
	if t.onlySubstitutes {
		text, isDone := t.substitute()
		if isDone {
			return text, nil
		}
	}
	if t.parsed == nil {
		if err := t.parse(); err != nil {
			return nil, err
		}
	}
	var out eval.Buffer
	err := t.parsed.Execute(&out, dot{})
	printedUnknown := err == nil && strings.Contains(out.String(), unknownMark)
	if printedUnknown || errors.Is(err, value.ErrUnknown) {
		e.At.Scope.Mention(e, t.text, t.mentions)
		return value.Unknown{}, nil
	}
	if err != nil {
		return nil, causeOf(err)
	}
	return out.String(), nil
}

// dot holds the top-level names.
type dot struct{}

func (dot) Keys() []string { return eval.Names }

func (dot) Get(e *eval.Evaluation, name string) (any, bool, error) {
	v, err := e.Name(name, false)
	return v, true, err
}

// causeOf keeps the template's line and the cause, and drops the rewritten source. The library gives those only in its message.
func causeOf(err error) error {
	message := strings.TrimPrefix(err.Error(), "template: ")
	place, rest, whileRunning := strings.Cut(message, ": executing ")
	if !whileRunning {
		return errors.New(message)
	}
	_, cause, _ := strings.Cut(rest, ">: ")
	call, reason, _ := strings.Cut(cause, ": ")
	if strings.HasPrefix(call, "error calling _") {
		cause = reason
	}
	return fmt.Errorf("%s: %s", place, cause)
}

var jinjaTag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{%[-+]?\s*(if|for|set|include|extends|block|macro|raw|import|from|filter|call|with)[\s%-]|^#jinja2:`)
})

// checkNotJinja refuses a template that was written for Jinja.
func checkNotJinja(path, text string) error {
	if !strings.Contains(text, "{%") && !strings.HasPrefix(text, "#jinja2:") {
		return nil
	}
	tag := jinjaTag().FindStringIndex(text)
	if tag == nil {
		return nil
	}
	line := 1 + strings.Count(text[:tag[0]], "\n")
	return fmt.Errorf(`%s:%d: this is a tag of Jinja; %s. To print the tag as it is, start it with {{ "{%%" }}`, path, line, syntaxHint)
}
