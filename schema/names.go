package schema

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

var rootNames = []string{"vars", "secrets", "facts", "env", "each", "resources"}

// name is the value of a top-level name in an expression or a template.
func (e *evaluation) name(name string, lenient bool) (any, error) {
	switch name {
	case "vars":
		return e.at.scope, nil
	case "secrets":
		return secretSet(e.doc.secrets), nil
	case "facts":
		return &e.doc.facts, nil
	case "env":
		return e.doc.env, nil
	case "resources":
		return resourceSet{e.doc, e.at.scope}, nil
	case "each":
		if e.at.each != nil {
			return e.at.each, nil
		}
		if lenient {
			return nil, nil
		}
		return nil, errors.New("each is defined only under for_each")
	}
	hint := DidYouMean(name, rootNames)
	if slices.Contains(e.at.scope.keys(), name) {
		hint = fmt.Sprintf(" (did you mean vars.%s?)", name)
	}
	if hint == "" && lenient {
		return nil, nil
	}
	if hint == "" {
		hint = "; the names are " + strings.Join(rootNames, ", ")
	}
	return nil, fmt.Errorf("%s is not defined%s", name, hint)
}

// environment is `env`: the given variables, or if there are none this process's.
type environment map[string]string

func (given environment) keys() []string {
	if given != nil {
		return sortedKeys(given)
	}
	var names []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func (given environment) get(e *evaluation, key string) (any, bool, error) {
	value, ok := given[key]
	if given == nil {
		value, ok = os.LookupEnv(key)
	}
	if ok {
		e.doc.Env[key] = value
		e.drawOn(origin{way: byEnv, name: key})
	}
	return value, ok, nil
}

// inputError is a failure to obtain a secret or an output. It holds no value, so it may be shown.
type inputError struct{ error }

type secretSet map[string]*Secret

func (s secretSet) keys() []string { return slices.Sorted(maps.Keys(s)) }

func (s secretSet) get(e *evaluation, name string) (any, bool, error) {
	secret := s[name]
	if secret == nil {
		return nil, false, nil
	}
	e.add(usage{late: true, secret: true})
	e.drawOn(origin{way: bySecret, name: name})
	if secret.Used = true; e.inputs == nil {
		return unknown{}, true, nil
	}
	value, known, err := e.inputs.Secret(secret)
	if err != nil {
		return nil, true, &inputError{err}
	}
	if !known {
		return unknown{}, true, nil
	}
	return value, true, nil
}

// read is the use of a resource's output. The output is empty if the resource was only named.
type read struct {
	from   *Resource
	output string
	file   *file
	node   *yaml.Node
}

// mention notes resources that an unfinished evaluation may still come to read.
func (e *evaluation) mention(ids []string) {
	for _, id := range ids {
		if t := e.doc.lookup(e.at.scope, id); t != nil {
			for _, r := range t.members {
				e.reads = append(e.reads, read{from: r, file: e.at.file, node: e.node})
			}
		}
	}
}

// resourceSet is `resources`, as seen from one scope.
type resourceSet struct {
	doc   *Document
	scope *scope
}

func (s resourceSet) keys() []string {
	var ids []string
	for id, t := range s.doc.targets {
		if len(t.members) > 0 {
			ids = append(ids, strings.TrimPrefix(id, s.scope.prefix))
		}
	}
	slices.Sort(ids)
	return ids
}

func (s resourceSet) get(e *evaluation, id string) (any, bool, error) {
	if !s.doc.enumerated {
		e.late = true
		return unknown{}, true, nil
	}
	t := s.doc.lookup(s.scope, id)
	switch {
	case t == nil || t.byKey == nil && len(t.members) == 0:
		return nil, false, nil
	case t.byKey != nil:
		return t, true, nil
	}
	return outputSet{t.members[0]}, true, nil
}

func (s resourceSet) whyMissing(id string) error {
	if s.doc.lookup(s.scope, id) == nil {
		return nil
	}
	return fmt.Errorf("%s is left out by its `when`, so it has no outputs; give a default with ??", id)
}

// keys and get make the id of a for_each resource a mapping from key to outputs.
func (t *target) keys() []string { return t.order }

func (t *target) get(_ *evaluation, key string) (any, bool, error) {
	r := t.byKey[key]
	return outputSet{r}, r != nil, nil
}

type outputSet struct{ from *Resource }

func (o outputSet) keys() []string {
	if o.from.kind == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(o.from.kind.Shape.Outputs))
}

func (o outputSet) get(e *evaluation, name string) (any, bool, error) {
	if k := o.from.kind; k != nil && k.Shape.Outputs[name] == "" && k.Shape.Outputs["*"] == "" {
		return nil, false, nil
	}
	e.late = true
	if e.inputs == nil {
		e.reads = append(e.reads, read{o.from, name, e.at.file, e.node})
		return unknown{}, true, nil
	}
	out, err := e.inputs.Output(o.from, name)
	switch {
	case err != nil:
		return nil, true, &inputError{err}
	case out.Pending:
		return unknown{}, true, nil
	case out.Value == nil:
		return nil, false, nil
	}
	if out.Sensitive {
		e.secret = true
		e.drawOn(origin{way: byOutput, name: o.from.ID})
	}
	value, err := decodeJSON(out.Value)
	return value, true, err
}

func (o outputSet) whyMissing(name string) error {
	switch keys := o.keys(); {
	case len(keys) == 0:
		return fmt.Errorf("%s is a %s, which has no outputs", o.from.ID, o.from.Kind)
	case slices.Contains(keys, name):
		return &inputError{fmt.Errorf("%s has no %s in this run, and none is remembered from an earlier one; give a default with ??", o.from.ID, name)}
	}
	return nil
}
