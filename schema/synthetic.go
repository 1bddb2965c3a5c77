package schema

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
)

// Synthetic is a resource that trueup declares itself, for an undo or a prune. Its spec is taken as it is.
type Synthetic struct {
	ID   string         `json:"id"`
	Kind string         `json:"kind"`
	Spec jsontext.Value `json:"spec"`
	Dir  string         `json:"dir"`
	// Connections are those of Values.
	Connections map[string]jsontext.Value `json:"connections,omitempty"`
	// Wanted names the outputs that the resources of its own state read.
	Wanted []string `json:"wanted,omitempty"`
	// Timeout, Attempts, Delay, Sensitive and Privacy are those of a Resource.
	Timeout   int64        `json:"timeout_ns,omitzero"`
	Attempts  int          `json:"attempts,omitzero"`
	Delay     int64        `json:"delay_ns,omitzero"`
	Sensitive *bool        `json:"sensitive,omitzero"`
	Privacy   privacy.Mark `json:"privacy,omitzero"`
	// Origin is shown in place of a file's name.
	Origin string `json:"-"`
}

// AsSynthetic describes a resource that is not Late so that it can be run without its state.
func (r *Resource) AsSynthetic() *Synthetic {
	return &Synthetic{
		ID:          r.ID,
		Kind:        r.Kind,
		Spec:        r.Spec,
		Dir:         r.Dir(),
		Connections: r.Connections,
		Wanted:      r.Wanted,
		Timeout:     int64(r.Timeout),
		Attempts:    r.Attempts,
		Delay:       int64(r.Delay),
		Sensitive:   r.Sensitive,
		Privacy:     r.Privacy,
	}
}

// Append adds a synthetic resource just as it is.
func (d *Document) Append(s Synthetic) *Resource {
	r := &Resource{
		ID:     s.ID,
		Kind:   s.Kind,
		Index:  len(d.Resources),
		Values: Values{Spec: s.Spec, Connections: s.Connections, Privacy: s.Privacy},
		Settings: Settings{
			Timeout:   time.Duration(s.Timeout),
			Attempts:  s.Attempts,
			Delay:     time.Duration(s.Delay),
			Sensitive: s.Sensitive,
		},
		Wanted: s.Wanted,
		declaration: declaration{
			at:        &eval.Frame{File: source.Empty(s.Origin, s.Dir)},
			synthetic: true,
		},
	}
	d.Resources = append(d.Resources, r)
	return r
}

// Connect gives a synthetic resource the connections that the document would give one of its kind.
func (d *Document) Connect(r *Resource, catalog Catalog) (err error) {
	r.schema, err = d.KindSchema(r.Kind, catalog)
	if err != nil {
		return err
	}
	e := d.evaluator.Start(r.at, nil)
	r.Values = d.values(e, r)
	r.Late = e.Used.Late
	return cmp.Or(e.Faults...)
}

// adopt takes a spec as it is, and notes the connections that it names.
func (b *specBuilder) adopt(spec jsontext.Value) {
	b.values.Spec = spec
	var fields map[string]any
	_ = json.Unmarshal(spec, &fields) // what is no mapping names none
	for _, field := range b.schema.Fields {
		name, given := fields[field.Name].(string)
		if given && field.Has(shape.Connection) {
			b.Fail(b.useConnection(name))
		}
	}
}

// Removal is the spec that removes a resource's object: the fields that say which it is, and `state: absent`.
func (r *Resource) Removal(values Values) jsontext.Value {
	var fields map[string]jsontext.Value
	_ = json.Unmarshal(values.Spec, &fields) // the loader wrote it
	kept := map[string]jsontext.Value{}
	for name, v := range fields {
		if r.Identifies(name) {
			kept[name] = v
		}
	}
	kept["state"] = []byte(`"absent"`)
	spec, _ := json.Marshal(kept, json.Deterministic(true)) // every part is JSON already
	return spec
}
