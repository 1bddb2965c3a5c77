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
	name string // without the plugin's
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
		return nil, fmt.Errorf("the plugin %s was not run", l.process.name)
	}
	request.Resources = slices.Clone(request.Resources)
	for i := range request.Resources {
		r := &request.Resources[i]
		r.Declared = slices.Clone(r.Declared)
		for j := range r.Declared {
			r.Declared[j].Spec = nil
		}
	}
	answers, err := call[[]T](ctx, l.process, request, cmp.Or(time.Duration(request.Resources[0].Timeout), fallback))
	if err == nil && len(answers) != len(request.Resources) {
		err = fmt.Errorf("the plugin %s gave %d answers for %d resources", l.process.name, len(answers), len(request.Resources))
	}
	return answers, err
}

func (k *kind) Plan(ctx context.Context, env modules.Env, resources []modules.Resource) []modules.Plan {
	plans := make([]modules.Plan, len(resources))
	if k.host.NoExec {
		for i := range plans {
			plans[i] = modules.Plan{Action: modules.Deferred, Reason: "its plugin was not run"}
		}
		return plans
	}
	env.Pending = k.pendingFor(resources, env.Pending)
	plans, err := ask[modules.Plan](ctx, k.loaded, sdk.Request{Method: "plan", Kind: k.name, Env: &env, Resources: resources}, modules.ReadLimit)
	if err != nil {
		return modules.FailPlans(len(resources), err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, plan := range plans {
		if plan.Error == nil && !slices.Contains([]modules.Action{modules.None, modules.Create, modules.Update, modules.Replace, modules.Delete, modules.Run, modules.Deferred}, plan.Action) {
			plans[i] = modules.Plan{Error: modules.Fail("", "the plugin %s gave a plan whose `action` is %q; with nothing to do it is \"none\"", k.process.name, plan.Action)}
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

// pendingFor picks the effects that concern resources. Those of other kinds lose their values, but for a path's type and access and an account's ids.
func (k *kind) pendingFor(resources []modules.Resource, all *modules.Pending) *modules.Pending {
	k.mu.Lock()
	defer k.mu.Unlock()
	picked := (*modules.Pending)(nil).Layer()
	for i := 0; !all.Empty() && i < len(resources); i++ {
		for _, named := range k.keys[resources[i].ID] {
			for _, key := range slices.AppendSeq([]string{named}, modules.Above(named)) {
				effect, pending := all.Get(key)
				var node hostfs.Node
				switch space, _, _ := strings.Cut(key, ":"); {
				case !pending:
					continue
				case space == "path" && json.Unmarshal(effect.Value, &node) == nil:
					node.Content = nil
					effect.Value = modules.JSON(node)
				case !k.own[key] && space != "user" && space != "group":
					effect.Value = nil
				}
				picked.Add([]modules.Effect{effect})
			}
		}
	}
	return picked
}

func (k *kind) Apply(ctx context.Context, env modules.Env, resources []modules.Resource, steps []jsontext.Value) []modules.Result {
	env.Pending = env.Pending.Layer()
	results, err := ask[modules.Result](ctx, k.loaded, sdk.Request{Method: "apply", Kind: k.name, Env: &env, Resources: resources, Steps: steps}, modules.ApplyLimit)
	if err != nil {
		return modules.FailResults(len(resources), err)
	}
	return results
}

func (k *kind) Export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	all, err := call[[]modules.Exported](ctx, k.process, sdk.Request{Method: "export", Kind: k.name, Env: &env, Export: &request}, modules.ReadLimit)
	if refused, ok := errors.AsType[*refusal](err); ok && refused.message == sdk.NoExport {
		return nil, fmt.Errorf("%s %w", k.info.Name, modules.ErrNoExport)
	} else if ok && refused.message == sdk.NoNames {
		return nil, modules.ErrNoNames
	}
	return all, err
}

// broken stands in for a kind of a plugin that could not be loaded. It takes any spec, and fails it.
type broken struct {
	modules.Kind // never called: the engine asks nothing more of a resource that is Unavailable
	name         string
	err          error
}

func (b broken) Info() modules.Info {
	return modules.Info{Name: b.name, Actions: []string{"restart", "reload"}, Schema: func() jsontext.Value {
		return []byte(`{"type": "object", "x-outputs": {"*": "Unknown."}}`)
	}}
}

func (b broken) Check(resources []modules.Resource) []modules.Checked {
	return unavailable(len(resources), b.err)
}

func (b broken) Export(context.Context, modules.Env, modules.ExportRequest) ([]modules.Exported, error) {
	return nil, b.err
}
