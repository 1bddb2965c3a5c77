package project

import (
	"context"
	"errors"

	"github.com/trueup-dev/trueup/modules"
)

// Located is a spec that embeds Location.
type Located interface{ location() Location }

// Definition is a kind whose resources are each checked, planned and applied with a Client of their own.
// Step is the work that Plan hands to Apply.
type Definition[Spec Located, Step any] struct {
	// Info needs no Schema.
	Info  modules.Info
	Check func(client Client, spec *Spec) modules.Checked
	Plan  func(ctx context.Context, client Client, spec *Spec, step *Step) (modules.Plan, error)
	Apply func(ctx context.Context, client Client, spec *Spec, step *Step) (modules.Outputs, error)
	// Export is nil for a kind that has no objects to describe.
	Export func(ctx context.Context, client Client, names []string) ([]modules.Exported, error)
}

// work is a kind's own step, or the enrolment that must come before it can be planned.
type work[Step any] struct {
	// Enrol names a connection to enrol. Nothing could be read through it, so there is no Step.
	Enrol *string `json:"enrol,omitzero"`
	Step  Step    `json:"step,omitzero"`
}

// Define makes the kind, with the schema that has its name.
func (d Definition[Spec, Step]) Define(schemas *modules.Schemas) modules.Kind {
	definition := modules.Definition[Spec, work[Step]]{
		Info:  d.Info,
		Check: d.check,
		Plan:  d.plan,
		Apply: d.apply,
	}
	definition.Info.Schema = schemas.Of(d.Info.Name)
	if d.Export != nil {
		definition.Export = d.export
	}
	return modules.Define(definition)
}

func (d Definition[Spec, Step]) check(item *modules.Item[Spec, work[Step]]) modules.Checked {
	var noSession *Session
	client := noSession.Client(item.Resource, item.Spec.location())
	checked := d.Check(client, &item.Spec)
	client.needLocation(&checked)
	id, hasOne := client.spec.OtherID()
	if hasOne && checked.Object != "" {
		client.Server = id
		checked.Synonym = d.Check(client, &item.Spec).Object
	}
	return checked
}

func (d Definition[Spec, Step]) plan(ctx context.Context, batch modules.Batch[Spec, work[Step]]) []modules.Plan {
	session := NewSession(batch.Env)
	defer session.Close()
	return batch.PlanEach(ctx, func(ctx context.Context, item *modules.Item[Spec, work[Step]]) (modules.Plan, error) {
		client := session.Client(item.Resource, item.Spec.location())
		plan, err := d.Plan(ctx, client, &item.Spec, &item.Step.Step)
		unenrolled, mustEnrol := errors.AsType[unenrolledError](err)
		if mustEnrol {
			item.Step = work[Step]{Enrol: &unenrolled.connection}
			return modules.Plan{Action: modules.Update, Prepares: true, Reason: unenrolled.Error()}, nil
		}
		plan.Notice = JoinNotes(takeEnrolmentNotice(item.ID), plan.Notice)
		return plan, err
	})
}

func (d Definition[Spec, Step]) apply(ctx context.Context, batch modules.Batch[Spec, work[Step]]) []modules.Result {
	session := NewSession(batch.Env)
	defer session.Close()
	return batch.ApplyEach(ctx, func(ctx context.Context, item *modules.Item[Spec, work[Step]]) (modules.Outputs, error) {
		client := session.Client(item.Resource, item.Spec.location())
		if item.Step.Enrol != nil {
			return nil, client.Via(*item.Step.Enrol).enrol(ctx)
		}
		return d.Apply(ctx, client, &item.Spec, &item.Step.Step)
	})
}

func (d Definition[Spec, Step]) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	session := NewSession(env)
	defer session.Close()
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	resource := &modules.Resource{Connections: request.Connections}
	return d.Export(ctx, session.Client(resource, Location{Connection: request.Connection}), request.Names)
}

// JoinNotes joins two reasons or notices of a plan. Either may be empty.
func JoinNotes(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}
