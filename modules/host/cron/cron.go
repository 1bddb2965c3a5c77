// Package cron holds the cron kind, which manages one job as a file in /etc/cron.d.
package cron

import (
	"cmp"
	_ "embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the cron kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, fileplan.Step]{
		Info: modules.Info{
			Name:   "cron",
			Schema: schemas.Of("cron"),
			Prune:  modules.PruneDeletes,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  fileplan.ApplyEach[spec],
		Export: k.export,
	})
}

type kind struct {
	system *tool.System
}

type (
	item  = modules.Item[spec, fileplan.Step]
	batch = modules.Batch[spec, fileplan.Step]
)

const jobDir = "/etc/cron.d/"

type spec struct {
	Name     string            `json:"name"`
	State    modules.State     `json:"state,omitempty"`
	Schedule string            `json:"schedule,omitempty"`
	Command  shellLine         `json:"command,omitempty"`
	User     string            `json:"user,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
}

func (s *spec) path() string { return jobDir + s.Name }

func (s *spec) job() job {
	return job{
		schedule: singleSpaced(s.Schedule),
		user:     cmp.Or(s.User, "root"),
		command:  string(s.Command),
		env:      s.Env,
	}
}

// jobOf gives the job to write. If a secret went into it, that may be in its command.
func jobOf(it *item) job {
	if it.Secret {
		return it.Spec.job().concealed(it.Spec.Name)
	}
	return it.Spec.job()
}

// shellLine is a command for the shell. In a spec it may also be a list of a program and its arguments.
type shellLine string

func (l *shellLine) UnmarshalJSON(data []byte) error {
	var words textlist.List
	if err := json.Unmarshal(data, &words); err != nil {
		return err
	}
	if jsontext.Value(data).Kind() == '"' {
		*l = shellLine(strings.TrimSpace(words[0]))
	} else {
		*l = shellLine(proc.ShellLine(words...))
	}
	return nil
}

var namePattern = tool.Pattern(`^\w[\w-]*$`)

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Object: fileplan.Key(s.path()), Absent: s.State.Absent()}
	if !namePattern().MatchString(s.Name) {
		c.Refuse("name", "cron would ignore a file named %q; use only letters, digits, _ and -, with no - first", s.Name)
	}
	if c.Absent {
		return c
	}
	j := s.job()
	c.Needs = []string{"user:" + j.user}
	c.Prefers = []string{"package:cron"}
	accounts.CheckName(&c, "user", j.user)
	if err := checkSchedule(j.schedule); err != nil && !it.Waits("schedule") {
		c.Refuse("schedule", "%v", err)
	}
	if !it.Waits("command") {
		checkCommand(&c, j.command)
	}
	if _, isTaken := s.Env[commandVariable]; isTaken {
		c.Refuse("env", "trueup sets %s itself; choose another name", commandVariable)
	}
	if c.Problems == nil && !it.Waits("command") {
		j = jobOf(it)
	}
	checkEnv(&c, j.env)
	return c
}

func checkEnv(c *modules.Checked, env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if _, err := assignment(name, env[name]); err != nil {
			c.Refuse("env", "%v", err)
		}
	}
}

func checkCommand(c *modules.Checked, command string) {
	switch {
	case command == "" || command[0] == '-' || command[0] == '*':
		c.Refuse("command", `"command" is required, and cannot start with - or *`)
	case !tool.OneLine(command) || len(escape(command)) > maxLine:
		c.Refuse("command", "cron takes one line of up to %d bytes; put anything longer in a script", maxLine)
	}
}
