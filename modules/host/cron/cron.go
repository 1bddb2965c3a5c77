// Package cron holds the kind for a job in /etc/cron.d.
package cron

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

const dir = "/etc/cron.d/"

type spec struct {
	Name     string            `json:"name"`
	State    modules.State     `json:"state,omitempty"`
	Schedule string            `json:"schedule,omitempty"`
	Command  line              `json:"command,omitempty"`
	User     string            `json:"user,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
}

// line is a command for the shell. In a spec it may also be a program and its arguments.
type line string

func (l *line) UnmarshalJSON(data []byte) error {
	var words tool.List
	if err := json.Unmarshal(data, &words); err != nil {
		return err
	}
	if *l = line(proc.ShellLine(words...)); jsontext.Value(data).Kind() == '"' {
		*l = line(strings.TrimSpace(words[0]))
	}
	return nil
}

func (s *spec) job() job {
	return job{strings.Join(strings.Fields(s.Schedule), " "), cmp.Or(s.User, "root"), string(s.Command), s.Env}
}

type item = modules.Item[spec, fileplan.Step]

// Kind is the cron kind.
func Kind() modules.Kind {
	return modules.Define(modules.Definition[spec, fileplan.Step]{
		Info: modules.Info{Name: "cron", Schema: schemas.Of("cron"), Prune: modules.PruneDeletes}, Check: check, Apply: fileplan.ApplyEach[spec], Export: export,
		Plan: func(ctx context.Context, b modules.Batch[spec, fileplan.Step]) []modules.Plan {
			return fileplan.PlanEach(ctx, b, plan)
		},
	})
}

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w-]*$`) })

func check(it *item) modules.Checked {
	s, j := &it.Spec, it.Spec.job()
	c := modules.Checked{Object: fileplan.Key(dir + s.Name), Absent: s.State.Absent()}
	if !namePattern().MatchString(s.Name) {
		c.Refuse("name", "cron would ignore a file named %q; use only letters, digits, _ and -, with no - first", s.Name)
	}
	if c.Absent {
		return c
	}
	c.Needs, c.Prefers = []string{"user:" + j.user}, []string{"package:cron"}
	accounts.CheckName(&c, "user", j.user)
	if err := checkSchedule(j.schedule); err != nil && !it.Waits("schedule") {
		c.Refuse("schedule", "%v", err)
	}
	switch {
	case it.Waits("command"):
	case j.command == "" || j.command[0] == '-' || j.command[0] == '*':
		c.Refuse("command", `"command" is required, and cannot start with - or *`)
	case !tool.OneLine(j.command) || len(escape(j.command)) > maxLine:
		c.Refuse("command", "cron takes one line of up to %d bytes; put anything longer in a script", maxLine)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if _, err := assignment(name, s.Env[name]); err != nil {
			c.Refuse("env", "%v", err)
		}
	}
	return c
}

func plan(ctx context.Context, d *fileplan.Draft, it *item) error {
	absent, want := it.Spec.State.Absent(), it.Spec.job()
	place, err := d.Target(dir+it.Spec.Name, !absent, absent)
	if err != nil {
		return err
	} else if absent && place.Node != nil && place.Node.Type == hostfs.Dir {
		return modules.Fail("name", "%s is a directory, not a job", place.Path)
	} else if absent {
		return d.Remove(ctx, place)
	}
	_, err = d.AccountID(ctx, "user", "user", want.user)
	if err := cmp.Or(requireDaemon(d), err, d.Parents(place, false)); err != nil {
		return err
	}
	file := fileplan.File{Content: content.Of([]byte(want.render())), Secret: it.Secret, Access: fileplan.Access{Owner: "root"}}
	if len(it.Unknown) > 0 {
		file.Content = &content.Content{Unknown: true}
	}
	if old := place.Node; old != nil && old.Type == hostfs.File {
		// cron ignores a file that anyone but root could write.
		if file.Mode = fileplan.ModeText(old.Mode &^ 0o022); it.Secret {
			file.Mode = "0600"
		}
		text, err := tool.Read(ctx, d, place)
		if err != nil {
			return err
		}
		if have, ok := parse(text); ok && have.equal(want) {
			file.Content = nil
		}
	}
	return d.File(ctx, place, file)
}

// requireDaemon fails if nothing would run a job. The folder is no sign: other packages make it too.
func requireDaemon(d *fileplan.Draft) error {
	for _, path := range []string{"/usr/sbin/cron", "/usr/sbin/crond", "/lib/systemd/system-generators/systemd-crontab-generator"} {
		if place, err := d.Locate("name", path, true, true); err != nil || place.Node != nil {
			return err
		}
	}
	return modules.Lacks("name", "package:cron", "the cron daemon")
}

// export notes the files that are not one job, or fails if they are named.
func export(_ context.Context, _ modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	names := request.Names
	if len(names) == 0 {
		entries, err := os.ReadDir(dir)
		if err != nil && !os.IsNotExist(err) {
			return nil, err
		}
		for _, entry := range entries {
			if namePattern().MatchString(entry.Name()) && tool.IsFile(dir+entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	for _, name := range names {
		text, err := tool.ReadFile(dir + name)
		info, statErr := os.Stat(dir + name)
		if err := cmp.Or(err, statErr); err != nil {
			return nil, err
		}
		j, ok := parse(string(text))
		s := spec{Name: name, Schedule: j.schedule, Command: line(j.command), User: j.user, Env: j.env}
		if !ok || check(&item{Resource: &modules.Resource{}, Spec: s}).Problems != nil {
			note := dir + name + " is not one plain job; export it as a `file`"
			if len(request.Names) > 0 {
				return nil, errors.New(note)
			}
			all = append(all, modules.Exported{Note: note})
			continue
		}
		out := modules.Exported{ID: name, Object: fileplan.Key(dir + name), Spec: modules.JSON(s), Whole: true}
		if info.Mode()&0o004 == 0 {
			out.Private = []string{"command", "env"}
		}
		all = append(all, out)
	}
	return all, nil
}
