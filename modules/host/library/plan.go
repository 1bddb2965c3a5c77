package library

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// Draft is the plan of one resource as it takes shape.
type Draft struct {
	Ledger
	Spec *Spec
	// Wanted is empty for a resource that installs what its project needs.
	Wanted []Request
	// Home is that of the spec's user, if it has one.
	Home string
	Live Installed

	manager *Manager
	noExec  bool
	answers *sync.Map
	step    step
}

// errNoExec defers a plan that would have to run a program of the state's choice.
var errNoExec = errors.New("its program was not run")

func (k kind) draft(ctx context.Context, o *tool.Outline, s *Spec, answers *sync.Map) (d *Draft, err error) {
	d = &Draft{Ledger: Ledger{Outline: o, KeyOf: k.keys(s)}, Spec: s, Wanted: k.requests(s), manager: &k.Manager, answers: answers}
	if s.User != "" {
		d.Home, err = Home(ctx, o.View, s.User)
	}
	return d, err
}

func (k kind) plan(ctx context.Context, b batch) []modules.Plan {
	view := k.system.View(b.Env)
	var answers sync.Map
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		plan, err := view.Outline(it.Resource, func(o *tool.Outline) error {
			d, err := k.draft(ctx, o, &it.Spec, &answers)
			d.noExec = it.NoExec
			if err == nil {
				d.Live, err = k.Read(ctx, d)
			}
			// Without the user or the program there is no such package either.
			if tool.IsMissing(err) && it.Spec.State.Absent() {
				return nil
			}
			if err == nil {
				err = k.Plan(ctx, d)
			}
			if err != nil || d.Plan.Changes == nil || it.Pruned {
				return err
			}
			it.Step = d.step
			return d.checkStart(ctx)
		})
		if errors.Is(err, errNoExec) {
			return modules.Plan{Action: modules.Deferred, Guarded: true, Reason: err.Error()}, nil
		}
		return plan, err
	})
}

// Run adds a run of the program to the work.
func (d *Draft) Run(arguments ...string) { d.step.Runs = append(d.step.Runs, arguments) }

// Ask runs the program to learn something. Resources with the same question share the answer.
func (d *Draft) Ask(ctx context.Context, user string, arguments ...string) (string, error) {
	if d.noExec && d.Spec.Program != "" {
		return "", errNoExec
	}
	if _, err := CheckRunner(ctx, d.View, d.manager.Name, user); err != nil {
		return "", err
	}
	asker := &Spec{Program: d.Spec.Program, User: user}
	answer, _ := d.answers.LoadOrStore(fmt.Sprintf("%q %q %q", asker.Program, user, arguments), sync.OnceValues(func() (string, error) {
		if err := d.checkProgram(); err != nil {
			return "", err
		}
		return d.manager.run(ctx, d.View, asker, arguments)
	}))
	return answer.(func() (string, error))()
}

// Copies gives those of a package as pending work would leave it.
func (d *Draft) Copies(name string) []Copy { return d.Planned(name, d.Live[name]) }

// VersionOf gives that of the copy in use. It is empty if there is none.
func (d *Draft) VersionOf(name string) string {
	copies := d.Copies(name)
	if len(copies) == 0 {
		return ""
	}
	return copies[0].Version
}

// ReadJSON decodes a file as pending work would leave it, and reports whether there is one.
func (d *Draft) ReadJSON(ctx context.Context, file string, into any) (bool, error) {
	text, err := d.KnownText(ctx, file)
	if text == "" || err != nil {
		return false, err
	}
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), into); err != nil {
		return false, fmt.Errorf("%s cannot be read: %w", file, err)
	}
	return true, nil
}

// LacksManifest is the failure of a project without the file that says what it needs.
func (d *Draft) LacksManifest() error {
	file := path.Join(d.Spec.Path, d.manager.Manifests[0])
	return modules.Lacks("path", fileplan.Key(file), "the file "+file)
}

// checkStart predicts whether the program can be run, and may write where it must.
func (d *Draft) checkStart(ctx context.Context) error {
	s := d.Spec
	name := d.manager.Name
	if err := d.checkProgram(); err != nil {
		return err
	}
	if s.Path != "" {
		if _, err := d.Planner.Existing("path", d.System.Path(s.Path), hostfs.Dir); err != nil {
			return err
		}
		return CheckOwner(ctx, d.View, name, s.User, "path", s.Path)
	}
	if s.User == "" && !d.System.Privileged {
		return modules.NeedsRoot("name", "only root can change the system's packages; name a `user`")
	}
	_, err := CheckRunner(ctx, d.View, name, s.User)
	return err
}

func (d *Draft) checkProgram() error {
	program := d.Spec.Program
	candidates := []string{program}
	if program == "" {
		program = d.manager.Name
		candidates = nil
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			candidates = append(candidates, path.Join("/", dir, program))
		}
	}
	for _, candidate := range candidates {
		// A folder of the PATH that cannot be read holds nothing to run.
		exists, _ := d.Exists(candidate)
		if exists {
			return nil
		}
	}
	failure := modules.Lacks("", "program:"+program, fmt.Sprintf("the program %q", program))
	failure.Advise("declare the `package` " + d.manager.Packages[0])
	return failure
}

// export describes, with their versions, the packages of the named projects, or else the system's.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	if len(request.Names) > 0 {
		return tool.ExportEach(request, request.Names, func(folder string) (modules.Exported, error) { return k.describe(ctx, view, folder) })
	}
	exported, err := k.describe(ctx, view, "")
	if exported.Spec == nil {
		return nil, err
	}
	return []modules.Exported{exported}, nil
}

// describe gives a project by its path alone, since its own files say what it needs.
func (k kind) describe(ctx context.Context, view *tool.View, folder string) (modules.Exported, error) {
	nothing := modules.Exported{Note: folder + " is not the absolute path of a project whose packages are installed"}
	s := &Spec{}
	if folder != "" {
		place, err := view.Find("", path.Join("/", folder))
		if err != nil || place.Node == nil || !path.IsAbs(folder) || k.Manifests == nil {
			return nothing, err
		}
		s.Path = path.Clean(folder)
		if place.Node.UID != os.Geteuid() {
			s.User = view.Accounts.Name(ctx, "user", place.Node.UID)
		}
	}
	d, err := k.draft(ctx, &tool.Outline{View: view}, s, &sync.Map{})
	if err == nil {
		d.Live, err = k.Read(ctx, d)
	}
	if err == nil && folder != "" {
		err = k.Plan(ctx, d)
	}
	switch {
	case tool.IsMissing(err) || d.Plan.Changes != nil:
		return nothing, nil
	case err != nil:
		return nothing, err
	case folder != "":
		return modules.Exported{ID: k.Name + "-" + path.Base(s.Path), Object: d.KeyOf("dependencies"), Spec: modules.JSON(s)}, nil
	}
	for _, name := range lists.SortedKeys(d.Live) {
		found := d.Live[name][0]
		if !found.IsForeign && k.Check(Request{Name: name, Versions: found.Version}) == nil {
			s.Name = append(s.Name, name+k.Separator+found.Version)
		}
	}
	if s.Name == nil {
		return nothing, nil
	}
	return modules.Exported{ID: k.Name + "-system", Object: d.KeyOf(k.requests(s)[0].Name), Spec: modules.JSON(s)}, nil
}
