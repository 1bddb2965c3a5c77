//go:build real

package database_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// awkward would end a quotation, a statement and a placeholder, if it were read as SQL.
const awkward = `it's \'; "$1" ? -- é`

// exerciseStatements tells the same story on either server, whose database "loaded" has the table notes.
func exerciseStatements(t *testing.T, family, placeholder string, ask func(sql string) string) {
	s := newSite(t).declare(fmt.Sprintf(`
note: {%[1]s.sql: {database: loaded, sql: "INSERT INTO notes VALUES (%[2]s)", parameters: [%[3]q], unless: "SELECT 1 FROM notes WHERE body = %[2]s", guard_parameters: [%[3]q]}}
copy: {%[1]s.sql: {database: loaded, sql: "INSERT INTO notes VALUES ('a;'); INSERT INTO notes VALUES ('b')"}, watch: note}
tidy: {%[1]s.sql: {database: loaded, sql: "DELETE FROM notes WHERE body = 'b'", only_if: "SELECT 1 FROM notes WHERE body = 'b'"}}`, family, placeholder, awkward))
	s.expect("plan", "note=run copy=run tidy=deferred")
	s.expect("apply", "note=run copy=run tidy=run")
	s.expect("apply", "")
	const list = "SELECT body FROM notes WHERE body NOT LIKE 'dumped%' ORDER BY body"
	testbed.Equal(t, "the notes", ask(list), "a;\n"+awkward)
	for _, guard := range []string{"DELETE FROM notes", "DROP TABLE notes"} {
		report, _ := s.declare(fmt.Sprintf("it: {%s.sql: {database: loaded, sql: SELECT 1, unless: %s}}", family, guard)).expect("plan", "it=failed")
		mentions(t, strings.ToLower(strings.ReplaceAll(report, "-", " ")), "read only transaction")
	}
	s.refuses(family+".sql: {database: nowhere, sql: SELECT 1, unless: SELECT 1}", "nowhere", "does not exist")
	testbed.Equal(t, "the notes", ask(list), "a;\n"+awkward)
}

func testPgSQL(t *testing.T) {
	psql(t, "postgres", "CREATE DATABASE dumped")
	psql(t, "dumped", `CREATE TABLE notes (body text); INSERT INTO notes VALUES (E'dumped\t''\n\\.\né');
		CREATE FUNCTION one() RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT 1; END`)
	s := newSite(t).declare(`
load: {postgresql.sql: {database: loaded, source: dump.sql.gz, role: loader}}
reads: {postgresql.grant: {role: monitor, database: loaded, schema: public, type: table, objects: [notes], privileges: SELECT}}
db: {postgresql.database: {name: loaded, owner: loader}}
owner: {postgresql.role: {name: loader}}
monitor: {postgresql.role: {name: monitor}}`)
	dump := func(tail string) {
		testbed.Run(t, "sh", "-ec", `cd /; { runuser -u postgres -- pg_dump --no-owner dumped; echo "$1"; } | gzip >"$0"`, s.dir+"/dump.sql.gz", tail)
	}
	dump("SELEKT;")
	s.expect("plan", "owner=create db=create load=deferred reads=deferred")
	report, _ := s.expect("apply", "owner=create db=create load=failed reads=failed")
	mentions(t, report, "in line ", "SELEKT")
	dump("")
	s.expect("apply", "load=run reads=create")
	s.expect("apply", "")
	const contents = "SELECT body, one() FROM notes"
	testbed.Equal(t, "the copy", psql(t, "loaded", contents), psql(t, "dumped", contents))
	testbed.Equal(t, "the owner", psql(t, "loaded", "SELECT tableowner FROM pg_tables WHERE tablename = 'notes'"), "loader")
	exerciseStatements(t, "postgresql", "$1", func(sql string) string { return psql(t, "loaded", sql) })

	s = example(t, "postgresql.sql.md")
	testbed.Write(t, s.dir+"/schema.sql", "CREATE TABLE settings (name text, value text)", 0o644)
	s.expect("apply", "tracker=create schema=run title=run")
	s.expect("plan", "")
}

func testMySQL(t *testing.T) {
	mariadb(t, `CREATE DATABASE dumped; USE dumped; CREATE TABLE notes (body TEXT); INSERT INTO notes VALUES ('dumped\t'';\n\\é');
DELIMITER $$
CREATE TRIGGER tidy BEFORE INSERT ON notes FOR EACH ROW BEGIN SET @a = ';'; SET @b = 2; END$$`)
	s := newSite(t).declare("load: {mysql.sql: {database: loaded, source: dump.sql}}\ndb: {mysql.database: {name: loaded}}")
	dump := func(options, tail string) {
		testbed.Run(t, "sh", "-ec", `{ mariadb-dump --skip-ssl $1 dumped; echo "$2"; } >"$0"`, s.dir+"/dump.sql", options, tail)
	}
	dump("--databases", "")
	report, _ := s.expect("apply", "db=create load=failed")
	mentions(t, report, "turns to the database `dumped`")
	dump("", "SELEKT;")
	s.expect("apply", "load=failed")
	dump("", "")
	report, _ = s.expect("plan", "load=failed")
	mentions(t, report, "did not finish")
	mariadb(t, "DROP TABLE loaded.notes")
	s.converge("load=run")
	const contents = "; SHOW TABLES; SELECT HEX(body) FROM notes; SELECT ACTION_STATEMENT FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE()"
	testbed.Equal(t, "the copy", mariadb(t, "USE loaded"+contents), mariadb(t, "USE dumped"+contents))
	exerciseStatements(t, "mysql", "?", func(sql string) string { return mariadb(t, "USE loaded; "+sql) })

	s = example(t, "mysql.sql.md")
	testbed.Write(t, s.dir+"/schema.sql", "DO 1", 0o644)
	report, _ = s.expect("apply", "tracker=create schema=failed title=skipped")
	mentions(t, report, "would load it again")
	testbed.Write(t, s.dir+"/schema.sql", "CREATE TABLE settings (name TEXT, value TEXT)", 0o644)
	s.expect("apply", "schema=run title=run")
	s.expect("plan", "")
}
