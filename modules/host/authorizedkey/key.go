// Package authorizedkey holds the authorized_key kind, which manages keys in a user's ~/.ssh/authorized_keys.
package authorizedkey

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the authorized_key kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, fileplan.Step]{
		Info:   modules.Info{Name: "authorized_key", Schema: schemas.Of("authorized_key")},
		Check:  check,
		Plan:   k.plan,
		Apply:  fileplan.ApplyEach[spec],
		Export: k.export,
	})
}

type kind struct {
	system *tool.System
}

type spec struct {
	User      string         `json:"user"`
	State     modules.State  `json:"state,omitempty"`
	Key       textlist.List  `json:"key"`
	Options   *textlist.List `json:"options,omitzero"`
	Exclusive bool           `json:"exclusive,omitzero"`
}

type (
	item  = modules.Item[spec, fileplan.Step]
	batch = modules.Batch[spec, fileplan.Step]
)

// fileObject names a user's file in the graph.
func fileObject(user string) string { return "authorized_keys:" + user }

// keyObjectPrefix, followed by a fingerprint, names one key of a user in the graph.
func keyObjectPrefix(user string) string { return "authorized_key:" + user + " " }

func check(it *item) modules.Checked {
	s := &it.Spec
	usualFile := fileplan.Key(accounts.UsualHome(s.User) + "/" + keyFile)
	c := modules.Checked{
		Object:  fileObject(s.User),
		Shared:  true,
		Absent:  s.State.Absent(),
		Needs:   []string{"user:" + s.User},
		Prefers: []string{usualFile},
		Spares:  []string{usualFile},
		Surveys: keyObjectPrefix(s.User),
		Purges:  s.Exclusive,
	}
	accounts.CheckName(&c, "user", s.User)
	entries, err := s.entries()
	if err != nil {
		c.Problems = append(c.Problems, *modules.AsFailure(err))
	}
	for _, e := range entries {
		c.Provides = append(c.Provides, keyObjectPrefix(s.User)+e.fingerprint)
	}
	if s.Exclusive && c.Absent {
		c.Refuse("exclusive", "`exclusive` cannot go with `state: absent`; to remove all keys, give `key: []`")
	}
	return c
}

// entries parses the declared keys. Each is text in the format of authorized_keys, so it may hold several, and comments.
func (s *spec) entries() ([]entry, error) {
	options, err := s.renderedOptions()
	if err != nil {
		return nil, modules.Fail("options", "%v", err)
	}
	var entries []entry
	for i, text := range s.Key {
		lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
		for j, line := range lines {
			if isBlankOrComment(line) {
				continue
			}
			where := fmt.Sprintf("key %d", i+1)
			if len(lines) > 1 {
				where = fmt.Sprintf("line %d of %s", j+1, where)
			}
			e, err := s.parseDeclared(line, where)
			if err != nil {
				return nil, err
			}
			e.options += options // Only one of the two can be there.
			entries = append(entries, e)
		}
	}
	// An empty file or variable must not pass for the wish to have no keys.
	if len(entries) == 0 && len(s.Key) > 0 {
		return nil, modules.Fail("key", "the text holds no key; if none is meant, write `key: []`")
	}
	return entries, nil
}

// renderedOptions gives `options` as they go in front of a key.
func (s *spec) renderedOptions() (string, error) {
	if s.Options == nil {
		return "", nil
	}
	options, err := renderOptions(*s.Options)
	if err != nil {
		return "", err
	}
	return options, checkOptions(options)
}

// parseDeclared reads one line of a spec. where says which, for a failure.
func (s *spec) parseDeclared(line, where string) (entry, error) {
	e, isKey := parseEntry(line)
	switch {
	case !tool.OneLine(strings.TrimSpace(line)):
		return entry{}, modules.Fail("key", "%s holds a control character", where)
	case !isKey:
		return entry{}, modules.Fail("key", "%s is not a whole public key, such as the line in id_ed25519.pub; "+
			"for a file's, write ${{ readFile('PATH') }}", where)
	case e.options != "" && s.Options != nil:
		return entry{}, modules.Fail("options", "%s has options in front of it already", where)
	}
	if err := checkOptions(e.options); err != nil && !s.State.Absent() {
		return entry{}, modules.Fail("key", "%s: %v", where, err)
	}
	return e, nil
}
