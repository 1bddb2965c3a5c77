// Package postgresql holds the kinds for PostgreSQL's roles, databases, schemas, extensions and privileges, and for SQL of the user's own.
package postgresql

import (
	"cmp"
	_ "embed"
	"encoding/json/jsontext"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

var product = server.Product{
	Name:               "PostgreSQL",
	Type:               "postgresql",
	Port:               5432,
	User:               "postgres",
	Sockets:            sockets,
	PeerAuthentication: true,
	Packages: []string{
		"postgresql", "postgresql-server", "postgresql-contrib",
		"postgresql-13", "postgresql-14", "postgresql-15", "postgresql-16", "postgresql-17", "postgresql-18",
	},
	Services: []string{"postgresql"},
	Open:     openSession,
	Quiet: []string{
		// A resource's `role` may lack the right that the connection has. An error's own text may quote a value.
		"SET ROLE NONE; SET log_min_messages = panic;" +
			"SET log_statement = none; SET log_min_error_statement = panic; SET log_min_duration_statement = -1;" +
			"SET log_min_duration_sample = -1; SET log_transaction_sample_rate = 0; SET debug_print_parse = off;" +
			"SET pg_stat_statements.track_utility = off; SET pgaudit.log = none; RESET ROLE",
	},
}

// sockets does not offer /tmp, where any user could pose as the server. Debian's and Red Hat's both listen in /run/postgresql.
func sockets(c server.Connection) []string {
	const prefix = ".s.PGSQL."
	if strings.HasPrefix(filepath.Base(c.Socket), prefix) {
		return []string{c.Socket}
	}
	folder := cmp.Or(c.Socket, "/run/postgresql")
	return []string{fmt.Sprintf("%s/%s%d", folder, prefix, c.Port)}
}

// Family lists the kinds.
func Family() modules.Family {
	return modules.Family{
		Name:        "postgresql",
		Kinds:       []modules.Kind{roleKind(), databaseKind(), schemaKind(), extensionKind(), grantKind(), scriptKind()},
		Connections: map[string]func() jsontext.Value{"postgresql": schemas.Of("postgresql")},
	}
}

func info(name string, prune modules.Pruning, ansibleNames ...string) modules.Info {
	var aliases []string
	for _, alias := range ansibleNames {
		aliases = append(aliases, alias, "community.postgresql."+alias)
	}
	return modules.Info{Name: name, Schema: schemas.Of(name), Prune: prune, Aliases: aliases}
}

// maxName is the length at which the server cuts a name short, with no more than a notice.
const maxName = 63

// checkName refuses a name that the server would not keep as it is.
func checkName(c *modules.Checked, field, name string) {
	if len(name) > maxName {
		c.Refuse(field, "%q has %d bytes, and PostgreSQL would cut it to %d; choose a shorter name", name, len(name), maxName)
	}
	if strings.ContainsRune(name, 0) {
		c.Refuse(field, "%q holds a NUL, which no name can", name)
	}
}

// needRole orders a resource after a role that it names, if it names one.
func needRole(c *modules.Checked, s *server.Server, field, name string) {
	if name != "" {
		checkName(c, field, name)
		c.Needs = append(c.Needs, s.KeyOf("role", name))
	}
}

// needDatabase orders a resource after the database that it is in.
func needDatabase(c *modules.Checked, s *server.Server, name string) {
	checkName(c, "database", name)
	c.Needs = append(c.Needs, s.KeyOf("database", name))
}

// precedeRoleRemovals puts a resource before each role that is removed. It may drop what that role owns, or give it to another.
func precedeRoleRemovals(c *modules.Checked, s *server.Server) {
	if c.Absent {
		c.Prefers = append(c.Prefers, s.KeyOf("removed-roles"))
	} else {
		c.Provides = append(c.Provides, s.KeyOf("owned-objects"))
	}
}

// followOwnedObjects is the part of a removed role in precedeRoleRemovals.
func followOwnedObjects(c *modules.Checked, s *server.Server) {
	c.Provides = append(c.Provides, s.KeyOf("removed-roles"))
	c.Prefers = append(c.Prefers, s.KeyOf("owned-objects"))
}

// identifier quotes a name for SQL.
func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// literal quotes text for SQL, in the form that means the same whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// transaction joins statements into one, which the server runs whole or not at all.
func transaction(database string, statements ...string) server.Statement {
	return server.Statement{Database: database, SQL: strings.Join(statements, ";\n")}
}
