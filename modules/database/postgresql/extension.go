package postgresql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

const (
	usualSchema = "public"
	// latest stands for the default version of the files that the server has.
	latest = "latest"
)

type extensionSpec struct {
	Name     string `json:"name"`
	Database string `json:"database"`
	server.Common
	Schema  string `json:"schema,omitempty"`
	Version string `json:"version,omitempty"`
}

type extensionItem = modules.Item[extensionSpec, server.Step]

func extensionKind() modules.Kind {
	return server.Kind[extensionSpec, *view]{
		Info:    info("postgresql.extension", modules.PruneNames, "postgresql_ext"),
		Product: &product,
		Check:   checkExtension,
		View: func(s *server.Server, pending *modules.Pending, _ []*extensionSpec) *view {
			return &view{Server: s, pending: pending, moreContents: func(string) string { return ", 'offers', " + offersSQL }}
		},
		Plan:   planExtension,
		Export: exportExtensions,
	}.Define()
}

func checkExtension(c *modules.Checked, s *server.Server, it *extensionItem) {
	spec := &it.Spec
	c.Object = s.KeyOf("extension", spec.Database, spec.Name)
	checkName(c, "name", spec.Name)
	checkName(c, "schema", spec.Schema)
	needDatabase(c, s, spec.Database)
	if c.Absent {
		precedeRoleRemovals(c, s)
		c.Prefers = append(c.Prefers, s.KeyOf("removed-schemas", spec.Database))
		return
	}
	c.Provides = append(c.Provides, s.KeyOf("extensions", spec.Database))
	if spec.Schema == "" {
		c.Prefers = append(c.Prefers, s.KeyOf("schema", spec.Database, usualSchema))
	} else {
		c.Needs = append(c.Needs, s.KeyOf("schema", spec.Database, spec.Schema))
	}
}

// unsettledKey starts the key of an effect for each extension of a database that is to bring objects, or take them away.
func unsettledKey(s *server.Server, database string) string {
	return s.KeyOf("changing-extensions", database) + "/"
}

// hasUnsettledObjects reports whether pending work changes which tables and functions there are, in ways that cannot be read.
func (in *inside) hasUnsettledObjects() bool {
	return slices.ContainsFunc(in.lineage, func(database string) bool {
		return len(in.pending.Children(unsettledKey(in.Server, database))) > 0
	})
}

// extensionDraft works out the statements for one extension, and for those that it requires.
type extensionDraft struct {
	*server.Draft
	in         *inside
	statements []string
	effects    []modules.Effect
	// installed lists those that the statements create.
	installed []string
}

func planExtension(ctx context.Context, v *view, it *extensionItem) (modules.Plan, error) {
	spec := &it.Spec
	in, err := v.enter(ctx, spec.Database, spec.State)
	if in == nil || err != nil {
		return modules.Plan{}, err
	}
	live := in.extension(spec.Name)
	if spec.State.Absent() {
		return planExtensionRemoval(ctx, in, it, live)
	}
	d := &extensionDraft{Draft: server.NewDraft(spec.Name, live != nil), in: in}
	if d.IsNew {
		err = d.create(spec)
	} else {
		err = d.update(spec, *live)
	}
	if err != nil {
		return modules.Plan{}, err
	}
	it.Step = server.Step{transaction(spec.Database, d.statements...)}
	return d.Plan(d.effects...), nil
}

// offer finds the files of an extension, and the version that is meant.
func (in *inside) offer(name, version string) (*offer, string, error) {
	found := in.live.Offers[name]
	key := in.KeyOf("extension-files", name)
	switch {
	case found == nil:
		message := fmt.Sprintf("the server has no files for the extension %q; install the package that brings them", name)
		return nil, "", &modules.Failure{Field: "name", Missing: key, Message: message}
	case version == "" || version == latest:
		return found, found.Version, nil
	case !slices.Contains(found.Versions, version):
		message := fmt.Sprintf("the server has no version %s of %q; it has %s", version, name, strings.Join(slices.Sorted(slices.Values(found.Versions)), ", "))
		return nil, "", &modules.Failure{Field: "version", Missing: key, Message: message}
	}
	return found, version, nil
}

func (d *extensionDraft) create(spec *extensionSpec) error {
	after, err := d.install(spec.Name, spec.Version, spec.Schema)
	if err != nil {
		return err
	}
	if spec.Schema != "" && spec.Schema != after.Schema {
		return modules.Fail("schema", "the extension %q can only be in the schema %q; leave `schema` out", spec.Name, after.Schema)
	}
	d.Note("version", "", after.Version)
	d.Note("schema", "", after.Schema)
	if len(d.installed) > 1 {
		d.Note("requires", "", strings.Join(d.installed[1:], ", "))
	}
	return nil
}

