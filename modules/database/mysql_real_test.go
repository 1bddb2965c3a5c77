//go:build real

package database_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/database/mysql"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const mySocket = "/run/mysqld/mysqld.sock"

func myDrift(t *testing.T, sql string, paths ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { mariadb(t, sql) }, Paths: paths}
}

func testUserConforms(t *testing.T) {
	mariadb(t, "CREATE DATABASE depot; CREATE TABLE depot.crates (id INT)")
	observe := func() string {
		if mariadb(t, "SELECT 1 FROM mysql.global_priv WHERE User = 'porter'") == "" {
			return ""
		}
		return mariadb(t, "SHOW CREATE USER porter@'192.0.2.%'; SHOW GRANTS FOR porter@'192.0.2.%'")
	}
	hash := mariadb(t, "SELECT PASSWORD('heave')")
	login := "`porter`@`192.0.2.%` IDENTIFIED VIA mysql_native_password USING '" + hash + "' OR unix_socket REQUIRE SSL WITH MAX_USER_CONNECTIONS 4"
	const alter = "ALTER USER porter@'192.0.2.%' "
	moduletest.Run(moduletest.Scenario{
		Driver: moduletest.Driver{T: t, Family: mysql.Family(), Kind: "mysql.user"},
		Spec: `{name: porter, host: 192.0.2.%, password: heave, unix_socket: true, locked: true, require_tls: true, max_connections: 4, exclusive_grants: true, ` +
			`grants: [{global: true, privileges: process}, {pattern: 'dep%', privileges: "SELECT,INSERT"}, {database: depot, table: crates, privileges: [ALL, GRANT]}]}`,
		Absent:  "{name: porter, host: 192.0.2.%, state: absent}",
		Observe: observe,
		Verify: answers(observe, "CREATE USER "+login+" ACCOUNT LOCK\nGRANT PROCESS ON *.* TO "+login+
			"\nGRANT SELECT, INSERT ON `dep%`.* TO `porter`@`192.0.2.%`\nGRANT ALL PRIVILEGES ON `depot`.`crates` TO `porter`@`192.0.2.%` WITH GRANT OPTION"),
		Drifts: map[string]moduletest.Drift{
			"password":         myDrift(t, "SET PASSWORD FOR porter@'192.0.2.%' = PASSWORD('other')"),
			"unix_socket":      myDrift(t, alter+"IDENTIFIED BY 'heave'"),
			"locked":           myDrift(t, alter+"ACCOUNT UNLOCK"),
			"require_tls":      myDrift(t, alter+"REQUIRE NONE"),
			"max_connections":  myDrift(t, alter+"WITH MAX_USER_CONNECTIONS 0"),
			"grants":           myDrift(t, "REVOKE GRANT OPTION, DROP ON depot.crates FROM porter@'192.0.2.%'", "grants.depot.crates"),
			"exclusive_grants": myDrift(t, "GRANT ALL ON *.* TO porter@'192.0.2.%'; GRANT USAGE ON blog.* TO porter@'192.0.2.%' WITH GRANT OPTION", "grants.*.*", "grants.blog.*"),
		},
		Break:  stopped(t, mySocket),
		Export: []string{"porter"},
	})
}

func testMyDatabaseConforms(t *testing.T) {
	observe := func() string {
		return mariadb(t, "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = 'ledger'")
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  moduletest.Driver{T: t, Family: mysql.Family(), Kind: "mysql.database"},
		Spec:    "{name: ledger, encoding: UTF8, collation: utf8_bin}",
		Absent:  "{name: ledger, state: absent}",
		Observe: observe,
		Verify:  answers(observe, "utf8mb3_bin"),
		Drifts: map[string]moduletest.Drift{
			"encoding":  myDrift(t, "ALTER DATABASE ledger CHARACTER SET latin1", "encoding", "collation"),
			"collation": myDrift(t, "ALTER DATABASE ledger COLLATE utf8mb3_czech_ci"),
		},
		Break:  stopped(t, mySocket),
		Export: []string{"ledger"},
	})
	s := newSite(t)
	s.refuses("mysql.database: {name: ledger, encoding: klingon}", "Unknown character set")
	s.refuses("mysql.database: {name: fresh, collation: utf8mb4_klingon_ci}", "Unknown collation")
	s.declare("it: {mysql.database: {name: ledger, collation: utf8mb4_uca1400_ai_ci}}").converge("it=update")
}

