package schema

import (
	"encoding/json/jsontext"
	"errors"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/value"
)

// Resolve evaluates a Late resource with the secrets and outputs of a run.
func (d *Document) Resolve(r *Resource, run eval.Run) (Values, error) {
	e := d.evaluator.Start(r.at, run)
	values := d.values(e, r)
	if len(e.Faults) > 0 {
		return Values{}, e.Faults[0]
	}
	return values, nil
}

// values evaluates a resource's condition, fields and connections. Faults are left in e.
func (d *Document) values(e *eval.Evaluation, r *Resource) Values {
	whenUnknown := false
	if r.when != nil {
		holds, err := e.Condition(r.when)
		whenUnknown = errors.Is(err, value.ErrUnknown)
		if !whenUnknown && !holds {
			e.Fail(err)
			return Values{LeftOut: true}
		}
	}
	b := &specBuilder{Evaluation: e, doc: d, schema: r.schema, subject: r.Kind, root: r.spec}
	b.filesRead = e.Used.FilesRead()
	switch {
	case r.synthetic:
		b.adopt(r.Spec)
	case r.isEvaluated():
		b.values = d.evaluated(r.spec.Value)
	default:
		b.build()
	}
	values := b.values
	values.Unreachable = whenUnknown
	values.NameUnknown = slices.ContainsFunc(values.Unknown, r.mayName)
	for _, c := range d.connectionsOf(r.schema.Shape, b.connections) {
		spec, known := d.evaluateConnection(e, c)
		if values.Connections == nil {
			values.Connections = map[string]jsontext.Value{}
		}
		c.addTo(values.Connections, spec)
		values.Inputs = append(values.Inputs, c.files...)
		values.Unreachable = values.Unreachable || !known
	}
	values.Inputs = append(values.Inputs, b.filesRead...)
	return values
}

// mayName reports whether a dotted field may be a part of what says which object is meant.
func (r *Resource) mayName(path string) bool {
	top, _, _ := strings.Cut(path, ".")
	field := r.schema.Fields.Get(top)
	return field == nil || field.Identity
}
