package modules

import (
	"context"
	"encoding/json/v2"
	"maps"
)

// Fields are the values of an object by name, as text. Nil Fields mean that there is no object.
type Fields map[string]string

// Simple is a kind whose objects are a few fields, and are read and written one at a time.
// It reads through what is pending, finds the changes and the action, and records the effect.
type Simple[Spec any] struct {
	Info Info
	// Check must name the Object, and set Absent for a removal.
	Check func(spec Spec) Checked
	// Want gives the fields that a spec declares, under the names that they have in the schema. Others are left alone.
	Want func(spec Spec) Fields
	// Read gives the object as it is.
	Read func(ctx context.Context, spec Spec) (Fields, error)
	// Write creates or changes the object. For a removal, want is nil.
	Write func(ctx context.Context, spec Spec, want Fields) error
}

// Kind makes the kind.
func (s Simple[Spec]) Kind() Kind {
	type item = Item[Spec, simpleStep]
	return Define(Definition[Spec, simpleStep]{
		Info:  s.Info,
		Check: func(it *item) Checked { return s.Check(it.Spec) },
		Plan: func(ctx context.Context, batch Batch[Spec, simpleStep]) []Plan {
			return batch.PlanEach(ctx, func(ctx context.Context, it *item) (Plan, error) {
				return s.plan(ctx, batch.Pending, it)
			})
		},
		Apply: func(ctx context.Context, batch Batch[Spec, simpleStep]) []Result {
			// Objects often share a file, or a program that takes a lock.
			batch.Jobs = 1
			return batch.ApplyEach(ctx, func(ctx context.Context, it *item) (Outputs, error) {
				return nil, s.Write(ctx, it.Spec, it.Step.Want)
			})
		},
	})
}

type simpleStep struct {
	Want Fields `json:"want,omitzero"`
}

func (s Simple[Spec]) plan(ctx context.Context, pending *Pending, it *Item[Spec, simpleStep]) (Plan, error) {
	checked := s.Check(it.Spec)
	current, err := s.current(ctx, pending, checked.Object, it.Spec)
	switch {
	case err != nil:
		return Plan{}, err
	case checked.Absent && current == nil:
		return Plan{}, nil
	case checked.Absent:
		gone := Effect{Key: checked.Object, Gone: true}
		return Plan{Action: Delete, Changes: DiffFields("", current, Fields{}), Effects: []Effect{gone}}, nil
	}
	// A field that is not known yet is the engine's to show.
	want := Fields{}
	declared := Fields{}
	for name, text := range s.Want(it.Spec) {
		if it.Waits(name) {
			continue
		}
		want[name] = text
		if now, ok := current[name]; ok {
			declared[name] = now
		}
	}
	plan := Plan{Action: Update, Changes: DiffFields("", declared, want)}
	if current == nil {
		plan.Action = Create
	} else if len(plan.Changes) == 0 {
		return Plan{}, nil
	}
	after := Fields{}
	maps.Copy(after, current)
	maps.Copy(after, want)
	plan.Effects = []Effect{{Key: checked.Object, Value: JSON(after)}}
	it.Step.Want = want
	return plan, nil
}

// current gives an object as pending work would leave it.
func (s Simple[Spec]) current(ctx context.Context, pending *Pending, key string, spec Spec) (Fields, error) {
	effect, isPending := pending.Get(key)
	if !isPending {
		return s.Read(ctx, spec)
	}
	if effect.Gone {
		return nil, nil
	}
	var fields Fields
	err := json.Unmarshal(effect.Value, &fields)
	return fields, err
}
