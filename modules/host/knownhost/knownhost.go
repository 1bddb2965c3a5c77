// Package knownhost holds the known_host kind, which manages a server's keys in one of ssh's known_hosts files.
package knownhost

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the known_host kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, fileplan.Step]{
		Info:   modules.Info{Name: "known_host", Schema: schemas.Of("known_host"), Aliases: []string{"known_hosts"}},
		Check:  check,
		Plan:   k.plan,
		Apply:  fileplan.ApplyEach[spec],
		Export: k.export,
	})
}

type kind struct {
	system *tool.System
}

const (
	systemFile = "/etc/ssh/ssh_known_hosts"
	// userFile is where in a home the file is.
	userFile = ".ssh/known_hosts"
)

type spec struct {
	Name  textlist.List `json:"name"`
	Port  int           `json:"port,omitzero"`
	Key   textlist.List `json:"key,omitempty"`
	User  string        `json:"user,omitempty"`
	Path  string        `json:"path,omitempty"`
	Hash  bool          `json:"hash,omitzero"`
	State modules.State `json:"state,omitempty"`
}

type (
	item  = modules.Item[spec, fileplan.Step]
	batch = modules.Batch[spec, fileplan.Step]
)

// object names the file in the graph. Only the user database knows a user's.
func (s *spec) object() string {
	if s.User != "" {
		return "known_hosts:" + s.User
	}
	return fileplan.Key(cmp.Or(s.Path, systemFile))
}

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Object: s.object(), Shared: true, Absent: s.State.Absent()}
	c.Joins = string(cmp.Or(s.State, "present"))
	if s.User != "" {
		accounts.CheckName(&c, "user", s.User)
		usualFile := fileplan.Key(accounts.UsualHome(s.User) + "/" + userFile)
		c.Needs = []string{"user:" + s.User}
		c.Prefers = []string{usualFile}
		c.Spares = []string{usualFile}
	}
	if s.Key == nil && !c.Absent && !it.Waits("key") {
		c.Refuse("name", `"key" is required`)
	}
	_, _, err := s.parse()
	if err != nil {
		c.Problems = append(c.Problems, *modules.AsFailure(err))
	}
	return c
}

var namePattern = tool.Pattern(`^([\w*?:][\w.*?:%-]*|\[[\w.*?:%-]+\]:[1-9]\d{0,4})$`)

// parse gives the names as ssh looks them up, and the keys.
func (s *spec) parse() (names []string, keys []entry, err error) {
	for name := range strings.SplitSeq(strings.Join(s.Name, ","), ",") {
		name = strings.ToLower(strings.TrimSpace(name))
		hasPort := strings.HasPrefix(name, "[")
		hasBarePort := !hasPort && strings.Count(name, ":") == 1
		switch {
		case !namePattern().MatchString(name) || hasBarePort:
			return nil, nil, modules.Fail("name", "%q is not the name or the address of a server; a port goes in `port`", name)
		case hasPort && s.Port != 0:
			return nil, nil, modules.Fail("port", "%s has a port already", name)
		case s.Hash && isPattern(name):
			return nil, nil, modules.Fail("hash", "ssh cannot match the pattern %s once it is hashed", name)
		case hasPort && strings.HasSuffix(name, "]:22"):
			name = strings.TrimSuffix(name[1:], "]:22")
		case s.Port != 0 && s.Port != 22:
			name = fmt.Sprintf("[%s]:%d", name, s.Port)
		}
		names = lists.AppendNew(names, name)
	}
	keys, err = s.parseKeys(names)
	return names, keys, err
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?") }

func (s *spec) parseKeys(names []string) ([]entry, error) {
	var keys []entry
	for i, line := range strings.Split(strings.Join(s.Key, "\n"), "\n") {
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		if line == "" || line[0] == '#' {
			continue
		}
		e, isKey := parseDeclared(line)
		switch {
		case !isKey || !tool.OneLine(line):
			return nil, modules.Fail("key", "line %d is not a whole public key, such as one that ssh-keyscan prints; "+
				"for a file's, write ${{ readFile('PATH') }}", i+1)
		case e.hosts != "" && !slices.ContainsFunc(names, e.names):
			return nil, modules.Fail("key", "line %d is a key of %s, not of %s; check `name` and `port`", i+1, e.hosts, names[0])
		}
		if !slices.ContainsFunc(keys, e.sameKey) {
			keys = append(keys, e)
		}
	}
	// An empty file or variable must not pass for the wish to remove all keys.
	if keys == nil && s.Key != nil {
		return nil, modules.Fail("key", "the text holds no key")
	}
	return keys, nil
}
