package eval

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// Names are the top-level names of expressions and templates.
var Names = []string{"vars", "secrets", "facts", "env", "each", "resources", "inventory"}

// Name gives the value of a top-level name. With lenient, one that is plainly no slip is null.
func (e *Evaluation) Name(name string, lenient bool) (any, error) {
	switch name {
	case "vars":
		return e.At.Vars, nil
	case "facts":
		return factMapping{}, nil
	case "env":
		return environment{given: e.Env}, nil
	case "each":
		return e.each(lenient)
	}
	m := e.At.Scope.Lookup(name)
	if m != nil {
		return m, nil
	}
	hint := source.DidYouMean(name, Names)
	if e.At.Vars.Has(name) {
		hint = fmt.Sprintf(" (did you mean vars.%s?)", name)
	}
	if hint == "" && lenient {
		return nil, nil
	}
	if hint == "" {
		hint = "; the names are " + strings.Join(Names, ", ")
	}
	return nil, fmt.Errorf("%s is not defined%s", name, hint)
}

func (e *Evaluation) each(lenient bool) (any, error) {
	switch {
	case e.At.Each != nil:
		return e.At.Each, nil
	case lenient:
		return nil, nil
	}
	return nil, errors.New("each is defined only under for_each")
}

// factMapping is `facts`.
type factMapping struct{}

func (factMapping) Keys() []string { return facts.Names() }

func (factMapping) Get(e *Evaluation, name string) (any, bool, error) {
	e.Used.Facts = true
	return e.At.Scope.Facts().Get(name)
}

// environment is `env`: the given variables, or if there are none this process's.
type environment struct{ given map[string]string }

func (env environment) Keys() []string {
	if env.given != nil {
		return slices.Sorted(maps.Keys(env.given))
	}
	var names []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func (env environment) Get(e *Evaluation, name string) (any, bool, error) {
	text, found := env.given[name]
	if env.given == nil {
		text, found = os.LookupEnv(name)
	}
	if found {
		e.EnvRead[name] = text
		e.NoteOrigin(ByEnv, name)
	}
	return text, found, nil
}

var mention = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(vars|secrets)\??(?:\.|\[["']| ")([\w-]+)`)
})

// Mentioned lists the keys that an expression or a template spells out after "vars" or "secrets", without evaluating it.
func Mentioned(name, text string) []string {
	var keys []string
	for {
		m := mention().FindStringSubmatchIndex(text)
		if m == nil {
			return keys
		}
		if text[m[2]:m[3]] == name {
			keys = append(keys, text[m[4]:m[5]])
			text = text[m[1]:]
		} else {
			text = text[m[3]:] // its key may be the name that is sought
		}
	}
}

// jinjaName matches {{ NAME.MORE }}, or its start if a filter follows.
var jinjaName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[^$])(\{\{ ?([a-zA-Z_]\w*)([\w.]*) ?(?:\||\}\}))`)
})

// namesInJinja gives ours for the names that are meant to be replaced, whatever the variables are.
var namesInJinja = map[string]string{"item": "each.value", "vars": "vars", "each": "each"}

// CheckJinja refuses {{ NAME }} where NAME is one that the author can only have meant to be replaced.
// It serves variables and the names of objects. Content is spared, since it may well be another program's template.
func (e *Evaluation) CheckJinja(n *yaml.Node) error {
	f := e.At.File
	if !source.MayHoldJinja(n) || f.Role.TakesJinja() {
		return nil
	}
	for _, m := range jinjaName().FindAllStringSubmatch(n.Value, -1) {
		written, name, more := m[1], m[2], m[3]
		ours := namesInJinja[name]
		if e.At.Vars.Has(name) {
			ours = "vars." + name
		}
		if ours != "" {
			return f.Problem(n, "%s would stay as it is; write ${{ %s }}, or for the braces themselves ${{ '{{' }}", written, ours+more)
		}
	}
	return nil
}
