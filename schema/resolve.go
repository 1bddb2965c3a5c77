package schema

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"gopkg.in/yaml.v3"
)

// Inputs supplies what only a run can know.
type Inputs interface {
	// Secret reads a secret. It is not known in a run that may not read it.
	Secret(s *Secret) (value string, known bool, err error)
	// Output gives an output of a resource that has finished.
	Output(from *Resource, name string) (Output, error)
	// Conceal is told of each text that an expression made from a secret.
	Conceal(text string)
}

// Output is one output of a resource. Value is nil if there is none.
type Output struct {
	Value     jsontext.Value
	Pending   bool // known only after the apply
	Sensitive bool
}

// Values are the evaluated fields of a resource.
type Values struct {
	// Spec matches the kind's schema, except that the Unknown fields are missing.
	Spec    jsontext.Value
	Unknown []string
	// Inputs are the files and folders beside the state that it reads.
	Inputs []string
	// Blank lists the paths and names that an expression left null, or short of a whole part.
	Blank []string
	// Connections holds the connections that the resource may use, by name. The default is also under "".
	Connections map[string]jsontext.Value
	// Privacy is that of the most private thing that went into Spec.
	Privacy privacy.Mark
	// Unlocated is set while it is unknown which object the resource means.
	Unlocated bool
	// Unreachable is set while its `when` or a connection is unknown.
	Unreachable bool
	// LeftOut is set if its `when` turned out false during the run.
	LeftOut bool

	template string // the path of the one that was rendered
}

// Resolve evaluates a Late resource with the secrets and outputs of a run.
func (d *Document) Resolve(r *Resource, inputs Inputs) (Values, error) {
	e := &evaluation{doc: d, at: r.at, inputs: inputs}
	values := e.resource(r)
	if len(e.faults) > 0 {
		return Values{}, e.faults[0]
	}
	return values, nil
}

// resource evaluates a resource's condition, fields and connections. Faults are left in e.
func (e *evaluation) resource(r *Resource) Values {
	var values Values
	if r.when != nil {
		include, err := e.condition(r.when)
		if values.Unreachable = errors.Is(err, errUnknown); !values.Unreachable && !include {
			if err != nil {
				e.faults = append(e.faults, err)
			}
			return Values{LeftOut: true}
		}
	}
	c := &coercion{evaluation: e, schema: r.kind, subject: r.Kind, root: r.spec, filesRead: filesRead(e.origins)}
	if r.synthetic {
		values.Spec, c.connections = r.Spec, e.namedConnections(r)
	} else {
		values.Spec, values.Privacy = c.spec()
	}
	values.Unknown, values.Blank, values.template = c.unknown, c.blanks, c.rendered
	values.Unlocated = slices.ContainsFunc(c.unknown, func(path string) bool {
		top, _, _ := strings.Cut(path, ".")
		field := r.kind.Shape.Fields.get(top)
		return field == nil || field.Identity
	})
	for _, conn := range e.doc.connectionsOf(r.kind.Shape, c.connections) {
		spec, known := e.connection(conn)
		c.files = append(c.files, conn.files...)
		if values.Connections == nil {
			values.Connections = map[string]jsontext.Value{}
		}
		values.Connections[conn.name] = spec
		if conn.isDefault {
			values.Connections[""] = spec
		}
		values.Unreachable = values.Unreachable || !known
	}
	values.Inputs = append(c.files, c.filesRead...)
	return values
}

// condition judges a `when`. It fails with errUnknown if only a run can tell.
func (e *evaluation) condition(n *yaml.Node) (bool, error) {
	v, err := e.value(n, false)
	if err != nil {
		return false, err
	}
	result, err := holds(v)
	switch {
	case isNull(n):
		return false, e.at.file.problem(n, "when: it is empty; write true, false or an expression")
	case err == nil || errors.Is(err, errUnknown):
		return result, err
	case n.Kind == yaml.ScalarNode && !strings.Contains(n.Value, opener):
		return false, e.at.file.problem(n, "when: %v; an expression is written ${{ %s }}", err, n.Value)
	}
	return false, e.at.file.problem(n, "when: %v", err)
}

// spec evaluates, coerces and validates the value at c.root.
func (c *coercion) spec() (jsontext.Value, privacy.Mark) {
	fields := c.fields()
	if fields == nil {
		return nil, privacy.Mark{}
	}
	// A template's variables keep their characters, so they bypass the schema.
	templated := c.schema.Shape.Fields.get("template") != nil && c.schema.Shape.Fields.get("template").Format == "template"
	extra, hasExtra := fields["vars"].(map[string]any)
	if templated && hasExtra {
		delete(fields, "vars")
	}
	c.object(fields, c.schema.Shape)
	if templated {
		c.absorb(c.apart(func() { c.template(fields, extra) }))
	}
	slices.Sort(c.unknown)
	c.validate(fields)
	spec, err := json.Marshal(fields, json.Deterministic(true))
	if err == nil && c.inputs == nil {
		_ = c.doc.spend(len(spec)) // the loader stops before the next resource
	}
	if err != nil {
		c.fault("%v", err)
	}
	return spec, c.privacy
}

