// Package moduletest is the conformance suite that every kind runs.
package moduletest

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"maps"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
)

// Scenario is one object's life, on a system that does not have it yet.
type Scenario struct {
	Driver
	// Spec declares the object, and Absent its removal, each as YAML on one
	// line. Absent may be empty only if the kind has no `state`.
	Spec, Absent string

	// Observe describes all that the kind could change, without using the kind,
	// and leaving out what differs between two applies, such as times.
	Observe func() string
	// Verify checks, without using the kind, that the object is as Spec declares.
	Verify func() error
	// Drifts holds, for each field of Spec, a way to make the system differ in it.
	Drifts map[string]Drift
	// Inert lists the fields of Spec that cannot drift: they say which object is meant, or how to go about it.
	// Those that the schema marks x-identity need not be listed.
	Inert []string
	// Break makes reading the object fail, and returns what mends that.
	Break func() (mend func())
	// Export is the names under which the object is exported. It may be nil only if the kind cannot export.
	Export []string
}

// Drift is a change behind the kind's back.
type Drift struct {
	Do func()
	// Paths are exactly those of the changes that the plan must list. Nil means the field's own name.
	Paths []string
}

// Run checks that a kind keeps the contract.
func Run(s Scenario) {
	s.T.Helper()
	s.checkCoverage()
	s.create()
	converged := s.Observe()
	for _, field := range slices.Sorted(maps.Keys(s.Drifts)) {
		s.drift(field, converged)
	}
	s.export()
	s.failedRead()
	if s.Absent != "" {
		s.remove()
	}
}

func (s *Scenario) shape() *shape.Shape {
	shape, err := shape.Parse(s.kind().Info().Schema())
	if err != nil {
		s.T.Fatalf("%v", err)
	}
	return shape
}

func isState(field shape.Field) bool { return field.Name == "state" }

// checkCoverage requires that the scenario leaves no field of its spec untried.
func (s *Scenario) checkCoverage() {
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(s.resource(s.Spec)[0].Spec, &fields); err != nil {
		s.T.Fatalf("%v", err)
	}
	for _, field := range s.shape().Fields {
		_, given := fields[field.Name]
		_, drifts := s.Drifts[field.Name]
		inert := field.Identity || slices.Contains(s.Inert, field.Name)
		if given && !drifts && !inert {
			s.T.Fatalf("the scenario has no drift for the field %s, and does not list it as inert", field.Name)
		}
		if isState(field) && s.Absent == "" {
			s.T.Fatalf("the kind has a state, so the scenario needs Absent")
		}
	}
}

// change plans a spec that must have work, checks the plan, applies it, and checks that this was all.
func (s *Scenario) change(spec, when string) modules.Plan {
	s.T.Helper()
	before := s.Observe()
	plan := s.Plan(spec)
	described := len(plan.Changes) > 0 || plan.Action == modules.Delete
	if plan.Error != nil || !plan.Action.Works() || !described {
		s.T.Fatalf("%s, the plan is %s with %d changes, error %v; want work that is described", when, plan.Action, len(plan.Changes), plan.Error)
	}
	again := s.Plan(spec)
	if string(modules.JSON(again.Changes)) != string(modules.JSON(plan.Changes)) {
		s.T.Fatalf("%s, two plans differ:\n%s\n%s", when, modules.JSON(plan.Changes), modules.JSON(again.Changes))
	}
	after := s.Observe()
	if after != before {
		s.T.Fatalf("%s, planning changed the system from\n%s\nto\n%s", when, before, after)
	}
	// A plan must survive the trip to and from a plugin.
	var carried modules.Plan
	if err := json.Unmarshal(modules.JSON(plan), &carried); err != nil {
		s.T.Fatalf("%s, the plan is not serialisable: %v", when, err)
	}
	result := s.Apply(spec, carried)
	if result.Error != nil {
		s.T.Fatalf("%s, the apply fails: %v\n%s", when, result.Error, result.Error.Output)
	}
	if s.Observe() == before {
		s.T.Fatalf("%s, the apply changed nothing", when)
	}
	s.RequireEmpty(spec, when+" and an apply")
	return plan
}

func (s *Scenario) create() {
	s.T.Helper()
	if s.Verify() == nil {
		s.T.Fatalf("Verify passes before the object exists, so it checks nothing")
	}
	s.change(s.Spec, "on a fresh system")
	if err := s.Verify(); err != nil {
		s.T.Fatalf("after the first apply: %v", err)
	}
}

func (s *Scenario) drift(field, converged string) {
	s.T.Helper()
	drift := s.Drifts[field]
	drift.Do()
	want := drift.Paths
	if want == nil {
		want = []string{field}
	}
	got := Paths(s.change(s.Spec, "after drift in "+field))
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.T.Fatalf("after drift in %s, the plan changes %q; want %q", field, got, want)
	}
	now := s.Observe()
	if now != converged {
		s.T.Fatalf("after drift in %s, the repair leaves\n%s\nwant\n%s", field, now, converged)
	}
}

func (s *Scenario) export() {
	s.T.Helper()
	request := modules.ExportRequest{Names: s.Export, Connections: s.resource(s.Spec)[0].Connections}
	all, err := s.kind().Export(s.T.Context(), s.env(), request)
	if errors.Is(err, modules.ErrNoExport) && s.Export == nil {
		return
	}
	if err != nil || len(all) == 0 {
		s.T.Fatalf("export gives %d objects, error %v", len(all), err)
	}
	for _, object := range all {
		s.RequireEmpty(source.Escape(string(object.Spec)), "after export")
	}
}

func (s *Scenario) failedRead() {
	s.T.Helper()
	mend := s.Break()
	defer mend()
	for _, spec := range []string{s.Spec, s.Absent} {
		if spec == "" {
			continue
		}
		plan := s.Plan(spec)
		if plan.Error == nil {
			s.T.Fatalf("the object cannot be read, and the plan of %s is %s; want an error", spec, plan.Action)
		}
	}
}

func (s *Scenario) remove() {
	s.T.Helper()
	s.change(s.Absent, "with the object declared absent")
	if s.Verify() == nil {
		s.T.Fatalf("the object is still there after its removal")
	}
	gone := s.Observe()
	plan := s.Converge(s.Absent)
	if plan.Action != modules.None || s.Observe() != gone {
		s.T.Fatalf("the second removal is a %s", plan.Action)
	}
	s.change(s.Spec, "after its removal")
	if err := s.Verify(); err != nil {
		s.T.Fatalf("after it was made again: %v", err)
	}
}
