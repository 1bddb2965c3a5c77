package engine_test

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// world is a system of named things, with kinds that behave as the later families do.
type world struct {
	t        *testing.T
	stateDir string

	mu     sync.Mutex
	things map[string]bool
	calls  []string
	// onApply, if set, runs first in each apply.
	onApply func(id string) error
}

type thing struct {
	Needs   []string      `json:"needs"`
	Prefers []string      `json:"prefers"`
	State   modules.State `json:"state"`
	Scope   string        `json:"scope"`
	Slips   bool          `json:"slips"`
}

type (
	item  = modules.Item[thing, struct{}]
	batch = modules.Batch[thing, struct{}]
)

func newWorld(t *testing.T) *world {
	return &world{t: t, stateDir: t.TempDir(), things: map[string]bool{}}
}

func (w *world) record(call, kind string, b batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var ids []string
	for _, it := range b.Items {
		ids = append(ids, it.ID)
	}
	w.calls = append(w.calls, fmt.Sprintf("%s %s %s", call, kind, strings.Join(ids, ",")))
}

func (w *world) has(name string, pending *modules.Pending) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if effect, ok := pending.Get("thing:" + name); ok {
		return !effect.Gone
	}
	return w.things[name]
}

func (w *world) kind(name string, barrier bool) modules.Kind {
	keys := func(names []string) (keys []string) {
		for _, name := range names {
			keys = append(keys, "thing:"+name)
		}
		return keys
	}
	return modules.Define(modules.Definition[thing, struct{}]{
		Info: modules.Info{Name: name, Batches: true, Prune: modules.PruneDeletes, Actions: []string{"restart"}, Schema: func() jsontext.Value { return []byte(`{"type": "object"}`) }},
		Check: func(it *item) modules.Checked {
			c := modules.Checked{Object: "thing:" + it.ID, Absent: it.Spec.State.Absent(), Needs: keys(it.Spec.Needs), Prefers: keys(it.Spec.Prefers)}
			if c.Scopes = []string{"scope " + it.Spec.Scope}; barrier {
				c.Barrier = c.Scopes[0]
			}
			return c
		},
		Plan: func(ctx context.Context, b batch) []modules.Plan {
			w.record("plan", name, b)
			return b.PlanEach(ctx, func(_ context.Context, it *item) (modules.Plan, error) {
				absent := it.Spec.State.Absent()
				for _, need := range it.Spec.Needs {
					if !absent && !w.has(need, b.Pending) {
						return modules.Plan{}, modules.Lacks("needs", "thing:"+need, need)
					}
				}
				plan := modules.Plan{Effects: []modules.Effect{{Key: "thing:" + it.ID, Gone: absent}}}
				if w.has(it.ID, b.Pending) == absent {
					plan.Action = map[bool]modules.Action{false: modules.Create, true: modules.Delete}[absent]
				} else if len(it.Triggers) > 0 {
					plan.Action = modules.Run
				}
				return plan, nil
			})
		},
		Apply: func(ctx context.Context, b batch) []modules.Result {
			w.record("apply", name, b)
			return b.ApplyEach(ctx, func(_ context.Context, it *item) (modules.Outputs, error) {
				if w.onApply != nil {
					if err := w.onApply(it.ID); err != nil {
						return nil, err
					}
				}
				w.mu.Lock()
				defer w.mu.Unlock()
				w.things[it.ID] = !it.Spec.State.Absent() && !it.Spec.Slips
				return nil, nil
			})
		},
	})
}

// run runs resources, given one to a line, and requires their outcomes in order.
func (w *world) run(apply bool, resources, want string) *report.Document {
	w.t.Helper()
	registry := modules.NewRegistry(modules.Family{Kinds: []modules.Kind{w.kind("plain", false), w.kind("other", false), w.kind("pkg", true)}})
	text := "resources:\n  " + strings.ReplaceAll(strings.TrimSpace(resources), "\n", "\n  ")
	load := func(ctx context.Context, job engine.Job) *engine.State {
		options := job.LoadOptions(registry.Catalog)
		options.Stdin = strings.NewReader(strings.ReplaceAll(text, "\t", ""))
		doc, problems := schema.Load(options)
		return job.Prepare(ctx, doc, problems, registry, graph.Live)
	}
	w.calls = nil
	job := engine.Job{Paths: []string{"-"}, Apply: apply, Jobs: 8}
	result, err := engine.Execute(w.t.Context(), job, engine.Runtime{Load: load, StateDir: w.stateDir})
	if err != nil {
		w.t.Fatal(err, result.Problems)
	}
	var got []string
	for _, r := range result.Resources {
		outcome := r.Action
		if r.Status == report.Failed || r.Status == report.Skipped {
			outcome = string(r.Status)
		}
		got = append(got, r.ID+"="+outcome+map[bool]string{true: "?"}[r.Provisional])
	}
	if strings.Join(got, " ") != want {
		w.t.Fatalf("got  %s\nwant %s\n%s", strings.Join(got, " "), want, modules.JSON(result))
	}
	return result
}

