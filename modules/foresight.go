package modules

import (
	"context"
	"encoding/json/jsontext"
)

// Foreseer is a kind of barrier that can tell more about its work than a plan does, at a cost that an apply need not pay.
type Foreseer interface {
	// Foresee takes the place of Apply in a dry run, and gets the same batches. It changes nothing outside the cache.
	Foresee(ctx context.Context, env Env, resources []Resource, steps []jsontext.Value) []Foresight
}

// Foresight is what the steps of one resource would do.
type Foresight struct {
	// Effects are added to those of the plan.
	Effects []Effect
	// Affects takes the place of Checked.Affects, if it is set.
	Affects *Extent
	// Notice says why it cannot tell as much as it might.
	Notice string
}

// Sight says how far a dry run looks into pending barriers.
type Sight string

// The sights, from the least to the most.
const (
	// SeesNothing takes every barrier to change anything in its scope. Saved plans of format 1 were made so.
	SeesNothing Sight = "nothing"
	// SeesDeclared knows what barriers declare, and fetches nothing.
	SeesDeclared Sight = "declared"
	// SeesPackages also reads the files of pending packages.
	SeesPackages Sight = "packages"
	// SeesScripts also installs them, in Env.Sandbox.
	SeesScripts Sight = "scripts"
)

// Downloads reports whether a plan may fetch what pending work would.
func (s Sight) Downloads() bool { return s == SeesPackages || s == SeesScripts }

// foreseeing is a defined kind that has a Foresee.
type foreseeing[Spec, Step any] struct{ defined[Spec, Step] }

func (k foreseeing[Spec, Step]) Foresee(ctx context.Context, env Env, resources []Resource, steps []jsontext.Value) []Foresight {
	items, failure := k.decode(resources, steps)
	if failure != nil {
		return Blind(len(resources), failure)
	}
	return k.d.Foresee(ctx, Batch[Spec, Step]{Env: env, Items: items})
}

// Blind is the foresight of some resources whose work cannot be looked into.
func Blind(count int, cause error) []Foresight {
	all := make([]Foresight, count)
	for i := range all {
		all[i].Notice = "the plan cannot see what this brings: " + cause.Error()
	}
	return all
}
