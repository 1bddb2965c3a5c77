//go:build real

package database_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/database/postgresql"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const pgSocket = "/run/postgresql/.s.PGSQL.5432"

func pgDriver(t *testing.T, kind string) moduletest.Driver {
	return moduletest.Driver{T: t, Family: postgresql.Family(), Kind: "postgresql." + kind}
}

// pgDrift is a drift by SQL.
func pgDrift(t *testing.T, database, sql string, paths ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { psql(t, database, sql) }, Paths: paths}
}

func testRoleConforms(t *testing.T) {
	psql(t, "postgres", "CREATE ROLE crew; CREATE ROLE bystanders; CREATE ROLE foreman SUPERUSER; GRANT bystanders TO foreman WITH ADMIN OPTION")
	observe := func() string {
		return fmt.Sprint(psql(t, "postgres", `SET timezone = UTC; SELECT rolcanlogin, rolsuper, rolcreatedb, rolcreaterole, rolinherit, rolreplication, rolbypassrls,
			rolconnlimit, rolvaliduntil, array(SELECT roleid::regrole FROM pg_auth_members WHERE member = r.oid) FROM pg_roles r WHERE rolname = 'sailor'`),
			" ", pgLogsIn(t, "sailor", "ahoy"))
	}
	alter := func(options string) moduletest.Drift { return pgDrift(t, "postgres", "ALTER ROLE sailor "+options) }
	moduletest.Run(moduletest.Scenario{
		Driver: pgDriver(t, "role"),
		Spec: `{name: sailor, password: ahoy, login: true, superuser: false, create_database: true, create_role: false, inherit: false, replication: true, ` +
			`bypass_rls: true, connection_limit: 3, expires: "2090-01-31T18:00:00+01:00", member_of: [crew], exclusive_memberships: true}`,
		Absent:  "{name: sailor, state: absent}",
		Observe: observe,
		Verify:  answers(observe, "t|f|t|f|f|t|t|3|2090-01-31 17:00:00+00|{crew} true"),
		Drifts: map[string]moduletest.Drift{
			"password": alter("PASSWORD 'other'"), "login": alter("NOLOGIN"), "superuser": alter("SUPERUSER"),
			"create_database": alter("NOCREATEDB"), "create_role": alter("CREATEROLE"), "inherit": alter("INHERIT"),
			"replication": alter("NOREPLICATION"), "bypass_rls": alter("NOBYPASSRLS"), "connection_limit": alter("CONNECTION LIMIT -1"),
			"expires":               alter("VALID UNTIL 'infinity'"),
			"member_of":             pgDrift(t, "postgres", "REVOKE crew FROM sailor"),
			"exclusive_memberships": pgDrift(t, "postgres", "GRANT bystanders TO sailor GRANTED BY foreman", "member_of"),
		},
		Break:  stopped(t, pgSocket),
		Export: []string{"sailor"},
	})
}

func testPgDatabaseConforms(t *testing.T) {
	psql(t, "postgres", "CREATE ROLE keeper")
	observe := func() string {
		return psql(t, "postgres", "SELECT datdba::regrole, pg_encoding_to_char(encoding), datcollate, datconnlimit FROM pg_database WHERE datname = 'ledger'")
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  pgDriver(t, "database"),
		Spec:    "{name: ledger, owner: keeper, encoding: latin-1, locale: C, connection_limit: 7}",
		Absent:  "{name: ledger, state: absent, force: true}",
		Observe: observe,
		Verify:  answers(observe, "keeper|LATIN1|C|7"),
		Drifts: map[string]moduletest.Drift{
			"owner":            pgDrift(t, "postgres", "ALTER DATABASE ledger OWNER TO postgres"),
			"connection_limit": pgDrift(t, "postgres", "ALTER DATABASE ledger CONNECTION LIMIT 1"),
		},
		Inert:  []string{"encoding", "locale"},
		Break:  stopped(t, pgSocket),
		Export: []string{"ledger"},
	})
}

