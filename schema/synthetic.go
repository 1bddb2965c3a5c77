package schema

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"gopkg.in/yaml.v3"
)

// Synthetic is a resource that trueup declares itself, for an undo or a prune. Its spec is taken as it is.
type Synthetic struct {
	ID   string         `json:"id"`
	Kind string         `json:"kind"`
	Spec jsontext.Value `json:"spec"`
	Dir  string         `json:"dir"`
	// Connections, if nil, are those that the document would give such a resource.
	Connections map[string]jsontext.Value `json:"connections,omitempty"`
	// Wanted names the outputs that the resources of its own state read.
	Wanted []string `json:"wanted,omitempty"`
	// Timeout, Attempts, Delay and Sensitive are those of a Resource.
	Timeout   int64 `json:"timeout_ns,omitzero"`
	Attempts  int   `json:"attempts,omitzero"`
	Delay     int64 `json:"delay_ns,omitzero"`
	Sensitive *bool `json:"sensitive,omitzero"`
	// Origin is shown in place of a file's name.
	Origin string `json:"-"`
}

// AsSynthetic describes a resource that is not Late so that it can be run without its state.
func (r *Resource) AsSynthetic() *Synthetic {
	return &Synthetic{
		ID: r.ID, Kind: r.Kind, Spec: r.Spec, Dir: r.Dir(), Connections: r.Connections, Wanted: r.Wanted,
		Timeout: int64(r.Timeout), Attempts: r.Attempts, Delay: int64(r.Delay), Sensitive: r.Sensitive,
	}
}

// Append adds a synthetic resource.
func (d *Document) Append(s Synthetic, catalog Catalog) (*Resource, error) {
	f := &file{name: s.Origin, dir: s.Dir, lines: func() [][]byte { return nil }, entries: func() map[[2]int]pair { return nil }}
	r := &Resource{ID: s.ID, Kind: s.Kind, Index: len(d.Resources), at: &frame{file: f}, id: &yaml.Node{}, synthetic: true}
	r.Spec, r.Connections, r.Wanted = s.Spec, s.Connections, s.Wanted
	r.Timeout, r.Attempts, r.Delay = time.Duration(s.Timeout), s.Attempts, time.Duration(s.Delay)
	r.Sensitive = s.Sensitive
	if raw := catalog.Kinds[s.Kind]; raw != nil && s.Connections == nil {
		var err error
		if d.shapes[s.Kind] == nil {
			if d.shapes == nil {
				d.shapes = map[string]*compiled{}
			}
			if d.shapes[s.Kind], err = compileSchema(s.Kind, raw()); err != nil {
				return nil, err
			}
		}
		r.kind = d.shapes[s.Kind]
		e := &evaluation{doc: d, at: r.at}
		if r.Values = e.resource(r); len(e.faults) > 0 {
			return nil, e.faults[0]
		}
		r.Late = e.late
	}
	d.Resources = append(d.Resources, r)
	return r, nil
}

// namedConnections lists the connections that a synthetic spec names.
func (e *evaluation) namedConnections(r *Resource) []string {
	var fields map[string]any
	_ = json.Unmarshal(r.Spec, &fields) // what is no mapping names none
	var names []string
	for _, field := range r.kind.Shape.Fields {
		if name, ok := fields[field.Name].(string); ok && field.Format == "connection" {
			if err := e.doc.checkConnection(name, r.kind.Shape.Connection); err != nil {
				e.faults = append(e.faults, err)
			}
			names = append(names, name)
		}
	}
	return names
}

// Removal is the spec that removes a resource's object: the fields that say which it is, and `state: absent`.
func (r *Resource) Removal(values Values) jsontext.Value {
	var fields map[string]jsontext.Value
	_ = json.Unmarshal(values.Spec, &fields) // the loader wrote it
	kept := map[string]jsontext.Value{}
	for _, field := range r.kind.Shape.Fields {
		if value, given := fields[field.Name]; given && field.Identity {
			kept[field.Name] = value
		}
	}
	kept["state"] = []byte(`"absent"`)
	spec, _ := json.Marshal(kept, json.Deterministic(true)) // every part is JSON already
	return spec
}
