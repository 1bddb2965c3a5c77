package schema

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
)

// connection is a declared way to reach a server.
type connection struct {
	name, kind string
	isDefault  bool
	at         *eval.Frame
	spec       source.Pair
	schema     *shape.Schema
	// settled is the spec of a connection that needs nothing from a run.
	settled jsontext.Value
	// files are those beside the state that it reads.
	files []string
}

func (l *loader) declareConnection(entry source.Pair, at *eval.Frame) {
	c := &connection{name: entry.Key.Value, at: at}
	keys := append(lists.SortedKeys(l.options.Catalog.Connections), "default")
	pairs, errs := at.File.KnownPairs(entry.Value, "the connection "+c.name, keys)
	if l.report(errs...) {
		return
	}
	c.isDefault = l.flag(at, pairs.Find("default"))
	types := slices.DeleteFunc(pairs, func(p source.Pair) bool { return p.Key.Value == "default" })
	if len(types) != 1 {
		l.report(at.File.Problem(entry.Key, "the connection %s needs exactly one type", c.name))
		return
	}
	c.spec = types[0]
	c.kind = c.spec.Key.Value
	var err error
	c.schema, err = l.doc.ConnectionSchema(c.kind, l.options.Catalog)
	if l.report(err) {
		return
	}
	if c.schema.StandsFor != nil {
		c.kind = c.schema.StandsFor.Type
	}
	for _, other := range l.doc.connections {
		if err := c.checkAgainst(other); err != nil {
			l.report(at.File.Place(entry.Key, err))
		}
	}
	l.doc.connections[c.name] = c
}

func (c *connection) checkAgainst(earlier *connection) error {
	place := earlier.at.File.Position(earlier.spec.Key)
	switch {
	case earlier.name == c.name:
		return fmt.Errorf("duplicate connection %q; the first is at %s", c.name, place)
	case earlier.kind == c.kind && earlier.isDefault && c.isDefault:
		return fmt.Errorf("only one %s connection can be the default; the first is at %s", c.kind, place)
	}
	return nil
}

// addTo puts a spec under the connection's name, and if it is the default also under "".
func (c *connection) addTo(specs map[string]jsontext.Value, spec jsontext.Value) {
	specs[c.name] = spec
	if c.isDefault {
		specs[""] = spec
	}
}

// checkConnections validates the connections, also those that no resource uses.
func (l *loader) checkConnections() {
	for _, c := range l.doc.connections {
		if l.doc.Part != nil {
			// The whole state has, and the files that one reads must not travel to a machine that has no use for it.
			break
		}
		e := l.evaluation(c.at)
		l.doc.evaluateConnection(e, c)
		l.report(e.Faults...)
	}
	// A connection's secrets count as used only once a resource uses the connection.
	for _, secret := range l.doc.secrets {
		secret.Used = false
	}
}

// evaluateConnection gives a connection's spec. Its secrets do not make the resource that uses it sensitive.
func (d *Document) evaluateConnection(e *eval.Evaluation, c *connection) (spec jsontext.Value, known bool) {
	if c.settled != nil {
		return c.settled, true
	}
	defer e.Enter(c.at)()
	b := &specBuilder{Evaluation: e, doc: d, schema: c.schema, subject: c.spec.Key.Value, root: c.spec}
	used := e.Isolate(b.build)
	e.Used.Add(eval.Usage{Late: used.Late})
	if !used.Late && len(e.Faults) == 0 {
		c.settled = b.values.Spec
	}
	c.files = slices.Concat(b.values.Inputs, b.filesRead)
	return b.values.Spec, len(b.values.Unknown) == 0
}

// Connections evaluates every connection of a type, by name. The default is also under "".
func (d *Document) Connections(kind string, run eval.Run) (map[string]jsontext.Value, error) {
	specs := map[string]jsontext.Value{}
	for _, c := range d.connectionsOfType(kind) {
		e := d.evaluator.Start(c.at, run)
		spec, _ := d.evaluateConnection(e, c)
		if len(e.Faults) > 0 {
			return nil, errors.Join(e.Faults...)
		}
		c.addTo(specs, spec)
	}
	return specs, nil
}

func (d *Document) connectionsOfType(kind string) []*connection {
	var list []*connection
	for _, name := range lists.SortedKeys(d.connections) {
		if d.connections[name].kind == kind {
			list = append(list, d.connections[name])
		}
	}
	return list
}

// connectionsOf picks the connections that a resource of a kind may use.
func (d *Document) connectionsOf(kind *shape.Shape, named []string) []*connection {
	if kind.Connection == "" {
		return nil
	}
	all := d.connectionsOfType(kind.Connection)
	if kind.Fields.WithFormat(shape.Connection) == "" {
		return all
	}
	return slices.DeleteFunc(all, func(c *connection) bool { return !c.isDefault && !slices.Contains(named, c.name) })
}

// useConnection notes a connection that the spec names.
func (b *specBuilder) useConnection(name string) error {
	b.connections = append(b.connections, name)
	c := b.doc.connections[name]
	if c == nil {
		return fmt.Errorf("no connection is named %q%s", name, source.DidYouMean(name, lists.SortedKeys(b.doc.connections)))
	}
	if c.kind != b.schema.Connection {
		return fmt.Errorf("%q is a %s connection, and this needs one of the type %s", name, c.kind, b.schema.Connection)
	}
	return nil
}