func testMyNames(t *testing.T) {
	names := []string{`a"b'c`, "back`tick; --", `back\slash\`, "100%", "my_app", "Grüße 日本", "-a.b/c@d", strings.Repeat("x", 64)}
	var resources, ids strings.Builder
	for i, name := range names {
		fmt.Fprintf(&resources, "u%d: {mysql.user: {name: %q, password: %[2]q, grants: [{database: %[2]q, privileges: ALL}]}}\n", i, name)
		fmt.Fprintf(&resources, "d%d: {mysql.database: {name: %q}}\n", i, name)
		fmt.Fprintf(&ids, "u%d d%[1]d ", i)
	}
	newSite(t).declare(resources.String()).converge(each("create", ids.String()))
	for _, name := range names {
		quoted := "`" + strings.ReplaceAll(name, "`", "``") + "`"
		testbed.Equal(t, name+" uses its database", myMay(t, name, name, "CREATE TABLE "+quoted+".t (id INT)"), true)
	}
	testbed.Equal(t, "_ is a wildcard", myMay(t, "my_app", "my_app", "CREATE DATABASE myXapp"), false)
	testbed.Equal(t, "% is a wildcard", myMay(t, "100%", "100%", "CREATE DATABASE `1000x`"), false)
	newSite(t).declare(`it: {mysql.user: {name: 100%, grants: [{database: my_app, table: t, privileges: SELECT}]}}`).converge("it=update")
	testbed.Equal(t, "the table is read", myMay(t, "100%", "100%", "SELECT * FROM my_app.t"), true)
}

func testMyPrivileges(t *testing.T) {
	s := newSite(t)
	s.declare(`
all: {mysql.user: {name: almighty, grants: [{global: true, privileges: ALL}, {database: blog, privileges: all privileges}]}}
replica: {mysql.user: {name: replica, host: "%", grants: [{global: true, privileges: "REPLICATION REPLICA, REPLICATION CLIENT, REPLICA MONITOR"}]}}`).converge("all=create replica=create")
	mentions(t, mariadb(t, "SHOW GRANTS FOR almighty@localhost"), "GRANT ALL PRIVILEGES ON *.*", "GRANT ALL PRIVILEGES ON `blog`.*")
	testbed.Equal(t, "an account with no password logs in", myMay(t, "almighty", "", "DO 1") || myMay(t, "almighty", "invalid", "DO 1"), false)
	s.refuses("mysql.user: {name: almighty, grants: [{database: blog, privileges: RELOAD}]}", "no privilege", "RELOAD", "LOCK TABLES")
	s.refuses("mysql.user: {name: almighty, grants: [{database: blog, table: nonesuch, privileges: SELECT}]}", "nonesuch", "does not exist")

	// This is how other tools write a grant.
	mariadb(t, "CREATE DATABASE old_app; CREATE TABLE old_app.t (id INT); GRANT SELECT ON old_app.* TO veteran@localhost IDENTIFIED BY 'word'")
	const veteran = "it: {mysql.user: {name: veteran, grants: [{database: old_app, privileges: %s}], exclusive_grants: %t}}"
	s.declare(fmt.Sprintf(veteran, "SELECT", false)).converge("")
	s.declare(fmt.Sprintf(veteran, "INSERT", false)).converge("it=update")
	testbed.Equal(t, "it has both", myMay(t, "veteran", "word", "INSERT INTO old_app.t SELECT * FROM old_app.t"), true)
	s.declare(fmt.Sprintf(veteran, "SELECT", true)).converge("it=update")
	omits(t, mariadb(t, "SHOW GRANTS FOR veteran@localhost"), "`old_app`", "INSERT")

	s.head = "connections: {db: {default: true, mysql: {host: 127.0.0.1, user: veteran, password: word}}}"
	s.refuses("mysql.user: {name: veteran}", "SELECT on the database mysql")
	mariadb(t, "GRANT SELECT ON mysql.global_priv TO veteran@localhost")
	s.refuses("mysql.user: {name: almighty, grants: [{global: true, privileges: ALL}]}", "SELECT on the database mysql")
}

func testMyPlugins(t *testing.T) {
	mariadb(t, `INSTALL SONAME 'auth_ed25519'; INSTALL SONAME 'auth_pam_v1'; CREATE USER curved@localhost IDENTIFIED VIA ed25519 USING PASSWORD('first'),
		peer@localhost IDENTIFIED VIA unix_socket, pluggable@localhost IDENTIFIED VIA pam, twin@localhost, twin@'%'`)
	s := newSite(t)
	s.declare("it: {mysql.user: {name: curved, password: first}}").converge("")
	s.declare("it: {mysql.user: {name: curved, password: second}}").converge("it=update")
	s.declare("it: {mysql.user: {name: peer, password: second}}").converge("it=update")
	s.refuses("mysql.user: {name: pluggable, password: second}", "plugin pam", "cannot be compared")
	s.declare("it: {mysql.user: {name: pluggable, password: second, update_password: on_create}}").converge("")
	s.declare("it: {mysql.user: {name: pluggable, password: second, plugin: ed25519}}").converge("it=update")
	s.declare(fmt.Sprintf("it: {mysql.user: {name: twin, all_hosts: true, password_hash: %q}}", mariadb(t, "SELECT LOWER(PASSWORD('second'))"))).converge("it=update")
	for _, name := range []string{"curved", "peer", "pluggable", "twin"} {
		testbed.Equal(t, name+" logs in", myMay(t, name, "second", "DO 1"), true)
	}
	mentions(t, mariadb(t, "SHOW CREATE USER curved@localhost; SHOW CREATE USER peer@localhost; SHOW CREATE USER twin@'%'"),
		"VIA ed25519", "VIA unix_socket OR mysql_native_password", "`%` IDENTIFIED BY PASSWORD")
}

