package fileplan

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// PlanJoints plans each joint of a batch by one call, in parallel. An item that is in none is a joint by itself.
func PlanJoints[Spec any](b modules.Batch[Spec, Step], plan func(joint modules.Batch[Spec, Step]) []modules.Plan) []modules.Plan {
	plans := make([]modules.Plan, len(b.Items))
	joints := jointsOf(b.Items)
	parallel.Each(len(joints), b.Jobs, func(j int) {
		joint := modules.Batch[Spec, Step]{Env: b.Env}
		for _, i := range joints[j] {
			joint.Items = append(joint.Items, b.Items[i])
		}
		for k, planned := range plan(joint) {
			plans[joints[j][k]] = planned
		}
	})
	return plans
}

// jointsOf groups the indexes of some items by their joints.
func jointsOf[Spec any](items []*modules.Item[Spec, Step]) [][]int {
	var joints [][]int
	byName := map[string]int{}
	for i, it := range items {
		j, isKnown := byName[it.Joint]
		if it.Joint == "" || !isKnown {
			j = len(joints)
			byName[it.Joint] = j
			joints = append(joints, nil)
		}
		joints[j] = append(joints[j], i)
	}
	return joints
}

// ShareStep has the last of a joint that has work do that of all: the step of the plan for the whole file.
func ShareStep[Spec any](whole modules.Plan, step Step, items []*modules.Item[Spec, Step], plans []modules.Plan) {
	var working []int
	for i, plan := range plans {
		if plan.Action.Works() {
			working = append(working, i)
		}
	}
	if working == nil {
		return
	}
	last := working[len(working)-1]
	for _, i := range working[:len(working)-1] {
		items[i].Step = Step{DoneBy: items[last].ID}
		step.AlsoFor = append(step.AlsoFor, items[i].ID)
	}
	items[last].Step = step
	plans[last].Effects = whole.Effects
	plans[working[0]].Reason = whole.Reason
}
