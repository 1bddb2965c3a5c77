package moduletest

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// T is the part of testing.TB that the suite uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	TempDir() string
	Context() context.Context
}

// Driver calls one kind as the engine does, with specs written in YAML.
type Driver struct {
	T      T
	Family modules.Family
	Kind   string
	// Dir is the folder of the state file, from which relative paths start. The default is a new one.
	Dir string
	// Preamble is YAML for the top of the state file, such as its connections.
	Preamble string
	// Adjust, if set, changes each resource before a call: its triggers, say.
	Adjust func(*modules.Resource)
	// Env is given to each call. Its folders default to new ones.
	Env modules.Env
}

func (d *Driver) kind() modules.Kind {
	d.T.Helper()
	kind := modules.NewRegistry(d.Family).Kinds[d.Kind]
	if kind == nil {
		d.T.Fatalf("the family has no kind %s", d.Kind)
	}
	return kind
}

func (d *Driver) env() modules.Env {
	if d.Env.CacheDir == "" {
		d.Env.CacheDir = d.T.TempDir()
		d.Env.StateDir = d.T.TempDir()
	}
	d.Env.StateFolders = []string{d.Dir}
	d.Env.Jobs = max(d.Env.Jobs, 4)
	return d.Env
}

// load validates a spec, which is YAML on one line, and checks it.
func (d *Driver) load(spec string) (modules.Resource, modules.Checked) {
	d.T.Helper()
	if d.Dir == "" {
		d.Dir = d.T.TempDir()
	}
	// The file is gone again before anything looks at the folder.
	path := filepath.Join(d.Dir, ".moduletest.yaml")
	state := fmt.Appendf(nil, "%s\nresources:\n  subject:\n    %s: %s\n", d.Preamble, d.Kind, spec)
	if err := os.WriteFile(path, state, 0o600); err != nil {
		d.T.Fatalf("%v", err)
	}
	doc, problems := schema.Load(schema.Options{Paths: []string{path}, Catalog: modules.NewRegistry(d.Family).Catalog})
	if err := os.Remove(path); err != nil || problems.Len() > 0 {
		d.T.Fatalf("cannot load %s: %s %v", spec, modules.JSON(problems.Sorted()), err)
	}
	r := doc.Resources[0]
	resource := modules.Resource{ID: r.ID, Spec: r.Spec, Dir: d.Dir, Connections: r.Connections}
	if d.Adjust != nil {
		d.Adjust(&resource)
	}
	return resource, d.kind().Check([]modules.Resource{resource})[0]
}

// Check gives what the kind makes of a spec that matches its schema.
func (d *Driver) Check(spec string) modules.Checked {
	d.T.Helper()
	_, checked := d.load(spec)
	return checked
}

func (d *Driver) resource(spec string) []modules.Resource {
	d.T.Helper()
	resource, checked := d.load(spec)
	if len(checked.Problems) > 0 || checked.Unavailable != nil {
		d.T.Fatalf("%s is refused: %v %+v", spec, checked.Problems, checked.Unavailable)
	}
	return []modules.Resource{resource}
}

// Plan plans a spec. The plan may hold an error.
func (d *Driver) Plan(spec string) modules.Plan {
	d.T.Helper()
	plan := d.kind().Plan(d.T.Context(), d.env(), d.resource(spec))[0]
	if plan.Action == "" {
		plan.Action = modules.None
	}
	return plan
}

// Apply applies a plan. The result may hold an error.
func (d *Driver) Apply(spec string, plan modules.Plan) modules.Result {
	d.T.Helper()
	return d.kind().Apply(d.T.Context(), d.env(), d.resource(spec), []jsontext.Value{plan.Steps})[0]
}

// Converge plans a spec, applies it if there is work, and requires that the next plan is empty. It returns the first plan.
func (d *Driver) Converge(spec string) modules.Plan {
	d.T.Helper()
	plan := d.Plan(spec)
	if plan.Error != nil {
		d.T.Fatalf("the plan of %s fails: %v", spec, plan.Error)
	}
	if plan.Action.Works() {
		result := d.Apply(spec, plan)
		if result.Error != nil {
			d.T.Fatalf("the apply of %s fails: %v\n%s", spec, result.Error, result.Error.Output)
		}
	}
	d.RequireEmpty(spec, "after an apply")
	return plan
}

// RequireEmpty requires that the plan of a spec has nothing to do.
func (d *Driver) RequireEmpty(spec, when string) {
	d.T.Helper()
	plan := d.Plan(spec)
	if plan.Error != nil || plan.Action != modules.None {
		d.T.Fatalf("%s, the plan of %s is %s %s, error %v; want nothing to do", when, spec, plan.Action, modules.JSON(plan.Changes), plan.Error)
	}
}
