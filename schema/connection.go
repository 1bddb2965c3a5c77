package schema

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
)

// connection is a declared way to reach a server.
type connection struct {
	name, kind string
	isDefault  bool
	at         *frame
	spec       pair
	schema     *compiled
	// settled is the spec of a connection that needs nothing from a run.
	settled jsontext.Value
	files   []string
}

func (l *loader) declareConnection(entry pair, at *frame) {
	c := &connection{name: entry.key.Value, at: at}
	pairs, errs := at.file.pairs(entry.value, "the connection "+c.name)
	kinds := l.options.Catalog.Connections
	if l.report(append(errs, checkKeys(at.file, pairs, append(sortedKeys(kinds), "default"))...)...) {
		return
	}
	isDefault := l.flag(l.evaluation(at), find(pairs, "default"))
	c.isDefault = isDefault != nil && *isDefault
	pairs = slices.DeleteFunc(pairs, func(p pair) bool { return p.key.Value == "default" })
	if len(pairs) != 1 {
		l.report(at.file.problem(entry.key, "the connection %s needs exactly one type", c.name))
		return
	}
	c.spec, c.kind = pairs[0], pairs[0].key.Value
	if c.schema = l.schema("connection."+c.kind, kinds[c.kind]); c.schema == nil {
		return
	}
	for _, other := range l.doc.connections {
		place := other.at.file.position(other.spec.key)
		if other.name == c.name {
			l.report(at.file.problem(entry.key, "duplicate connection %q; the first is at %s", c.name, place))
		} else if other.kind == c.kind && other.isDefault && c.isDefault {
			l.report(at.file.problem(entry.key, "only one %s connection can be the default; the first is at %s", c.kind, place))
		}
	}
	l.doc.connections[c.name] = c
}

// checkConnections validates the connections, also those that no resource uses.
func (l *loader) checkConnections() {
	for _, c := range l.doc.connections {
		e := l.evaluation(c.at)
		e.connection(c)
		l.report(e.faults...)
	}
	// A connection's secrets count as used only once a resource uses the connection.
	for _, secret := range l.doc.secrets {
		secret.Used = false
	}
}

// connection evaluates a connection. Its secrets do not make the resource that uses it sensitive.
func (e *evaluation) connection(conn *connection) (spec jsontext.Value, known bool) {
	if conn.settled != nil {
		return conn.settled, true
	}
	defer e.enter(conn.at)()
	outer := e.usage
	e.usage = usage{}
	c := &coercion{evaluation: e, schema: conn.schema, subject: conn.kind, root: conn.spec}
	if spec, _ = c.spec(); !e.late && len(e.faults) == 0 {
		conn.settled = spec
	}
	conn.files = slices.Concat(c.files, c.filesRead)
	outer.late = outer.late || e.late
	e.usage = outer
	return spec, len(c.unknown) == 0
}

// Connections evaluates every connection of a type, by name. The default is also under "".
func (d *Document) Connections(kind string, inputs Inputs) (map[string]jsontext.Value, error) {
	specs := map[string]jsontext.Value{}
	for _, c := range d.connectionsOf(&Shape{Connection: kind}, nil) {
		e := &evaluation{doc: d, at: c.at, inputs: inputs}
		if specs[c.name], _ = e.connection(c); len(e.faults) > 0 {
			return nil, errors.Join(e.faults...)
		}
		if c.isDefault {
			specs[""] = specs[c.name]
		}
	}
	return specs, nil
}

// connectionsOf picks the connections that a resource of a kind may use.
func (d *Document) connectionsOf(kind *Shape, named []string) []*connection {
	if kind.Connection == "" {
		return nil
	}
	chooses := slices.ContainsFunc(kind.Fields, func(f Field) bool { return f.Format == "connection" })
	var list []*connection
	for _, name := range sortedKeys(d.connections) {
		if c := d.connections[name]; c.kind == kind.Connection && (!chooses || c.isDefault || slices.Contains(named, name)) {
			list = append(list, c)
		}
	}
	return list
}

func (d *Document) checkConnection(name, kind string) error {
	c := d.connections[name]
	if c == nil {
		return fmt.Errorf("no connection is named %q%s", name, DidYouMean(name, sortedKeys(d.connections)))
	}
	if c.kind != kind {
		return fmt.Errorf("%q is a %s connection, and this needs one of the type %s", name, c.kind, kind)
	}
	return nil
}
