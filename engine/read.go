package engine

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// survey reads everything at once, so that a run with nothing to do makes one
// call to each kind. Guards are read in a second call, and only as far down as
// nothing else has work.
func (r *run) survey(ctx context.Context) {
	var readable []*node
	for _, n := range r.sequence {
		// A member of a group is read when its group is rehearsed.
		if n.selected && n.conflict == "" && n.groups == nil && n.first == nil && r.resolvedEarly(n) {
			readable = append(readable, n)
		}
	}
	r.readAhead(ctx, readable, true)
	var guarded []*node
	for _, n := range r.sequence {
		switch plan := n.plan; {
		case plan == nil:
		case plan.Action == modules.Deferred && plan.Guarded:
			if !r.NoExec && !slices.ContainsFunc(n.needs, func(need need) bool { return !need.on.looksSettled() }) {
				guarded = append(guarded, n)
			}
		case !n.looksSettled():
			r.readAhead(ctx, guarded, false)
			return
		}
	}
	r.readAhead(ctx, guarded, false)
}

// resolvedEarly reports whether a node's values can be known before its turn. A failure waits for that turn.
func (r *run) resolvedEarly(n *node) bool {
	return r.resolve(n) == nil && !n.unavailable() && (!n.Late || n.resolved && !n.values.LeftOut)
}

func (n *node) looksSettled() bool {
	return n.plan != nil && n.plan.Error == nil && cmp.Or(n.plan.Action, modules.None) == modules.None
}

func (r *run) readAhead(ctx context.Context, nodes []*node, noExec bool) {
	for _, batch := range batches(nodes) {
		r.tasks = append(r.tasks, r.read(batch, noExec, func(*node) {}))
	}
	r.loop(ctx)
}

func (r *run) queueReads() {
	for _, batch := range batches(inSequence(r.toRead)) {
		r.tasks = append(r.tasks, r.read(batch, false, func(n *node) {
			n.fresh = true
			r.ready = append(r.ready, n)
		}))
	}
	r.toRead = nil
}

// read makes the task that plans a batch.
func (r *run) read(batch []*node, noExec bool, then func(*node)) task {
	resources := make([]modules.Resource, len(batch))
	for i, n := range batch {
		resources[i] = r.request(n)
		resources[i].NoExec = resources[i].NoExec || noExec
	}
	env := r.env
	return task{len(batch), func(ctx context.Context) func() {
		end := r.show(batch, "reading")
		plans := plan(ctx, batch[0].kind, env, resources)
		share := end()
		return func() {
			for i, n := range batch {
				n.plan = &plans[i]
				n.elapsed += share
				then(n)
			}
		}
	}}
}

func plan(ctx context.Context, kind modules.Kind, env modules.Env, resources []modules.Resource) []modules.Plan {
	return call(len(resources), modules.FailPlans, func() []modules.Plan { return kind.Plan(ctx, env, resources) })
}

// request is what a kind is told of a node now.
func (r *run) request(n *node) modules.Resource {
	resource := n.resource()
	resource.NoExec = r.NoExec || n.behind != nil
	for _, t := range r.journal.Owed(n.key) {
		resource.Triggers = append(resource.Triggers, modules.Trigger{Cause: t.Cause, Action: t.Action})
	}
	if n.checked.Surveys != "" {
		resource.Incomplete = !r.nameAll()
		resource.Declared = n.withSpared(withPrefix(r.declare(), func(d modules.Declaration) string { return d.Key }, n.checked.Surveys))
	}
	return resource
}

// nameAll finds the names that waited for outputs, and reports whether all are now known.
func (r *run) nameAll() bool {
	r.unnamed = slices.DeleteFunc(r.unnamed, func(n *node) bool {
		return n.admitted || n.values.LeftOut || r.resolve(n) == nil && (n.admitted || n.values.LeftOut)
	})
	return len(r.unnamed) == 0
}

// declare lists all that a purge must spare: what the files name, selected or
// not, the files themselves, and trueup's own folders.
func (r *run) declare() []modules.Declaration {
	if r.declarations != nil {
		return r.declarations
	}
	add := func(absent bool, keys ...string) {
		for _, key := range keys {
			if key = strings.TrimSuffix(key, "/"); key != "" {
				r.declarations = append(r.declarations, modules.Declaration{Key: key, Absent: absent})
			}
		}
	}
	for _, n := range r.nodes {
		if n.stray != nil {
			continue
		}
		c := &n.checked
		add(c.Absent, slices.Concat([]string{c.Object}, c.Claims, c.Provides, c.Spares, n.aliases)...)
		for i, keys := 0, n.objects(); c.Tree && i < len(keys); i++ {
			r.declarations = append(r.declarations, modules.Declaration{Key: keys[i], Absent: c.Absent, Kind: n.Kind, Spec: n.values.Spec})
		}
		for _, key := range slices.Concat(c.Needs, n.via) {
			if strings.HasPrefix(key, pathSpace) {
				add(false, key)
			}
		}
	}
	for _, path := range r.ownPaths() {
		add(false, pathSpace+path)
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			add(false, pathSpace+resolved)
		}
	}
	slices.SortFunc(r.declarations, func(a, b modules.Declaration) int { return cmp.Compare(a.Key, b.Key) })
	return r.declarations
}
