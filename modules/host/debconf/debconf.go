// Package debconf holds the debconf kind, which answers the questions of Debian's packages ahead of their install.
package debconf

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the debconf kind. A prune leaves answers alone, since the package has taken them over.
func Kind(system *tool.System) modules.Kind {
	k := &kind{system: system}
	return modules.Define(modules.Definition[spec, step]{
		Info:   modules.Info{Name: "debconf", Schema: schemas.Of("debconf"), Aliases: []string{"debconf.set"}},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct {
	system *tool.System
	// writing lets one call change the database at a time. debconf fails at its own lock, and does not wait.
	writing sync.Mutex
}

// keyOf is the key of a question.
func keyOf(question string) string { return "debconf:" + question }

// answersKey is provided by each answer for a package, and is what that package comes after.
func answersKey(name string) string { return "debconf:for " + name }

type spec struct {
	Package  string        `json:"package"`
	Question string        `json:"question"`
	State    modules.State `json:"state,omitempty"`
	Type     string        `json:"type,omitempty"`
	Value    textlist.List `json:"value,omitzero"`
	Seen     *bool         `json:"seen,omitzero"`
	Once     *bool         `json:"once,omitzero"`
}

func (s *spec) value() string    { return strings.Join(s.Value, ", ") }
func (s *spec) isPassword() bool { return s.Type == "password" }
func (s *spec) isSeen() bool     { return !tool.IsFalse(s.Seen) }

func (s *spec) isOnce() bool {
	if s.Once == nil {
		return s.isPassword()
	}
	return *s.Once
}

// step is empty, since the spec says all, and a password is not to be copied.
type step struct{}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

var (
	packagePattern  = tool.Pattern(`^[a-z0-9][a-z0-9+.:-]*$`)
	questionPattern = tool.Pattern(`^\w[\w+./:@-]*$`)
)

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Object: keyOf(s.Question), Absent: s.State.Absent()}
	switch {
	case !packagePattern().MatchString(s.Package):
		c.Refuse("package", "%q is not the name of a package", s.Package)
	case !questionPattern().MatchString(s.Question):
		c.Refuse("question", "%q is not the name of a question, such as postfix/mailname", s.Question)
	case c.Absent:
		return c
	case s.Type == "" && !it.Waits("type"):
		c.Refuse("question", `"type" is required`)
	case it.Waits("value") || it.Waits("type"):
	case s.Value == nil:
		c.Refuse("question", `"value" is required`)
	default:
		checkValue(&c, s)
	}
	c.Provides = []string{answersKey(s.Package)}
	return c
}

// checkValue never shows the value, which may be a password.
func checkValue(c *modules.Checked, s *spec) {
	value := s.value()
	switch {
	case len(s.Value) != 1 && s.Type != "multiselect":
		c.Refuse("value", "only a multiselect takes a list")
	case !tool.OneLine(value):
		c.Refuse("value", "the value must be one line; if it is read from a file, trim its line ending")
	case strings.Contains(value, `\n`) || strings.HasSuffix(value, `\`):
		c.Refuse("value", "debconf cannot keep a value that has a backslash before an n, or at its end")
	case s.Type == "boolean" && !slices.Contains([]string{"true", "false"}, value):
		c.Refuse("value", "a boolean is true or false")
	}
}

// apply gives all the answers to one process, on its standard input.
func (k *kind) apply(ctx context.Context, b batch) []modules.Result {
	ctx, cancel := b.Limit(ctx, modules.ApplyLimit)
	defer cancel()
	k.writing.Lock()
	defer k.writing.Unlock()
	var answers strings.Builder
	results := make([]modules.Result, len(b.Items))
	for i, it := range b.Items {
		s := &it.Spec
		if s.State.Absent() {
			results[i].Error = k.feed(ctx, "UNREGISTER "+s.Question+"\n", "debconf-communicate", s.Package)
			continue
		}
		fmt.Fprintf(&answers, "%s %s %s %s\n", s.Package, s.Question, s.Type, s.value())
		fmt.Fprintf(&answers, "%s %s seen %t\n", s.Package, s.Question, s.isSeen())
	}
	if answers.Len() == 0 {
		return results
	}
	failure := k.feed(ctx, answers.String(), "debconf-set-selections")
	for i, it := range b.Items {
		if failure != nil && !it.Spec.State.Absent() {
			results[i].Error = new(*failure)
		}
	}
	return results
}

func (k *kind) feed(ctx context.Context, input string, argv ...string) *modules.Failure {
	// With DEBCONF_DEBUG it would print the answers.
	command := proc.Command{Argv: argv, Stdin: []byte(input), Env: []string{"DEBCONF_DEBUG="}}
	_, err := k.system.RunExplained(ctx, argv[0], command)
	return modules.AsFailure(err)
}
