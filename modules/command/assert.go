package command

import (
	"cmp"
	"context"

	"github.com/trueup-dev/trueup/modules"
)

type assertSpec struct {
	That    bool   `json:"that"`
	Message string `json:"message"`
}

type assertItem = modules.Item[assertSpec, struct{}]

func assertKind() modules.Kind {
	return modules.Define(modules.Definition[assertSpec, struct{}]{
		Info:  modules.Info{Name: "assert", Schema: schemas.Of("assert")},
		Check: checkAssert,
		Plan:  planAsserts,
	})
}

// checkAssert judges the assertion: at load if its value is known then, and otherwise when it comes to be.
func checkAssert(it *assertItem) modules.Checked {
	c := modules.Checked{Halts: len(it.Unknown) > 0}
	if !it.Spec.That && len(it.Unknown) == 0 {
		c.Refuse("that", "%s", cmp.Or(it.Spec.Message, "the assertion does not hold"))
	}
	return c
}

func planAsserts(_ context.Context, b modules.Batch[assertSpec, struct{}]) []modules.Plan {
	plans := make([]modules.Plan, len(b.Items))
	for i, it := range b.Items {
		if it.Waits("that") || !it.Spec.That {
			plans[i].Action = modules.Deferred
		}
	}
	return plans
}