func testMyLog(t *testing.T) {
	hashes := strings.Fields(mariadb(t, "SELECT PASSWORD('first-word'), PASSWORD('second-word')"))
	mariadb(t, "SET GLOBAL general_log_file = 'general.log', GLOBAL general_log = 1, GLOBAL slow_query_log_file = 'slow.log', GLOBAL slow_query_log = 1, GLOBAL long_query_time = 0")
	s := newSite(t)
	reports := s.declare("it: {mysql.user: {name: logged, password: first-word, grants: [{database: blog, privileges: SELECT}]}, sensitive: false}").converge("it=create")
	guest := newSite(t)
	guest.head = "secrets: {word: {env: BLOG_PASSWORD}}\nconnections: {db: {default: true, mysql: {user: logged, password: first-word}}}"
	guest.refuses(`mysql.sql: {sql: "DO ?", parameters: ["${{ secrets.word }}"], only_if: SELECT 1}`, "out of the server's log")
	mariadb(t, "INSTALL SONAME 'simple_password_check'")
	failed, _ := s.declare("it: {mysql.user: {name: logged, password: second-word}}").expect("apply", "it=failed")
	mariadb(t, "UNINSTALL SONAME 'simple_password_check'; SET GLOBAL general_log = 0, GLOBAL slow_query_log = 0")
	mentions(t, failed, "strict-password-validation")
	for _, log := range []string{"general.log", "slow.log"} {
		logged := testbed.Read(t, "/var/lib/mysql/"+log)
		mentions(t, logged, "GRANT SELECT ON `blog`.*")
		omits(t, logged+reports+failed, "first-word", "second-word", hashes[0], hashes[1])
	}
}

func testMyLockOut(t *testing.T) {
	s := newSite(t)
	for _, fields := range []string{"state: absent", "all_hosts: true, state: absent", "unix_socket: false", "locked: true", "require_tls: true", "exclusive_grants: true"} {
		s.refuses("mysql.user: {name: root, "+fields+"}", "lock the next run out")
	}
	s.head = "connections: {db: {default: true, mysql: {host: 127.0.0.1, password: root-secret}}}"
	s.refuses("mysql.user: {name: root, password: another}", "lock the next run out")

	// A connection that has the password can do without the socket's login.
	s.head = "connections: {db: {default: true, mysql: {password: root-secret}}}"
	s.declare("it: {mysql.user: {name: root, unix_socket: false}}").converge("it=update")
	newSite(t).refuses("mysql.user: {name: root}", "Access denied", "declare a mysql connection")
	s.declare("it: {mysql.user: {name: root, unix_socket: true}}").converge("it=update")
}

func testMyPrune(t *testing.T) {
	const kept = "kept: {mysql.database: {name: blog}}\n"
	s := newSite(t).declare(kept + "hoard: {mysql.database: {name: hoard}}\nidle: {mysql.user: {name: idler}}\nauthor: {mysql.user: {name: author}}")
	s.converge(each("create", "hoard idle author"))
	mariadb(t, "CREATE DEFINER = author@localhost VIEW hoard.v AS SELECT 1")
	mentions(t, s.declare(kept).converge("idle=delete", "--prune"), "holds data", "is the definer")
	testbed.Equal(t, "what stays", mariadb(t, "USE hoard; SELECT User FROM mysql.global_priv WHERE User IN ('idler', 'author')"), "author")
}

func testMyConnections(t *testing.T) {
	var resources, ids strings.Builder
	for i := range 30 {
		fmt.Fprintf(&resources, "u%d: {mysql.user: {name: many%[1]d, password: '${{ secrets.word }}', grants: [{database: many%[1]d, privileges: ALL}]}}\n", i)
		fmt.Fprintf(&resources, "d%d: {mysql.database: {name: many%[1]d, encoding: utf8mb4}}\n", i)
		fmt.Fprintf(&ids, "u%d d%[1]d ", i)
	}
	s := newSite(t)
	s.head = "secrets: {word: {env: BLOG_PASSWORD}}"
	s.declare(resources.String()).expect("apply", each("create", ids.String()))
	before := testbed.Sure(strconv.Atoi(mariadb(t, "SELECT CONNECTION_ID()")))
	s.expect("apply", "")
	after := testbed.Sure(strconv.Atoi(mariadb(t, "SELECT CONNECTION_ID()")))
	testbed.Equal(t, "connections", after-before-1, 2)
}

func testRedHatSocket(t *testing.T) {
	defer stopped(t, mySocket)()()
	testbed.Run(t, "ln", "-s", mySocket+".aside", "/var/lib/mysql/mysql.sock")
	defer testbed.Run(t, "rm", "/var/lib/mysql/mysql.sock")
	newSite(t).declare("it: {mysql.database: {name: elsewhere}}").converge("it=create")
}
