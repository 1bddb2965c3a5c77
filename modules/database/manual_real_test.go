//go:build real

package database_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func copyManual(t *testing.T, d *testbed.Debian) {
	dir := t.TempDir()
	testbed.Write(t, dir+"/postgresql", testbed.Manual(t, "docs/postgresql.md").Take("postgresql.role:"), 0o644)
	testbed.Write(t, dir+"/mysql", testbed.Manual(t, "docs/mariadb.md").Take("mysql.user:"), 0o644)
	testbed.Write(t, dir+"/remote", testbed.Manual(t, "docs/databases.md").Take("connections:", "db.example", "127.0.0.1"), 0o644)
	take := func(pages *testbed.Page, family, kinds string) {
		testbed.Write(t, dir+"/connection."+family+".md", pages.Take("connections:", "db.example", "127.0.0.1"), 0o644)
		for kind := range strings.FieldsSeq(kinds) {
			testbed.Write(t, dir+"/"+family+"."+kind+".md", pages.Take(family+"."+kind+":"), 0o644)
		}
	}
	take(testbed.Manual(t, "docs/kinds/postgresql/*.md"), "postgresql", "role database schema extension grant sql")
	take(testbed.Manual(t, "docs/kinds/mysql/*.md"), "mysql", "user database sql")
	d.Push(dir, "/root/manual")
}

func example(t *testing.T, name string) *site {
	return newSite(t).write(testbed.Read(t, "/root/manual/"+name))
}

// installServers applies the guide's examples to a host that has neither server.
func installServers(t *testing.T) {
	newSite(t).refuses("postgresql.role: {name: early}", "no socket at /run/postgresql/.s.PGSQL.5432", "install and start the server")
	const made = "shop-owner shop crypto readers analyst readers-connect readers-read-new"
	s := example(t, "postgresql")
	s.expect("plan", "server=create "+each("deferred", made+" not-for-everyone readers-read"))
	s.expect("apply", "server=create not-for-everyone=delete "+each("create", made))
	s.expect("plan", "")

	s = example(t, "mysql")
	s.expect("plan", "server=create "+each("deferred", "root no-remote-root no-anonymous no-test blog blog-account"))
	s.expect("apply", "root=update "+each("create", "server blog blog-account"))
	s.expect("plan", "")
}

func testManual(t *testing.T) {
	testbed.Equal(t, "shop logs in", pgLogsIn(t, "shop", "shop-secret"), true)
	psql(t, "shop", "CREATE TABLE by_hand (); SET ROLE shop; CREATE TABLE orders ()")
	example(t, "postgresql").converge("readers-read=update")
	testbed.Equal(t, "privileges", psql(t, "shop", `SELECT has_table_privilege('analyst', 'orders', 'SELECT'), has_table_privilege('analyst', 'by_hand', 'SELECT'),
		has_database_privilege('analyst', 'shop', 'CONNECT'), has_database_privilege('public', 'shop', 'CONNECT')`), "t|t|t|f")

	mariadb(t, "CREATE USER ''@localhost, ''@debian, root@'%', root@'::1'; CREATE DATABASE test")
	example(t, "mysql").converge(each("delete", "no-remote-root no-anonymous no-test"))
	testbed.Equal(t, "accounts", mariadb(t, "SELECT CONCAT(User, '@', Host) FROM mysql.global_priv WHERE User IN ('', 'root')"), "root@localhost")
	testbed.Equal(t, "root logs in", myMay(t, "root", "root-secret", "DO 1"), true)
	testbed.Equal(t, "root logs in with no password", myMay(t, "root", "", "DO 1"), false)
	testbed.Equal(t, "blog works", myMay(t, "blog", "blog-secret", "CREATE TABLE blog.posts (id INT)"), true)

	// A server that is stopped is waited for, wherever the state declares its service.
	testbed.Run(t, "systemctl", "stop", "postgresql", "postgresql@*")
	s := newSite(t).declare("late: {postgresql.role: {name: late}}\nunit: {service: {name: postgresql, status: running, settle: 0s}}")
	s.expect("plan", "unit=update late=deferred")
	s.expect("apply", "unit=update late=create")
}

func testReference(t *testing.T) {
	for _, c := range []struct{ kind, id string }{
		{"postgresql.role", "monitor"}, {"postgresql.database", "wiki"}, {"postgresql.schema", "archive"}, {"postgresql.extension", "trigrams"},
		{"mysql.user", "backup-account"}, {"mysql.database", "forum"},
	} {
		example(t, c.kind+".md").converge(c.id + "=create")
	}
	psql(t, "wiki", "CREATE TABLE archive.old (); CREATE TABLE pages (title text)")
	example(t, "postgresql.grant.md").converge("monitor-reads=create")
	testbed.Equal(t, "what monitor sees", psql(t, "wiki", "SET ROLE monitor; SELECT count(*) FROM pages WHERE title % 'x'"), "0")
	mentions(t, mariadb(t, "SHOW GRANTS FOR backup@localhost; SHOW CREATE DATABASE forum"), "LOCK TABLES", "unix_socket", "utf8mb4_unicode_ci")
}

