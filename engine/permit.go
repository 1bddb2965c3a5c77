package engine

import (
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// checkPermission refuses work that --allow or the saved plan does not cover.
func (p *planner) checkPermission(n *node, plan *modules.Plan) *modules.Failure {
	if !plan.Action.Works() {
		return nil
	}
	removes := p.removalsOf(n, plan)
	needed := []modules.Action{plan.Action}
	if removes != nil {
		needed = append(needed, modules.Delete)
	}
	for _, action := range needed {
		if p.job.Allow != nil && !slices.Contains(p.job.Allow, string(action)) {
			return modules.Fail("", "it needs to %s, which --allow does not list", action)
		}
	}
	if p.saved == nil {
		return nil
	}
	return p.saved.Check(p.label(n), plan.Action, removes)
}

// checkProtection refuses a plan that deletes or replaces what is protected.
func (p *planner) checkProtection(n *node, plan *modules.Plan) *modules.Failure {
	var doomed []string
	if plan.Action.Destroys() {
		if n.Protect {
			return modules.Fail("", "it would be %sd, but has `protect: true`; apply it once with `protect: false` first", plan.Action)
		}
		doomed = n.Objects()
	}
	for _, effect := range plan.Effects {
		if effect.Gone && !p.protectionFollows(n, plan, effect.Key) {
			doomed = append(doomed, effect.Key)
		}
	}
	for _, key := range doomed {
		if by, ok := p.journal.Protector(key); ok {
			return modules.Fail("", "%s is protected by the state %s; to lift that, apply it once as present, with `protect: false`",
				modules.NameOf(key), by)
		}
	}
	return nil
}

// protectionFollows reports whether a key is only renamed, by the state that protects it and goes on doing so.
func (r *run) protectionFollows(n *node, plan *modules.Plan, key string) bool {
	_, renamed := plan.Renames[key]
	by, _ := r.journal.Protector(key)
	return renamed && n.Protect && by == r.doc.Name
}

// removalsOf lists what a plan deletes beside the node's own object. What is only renamed does not count, nor what a killed run left behind.
func (r *run) removalsOf(n *node, plan *modules.Plan) []string {
	var keys []string
	for _, effect := range plan.Effects {
		_, renamed := plan.Renames[effect.Key]
		if !effect.Gone || renamed || slices.Contains(n.Objects(), effect.Key) {
			continue
		}
		if !r.state.Registry.Paths.IsLeftover(effect.Key) {
			keys = append(keys, effect.Key)
		}
	}
	return keys
}
