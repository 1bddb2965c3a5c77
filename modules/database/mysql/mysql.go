// Package mysql holds the kinds for MariaDB's accounts and databases, and for SQL of the user's own.
package mysql

import (
	_ "embed"
	"encoding/json/jsontext"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

var product = server.Product{
	Name:     "MariaDB",
	Type:     "mysql",
	Port:     3306,
	User:     "root",
	Sockets:  sockets,
	Packages: []string{"mariadb-server", "default-mysql-server", "mysql-server", "MariaDB-server"},
	Services: []string{"mariadb", "mysql", "mysqld"},
	Open:     openSession,
	Quiet:    []string{"SET SESSION sql_log_off = 1", "SET SESSION slow_query_log = 0"},
}

// sockets gives Debian's, and then Red Hat's.
func sockets(c server.Connection) []string {
	if c.Socket != "" {
		return []string{c.Socket}
	}
	return []string{"/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock"}
}

// Family lists the kinds.
func Family() modules.Family {
	return modules.Family{
		Name:        "mysql",
		Kinds:       []modules.Kind{userKind(), databaseKind(), scriptKind()},
		Connections: map[string]func() jsontext.Value{"mysql": schemas.Of("mysql")},
	}
}

// The lengths of names, in characters.
const (
	maxObjectName = 64
	maxUserName   = 128
	maxHostName   = 255
)

// checkName refuses a name that the server would refuse, or would not keep as it is.
func checkName(c *modules.Checked, field, name string, limit int) {
	isUnstorable := func(r rune) bool { return r == 0 || r > 0xFFFF }
	length := utf8.RuneCountInString(name)
	switch {
	case length > limit:
		c.Refuse(field, "%q has %d characters, and MariaDB takes up to %d; choose a shorter name", name, length, limit)
	case strings.ContainsFunc(name, isUnstorable):
		c.Refuse(field, "%q holds a NUL or a character beyond U+FFFF, such as an emoji, which MariaDB's names cannot", name)
	case strings.TrimRight(name, " \t\n\v\f\r") != name:
		c.Refuse(field, "%q ends in white space, which MariaDB's names cannot", name)
	}
}

// identifier quotes a name for SQL.
func identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// literal quotes text for SQL. Every session has NO_BACKSLASH_ESCAPES.
func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