func testSchemaConforms(t *testing.T) {
	observe := func() string {
		return psql(t, "shop", "SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'audit'")
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  pgDriver(t, "schema"),
		Spec:    "{name: audit, database: shop, owner: shop}",
		Absent:  "{name: audit, database: shop, state: absent}",
		Observe: observe,
		Verify:  answers(observe, "shop"),
		Drifts:  map[string]moduletest.Drift{"owner": pgDrift(t, "shop", "ALTER SCHEMA audit OWNER TO postgres")},
		Break:   stopped(t, pgSocket),
		Export:  []string{"shop"},
	})
}

func testExtensionConforms(t *testing.T) {
	psql(t, "shop", "CREATE SCHEMA addons")
	observe := func() string {
		return psql(t, "shop", `SELECT extnamespace::regnamespace, extversion = default_version
			FROM pg_extension JOIN pg_available_extensions ON name = extname WHERE name = 'hstore'`)
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  pgDriver(t, "extension"),
		Spec:    "{name: hstore, database: shop, schema: addons, version: latest}",
		Absent:  "{name: hstore, database: shop, state: absent}",
		Observe: observe,
		Verify:  answers(observe, "addons|t"),
		Drifts: map[string]moduletest.Drift{
			"schema":  pgDrift(t, "shop", "ALTER EXTENSION hstore SET SCHEMA public"),
			"version": pgDrift(t, "shop", "DROP EXTENSION hstore; CREATE EXTENSION hstore SCHEMA addons VERSION '1.4'"),
		},
		Break:  stopped(t, pgSocket),
		Export: []string{"shop"},
	})
}

func testGrantConforms(t *testing.T) {
	psql(t, "postgres", "CREATE DATABASE granary")
	psql(t, "granary", `CREATE ROLE miller; CREATE SCHEMA loft; CREATE TABLE loft.sacks (id serial);
		CREATE FUNCTION loft.weigh(integer, text) RETURNS int RETURN 1; CREATE PROCEDURE loft.weigh() BEGIN ATOMIC END`)
	for _, c := range []struct{ fields, acl, revoke, path string }{
		{"privileges: [create]", "datacl FROM pg_database WHERE datname = 'granary'", "REVOKE %s CREATE ON DATABASE granary", "database granary"},
		{"type: schema, schema: loft, privileges: ALL", "nspacl FROM pg_namespace WHERE nspname = 'loft'", "REVOKE %s USAGE ON SCHEMA loft", "schema loft"},
		{"type: table, schema: loft, privileges: ALL", "relacl FROM pg_class WHERE relname = 'sacks'", "REVOKE %s INSERT ON loft.sacks", "table loft.sacks"},
		{"type: sequence, schema: loft, objects: sacks_id_seq, privileges: 'USAGE, SELECT'", "relacl FROM pg_class WHERE relname = 'sacks_id_seq'",
			"REVOKE %s USAGE ON loft.sacks_id_seq", "sequence loft.sacks_id_seq"},
		{"type: function, schema: loft, objects: [weigh], privileges: EXECUTE", "proacl FROM pg_proc WHERE proname = 'weigh'",
			"REVOKE %s EXECUTE ON FUNCTION loft.weigh(int, text)", "function loft.weigh(integer, text)"},
		{"type: table, schema: loft, created_by: postgres, privileges: [SELECT, UPDATE]", "defaclacl FROM pg_default_acl",
			"ALTER DEFAULT PRIVILEGES IN SCHEMA loft REVOKE %s UPDATE ON TABLES", "new tables of postgres in loft"},
	} {
		observe := func() string {
			return psql(t, "granary", "SELECT privilege_type, is_grantable FROM (SELECT "+c.acl+") a (acl), aclexplode(acl) WHERE grantee = 'miller'::regrole ORDER BY 1")
		}
		grantable := func() string { return fmt.Sprint(strings.Contains(observe(), "|t"), strings.Contains(observe(), "|f")) }
		spec := "{role: miller, database: granary, " + c.fields
		moduletest.Run(moduletest.Scenario{
			Driver:  pgDriver(t, "grant"),
			Spec:    spec + ", grant_option: true}",
			Absent:  spec + ", state: absent}",
			Observe: observe,
			Verify:  answers(grantable, "true false"),
			Drifts: map[string]moduletest.Drift{
				"privileges":   pgDrift(t, "granary", fmt.Sprintf(c.revoke, "")+" FROM miller", c.path),
				"grant_option": pgDrift(t, "granary", fmt.Sprintf(c.revoke, "GRANT OPTION FOR")+" FROM miller", c.path),
			},
			Break:  stopped(t, pgSocket),
			Export: []string{"granary"},
		})
	}
	driver := pgDriver(t, "grant")
	driver.Converge("{role: miller, database: granary, privileges: CREATE, grant_option: false}")
	testbed.Equal(t, "what is left", psql(t, "granary", `SELECT has_database_privilege('miller', 'granary', 'CREATE'),
		has_database_privilege('miller', 'granary', 'CREATE WITH GRANT OPTION')`), "t|f")
}

