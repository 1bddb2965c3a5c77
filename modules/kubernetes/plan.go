package kubernetes

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
)

// outcome is the value of an effect, on an object or on the definition of a kind.
type outcome struct {
	// Owner is the object's ownerLabel.
	Owner      string `json:"owner,omitempty"`
	Namespaced bool   `json:"namespaced,omitzero"`
}

// planner gathers the plan of one resource.
type planner struct {
	*item
	api  *api
	keys keys
	// stateName is empty if the state has none.
	stateName string
	// pending also holds what the resource's own objects so far are to do.
	pending *modules.Pending
	plan    modules.Plan
	// isPrivate is set if the manifests come from a file that others cannot read.
	isPrivate bool
	// declared holds the key of each object so far.
	declared map[string]bool
	// These count the objects that are new, that exist, and that exist and were created by this resource.
	created, existing, owned int
}

func planAll(ctx context.Context, b batch) []modules.Plan {
	var pool cluster.Pool
	files := fileplan.New(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		client, err := pool.Open(it.Resource, it.Spec.Connection, it.Spec.Namespace, b.Pending)
		if err != nil {
			return cluster.DeferOrFail(err)
		}
		link, _ := cluster.ConnectionOf(it.Connections, it.Spec.Connection) // Open has found it.
		p := &planner{
			item:      it,
			api:       newAPI(client),
			keys:      keysOf(link),
			stateName: b.StateName,
			pending:   b.Pending.Layer(),
			declared:  map[string]bool{},
		}
		objects, err := p.manifests(ctx, files)
		if err == nil {
			err = p.decide(ctx, objects)
		}
		if err != nil {
			return cluster.DeferOrFail(err)
		}
		return p.plan, nil
	})
}

// manifests reads a `source` as pending work would leave it.
func (p *planner) manifests(ctx context.Context, files *fileplan.Planner) ([]object, error) {
	if p.Spec.Source == "" {
		return p.Spec.objects()
	}
	var text []byte
	read, err := files.Draft(&fileplan.Step{}, func(d *fileplan.Draft) error {
		source, place, err := d.Content(ctx, p.Resource, p.Spec.Origin)
		if err != nil {
			return err
		}
		p.isPrivate = place != nil && d.IsPrivate(place.Path, place.Node)
		text, err = d.Opener.ReadAll(ctx, source)
		return err
	})
	if err != nil {
		return nil, err
	}
	if read.Action == modules.Deferred {
		return nil, &cluster.Deferral{Reason: read.Reason}
	}
	objects, err := parse(string(text))
	if err != nil {
		return nil, modules.Fail("source", "%v", err)
	}
	return objects, nil
}

func (p *planner) decide(ctx context.Context, objects []object) error {
	if p.Spec.State.Absent() {
		return p.planAbsence(ctx, objects)
	}
	for _, o := range objects {
		if err := p.planObject(ctx, o); err != nil {
			return err
		}
	}
	if p.Spec.Purge {
		if err := p.planPurge(ctx); err != nil {
			return err
		}
	}
	// A set comes to be with the first object that it creates.
	startsSet := p.Spec.Set != "" && p.owned == 0
	isNew := p.existing == 0 || startsSet
	switch {
	case p.created > 0 && isNew && p.Step.Removals == nil:
		p.plan.Action = modules.Create
	case p.plan.Changes != nil:
		p.plan.Action = modules.Update
	}
	return nil
}

// target is a declared object, and what the cluster has in its place.
type target struct {
	ref
	// endpoint is nil if the cluster does not serve the kind.
	endpoint *endpoint
	live     object
	// redefined is set if the definition of the kind is still to be written.
	redefined bool
}

// locate settles an object's namespace, and reads it.
func (p *planner) locate(ctx context.Context, r ref) (t target, err error) {
	t.ref = r
	t.endpoint, err = p.api.find(ctx, r)
	if err != nil {
		return t, err
	}
	var definition outcome
	definition, t.redefined = p.outcomeAt(p.keys.definition(r))
	if t.endpoint != nil {
		definition.Namespaced = t.endpoint.Namespaced
	}
	t.Namespace = ""
	if definition.Namespaced {
		t.Namespace = cmp.Or(r.Namespace, p.api.Namespace)
	}
	if t.endpoint == nil || p.isGone(p.keys.object(t.ref)) {
		return t, nil
	}
	t.live, err = p.api.read(ctx, t.endpoint, t.ref)
	return t, err
}

