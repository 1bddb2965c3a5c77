package engine

import (
	"path"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// checkPermission refuses work that --allow or the saved plan does not cover.
func (r *run) checkPermission(n *node, plan modules.Plan) *modules.Failure {
	if !plan.Action.Works() {
		return nil
	}
	removes := removalsOf(n, plan)
	for i, action := range []modules.Action{plan.Action, modules.Delete} {
		if r.Allow != nil && !slices.Contains(r.Allow, string(action)) && (i == 0 || removes != nil) {
			return modules.Fail("", "it needs to %s, which --allow does not list", action)
		}
	}
	if r.expected == nil {
		return nil
	}
	e := r.expected[n.label()]
	if e == nil || !e.open() && !e.Provisional && e.Action != string(plan.Action) {
		return modules.Fail("", "it now needs to %s, which the saved plan does not list; plan again", plan.Action)
	}
	for i, key := range removes {
		removes[i] = r.portable(lossless.Readable(key))
	}
	if message := e.unlisted(string(plan.Action), removes); message != "" {
		return &modules.Failure{Message: message}
	}
	return nil
}

// removalsOf lists what a plan deletes beside the node's own object. What a killed run left behind does not count.
func removalsOf(n *node, plan modules.Plan) []string {
	var keys []string
	for _, effect := range plan.Effects {
		if effect.Gone && !slices.Contains(n.objects(), effect.Key) && !hostfs.IsLeftover(path.Base(effect.Key)) {
			keys = append(keys, effect.Key)
		}
	}
	return keys
}
