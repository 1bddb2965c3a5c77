//go:build real

package database_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func storedHash(t *testing.T, role string) string {
	return psql(t, "postgres", "SELECT rolpassword FROM pg_authid WHERE rolname = '"+role+"'")
}

func testPgPasswords(t *testing.T) {
	psql(t, "postgres", `SET password_encryption = md5; CREATE ROLE old LOGIN PASSWORD 'kept';
		SET password_encryption = 'scram-sha-256'; CREATE ROLE modern LOGIN PASSWORD 'grüße'`)
	before := storedHash(t, "old") + storedHash(t, "modern")
	s := newSite(t)
	s.declare("a: {postgresql.role: {name: old, password: kept}}\nb: {postgresql.role: {name: modern, password: grüße}}").converge("")
	s.declare("a: {postgresql.role: {name: old, password: other, update_password: on_create}}").converge("")
	testbed.Equal(t, "the hashes", storedHash(t, "old")+storedHash(t, "modern"), before)

	report := s.declare("a: {postgresql.role: {name: old, password: written-out}, sensitive: false}").converge("a=update")
	omits(t, report, "written-out", "SCRAM", "md5")
	testbed.Equal(t, "the new password works", pgLogsIn(t, "old", "written-out"), true)
	s.declare(fmt.Sprintf("a: {postgresql.role: {name: old, password_hash: %q}}", storedHash(t, "modern"))).converge("a=update")
	testbed.Equal(t, "the password of the hash works", pgLogsIn(t, "old", "grüße"), true)

	// The superuser's own password does not matter over the socket.
	s.declare("a: {postgresql.role: {name: postgres, password: topmost}}").converge("a=update")
	s.head = "connections: {db: {default: true, postgresql: {host: 127.0.0.1, password: topmost}}}"
	s.refuses("postgresql.role: {name: postgres, password: another}", "lock the next run out")
}

// pgLog turns a setting on, and gives what the server logs during some work.
func pgLog(t *testing.T, setting, value string, work func()) string {
	path := testbed.Sure(filepath.Glob("/var/log/postgresql/*.log"))[0]
	psql(t, "postgres", "ALTER SYSTEM SET "+setting+" = '"+value+"'")
	psql(t, "postgres", "SELECT pg_reload_conf()")
	testbed.Eventually(t, 10*time.Second, "the setting to hold", func() bool { return psql(t, "postgres", "SHOW "+setting) == value })
	start := len(testbed.Read(t, path))
	work()
	logged := testbed.Read(t, path)[start:]
	psql(t, "postgres", "ALTER SYSTEM RESET "+setting)
	psql(t, "postgres", "SELECT pg_reload_conf()")
	return logged
}

func testPgLog(t *testing.T) {
	var reports string
	logged := pgLog(t, "log_statement", "all", func() {
		s := newSite(t)
		reports = s.declare("a: {postgresql.role: {name: logged, password: first-word}}\nb: {postgresql.role: {name: cohort, member_of: logged}}").converge("a=create b=create")
		// The server refuses a cycle of memberships, and with it the password.
		failed, _ := s.declare("a: {postgresql.role: {name: logged, password: second-word, member_of: cohort}}").expect("apply", "a=failed")
		reports += failed
	})
	mentions(t, logged, `CREATE ROLE "cohort"`)
	mentions(t, reports, "is a member of role")
	omits(t, logged+reports, "first-word", "second-word", "SCRAM-SHA-256$")
	testbed.Equal(t, "the old password still works", pgLogsIn(t, "logged", "first-word"), true)
}

