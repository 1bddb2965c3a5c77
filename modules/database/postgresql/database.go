package postgresql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

const (
	usualTemplate = "template1"
	// pristineTemplate is the only one that can be copied into another encoding or locale.
	pristineTemplate = "template0"

	unlimited = -1
	// halfDropped is the connection limit that marks a database whose removal was interrupted.
	halfDropped = -2
)

type databaseSpec struct {
	Name string `json:"name"`
	server.Common
	Owner           string `json:"owner,omitempty"`
	Encoding        string `json:"encoding,omitempty"`
	Locale          string `json:"locale,omitempty"`
	Collate         string `json:"lc_collate,omitempty"`
	Ctype           string `json:"lc_ctype,omitempty"`
	Template        string `json:"template,omitempty"`
	ConnectionLimit *int   `json:"connection_limit,omitzero"`
	Force           bool   `json:"force,omitzero"`
}

type databaseItem = modules.Item[databaseSpec, server.Step]

func databaseKind() modules.Kind {
	return server.Kind[databaseSpec, *view]{
		Info:    info("postgresql.database", modules.PruneNames, "postgresql_db"),
		Product: &product,
		Check:   checkDatabase,
		View:    plainView[databaseSpec],
		Plan:    planDatabase,
		Export:  exportDatabases,
	}.Define()
}

func checkDatabase(c *modules.Checked, s *server.Server, it *databaseItem) {
	spec := &it.Spec
	c.Object = s.KeyOf("database", spec.Name)
	checkName(c, "name", spec.Name)
	checkName(c, "template", spec.Template)
	precedeRoleRemovals(c, s)
	if c.Absent {
		return
	}
	needRole(c, s, "owner", spec.Owner)
	template := cmp.Or(spec.Template, usualTemplate)
	if template != spec.Name {
		c.Prefers = append(c.Prefers, s.KeyOf("database", template), s.KeyOf("extensions", template), s.KeyOf("schemas", template))
	}
}

// trait is a property that a database has for life.
type trait struct {
	field, keyword string
	declared       string
	of             func(*database) *string
}

// traits lists those that the spec declares.
func (s *databaseSpec) traits() []trait {
	fieldOf := func(own, declared string) string {
		if declared == "" {
			return "locale"
		}
		return own
	}
	all := []trait{
		{"encoding", "ENCODING", s.Encoding, func(d *database) *string { return &d.Encoding }},
		{fieldOf("lc_collate", s.Collate), "LC_COLLATE", cmp.Or(s.Collate, s.Locale), func(d *database) *string { return &d.Collate }},
		{fieldOf("lc_ctype", s.Ctype), "LC_CTYPE", cmp.Or(s.Ctype, s.Locale), func(d *database) *string { return &d.Ctype }},
	}
	return slices.DeleteFunc(all, func(t trait) bool { return t.declared == "" })
}

// fold makes the spellings of an encoding or a locale equal, such as en_US.UTF-8 and en_US.utf8.
func fold(name string) string {
	folded := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
	switch folded {
	case "unicode":
		return "utf8"
	case "posix":
		return "c"
	}
	return folded
}

func (t trait) differsIn(d *database) bool { return fold(*t.of(d)) != fold(t.declared) }

func planDatabase(ctx context.Context, v *view, it *databaseItem) (modules.Plan, error) {
	c, err := v.cluster(ctx)
	if err != nil {
		return modules.Plan{}, err
	}
	spec := &it.Spec
	live := v.database(c, spec.Name)
	if spec.State.Absent() {
		return planDatabaseRemoval(v, it, live)
	}
	if err := v.requireRole(c, "owner", spec.Owner); err != nil {
		return modules.Plan{}, err
	}
	isDeclared := func(encoding string) bool { return fold(encoding) == fold(spec.Encoding) }
	if spec.Encoding != "" && !slices.ContainsFunc(c.Encodings, isDeclared) {
		return modules.Plan{}, modules.Fail("encoding", "the server has no encoding %q; it has %s", spec.Encoding, strings.Join(c.Encodings, ", "))
	}
	if live == nil {
		return planNewDatabase(v, c, it)
	}
	return planDatabaseUpdate(v, it, live)
}

