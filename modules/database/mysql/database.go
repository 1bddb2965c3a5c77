package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

type databaseSpec struct {
	Name string `json:"name"`
	server.Common
	Encoding  string `json:"encoding,omitempty"`
	Collation string `json:"collation,omitempty"`
}

type databaseItem = modules.Item[databaseSpec, server.Step]

func databaseKind() modules.Kind {
	return server.Kind[databaseSpec, *view]{
		Info: modules.Info{
			Name:    "mysql.database",
			Schema:  schemas.Of("mysql.database"),
			Aliases: []string{"mysql_db", "community.mysql.mysql_db"},
			Prune:   modules.PruneNames,
		},
		Product: &product,
		Check:   checkDatabase,
		View:    newView[databaseSpec],
		Plan:    planDatabase,
		Export:  exportDatabases,
	}.Define()
}

// schemata is a server's databases.
type schemata struct {
	letters letterCase
	byName  map[string]defaults
}

// defaults are what a database gives to its new tables.
type defaults struct{ encoding, collation string }

func (v *view) databases(ctx context.Context) (*schemata, error) {
	return v.schemata.Get(ctx, "", func() (*schemata, error) {
		rows, err := queryOnce(ctx, v.Server, `
			SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME, DEFAULT_COLLATION_NAME, @@lower_case_table_names FROM information_schema.SCHEMATA`)
		all := &schemata{byName: map[string]defaults{}}
		for _, row := range rows {
			all.letters = row[3] != "0"
			all.byName[all.letters.of(row[0])] = defaults{encoding: canonical(row[1]), collation: canonical(row[2])}
		}
		return all, err
	})
}

// canonical spells an encoding or a collation as the server lists it. To MariaDB, utf8 is the one of up to three bytes.
func canonical(name string) string {
	name = strings.ToLower(name)
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + strings.TrimPrefix(name, "utf8")
	}
	return name
}

func (s *databaseSpec) defaults() defaults {
	return defaults{encoding: canonical(s.Encoding), collation: canonical(s.Collation)}
}

// encodingOf gives the encoding that a collation belongs to, with which its name starts.
func encodingOf(collation string) string {
	encoding, _, _ := strings.Cut(collation, "_")
	return encoding
}

func isBuiltInDatabase(name string) bool {
	return slices.Contains([]string{"mysql", "information_schema", "performance_schema", "sys"}, strings.ToLower(name))
}

// isWord reports whether a name can stand in a statement without quotes.
func isWord(name string) bool {
	return strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

func checkDatabase(c *modules.Checked, s *server.Server, it *databaseItem) {
	spec := &it.Spec
	c.Object = s.KeyOf("database", spec.Name)
	checkName(c, "name", spec.Name, maxObjectName)
	if isBuiltInDatabase(spec.Name) {
		c.Refuse("name", "the database %q is the server's own; choose another name", spec.Name)
	}
	declared := spec.defaults()
	switch {
	case !isWord(spec.Encoding):
		c.Refuse("encoding", "%q is not how the server names an encoding; UTF-8 is utf8mb4, and ISO-8859-1 is latin1", spec.Encoding)
	case !isWord(spec.Collation):
		c.Refuse("collation", "%q is not how the server names a collation, such as utf8mb4_unicode_ci", spec.Collation)
	case declared.encoding != "" && declared.collation != "" && encodingOf(declared.collation) != declared.encoding:
		c.Refuse("collation", "%s is not a collation of %s, whose names start with %[2]s_", spec.Collation, declared.encoding)
	}
}

func planDatabase(ctx context.Context, v *view, it *databaseItem) (modules.Plan, error) {
	all, err := v.databases(ctx)
	if err != nil {
		return modules.Plan{}, err
	}
	spec := &it.Spec
	key := v.KeyOf("database", spec.Name)
	live, exists := all.byName[all.letters.of(spec.Name)]
	if spec.State.Absent() && !exists {
		return modules.Plan{}, nil
	}
	if spec.State.Absent() {
		it.Step = server.Step{{SQL: "DROP DATABASE " + identifier(spec.Name)}}
		return server.Removal(key), nil
	}
	declared := spec.defaults()
	d := server.NewDraft(spec.Name, exists)
	server.Differs(d, "encoding", live.encoding, server.Given(declared.encoding))
	server.Differs(d, "collation", live.collation, server.Given(declared.collation))
	plan := d.Plan(modules.Effect{Key: key})
	if !plan.Action.Works() {
		return plan, nil
	}
	options, err := v.optionsFor(ctx, declared)
	if err != nil {
		return modules.Plan{}, err
	}
	verb := "CREATE"
	if exists {
		verb = "ALTER"
		plan.Reason = "the tables that it has keep their own encoding and collation"
	}
	it.Step = server.Step{{SQL: verb + " DATABASE " + identifier(spec.Name) + options}}
	return plan, nil
}

// optionsFor spells defaults for a statement, having made sure that the server knows them.
func (v *view) optionsFor(ctx context.Context, declared defaults) (string, error) {
	if declared == (defaults{}) {
		return "", nil
	}
	field := "encoding"
	encoding := identifier(declared.encoding)
	collate := ""
	if declared.collation != "" {
		field = "collation"
		encoding = identifier(encodingOf(declared.collation))
		collate = " COLLATE " + identifier(declared.collation)
	}
	_, err := v.ask(ctx, fmt.Sprintf("SELECT CONVERT('' USING %s)%s", encoding, collate))
	if refusal, isRefusal := errors.AsType[*driver.MySQLError](err); isRefusal {
		return "", modules.Fail(field, "%s; SHOW COLLATION lists what the server has", refusal.Message)
	}
	return " CHARACTER SET " + encoding + collate, err
}

func exportDatabases(ctx context.Context, v *view, common server.Common, names []string) ([]modules.Exported, error) {
	live, err := v.databases(ctx)
	if err != nil {
		return nil, err
	}
	names, err = server.Select("database", live.byName, names, isBuiltInDatabase)
	var all []modules.Exported
	for _, name := range names {
		spec := databaseSpec{Name: name, Common: common, Encoding: live.byName[name].encoding, Collation: live.byName[name].collation}
		all = append(all, modules.Exported{ID: server.ID(name), Object: v.KeyOf("database", name), Spec: modules.JSON(spec)})
	}
	return all, err
}