// testPgHosted is an administrator who is no superuser, as on a hosted server.
func testPgHosted(t *testing.T) {
	psql(t, "postgres", "CREATE ROLE tenant LOGIN CREATEROLE CREATEDB PASSWORD 'tenant-word'")
	s := newSite(t)
	s.head = "connections: {db: {default: true, postgresql: {host: 127.0.0.1, user: tenant, password: tenant-word}}}"
	logged := pgLog(t, "log_statement", "all", func() {
		s.declare("a: {postgresql.role: {name: guest, password: first-word}}\nd: {postgresql.database: {name: rented}}").converge("a=create d=create")
	})
	omits(t, logged, "first-word", "tenant-word")
	testPgSecretsInSQL(t, s.head)
	psql(t, "postgres", "GRANT pg_monitor TO tenant")
	for _, fields := range []string{"create_role: false", "connection_limit: 0", "expires: 2001-01-01", "exclusive_memberships: true"} {
		s.refuses("postgresql.role: {name: tenant, "+fields+"}", "lock the next run out")
	}
	mentions(t, s.declare("a: {postgresql.role: {name: guest, password: second-word}}").converge(""), "may not read pg_authid")
	testbed.Equal(t, "the first password works", pgLogsIn(t, "guest", "first-word"), true)
	s.declare("a: {postgresql.role: {name: guest, password: second-word, update_password: always}}").expect("apply", "a=update")
	testbed.Equal(t, "the second password works", pgLogsIn(t, "guest", "second-word"), true)
}

// testPgSecretsInSQL has statements fail, since the server logs those by default.
func testPgSecretsInSQL(t *testing.T, tenantConnection string) {
	const secrets = "secrets: {word: {env: BLOG_PASSWORD}}\n"
	const inText = `database: rented, sql: "SELECT '${{ secrets.word }}'::int", only_if: SELECT`
	const apart = `postgresql.sql: {database: rented, sql: "SELECT $1::text", parameters: ["${{ secrets.word }}"], only_if: SELECT}`
	admin, tenant := newSite(t), newSite(t)
	admin.head = secrets
	tenant.head = secrets + tenantConnection
	tenant.refuses("postgresql.sql: {"+inText+"}", "out of the server's log", "`parameters`")
	tenant.declare("it: {"+apart+"}").expect("apply", "it=run")
	logged := pgLog(t, "log_statement", "all", func() {
		tenant.refuses(apart, "out of the server's log")
		failed, _ := admin.declare("it: {postgresql.sql: {role: tenant, "+inText+"}}").expect("apply", "it=failed")
		mentions(t, failed, "invalid input syntax")
	})
	omits(t, logged, "blog-secret")
}

func testRoleRemoval(t *testing.T) {
	psql(t, "postgres", "CREATE ROLE leaver; CREATE ROLE visitor; CREATE ROLE heir")
	psql(t, "postgres", "CREATE DATABASE estate OWNER leaver")
	psql(t, "shop", `CREATE TABLE heirloom AS SELECT 42; ALTER TABLE heirloom OWNER TO leaver; GRANT SELECT ON heirloom TO visitor;
		GRANT CONNECT ON DATABASE estate TO visitor; ALTER DEFAULT PRIVILEGES FOR ROLE visitor GRANT SELECT ON TABLES TO heir`)
	s := newSite(t)
	s.refuses("postgresql.role: {name: leaver, state: absent}", "the database", "estate", "objects in the database", "`reassign_to`")
	s.declare("it: {postgresql.role: {name: visitor, state: absent}}").converge("it=delete")
	s.declare("it: {postgresql.role: {name: leaver, state: absent, reassign_to: heir}}").converge("it=delete")
	testbed.Equal(t, "what was left", psql(t, "shop", `SELECT (TABLE heirloom), relowner::regrole, datdba::regrole
		FROM pg_class, pg_database WHERE relname = 'heirloom' AND datname = 'estate'`), "42|heir|heir")

	// An object that the role makes between the plan and the apply is not lost.
	psql(t, "shop", "CREATE ROLE hasty; GRANT SELECT ON heirloom TO hasty")
	driver := pgDriver(t, "role")
	const absent = "{name: hasty, state: absent}"
	plan := driver.Plan(absent)
	psql(t, "shop", "CREATE TABLE last_minute AS SELECT 7; ALTER TABLE last_minute OWNER TO hasty")
	moduletest.Fails(t, driver.Apply(absent, plan).Error, "has come to own objects")
	testbed.Equal(t, "the late table", psql(t, "shop", "TABLE last_minute"), "7")
}