// outcomeAt reports false unless something is still to be written under a key.
func (p *planner) outcomeAt(key string) (result outcome, isPending bool) {
	effect, isPending := p.pending.Get(key)
	_ = json.Unmarshal(effect.Value, &result) // That of a removal has no value.
	return result, isPending && !effect.Gone
}

func (p *planner) isGone(key string) bool {
	effect, _ := p.pending.Get(key)
	return effect.Gone
}

func (p *planner) leave(effects ...modules.Effect) {
	p.pending.Add(effects)
	p.plan.Effects = append(p.plan.Effects, effects...)
}

func (p *planner) notify(format string, args ...any) {
	p.plan.Notice = strings.TrimPrefix(p.plan.Notice+"; "+fmt.Sprintf(format, args...), "; ")
}

func (p *planner) planObject(ctx context.Context, o object) error {
	t, err := p.locate(ctx, o.ref())
	if err != nil {
		return err
	}
	key := p.keys.object(t.ref)
	_, isWrittenEarlier := p.outcomeAt(key)
	switch {
	case p.declared[key]:
		return modules.Fail(p.Spec.field(), "%s is declared twice", t.ref)
	case isWrittenEarlier:
		return modules.Fail(p.Spec.field(), "%s is also written by an earlier resource, and each would undo the other; declare it once", t.ref)
	case t.live.isBeingDeleted():
		return fmt.Errorf("%s is being deleted; apply again once it is gone", t.ref)
	}
	p.declared[key] = true
	o = p.label(o.with(nil, "metadata", "namespace"), t.live)
	if t.Namespace != "" {
		o = o.with(t.Namespace, "metadata", "namespace")
	}
	result, err := p.foresee(ctx, t, o)
	if err != nil {
		return err
	}
	changes := differences(t.live, result, p.isPrivate)
	if changes == nil {
		return nil
	}
	p.plan.Changes = append(p.plan.Changes, changes...)
	p.Step.Writes = append(p.Step.Writes, modules.JSON(o))
	p.leave(modules.Effect{Key: key, Value: modules.JSON(outcome{Owner: o.owner()})})
	p.leave(modules.Effect{Key: p.keys.of("cluster"), Value: modules.JSON(outcome{})})
	if t.groupKind() == definitionKind {
		defined := outcome{Namespaced: o.text("spec", "scope") == "Namespaced"}
		p.leave(modules.Effect{Key: p.keys.definition(o.defined()), Value: modules.JSON(defined)})
	}
	return nil
}

// foresee gives the object as an apply would leave it. A new one is shown as it is declared, since what the server
// adds, such as an address, differs each time.
func (p *planner) foresee(ctx context.Context, t target, o object) (object, error) {
	isServed := t.endpoint != nil && t.endpoint.APIVersion == t.APIVersion
	switch {
	case !isServed && t.redefined:
		return p.assume(t, o), p.requireNamespace(ctx, t)
	case t.endpoint == nil:
		return nil, modules.Lacks(p.Spec.field(), p.keys.definition(t.ref), fmt.Sprintf("the kind %s of %s", t.Kind, t.APIVersion))
	case !isServed:
		return nil, modules.Fail(p.Spec.field(), "%s: the cluster serves that kind in %s, and not in %s", t.ref, t.endpoint.APIVersion, t.APIVersion)
	case p.isGone(p.keys.object(t.ref)):
		return o, nil
	}
	result, err := p.api.write(ctx, t.endpoint, o, true)
	_, followsChanges := p.outcomeAt(p.keys.of("cluster"))
	// That is how the server refuses a pod whose account is missing, or a binding whose role is.
	mayLackAnother := t.live == nil && followsChanges && cluster.HasCode(err, http.StatusForbidden, http.StatusNotFound)
	mayFitNewDefinition := t.redefined && mayNotFit(err)
	switch {
	case cluster.LacksNamespace(err):
		return o, p.requireNamespace(ctx, t)
	case mayLackAnother || mayFitNewDefinition:
		p.plan.Provisional = true
		return p.assume(t, o), nil
	case err != nil:
		return nil, modules.Fail(p.Spec.field(), "the cluster refuses %s: %v", t.ref, err)
	case t.live == nil:
		return o, nil
	}
	return result, nil
}