// install creates an extension, after those that it requires. Each goes into a schema unless its files name one.
func (d *extensionDraft) install(name, version, schema string) (extension, error) {
	in := d.in
	found, version, err := in.offer(name, version)
	if err != nil {
		return extension{}, err
	}
	d.installed = append(d.installed, name)
	for _, required := range found.Requires {
		if in.extension(required) != nil || slices.Contains(d.installed, required) {
			continue
		}
		if _, err := d.install(required, "", schema); err != nil {
			return extension{}, err
		}
	}
	after := found.extension
	after.Version = version
	sql := "CREATE EXTENSION " + identifier(name) + " VERSION " + literal(version)
	switch {
	case after.Schema == "":
		after.Schema = cmp.Or(schema, usualSchema)
		sql += " SCHEMA " + identifier(after.Schema)
		err = in.requireSchema(after.Schema)
	case in.schema(after.Schema) == nil:
		d.effects = append(d.effects, effectOf(in.KeyOf("schema", in.name, after.Schema), newSchema(in.cluster.User)))
	}
	d.statements = append(d.statements, sql)
	d.effects = append(d.effects, effectOf(in.KeyOf("extension", in.name, name), after), in.unsettles(name))
	return after, err
}

func (in *inside) unsettles(extension string) modules.Effect {
	return marker(unsettledKey(in.Server, in.name) + server.Word(extension))
}

func (d *extensionDraft) update(spec *extensionSpec, live extension) error {
	in := d.in
	after := live
	alter := "ALTER EXTENSION " + identifier(spec.Name)
	if spec.Version != "" && spec.Version != live.Version {
		_, version, err := in.offer(spec.Name, spec.Version)
		if err != nil {
			return err
		}
		after.Version = version
	}
	if server.Differs(d.Draft, "version", live.Version, &after.Version) {
		d.statements = append(d.statements, alter+" UPDATE TO "+literal(after.Version))
	}
	if server.Differs(d.Draft, "schema", live.Schema, server.Given(spec.Schema)) {
		if !live.Relocatable {
			return modules.Fail("schema", "the extension %q is in the schema %q, and cannot be moved; declare that one", spec.Name, live.Schema)
		}
		if err := in.requireSchema(spec.Schema); err != nil {
			return err
		}
		after.Schema = spec.Schema
		d.statements = append(d.statements, alter+" SET SCHEMA "+identifier(spec.Schema))
	}
	d.effects = []modules.Effect{effectOf(in.KeyOf("extension", in.name, spec.Name), after), in.unsettles(spec.Name)}
	return nil
}

// dependentsSQL names a few of the objects that need an extension, and are part of none.
func dependentsSQL(extension string) string {
	return `WITH RECURSIVE parts (extname, classid, objid) AS (
		SELECT extname, tableoid, oid FROM pg_extension
		UNION SELECT extname, d.classid, d.objid FROM pg_depend d JOIN parts p ON (refclassid, refobjid) = (p.classid, p.objid) WHERE deptype <> 'n')
	SELECT coalesce(json_agg(name), '[]') FROM (
		SELECT DISTINCT pg_describe_object(d.classid, d.objid, objsubid) AS name
		FROM pg_depend d JOIN parts p ON (refclassid, refobjid) = (p.classid, p.objid)
		WHERE extname = ` + literal(extension) + ` AND (d.classid, d.objid) NOT IN (SELECT classid, objid FROM parts)
		ORDER BY 1 LIMIT 3) o`
}

// requireUnused fails where DROP EXTENSION would.
func (in *inside) requireUnused(ctx context.Context, name string) error {
	for _, other := range lists.SortedKeys(in.live.Extensions) {
		dependent := in.extension(other)
		if dependent != nil && slices.Contains(dependent.Requires, name) {
			// Specs cannot tell what requires what. As a missing prerequisite, this is looked at again after the other removals.
			message := fmt.Sprintf("the extension %q requires %q; declare that absent too", other, name)
			return &modules.Failure{Field: "name", Missing: in.unsettles(other).Key, Message: message}
		}
	}
	if in.lineage[0] == pristineTemplate {
		return nil
	}
	dependents, err := queryOnce[[]string](ctx, in.Server, in.lineage[0], dependentsSQL(name))
	if len(dependents) > 0 {
		return modules.Fail("name", "the extension %q is in use, by %s; change or drop that first", name, strings.Join(dependents, ", "))
	}
	return err
}

func planExtensionRemoval(ctx context.Context, in *inside, it *extensionItem, live *extension) (modules.Plan, error) {
	name := it.Spec.Name
	if live == nil {
		return modules.Plan{}, nil
	}
	if !it.Pruned {
		if err := in.requireUnused(ctx, name); err != nil {
			return modules.Plan{}, err
		}
	}
	it.Step = server.Step{transaction(in.name, "DROP EXTENSION "+identifier(name))}
	plan := server.Removal(in.KeyOf("extension", in.name, name))
	plan.Effects = append(plan.Effects, in.unsettles(name))
	return plan, nil
}

func exportExtensions(ctx context.Context, v *view, common server.Common, databases []string) ([]modules.Exported, error) {
	return v.exportEach(ctx, databases, func(in *inside) (all []modules.Exported) {
		for _, name := range lists.SortedKeys(in.live.Extensions) {
			if name == "plpgsql" {
				continue
			}
			live := in.live.Extensions[name]
			spec := extensionSpec{Name: name, Database: in.name, Common: common, Schema: live.Schema, Version: live.Version}
			all = append(all, modules.Exported{ID: server.ID(in.name, name), Object: v.KeyOf("extension", in.name, name), Spec: modules.JSON(spec)})
		}
		return all
	})
}