// testPgPending declares everything in the wrong order, in databases that do not exist yet.
func testPgPending(t *testing.T) {
	s := newSite(t).declare(`
owner-has-it: {postgresql.grant: {role: grower, database: farm, privileges: ALL}}
everyone-has-it: {postgresql.grant: {role: PUBLIC, database: farm, type: schema, privileges: USAGE}}
creates: {postgresql.grant: {role: hand, database: farm, type: schema, privileges: [CREATE]}}
uses: {postgresql.grant: {role: hand, database: farm, type: schema, schema: barn, privileges: [USAGE]}}
uses-all: {postgresql.grant: {role: hand, database: farm, type: schema, schema: barn, privileges: [ALL]}}
calls: {postgresql.grant: {role: hand, database: farm, type: function, schema: barn, created_by: grower, privileges: EXECUTE}}
no-temp: {postgresql.grant: {role: public, database: farm, privileges: TEMP, state: absent}}
distance: {postgresql.extension: {name: earthdistance, database: farm, schema: barn}}
language: {postgresql.extension: {name: plpgsql, database: farm}}
barn: {postgresql.schema: {name: barn, database: farm, owner: grower}}
copied-barn: {postgresql.schema: {name: barn, database: farm-copy}}
copied-cube: {postgresql.extension: {name: cube, database: farm-copy}}
copy: {postgresql.database: {name: farm-copy, template: farm}}
farm: {postgresql.database: {name: farm, owner: grower, encoding: LATIN2, locale: C}}
hand: {postgresql.role: {name: hand, member_of: grower}}
grower: {postgresql.role: {name: grower, expires: 2090-01-01}}`)
	mentions(t, s.converge("no-temp=delete uses-all=update "+each("create", "creates uses calls distance barn copy farm hand grower")), `"cube"`)

	// A new owner takes over the old one's privileges.
	s.declare(`
lost: {postgresql.grant: {role: grower, database: farm-copy, type: schema, schema: barn, privileges: USAGE}}
gained: {postgresql.grant: {role: hand, database: farm-copy, privileges: CREATE}}
barn: {postgresql.schema: {name: barn, database: farm-copy, owner: hand}}
copy: {postgresql.database: {name: farm-copy, owner: hand}}`).converge("lost=create barn=update copy=update")

	// What an extension brings cannot be read before it is there.
	s.declare(`
named: {postgresql.grant: {role: hand, database: farm, type: table, objects: pg_buffercache, privileges: SELECT}}
cache: {postgresql.extension: {name: pg_buffercache, database: farm}}`)
	s.expect("plan", "cache=create named=deferred")
	s.expect("apply", "cache=create named=create")

	s.declare(`
grower: {postgresql.role: {name: grower, state: absent}}
hand: {postgresql.role: {name: hand, state: absent}}
barn: {postgresql.schema: {name: barn, database: farm, state: absent}}
cube: {postgresql.extension: {name: cube, database: farm, state: absent}}
distance: {postgresql.extension: {name: earthdistance, database: farm, state: absent}}
copy: {postgresql.database: {name: farm-copy, state: absent}}
farm: {postgresql.database: {name: farm, owner: postgres}}`).converge("farm=update " + each("delete", "grower hand barn cube distance copy"))
}