// assume stands in for a dry run that the server cannot make yet.
func (p *planner) assume(t target, o object) object {
	if t.live == nil {
		return o
	}
	p.plan.Provisional = true
	return overlay(t.live, o)
}

// overlay merges mappings, and replaces all else.
func overlay(below, above object) object {
	for key, value := range above {
		if above.mapping(key) != nil {
			value = map[string]any(overlay(below.mapping(key), above.mapping(key)))
		}
		below = below.with(value, key)
	}
	return below
}

// requireNamespace fails unless an object's namespace exists, or is still to be made.
func (p *planner) requireNamespace(ctx context.Context, t target) error {
	key := p.keys.namespace(t.Namespace)
	_, isPending := p.outcomeAt(key)
	if isPending || t.Namespace == "" {
		return nil
	}
	namespace, err := p.locate(ctx, ref{APIVersion: "v1", Kind: namespaceKind, Name: t.Namespace})
	if err != nil || namespace.live != nil {
		return err
	}
	return modules.Lacks(p.Spec.field(), key, "the namespace "+t.Namespace)
}

func (p *planner) planAbsence(ctx context.Context, objects []object) (err error) {
	var doomed []object
	if p.Spec.field() == "" {
		doomed, err = p.members(ctx)
	}
	for _, o := range objects {
		t, err := p.locate(ctx, o.ref())
		if err != nil {
			return err
		}
		// An object that has moved into some manifests has another owner by now.
		isAnothers := p.Pruned && !p.owns(t.live)
		if t.live != nil && !isAnothers {
			doomed = append(doomed, t.live)
		}
	}
	p.planRemovals(doomed, p.Pruned)
	if p.Step.Removals != nil {
		p.plan.Action = modules.Delete
	}
	return err
}

func (p *planner) planPurge(ctx context.Context) error {
	if len(p.declared) == 0 {
		return modules.Fail("purge", "the manifests hold no object, and a purge would take all; to remove the set use `state: absent`")
	}
	if p.stateName == "" {
		return modules.Fail("purge", "a purge needs the state to have a `name`, which tells its objects from those of other states; add one at the top of the file")
	}
	members, err := p.members(ctx)
	p.planRemovals(slices.DeleteFunc(members, p.isDeclared), true)
	return err
}

// isDeclared reports whether this resource's manifests have an object, or any that the state files hold themselves.
func (p *planner) isDeclared(live object) bool {
	r := live.ref()
	key := p.keys.object(r)
	// A declaration need not name the namespace.
	r.Namespace = ""
	return p.declared[key] || slices.ContainsFunc(p.Declared, func(d modules.Declaration) bool {
		return d.Key == key || d.Key == p.keys.object(r)
	})
}

// planRemovals removes in the reverse of the order of writing.
func (p *planner) planRemovals(doomed []object, sparesData bool) {
	slices.SortStableFunc(doomed, func(a, b object) int { return cmp.Compare(rank(b.ref()), rank(a.ref())) })
	for _, live := range doomed {
		r := live.ref()
		switch {
		case live.isBeingDeleted():
			p.notify("%s is being deleted, which its finalizers hold up", r)
		case sparesData && live.mayHoldData():
			p.notify("%s is no longer declared, and may hold data, so it stays; `state: absent` removes it", r)
		default:
			p.plan.Changes = append(p.plan.Changes, modules.Removed(r.String(), r.APIVersion))
			p.Step.Removals = append(p.Step.Removals, removal{Object: r, UID: live.text("metadata", "uid")})
			p.leave(modules.Effect{Key: p.keys.object(r), Gone: true})
		}
	}
}