// serveTLS has both servers present a certificate for 127.0.0.1, and ask clients for theirs.
func serveTLS(t *testing.T, authority *testbed.Authority) {
	cert, key := authority.Issue(t, "server")
	for _, owner := range []string{"postgres", "mysql"} {
		testbed.Run(t, "install", "-D", "-m600", "-o", owner, "-t", "/etc/tls-"+owner, cert, key, authority.File)
	}
	psql(t, "postgres", "ALTER SYSTEM SET ssl_cert_file = '/etc/tls-postgres/cert.pem'")
	psql(t, "postgres", "ALTER SYSTEM SET ssl_key_file = '/etc/tls-postgres/key.pem'")
	psql(t, "postgres", "ALTER SYSTEM SET ssl_ca_file = '/etc/tls-postgres/ca.crt'")
	psql(t, "postgres", "CREATE ROLE admin LOGIN SUPERUSER PASSWORD 'admin-secret'; SELECT pg_reload_conf()")
	testbed.Write(t, "/etc/mysql/conf.d/tls.cnf", "[mysqld]\nssl_cert=/etc/tls-mysql/cert.pem\nssl_key=/etc/tls-mysql/key.pem\nssl_ca=/etc/tls-mysql/ca.crt\n", 0o644)
	mariadb(t, "CREATE USER admin@localhost REQUIRE X509; GRANT ALL ON *.* TO admin@localhost")
	testbed.Run(t, "systemctl", "restart", "mariadb")
}

func testRemote(t *testing.T) {
	authority := testbed.NewAuthority(t)
	serveTLS(t, authority)
	cert, key := authority.Issue(t, "admin")
	withFiles := func(s *site) *site {
		testbed.Run(t, "cp", authority.File, s.dir+"/db-ca.pem")
		testbed.Run(t, "cp", cert, s.dir+"/admin.pem")
		testbed.Run(t, "cp", key, s.dir+"/admin.key")
		return s
	}
	s := withFiles(example(t, "remote"))
	s.launcher = append(s.launcher, "PGDATABASE=elsewhere", "PGSSLMODE=disable", "PGOPTIONS=--no-such-setting=1", "PGUSER=nobody")
	s.converge("reports=create")
	testbed.Equal(t, "the owner", psql(t, "reports", "SELECT datdba::regrole FROM pg_database WHERE datname = 'reports'"), "admin")

	rules := psql(t, "postgres", "SHOW hba_file")
	usual := testbed.Read(t, rules)
	testbed.Run(t, "sed", "-i", "1i hostssl all admin 127.0.0.1/32 cert", rules)
	psql(t, "postgres", "SELECT pg_reload_conf()")
	s.head = testbed.Read(t, "/root/manual/connection.postgresql.md")
	s.declare("it: {postgresql.role: {connection: reporting, name: by-certificate}}").converge("it=create")
	testbed.Run(t, "sh", "-c", `printf %s "$1" >"$0"`, rules, usual)
	psql(t, "postgres", "SELECT pg_reload_conf()")
	s.head = testbed.Read(t, "/root/manual/connection.mysql.md")
	s.declare("it: {mysql.database: {connection: legacy, name: by-certificate}}").converge("it=create")

	for family, login := range map[string]string{"postgresql": "user: admin, password: admin-secret", "mysql": "user: root, password: root-secret"} {
		connect := func(fields string) *site {
			s.head = fmt.Sprintf("connections: {db: {default: true, %s: {%s, %s}}}", family, login, fields)
			return s
		}
		database := family + ".database: {name: nowhere, state: absent}"
		connect("host: 127.0.0.1, tls: verify").refuses(database, "unknown authority", "`ca`")
		connect("host: localhost, ca: db-ca.pem").refuses(database, "wanted to match localhost")
		connect("host: 127.0.0.1, port: "+strings.Split(testbed.FreeAddress(t), ":")[1]).refuses(database, "connection refused")
		connect("host: 127.0.0.1, tls: unverified").declare("it: {"+database+"}").expect("plan", "")
		// The authority's file may itself be a resource.
		connect("host: 127.0.0.1, ca: " + family + ".pem").declare(fmt.Sprintf("it: {%s.database: {name: behind-a-file}}\nca: {file: {path: %[1]s.pem, source: db-ca.pem}}", family))
		s.expect("plan", "ca=create it=deferred")
		s.expect("apply", "ca=create it=create")
	}
}