func testPgNames(t *testing.T) {
	names := []string{`a"b'c`, "back`tick; --", `back\slash\`, "100%_/x:/", "Grüße 日本 🐘", "-line\nbreak", strings.Repeat("é", 31) + "x"}
	var resources, ids strings.Builder
	for i, name := range names {
		fmt.Fprintf(&resources, "r%d: {postgresql.role: {name: %q, password: %[2]q}}\n", i, name)
		fmt.Fprintf(&resources, "s%d: {postgresql.schema: {name: %q, database: %q, owner: %[2]q}}\n", i, name, names[0])
		fmt.Fprintf(&resources, "g%d: {postgresql.grant: {role: %q, database: %q, type: table, schema: %[2]q, created_by: %[2]q, privileges: SELECT}}\n", i, name, names[0])
		fmt.Fprintf(&ids, "r%d s%[1]d g%[1]d ", i)
	}
	fmt.Fprintf(&resources, "d: {postgresql.database: {name: %q, owner: %q, encoding: UTF8, locale: C}}\n", names[0], names[2])
	s := newSite(t).declare(resources.String())
	s.converge(each("create", ids.String()+"d"))
	for _, name := range names {
		testbed.Equal(t, name+" logs in", pgLogsIn(t, name, name), true)
	}
	psql(t, names[0], `CREATE TABLE "back\slash\"."x""; DROP" ()`)
	s.declare(fmt.Sprintf(`it: {postgresql.grant: {role: %q, database: %q, type: table, schema: %q, objects: 'x"; DROP', privileges: ALL}}`,
		names[1], names[0], names[2])).converge("it=create")
}

func testPgRefusals(t *testing.T) {
	s := newSite(t)
	s.refuses("postgresql.database: {name: shop, encoding: LATIN1}", "has the encoding UTF8", "cannot be changed")
	s.refuses("postgresql.database: {name: shop, locale: de_DE.UTF-8}", "has the locale C.UTF-8")
	s.refuses("postgresql.database: {name: fresh, encoding: LATIN1}", "which is for UTF8", "locale: C")
	s.refuses("postgresql.database: {name: fresh, encoding: klingon}", "no encoding", "LATIN1")
	s.refuses("postgresql.database: {name: fresh, template: shop, encoding: LATIN1}", "leave `template` out")
	s.refuses("postgresql.database: {name: fresh, owner: ghost}", "ghost", "nothing declares it")
	s.refuses("postgresql.database: {name: postgres, state: absent}", "another `database`")
	s.refuses("postgresql.database: {name: template1, state: absent}", "is a template")
	s.refuses("postgresql.role: {name: postgres, state: absent}", "lock the next run out")
	s.refuses("postgresql.role: {name: postgres, login: false}", "lock the next run out")
	s.refuses("postgresql.extension: {name: nonesuch, database: shop}", "install the package")
	s.refuses("postgresql.extension: {name: citext, database: shop, version: '99'}", "no version 99")
	s.refuses("postgresql.grant: {role: shop, database: shop, type: table, objects: nonesuch, privileges: ALL}", "nonesuch", "does not exist")
	psql(t, "shop", "CREATE SCHEMA crowded; CREATE EXTENSION earthdistance CASCADE; CREATE TABLE crowded.stock (place earth)")
	s.refuses("postgresql.extension: {name: earthdistance, database: shop, state: absent}", "in use, by column place of table crowded.stock")
	s.refuses("postgresql.schema: {name: crowded, database: shop, state: absent}", "not empty", "table crowded.stock")
	s.refuses("postgresql.extension: {name: cube, database: shop, state: absent}", "earthdistance", "declare that absent too")
	s.declare("it: {postgresql.database: {name: shop, encoding: utf-8, lc_collate: C.utf8}}").expect("plan", "")

	// What the owner of a database sets for its sessions does not reach trueup's.
	psql(t, "postgres", "CREATE DATABASE tuned OWNER shop")
	psql(t, "postgres", "ALTER DATABASE tuned SET role = shop; ALTER DATABASE tuned SET default_transaction_read_only = on")
	s.declare("it: {postgresql.schema: {name: ours, database: tuned, owner: readers}}").converge("it=create")
}