func planNewDatabase(v *view, c *cluster, it *databaseItem) (modules.Plan, error) {
	spec := &it.Spec
	templateName := cmp.Or(spec.Template, usualTemplate)
	template := v.database(c, templateName)
	if template == nil {
		return modules.Plan{}, v.lacksDatabase("template", templateName)
	}
	after := database{Encoding: template.Encoding, Collate: template.Collate, Ctype: template.Ctype, ConnectionLimit: unlimited, Connectable: true}
	after.owned = newOwned(cmp.Or(spec.Owner, c.User), []string{"CONNECT", "CREATE", "TEMPORARY"}, []string{"CONNECT", "TEMPORARY"})
	after.CopyOf = templateName
	d := server.NewDraft(spec.Name, false)
	sql := "CREATE DATABASE " + identifier(spec.Name)
	if server.Differs(d, "owner", "", server.Given(spec.Owner)) {
		sql += " OWNER " + identifier(spec.Owner)
	}
	for _, t := range spec.traits() {
		d.Note(strings.ToLower(t.keyword), "", t.declared)
		// What is the same keeps the template's spelling: the server takes any other for another locale.
		if t.differsIn(template) {
			if spec.Template != "" && spec.Template != pristineTemplate {
				return modules.Plan{}, modules.Fail(t.field, "the template %q has the %s %s, and so must a copy of it; leave `template` out",
					spec.Template, t.field, *t.of(template))
			}
			after.CopyOf = pristineTemplate
			*t.of(&after) = t.declared
		}
		sql += " " + t.keyword + " " + literal(*t.of(&after))
	}
	if err := spec.checkLocales(&after); err != nil {
		return modules.Plan{}, err
	}
	d.Note("template", "", after.CopyOf)
	sql += " TEMPLATE " + identifier(after.CopyOf)
	if server.Differs(d, "connection_limit", unlimited, spec.ConnectionLimit) {
		after.ConnectionLimit = *spec.ConnectionLimit
		sql += fmt.Sprintf(" CONNECTION LIMIT %d", after.ConnectionLimit)
	}
	it.Step = server.Step{{SQL: sql}}
	return d.Plan(effectOf(v.KeyOf("database", spec.Name), after)), nil
}

func planDatabaseUpdate(v *view, it *databaseItem, live *database) (modules.Plan, error) {
	spec := &it.Spec
	if live.ConnectionLimit == halfDropped {
		return modules.Plan{}, modules.Fail("name", "the removal of the database %q was interrupted, and it cannot be used; finish that with `state: absent`", spec.Name)
	}
	for _, t := range spec.traits() {
		if t.differsIn(live) {
			return modules.Plan{}, modules.Fail(t.field, "the database %q has the %s %s, which cannot be changed; declare that, or dump it and restore it into a new one",
				spec.Name, t.field, *t.of(live))
		}
	}
	after := *live
	d := server.NewDraft(spec.Name, true)
	alter := "ALTER DATABASE " + identifier(spec.Name)
	var statements []string
	if server.Differs(d, "connection_limit", live.ConnectionLimit, spec.ConnectionLimit) {
		after.ConnectionLimit = *spec.ConnectionLimit
		statements = append(statements, fmt.Sprintf("%s CONNECTION LIMIT %d", alter, after.ConnectionLimit))
	}
	if server.Differs(d, "owner", live.Owner, server.Given(spec.Owner)) {
		after.owned = live.givenTo(spec.Owner)
		statements = append(statements, alter+" OWNER TO "+identifier(spec.Owner))
	}
	it.Step = server.Step{transaction("", statements...)}
	return d.Plan(effectOf(v.KeyOf("database", spec.Name), after)), nil
}

func planDatabaseRemoval(v *view, it *databaseItem, live *database) (modules.Plan, error) {
	spec := &it.Spec
	switch {
	case live == nil:
		return modules.Plan{}, nil
	case it.Pruned: // it is only named
	case spec.Name == homeDatabase(v.Server):
		return modules.Plan{}, modules.Fail("name", "the connection logs in to the database %q; use one with another `database`", spec.Name)
	case live.IsTemplate:
		return modules.Plan{}, modules.Fail("name", "the database %q is a template, which PostgreSQL does not drop; turn its IS_TEMPLATE off first", spec.Name)
	}
	sql := "DROP DATABASE " + identifier(spec.Name)
	if spec.Force {
		sql += " WITH (FORCE)"
	}
	it.Step = server.Step{{SQL: sql}}
	return server.Removal(v.KeyOf("database", spec.Name)), nil
}

func exportDatabases(ctx context.Context, v *view, common server.Common, names []string) ([]modules.Exported, error) {
	c, err := v.cluster(ctx)
	if err != nil {
		return nil, err
	}
	isLeftOut := func(name string) bool {
		return c.Databases[name].IsTemplate || c.Databases[name].ConnectionLimit == halfDropped
	}
	names, err = server.Select("database", c.Databases, names, isLeftOut)
	var all []modules.Exported
	for _, name := range names {
		live := c.Databases[name]
		spec := databaseSpec{Name: name, Common: common, Owner: live.Owner, Encoding: live.Encoding, Collate: live.Collate, Ctype: live.Ctype}
		if live.ConnectionLimit != unlimited {
			spec.ConnectionLimit = &live.ConnectionLimit
		}
		all = append(all, modules.Exported{ID: server.ID(name), Object: v.KeyOf("database", name), Spec: modules.JSON(spec)})
	}
	return all, err
}