func (w *world) requireCalls(prefix string, want ...string) {
	w.t.Helper()
	got := slices.DeleteFunc(slices.Clone(w.calls), func(call string) bool { return !strings.HasPrefix(call, prefix) })
	if !slices.Equal(got, want) {
		w.t.Fatalf("the calls are %q, want %q", got, want)
	}
}

func TestPrerequisitesArePulledAheadAndRemovalsReversed(t *testing.T) {
	w := newWorld(t)
	const state = "a: {plain: {needs: [c]}}\nb: {plain: {}}\nc: {other: {needs: [d]}}\nd: {plain: {}}"
	w.run(false, state, "d=create c=create a=create b=create")
	w.requireCalls("apply")
	w.run(true, state, "d=create c=create a=create b=create")
	w.run(true, "d: {plain: {state: absent}}\nc: {other: {state: absent, needs: [d]}}", "c=delete d=delete")
	w.requireCalls("apply", "apply other c", "apply plain d")
}

func TestAPreferenceGivesWayInACycle(t *testing.T) {
	newWorld(t).run(true, "a: {plain: {prefers: [b]}}\nb: {plain: {needs: [c]}}\nc: {plain: {needs: [a]}}\nd: {plain: {prefers: [e]}}\ne: {plain: {}}",
		"a=create c=create b=create e=create d=create")
}

func TestBarriersHoldTheirPlaceAndNeighboursBatch(t *testing.T) {
	w := newWorld(t)
	const state = `a: {plain: {}}
		p: {pkg: {}}
		far: {other: {scope: elsewhere}}
		q: {pkg: {}}
		b: {plain: {}}
		r: {pkg: {}}`
	w.run(false, state, "a=create p=create far=create q=create b=create? r=create?")
	w.run(true, state, "a=create p=create far=create q=create b=create r=create")
	w.requireCalls("apply p", "apply plain a", "apply pkg p,q", "apply plain b", "apply pkg r")
	w.run(true, state, "a=none p=none far=none q=none b=none r=none")
	w.requireCalls("plan pl", "plan plain a,b")
	w.requireCalls("plan pk", "plan pkg p,q,r")
}

func TestWhatABarrierMakesIsReadAfterIt(t *testing.T) {
	w := newWorld(t)
	w.onApply = func(string) error {
		w.things["group"], w.things["unit"] = true, true
		return nil
	}
	const state = "p: {pkg: {}}\ngroup: {plain: {}}\nservice: {plain: {needs: [unit]}}\nlater: {other: {}, watch: service}"
	w.things["later"] = true
	w.run(false, state, "p=create group=create? service=deferred later=deferred")
	w.run(true, state, "p=create group=none service=create later=run")
}

func TestIndependentKindsRunAtOnce(t *testing.T) {
	w := newWorld(t)
	var arrived sync.WaitGroup
	arrived.Add(3)
	met := make(chan struct{})
	go func() { arrived.Wait(); close(met) }()
	w.onApply = func(string) error {
		arrived.Done()
		select {
		case <-met:
			return nil
		case <-time.After(time.Minute):
			return errors.New("it ran alone")
		}
	}
	w.run(true, "a: {plain: {}}\nb: {plain: {}}\nc: {other: {}}", "a=create b=create c=create")
}

func TestAChangeThatDoesNotStickFails(t *testing.T) {
	doc := newWorld(t).run(true, "a: {plain: {slips: true}}", "a=failed")
	if !strings.Contains(doc.Resources[0].Error, "did not converge") {
		t.Fatal(doc.Resources[0].Error)
	}
}

func TestAStaleReadIsPlannedAgainAndAPanicFailsOnlyItsCall(t *testing.T) {
	w := newWorld(t)
	var once sync.Once
	w.onApply = func(id string) (err error) {
		if id == "boom" {
			panic("boom")
		}
		once.Do(func() { err = &modules.Failure{Message: "conflict", Stale: true, Untouched: true} })
		return err
	}
	w.run(true, "a: {plain: {}}\nboom: {other: {}}", "a=create boom=failed")
	w.requireCalls("apply plain", "apply plain a", "apply plain a")
}

func TestATriggerFollowsItsObjectAndOutlivesAFailureThatTouched(t *testing.T) {
	w := newWorld(t)
	w.things["service"] = true
	w.onApply = func(string) error { return errors.New("half done") }
	w.run(true, "config: {plain: {}}\nservice: {other: {}, watch: config}", "config=failed service=skipped")
	w.onApply = nil
	w.run(true, "service: {other: {}}", "service=run")
	w.run(true, "service: {other: {}}", "service=none")
}

func TestAFailedCreationIsOwnedOnlyIfTheObjectIsThere(t *testing.T) {
	w := newWorld(t)
	w.onApply = func(id string) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.things[id] = id == "half"
		return errors.New("the server says no")
	}
	w.run(true, "refused: {plain: {}}\nhalf: {plain: {}}", "refused=failed half=failed")
	if orphans := w.run(false, "next: {plain: {}}", "next=create").Orphans; len(orphans) != 1 || !strings.HasPrefix(orphans[0], "half (plain, once half)") {
		t.Errorf("the orphans are %q", orphans)
	}
}
