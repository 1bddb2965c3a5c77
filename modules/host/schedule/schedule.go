// Package schedule is the kind that has trueup run a state again and again, from a systemd timer or from cron.
package schedule

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind makes the kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[Spec, step]{
		Info:   modules.Info{Name: "schedule", Schema: schemas.Of("schedule"), Prune: modules.PruneDeletes},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct {
	system *tool.System
}

// step is the work on one schedule, in the order of its fields.
type step struct {
	Stop  bool          `json:"stop,omitzero"`
	Files fileplan.Step `json:"files"`
	// Reload has systemd read the units again.
	Reload bool `json:"reload,omitzero"`
	Start  bool `json:"start,omitzero"`
}

type (
	item  = modules.Item[Spec, step]
	batch = modules.Batch[Spec, step]
)

const keySpace = "schedule:"

var (
	namePattern     = tool.Pattern(`^[A-Za-z0-9][\w-]{0,63}$`)
	variablePattern = tool.Pattern(`^[A-Za-z_]\w*$`)
)

func check(it *item) modules.Checked {
	s := &it.Spec
	files := installationOf(s.Name)
	c := modules.Checked{Object: keySpace + s.Name, Absent: s.State.Absent()}
	for _, path := range append(files.unitPaths(), files.cronEntry) {
		c.Claims = append(c.Claims, fileplan.Key(path))
	}
	if !namePattern().MatchString(s.Name) {
		c.Refuse("name", "%q cannot name a schedule; use letters, digits, - and _", s.Name)
	}
	if c.Absent {
		return c
	}
	c.Prefers = []string{"package:cron"}
	for _, path := range s.localPaths() {
		// A run that starts at once should find the state whole.
		c.Prefers = append(c.Prefers, fileplan.Key(path+"/"))
	}
	if s.Program != "" {
		c.Needs = append(c.Needs, fileplan.Key(s.Program))
	}
	if s.Metrics != "" {
		c.Needs = append(c.Needs, fileplan.Key(filepath.Dir(s.Metrics)))
		c.Claims = append(c.Claims, "metrics:"+strings.TrimPrefix(s.Metrics, "/"))
	}
	checkRun(it, &c)
	return c
}

func checkRun(it *item, c *modules.Checked) {
	s := &it.Spec
	texts := slices.AppendSeq(s.argv(s.Program), maps.Values(s.Env))
	switch {
	case len(s.Paths) == 0 && !it.Waits("paths"):
		c.Refuse("name", `"paths" is required`)
	case it.Secret:
		c.Refuse("vars", "every user can read a schedule's command line, so it takes no secret; put that in one of `var_files`")
	case s.UndoOnFailure && s.Mode == "plan":
		c.Refuse("undo_on_failure", "a schedule that only plans has nothing to undo")
	case len(s.VerifyKeys) > 0 && !slices.ContainsFunc(s.Paths, isBundle) && !it.Waits("paths"):
		c.Refuse("verify_keys", "only a bundle has a signature, and this schedule runs files")
	case !divides(s.every()):
		c.Refuse("every", "%s does not divide a minute, an hour or a day evenly; use such as 1m, 5m, 30m, 2h or 24h", s.every())
	case s.Backend == byCron && s.every() < time.Minute:
		c.Refuse("every", tooOftenForCron)
	case slices.ContainsFunc(texts, func(text string) bool { return !tool.OneLine(text) }):
		c.Refuse("vars", "an argument holds a line break or another control character; put such a value in a var-file")
	}
	for name := range s.Env {
		if !variablePattern().MatchString(name) {
			c.Refuse("env", "%q cannot name a variable", name)
		}
	}
}

const tooOftenForCron = "cron cannot run more often than once a minute"

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	b.Jobs = 1
	return b.ApplyEach(ctx, func(ctx context.Context, it *item) (modules.Outputs, error) {
		return nil, k.carryOut(ctx, b.Env, it)
	})
}

func (k kind) carryOut(ctx context.Context, env modules.Env, it *item) error {
	timer := installationOf(it.Spec.Name).timer
	systemctl := func(wanted bool, args ...string) error {
		if !wanted {
			return nil
		}
		_, err := k.system.RunExplained(ctx, "systemctl "+args[0], proc.Command{Argv: append([]string{"systemctl"}, args...)})
		return err
	}
	if err := systemctl(it.Step.Stop, "stop", timer); err != nil {
		return err
	}
	if err := os.MkdirAll(recordsDir(env.StateDir), 0o700); err != nil {
		return err
	}
	result := fileplan.Apply(ctx, env, []*modules.Resource{it.Resource}, []fileplan.Step{it.Step.Files})[0]
	if result.Error != nil {
		result.Error.Untouched = result.Error.Untouched && !it.Step.Stop
		return result.Error
	}
	if err := systemctl(it.Step.Reload, "daemon-reload"); err != nil {
		return err
	}
	return systemctl(it.Step.Start, "restart", timer)
}

func (k kind) export(_ context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	schedules, err := List(env.StateDir)
	if errors.Is(err, fs.ErrPermission) && len(request.Names) == 0 {
		return []modules.Exported{{ID: "schedules", Note: "only root can read the schedules"}}, nil
	}
	if err != nil {
		return nil, err
	}
	byName := map[string]*Schedule{}
	for _, s := range schedules {
		byName[s.Name] = s
	}
	names := request.Names
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(byName))
	}
	return tool.ExportEach(request, names, func(name string) (modules.Exported, error) {
		if byName[name] == nil {
			return modules.Exported{}, fmt.Errorf("there is no schedule %q", name)
		}
		return modules.Exported{ID: name, Object: keySpace + name, Spec: modules.JSON(byName[name].Spec())}, nil
	})
}