func testOverlappingGrants(t *testing.T) {
	psql(t, "shop", `CREATE ROLE clerk; CREATE ROLE deputy; CREATE SCHEMA desk; CREATE TABLE desk.inbox (); CREATE TABLE desk.safe ();
		GRANT ALL ON desk.safe TO clerk`)
	const grant = "{postgresql.grant: {role: clerk, database: shop, type: table, schema: desk, "
	const reads = "reads: " + grant + "privileges: SELECT}}\n"
	s := newSite(t).declare(reads + "writes: " + grant + "objects: inbox, privileges: INSERT}}\nrest: " + grant + "state: absent}}")
	s.converge("reads=update writes=create rest=delete")
	testbed.Equal(t, "the privileges", psql(t, "shop", `SELECT string_agg(table_name || ' ' || privilege_type, ', ' ORDER BY table_name, privilege_type)
		FROM information_schema.table_privileges WHERE grantee = 'clerk'`), "inbox INSERT, inbox SELECT, safe SELECT")
	report, _ := s.declare(reads+"except: "+grant+"objects: safe, state: absent}}").expect("plan", "except=failed")
	mentions(t, report, "undo each other")

	psql(t, "shop", "GRANT USAGE ON SCHEMA desk TO deputy; GRANT DELETE ON desk.safe TO deputy WITH GRANT OPTION; SET ROLE deputy; GRANT DELETE ON desk.safe TO clerk")
	s.refuses(grant[1:]+"privileges: DELETE, state: absent}", "deputy", "only that role can revoke it")
}

func testPgPrune(t *testing.T) {
	const kept = "kept: {postgresql.role: {name: stayer}}\nnarrow: {postgresql.grant: {role: stayer, database: shop, privileges: CONNECT}, requires: wide}\n"
	s := newSite(t).declare(kept + `
wide: {postgresql.grant: {role: stayer, database: shop, privileges: [CONNECT, TEMPORARY]}}
idle: {postgresql.role: {name: idler}}
owner: {postgresql.role: {name: hoarder}}
hoard: {postgresql.database: {name: hoard, owner: hoarder}}
shelf: {postgresql.schema: {name: shelf, database: hoard}}
text: {postgresql.extension: {name: citext, database: hoard}}`)
	s.converge(each("create", "kept wide idle owner hoard shelf text"))
	report := s.declare(strings.Replace(kept, ", requires: wide", "", 1)).converge("wide=delete idle=delete", "--prune")
	mentions(t, report, "holds data", "but owns the database")
	testbed.Equal(t, "what stays", psql(t, "hoard", `SELECT 'shelf'::regnamespace, 'citext'::regtype, 'hoarder'::regrole,
		has_database_privilege('stayer', 'shop', 'CONNECT'), has_database_privilege('stayer', 'shop', 'TEMPORARY')`), "shelf|citext|hoarder|t|f")
}

func testPgConnections(t *testing.T) {
	var resources, ids strings.Builder
	for i := range 30 {
		fmt.Fprintf(&resources, `r%d: {postgresql.role: {name: many%[1]d, password: "${{ secrets.word }}"}}
d%[1]d: {postgresql.database: {name: none%[1]d, state: absent}}
s%[1]d: {postgresql.schema: {name: many%[1]d, database: shop}}
e%[1]d: {postgresql.extension: {name: none%[1]d, database: shop, state: absent}}
g%[1]d: {postgresql.grant: {role: many%[1]d, database: shop, type: table, privileges: SELECT}}
c%[1]d: {postgresql.grant: {role: many%[1]d, database: shop, privileges: CONNECT}}
`, i)
		fmt.Fprintf(&ids, "r%d s%[1]d g%[1]d c%[1]d ", i)
	}
	psql(t, "shop", "CREATE TABLE counted ()")
	s := newSite(t)
	s.head = "secrets: {word: {env: SHOP_PASSWORD}}"
	s.declare(resources.String()).expect("apply", each("create", ids.String()))
	logged := pgLog(t, "log_connections", "on", func() { s.expect("apply", "") })
	// Each of the five kinds reads the cluster, and three of them the database.
	testbed.Equal(t, "connections", strings.Count(logged, "application_name=trueup"), 8)
}
