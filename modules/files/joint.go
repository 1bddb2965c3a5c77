package files

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

// planEdits plans a batch of edits. Those of a joint read their file once, and write it once.
func planEdits[Spec any, Edit editor[Spec]](ctx context.Context, b batch[Spec]) []modules.Plan {
	planner := fileplan.New(b.Env)
	return fileplan.PlanJoints(b, func(joint batch[Spec]) []modules.Plan {
		var plans []modules.Plan
		if len(joint.Items) > 1 {
			plans = planJoint[Spec, Edit](ctx, planner, joint)
		}
		if plans == nil {
			plans = fileplan.PlanEachWith(ctx, planner, joint, planAlone[Spec, Edit])
		}
		return plans
	})
}

// planJoint plans edits each on top of the one before. It gives nil if the file is missing or cannot be changed: what
// that means is for each to say by itself.
func planJoint[Spec any, Edit editor[Spec]](ctx context.Context, planner *fileplan.Planner, b batch[Spec]) []modules.Plan {
	ctx, cancel := b.Limit(ctx, modules.ReadLimit)
	defer cancel()
	plans := make([]modules.Plan, len(b.Items))
	editAll := func(t *text) error {
		revisions := newRevisions(t, b.Digests)
		for i, it := range b.Items {
			err := Edit(&it.Spec).edit(it.ID, t)
			if err != nil {
				revisions.discard()
				plans[i].Error = modules.AsFailure(err)
			}
			change := revisions.commit()
			if change != nil {
				plans[i] = modules.Plan{Action: modules.Update, Changes: []modules.Change{*change}}
			}
		}
		return ctx.Err()
	}
	first := Edit(&b.Items[0].Spec).shared()
	existing := editSpec{location: location{Path: first.Path}, Access: first.Access}
	var step fileplan.Step
	whole, err := planner.Draft(&step, func(d *fileplan.Draft) error {
		return existing.planEdit(ctx, d, b.Items[0].Resource, &step, editAll)
	})
	if err != nil || whole.Action == modules.Deferred || !slices.ContainsFunc(plans, succeeds) {
		return nil
	}
	shareChanges(whole, plans)
	fileplan.ShareStep(whole, step, b.Items, plans)
	return plans
}

func succeeds(plan modules.Plan) bool { return plan.Error == nil }

// shareChanges gives the edits what the plan of the whole file knows. What no edit explains, such as a new mode, is
// the change of the first.
func shareChanges(whole modules.Plan, plans []modules.Plan) {
	isContent := func(change modules.Change) bool { return change.Path == "content" }
	// Edits that cancel out leave nothing by which to tell who may read them.
	content := slices.IndexFunc(whole.Changes, isContent)
	isPrivate := content < 0 || whole.Changes[content].Private
	for _, plan := range plans {
		if plan.Changes != nil && isPrivate {
			plan.Changes[0].Private = true
			plan.Changes[0].Digest = ""
		}
	}
	rest := whole.Changes
	isEdited := slices.ContainsFunc(plans, func(plan modules.Plan) bool { return plan.Changes != nil })
	if isEdited {
		rest = slices.DeleteFunc(rest, isContent)
	}
	if len(rest) > 0 {
		first := &plans[slices.IndexFunc(plans, succeeds)]
		first.Action = modules.Update
		first.Changes = append(rest, first.Changes...)
	}
}
