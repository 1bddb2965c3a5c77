package plugin

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/plugin/sdk"
)

// quickLimit is how long a plugin may take over what needs no look at the system.
const quickLimit = 30 * time.Second

// kind is one of a plugin's kinds, as the engine sees it.
type kind struct {
	*loaded
	// name lacks the plugin's, which info.Name starts with.
	name string
	info modules.Info
}

// interests remembers what a plugin's resources concern, so that it is told of nothing else.
type interests struct {
	mu sync.Mutex
	// keys holds, by resource, those that it provides or needs; own those that the plugin's own plans have effects on.
	keys map[string][]string
	own  map[string]bool
}

func (k *kind) Info() modules.Info { return k.info }

func (k *kind) Check(resources []modules.Resource) []modules.Checked {
	checked, err := k.cachedCheck(k.name, resources)
	if err != nil {
		return unavailable(len(resources), err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, c := range checked {
		k.keys[resources[i].ID] = slices.Concat([]string{c.Object}, c.Claims, c.Provides, c.Needs, c.Prefers)
	}
	return checked
}

func unavailable(n int, err error) []modules.Checked {
	checked := make([]modules.Checked, n)
	for i := range checked {
		checked[i].Unavailable = modules.AsFailure(err)
	}
	return checked
}

// ask makes a call that has one answer for each resource.
func ask[T any](ctx context.Context, l *loaded, request sdk.Request, fallback time.Duration) ([]T, error) {
	if l.host.NoExec {
		return nil, pluginErrorf(l.process.name, "was not run")
	}
	request.Resources = withoutOtherSpecs(request.Resources)
	limit := cmp.Or(time.Duration(request.Resources[0].Timeout), fallback)
	answers, err := call[[]T](ctx, l.process, request, limit)
	if err != nil {
		return nil, err
	}
	if len(answers) != len(request.Resources) {
		return nil, pluginErrorf(l.process.name, "gave %d answers for %d resources", len(answers), len(request.Resources))
	}
	return answers, nil
}

// withoutOtherSpecs copies resources, leaving out the specs of the other resources that they are told about.
func withoutOtherSpecs(resources []modules.Resource) []modules.Resource {
	resources = slices.Clone(resources)
	for i := range resources {
		r := &resources[i]
		r.Declared = slices.Clone(r.Declared)
		for j := range r.Declared {
			r.Declared[j].Spec = nil
		}
	}
	return resources
}

// validActions are those that a plugin's plan may have.
var validActions = []modules.Action{
	modules.None, modules.Create, modules.Update, modules.Replace, modules.Delete, modules.Run, modules.Deferred,
}

func (k *kind) Plan(ctx context.Context, env modules.Env, resources []modules.Resource) []modules.Plan {
	if k.host.NoExec {
		plans := make([]modules.Plan, len(resources))
		for i := range plans {
			plans[i] = modules.Plan{Action: modules.Deferred, Reason: "its plugin was not run"}
		}
		return plans
	}
	env.Pending = k.pendingFor(resources, env.Pending)
	request := sdk.Request{Method: "plan", Kind: k.name, Env: &env, Resources: resources}
	plans, err := ask[modules.Plan](ctx, k.loaded, request, modules.ReadLimit)
	if err != nil {
		return modules.FailPlans(len(resources), err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, plan := range plans {
		if plan.Error == nil && !slices.Contains(validActions, plan.Action) {
			failure := modules.Fail("", "the plugin %s gave a plan whose `action` is %q; with nothing to do it is \"none\"", k.process.name, plan.Action)
			plans[i] = modules.Plan{Error: failure}
		}
		if plans[i].Steps == nil {
			plans[i].Steps = jsontext.Value("null")
		}
		for _, effect := range plan.Effects {
			k.own[effect.Key] = true
		}
	}
	return plans
}

// pendingFor picks the effects that concern resources.
func (k *kind) pendingFor(resources []modules.Resource, all *modules.Pending) *modules.Pending {
	var none *modules.Pending
	picked := none.Layer()
	if all.Empty() {
		return picked
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, r := range resources {
		for _, named := range k.keys[r.ID] {
			for _, key := range slices.AppendSeq([]string{named}, modules.Above(named)) {
				effect, pending := all.Get(key)
				if pending {
					effect.Value = k.visibleValue(key, effect.Value)
					picked.Add([]modules.Effect{effect})
				}
			}
		}
	}
	return picked
}

// visibleValue is what the plugin may see of an effect's value. Of the effects of other
// kinds, that is only a path's type and access, and an account's ids. The caller holds mu.
func (k *kind) visibleValue(key string, value jsontext.Value) jsontext.Value {
	space, _, _ := strings.Cut(key, ":")
	if space == "path" {
		var node hostfs.Node
		if err := json.Unmarshal(value, &node); err == nil {
			node.Content = nil
			return modules.JSON(node)
		}
	}
	if k.own[key] || space == "user" || space == "group" {
		return value
	}
	return nil
}

func (k *kind) Apply(ctx context.Context, env modules.Env, resources []modules.Resource, steps []jsontext.Value) []modules.Result {
	env.Pending = env.Pending.Layer()
	request := sdk.Request{Method: "apply", Kind: k.name, Env: &env, Resources: resources, Steps: steps}
	results, err := ask[modules.Result](ctx, k.loaded, request, modules.ApplyLimit)
	if err != nil {
		return modules.FailResults(len(resources), err)
	}
	return results
}

func (k *kind) Export(ctx context.Context, env modules.Env, wanted modules.ExportRequest) ([]modules.Exported, error) {
	request := sdk.Request{Method: "export", Kind: k.name, Env: &env, Export: &wanted}
	all, err := call[[]modules.Exported](ctx, k.process, request, modules.ReadLimit)
	refused, ok := errors.AsType[*refusal](err)
	if !ok {
		return all, err
	}
	// The protocol gives these two answers a meaning.
	switch refused.message {
	case sdk.NoExport:
		return nil, fmt.Errorf("%s %w", k.info.Name, modules.ErrNoExport)
	case sdk.NoNames:
		return nil, modules.ErrNoNames
	}
	return nil, err
}

// broken stands in for a kind of a plugin that could not be loaded. It takes any spec, and fails it.
type broken struct {
	// Kind is nil. The engine asks nothing more of a resource that is Unavailable.
	modules.Kind
	name string
	err  error
}

func (b broken) Info() modules.Info {
	return modules.Info{
		Name:    b.name,
		Actions: []string{"restart", "reload"},
		Schema:  func() jsontext.Value { return []byte(`{"type": "object", "x-outputs": {"*": "Unknown."}}`) },
	}
}

func (b broken) Check(resources []modules.Resource) []modules.Checked {
	return unavailable(len(resources), b.err)
}

func (b broken) Export(context.Context, modules.Env, modules.ExportRequest) ([]modules.Exported, error) {
	return nil, b.err
}