// apart does some work, and gives what that alone has used.
func (e *evaluation) apart(work func()) usage {
	outer := e.usage
	e.usage = usage{}
	work()
	own := e.usage
	e.usage = outer
	e.add(own)
	return own
}

// absorb notes what went into a part of the spec.
func (c *coercion) absorb(used usage) {
	c.privacy = c.privacy.Join(c.doc.privacyOf(used.origins))
	c.filesRead = append(c.filesRead, filesRead(used.origins)...)
}

// fields evaluates the top-level fields one by one, to see what goes into each.
func (c *coercion) fields() map[string]any {
	if c.root.value.Kind == yaml.ScalarNode && strings.Contains(c.root.value.Value, opener) {
		return c.wholeFields()
	}
	pairs, errs := c.at.file.pairs(c.root.value, c.subject)
	c.faults = append(c.faults, errs...)
	if pairs == nil && errs != nil {
		return nil
	}
	fields := make(map[string]any, len(pairs))
	for _, p := range pairs {
		used := c.apart(func() { c.field(fields, p) })
		c.path = append(c.path, p.key.Value)
		c.judgeField(p, fields[p.key.Value], used)
		c.path = c.path[:0]
	}
	return fields
}

// wholeFields evaluates a spec that is one expression.
func (c *coercion) wholeFields() map[string]any {
	var v any
	var err error
	used := c.apart(func() { v, err = c.early(c.root.value, "a whole "+c.subject, false) })
	c.absorb(used)
	fields, isMapping := v.(map[string]any)
	if err != nil {
		c.faults = append(c.faults, err)
	} else if !isMapping {
		c.fault("expected a mapping, not %s", describe(v))
	}
	var probed map[string]any
	if used.empty {
		probed, _ = c.probe(c.root.value, false).(map[string]any)
	}
	for name, value := range fields {
		c.noteHidden(name, used)
		shape := c.schema.Shape.Fields.get(name)
		if value == nil && shape.isPath() || shape.locates() && isShorter(value, probed[name]) {
			c.blanks = append(c.blanks, name)
		}
	}
	return fields
}

// judgeField checks one top-level field against what went into it.
func (c *coercion) judgeField(p pair, value any, used usage) {
	shape := c.schema.Shape.Fields.get(p.key.Value)
	// The refusal of an expression in a shell string quotes the expression, and no value.
	if shape == nil || shape.Format != "shell" {
		c.noteHidden(p.key.Value, used)
	}
	if c.isBlank(p.value, shape, value, used) {
		c.blanks = append(c.blanks, p.key.Value)
	}
	if shape != nil && shape.Identity {
		c.judgeName(p.value, used)
		return
	}
	c.absorb(used)
	if shape != nil && shape.Format == "shell" && used.late && value == (unknown{}) {
		segments, _ := scan(p.value.Value) // it was scanned when it was evaluated
		if len(segments) > 1 {
			c.fault("%v", c.checkShell())
		}
	}
}

// judgeName checks a field that says which object is meant. Reports show those, so it does not make the resource private.
func (c *coercion) judgeName(n *yaml.Node, used usage) {
	c.filesRead = append(c.filesRead, filesRead(used.origins)...)
	if c.doc.privacyOf(used.origins).Level == privacy.Secret {
		c.fault("a secret cannot name an object, because reports and the journal show names")
	} else if err := c.checkJinja(n); err != nil {
		c.faults = append(c.faults, err)
	}
}

// template replaces `template` and `vars` with the `content` that they give.
func (c *coercion) template(fields, extra map[string]any) {
	path, given := fields["template"].(string)
	delete(fields, "template")
	waiting := len(c.unknown)
	c.unknown = slices.DeleteFunc(c.unknown, func(p string) bool { return p == "template" || p == "vars" })
	var content any = unknown{}
	c.path = []string{"template"}
	defer func() { c.path = nil }()
	switch {
	case len(c.unknown) < waiting:
	case !given && extra != nil:
		c.path[0] = "vars"
		c.fault("only a template takes vars")
		return
	case !given:
		return
	default:
		c.node, c.rendered = c.at.file.locate(c.root, c.path).value, path
		c.drawOn(origin{way: byTemplate, name: path})
		rendered, err := c.render(path, extra)
		if err != nil {
			c.fault("%v", err)
			return
		}
		content = rendered
	}
	if content == (unknown{}) {
		c.unknown = append(c.unknown, "content")
	} else {
		fields["content"] = content
	}
}
