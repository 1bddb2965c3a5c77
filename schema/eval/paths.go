package eval

import (
	"errors"
	"path/filepath"

	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// An absolute path is asked of the managed host, as a fact is. A relative one lies beside the state, and what it finds travels with that.

func (e *Evaluation) askHost(fact string) (any, error) {
	e.Used.Facts = true
	v, found, err := e.At.Scope.Facts().Get(fact)
	if !found {
		return nil, errors.New("there is no host to look at here")
	}
	return v, err
}

func exists(e *Evaluation, path any) (any, error) {
	given, err := value.Text(path)
	if err != nil {
		return nil, err
	}
	if source.IsAnchored(given) {
		return e.askHost(facts.Exists + given)
	}
	resolved, err := e.At.File.Resolve(given)
	if err != nil {
		return nil, err
	}
	found, err := facts.PathExists(resolved)
	if found {
		e.At.Scope.NoteFile(resolved)
	}
	return found, err
}

// glob gives relative paths for a relative pattern.
func glob(e *Evaluation, pattern any) (any, error) {
	given, err := value.Text(pattern)
	if err != nil {
		return nil, err
	}
	if source.IsAnchored(given) {
		return e.askHost(facts.Glob + given)
	}
	resolved, err := e.At.File.ResolveGlob(given)
	if err != nil {
		return nil, err
	}
	paths, err := facts.Matches(resolved)
	found := []any{}
	for _, path := range paths {
		e.At.Scope.NoteFile(path)
		relative, _ := filepath.Rel(e.At.File.Dir, path) // Both are absolute.
		found = append(found, relative)
	}
	return found, err
}
