package library

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"path"
	"regexp"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// Manager is a language's package manager.
type Manager struct {
	// Name is that of the kind, and of the program.
	Name   string
	Schema func() jsontext.Value
	// Packages are the distribution's that bring the program.
	Packages []string
	// Manifests are the files of a project that say what it needs.
	Manifests []string
	// Separator comes between a package's name and its versions.
	Separator string
	// Check refuses a package's name or versions.
	Check func(r Request) error
	// Folders gives the paths that an install may change.
	Folders func(s *Spec) []string
	// Read gives what is installed.
	Read func(ctx context.Context, d *Draft) (Installed, error)
	// Plan adds the changes, and the commands that make them.
	Plan func(ctx context.Context, d *Draft) error
	// Settings gives the program's environment, in which other users cannot read a password.
	Settings func(s *Spec) []string
	// Reason finds in the standard error of a failed run, as its first group, the line that says why.
	Reason func() *regexp.Regexp
}

// Installed holds the copies of each package, with the one that is in use first.
type Installed map[string][]Copy

// Spec has the fields of all these kinds. A kind's schema says which of them it takes.
type Spec struct {
	Name          textlist.List `json:"name,omitzero"`
	Version       string        `json:"version,omitempty"`
	Path          string        `json:"path,omitempty"`
	User          string        `json:"user,omitempty"`
	State         modules.State `json:"state,omitempty"`
	Registry      string        `json:"registry,omitempty"`
	Program       string        `json:"program,omitempty"`
	Dev           bool          `json:"dev,omitzero"`
	IgnoreScripts bool          `json:"ignore_scripts,omitzero"`
}

// Request is a package, and the versions that will do. Those are empty for any.
type Request struct{ Name, Versions string }

// step holds the arguments of each run of the program.
type step struct {
	Runs [][]string `json:"runs"`
}

type (
	item  = modules.Item[Spec, step]
	batch = modules.Batch[Spec, step]
)

type kind struct {
	Manager
	system *tool.System
}

// Kind makes a manager's kind. A prune only names a package, since others may need it.
func Kind(system *tool.System, m Manager) modules.Kind {
	k := kind{Manager: m, system: system}
	return modules.Define(modules.Definition[Spec, step]{
		Info:   modules.Info{Name: m.Name, Schema: m.Schema, Aliases: []string{m.Name + ".installed"}, Prune: modules.PruneNames},
		Check:  k.check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

func (m *Manager) requests(s *Spec) []Request {
	var all []Request
	for _, text := range s.Name {
		r := Request{Name: text, Versions: s.Version}
		// A name of npm's may start with the separator.
		at := strings.LastIndex(text, m.Separator)
		if at > 0 {
			r = Request{Name: text[:at], Versions: text[at+len(m.Separator):]}
		}
		all = append(all, r)
	}
	return all
}

// keys gives the function for the keys of a spec's packages.
func (m *Manager) keys(s *Spec) func(name string) string {
	place := "for the system"
	switch {
	case s.Path != "":
		place = "in " + s.Path
	case s.User != "":
		place = "of " + s.User
	}
	if s.Program != "" && s.Path == "" {
		place += " by " + s.Program
	}
	return func(name string) string { return m.Name + ":" + name + " " + place }
}

func (k kind) check(it *item) modules.Checked {
	s := &it.Spec
	// A package's own scripts may do more than this shows.
	c := modules.Checked{Absent: s.State.Absent(), Barrier: modules.Host, Affects: &modules.Extent{}}
	for _, folder := range k.Folders(s) {
		c.Affects.Keys = append(c.Affects.Keys, fileplan.Key(folder))
	}
	for _, name := range k.Packages {
		c.Prefers = append(c.Prefers, "package:"+name)
	}
	if s.User != "" {
		c.Needs = []string{"user:" + s.User}
	}
	for _, needed := range []string{s.Path, s.Program} {
		if needed != "" {
			tool.PreferPath(&c, needed)
		}
	}
	if s.Path != "" {
		for _, file := range k.Manifests {
			tool.PreferPath(&c, path.Join(s.Path, file))
		}
	}
	var names []string
	for _, r := range k.requests(s) {
		if err := k.Check(r); err != nil {
			c.Refuse("name", "%v", err)
		}
		names = append(names, r.Name)
	}
	isOnePlainName := len(names) == 1 && names[0] == s.Name[0]
	switch {
	case s.Version != "" && !isOnePlainName:
		c.Refuse("version", "`version` is for one plain name; pin several as NAME%sVERSION", k.Separator)
	case s.Path == "/":
		c.Refuse("path", "a project needs a folder of its own")
	case names == nil && s.Path == "":
		c.Refuse("", "it needs a `name`, or the `path` of a project")
	case names == nil && c.Absent:
		c.Refuse("state", "name the packages to remove")
	case names == nil:
		// Its packages are the project's, which leaves nothing to prune.
		c.Object = k.keys(s)("dependencies")
		c.Shared = true
	}
	Claim(&c, k.keys(s), names)
	return c
}

// command prepares a run of the program, as the spec's user.
func (m *Manager) command(ctx context.Context, view *tool.View, s *Spec, arguments []string) (proc.Command, error) {
	command := proc.Command{Argv: append([]string{cmp.Or(s.Program, m.Name)}, arguments...), Dir: "/"}
	if s.Path != "" {
		command.Dir = view.System.Path(s.Path)
	}
	if m.Settings != nil {
		command.Env = m.Settings(s)
	}
	err := RunAs(ctx, view.Accounts, s.User, &command)
	return command, err
}

// run runs the program, which must succeed, and gives what it has printed.
func (m *Manager) run(ctx context.Context, view *tool.View, s *Spec, arguments []string) (string, error) {
	command, err := m.command(ctx, view, s, arguments)
	if err != nil {
		return "", modules.Untouched(err)
	}
	result, err := view.System.Try(ctx, command)
	if err != nil || result.ExitCode == 0 {
		return string(result.Stdout), err
	}
	failure := tool.Failed(m.Name, result)
	reason := m.Reason().FindStringSubmatch(string(result.Stderr))
	if reason != nil {
		failure.Message = m.Name + ": " + reason[1]
	}
	return "", failure
}

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		view := k.system.View(b.Env)
		for _, arguments := range it.Step.Runs {
			s.Do(func() error {
				_, err := k.run(ctx, view, &it.Spec, arguments)
				return err
			})
		}
	})
}
