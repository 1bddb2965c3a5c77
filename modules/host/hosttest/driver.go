package hosttest

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// Driver adds to moduletest.Driver what a story needs: plans in words, batches, and pending work.
type Driver struct {
	moduletest.Driver
	// Triggers and Declared are given to each resource.
	Triggers []modules.Trigger
	Declared []modules.Declaration

	t    *testing.T
	kind modules.Kind
	root string
	// loaded is the resource that the embedded driver has loaded last.
	loaded modules.Resource
}

// Driver drives a kind that was made with the machine's System.
func (m *Machine) Driver(kind modules.Kind) *Driver {
	d := &Driver{t: m.t, kind: kind, root: m.System.Root}
	d.Driver = moduletest.Driver{
		T:      m.t,
		Family: modules.Family{Kinds: []modules.Kind{kind}},
		Kind:   kind.Info().Name,
		Dir:    m.t.TempDir(),
		Env:    modules.Env{CacheDir: m.t.TempDir(), StateDir: m.t.TempDir(), Jobs: 4},
		Adjust: func(resource *modules.Resource) {
			resource.Triggers = d.Triggers
			resource.Declared = d.Declared
			d.loaded = *resource
		},
	}
	return d
}

// Describe words a plan on one line, as in "update: shell /bin/sh -> /bin/bash; groups + adm; home - /home/app".
// A failure is "error: MESSAGE". Paths are those of the machine, without its root.
func (d *Driver) Describe(plan modules.Plan) string {
	return strings.ReplaceAll(describe(plan), d.root, "")
}

func describe(plan modules.Plan) string {
	if plan.Error != nil {
		return "error: " + plan.Error.Message
	}
	var changes []string
	for _, change := range plan.Changes {
		changes = append(changes, describeChange(change))
	}
	action := string(cmp.Or(plan.Action, modules.None))
	if changes == nil {
		return action
	}
	return action + ": " + strings.Join(changes, "; ")
}

// describeChange leaves out the sizes and checksums of a file's content. A test reads the file instead.
func describeChange(change modules.Change) string {
	switch {
	case strings.HasSuffix(change.Path, "content"):
		return change.Path
	case change.From == nil:
		return fmt.Sprintf("%s + %s", change.Path, *change.To)
	case change.To == nil:
		return fmt.Sprintf("%s - %s", change.Path, *change.From)
	}
	return fmt.Sprintf("%s %s -> %s", change.Path, *change.From, *change.To)
}

// Plans requires that the plan of a spec is as Describe words it.
func (d *Driver) Plans(spec, want string) modules.Plan {
	d.t.Helper()
	plan := d.Plan(spec)
	testbed.Equal(d.t, "the plan of "+spec, d.Describe(plan), want)
	return plan
}

// Applies requires a plan, applies it, and requires that nothing is left to do. It uses up the Triggers.
func (d *Driver) Applies(spec, want string) modules.Plan {
	d.t.Helper()
	plan := d.Plans(spec, want)
	result := d.Apply(spec, plan)
	if result.Error != nil {
		d.t.Fatalf("the apply of %s fails: %v\n%s", spec, result.Error, result.Error.Output)
	}
	d.Triggers = nil
	d.RequireEmpty(spec, "after an apply")
	return plan
}

// PlanFails requires that the plan of a spec fails, with all the words in its message.
func (d *Driver) PlanFails(spec string, words ...string) modules.Failure {
	d.t.Helper()
	failure := d.Plan(spec).Error
	moduletest.Fails(d.t, failure, words...)
	return *failure
}

// ApplyFails requires that a spec has work, and that this fails with all the words in its message.
func (d *Driver) ApplyFails(spec string, words ...string) modules.Failure {
	d.t.Helper()
	plan := d.Plan(spec)
	if !plan.Action.Works() {
		d.t.Fatalf("the plan of %s is %s; want work", spec, d.Describe(plan))
	}
	failure := d.Apply(spec, plan).Error
	moduletest.Fails(d.t, failure, words...)
	return *failure
}

// After has later plans see some effects as pending work, as those of a dry run see the plans before them.
func (d *Driver) After(effects ...modules.Effect) {
	d.Env.Pending = d.Env.Pending.Layer()
	d.Env.Pending.Add(effects)
}

// Exports gives the spec, or else the note, of each object that the kind exports for some names.
func (d *Driver) Exports(names ...string) []string {
	d.t.Helper()
	all, err := d.kind.Export(d.t.Context(), d.Env, modules.ExportRequest{Names: names})
	if err != nil {
		return []string{"error: " + strings.ReplaceAll(err.Error(), d.root, "")}
	}
	var lines []string
	for _, exported := range all {
		lines = append(lines, cmp.Or(string(exported.Spec), exported.Note))
	}
	return lines
}

// Batch is resources that were planned in one call.
type Batch struct {
	Plans []modules.Plan

	driver    *Driver
	resources []modules.Resource
}

// PlanBatch plans specs in one call.
func (d *Driver) PlanBatch(specs ...string) *Batch {
	d.t.Helper()
	b := &Batch{driver: d}
	for i, spec := range specs {
		d.Check(spec)
		resource := d.loaded
		resource.ID = fmt.Sprint("resource", i)
		b.resources = append(b.resources, resource)
	}
	b.Plans = d.kind.Plan(d.t.Context(), d.Env, b.resources)
	return b
}

// Describe words each plan.
func (b *Batch) Describe() []string {
	var lines []string
	for _, plan := range b.Plans {
		lines = append(lines, b.driver.Describe(plan))
	}
	return lines
}

// Apply applies, in one call, the plans that have work. For each of those it gives "ok" or the failure's message.
func (b *Batch) Apply() []string {
	d := b.driver
	var resources []modules.Resource
	var steps []jsontext.Value
	for i, plan := range b.Plans {
		if plan.Action.Works() {
			resources = append(resources, b.resources[i])
			steps = append(steps, plan.Steps)
		}
	}
	var outcomes []string
	for _, result := range d.kind.Apply(d.t.Context(), d.Env, resources, steps) {
		if result.Error == nil {
			outcomes = append(outcomes, "ok")
		} else {
			outcomes = append(outcomes, result.Error.Message)
		}
	}
	return outcomes
}

// CheckCase is a spec, and the field of the first problem that a check finds in it. Field is empty for a valid spec.
type CheckCase struct {
	Spec  string
	Field string
}

// Checks requires that each spec is refused, or not, as its case says.
func (d *Driver) Checks(cases []CheckCase) {
	d.t.Helper()
	for _, c := range cases {
		problems := d.Check(c.Spec).Problems
		field := ""
		if len(problems) > 0 {
			field = problems[0].Field
		}
		if field != c.Field {
			d.t.Errorf("%.200s has the problems %v; want one in %q", c.Spec, problems, c.Field)
		}
	}
}
