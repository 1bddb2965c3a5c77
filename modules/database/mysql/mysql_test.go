package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// hashOfA is what MariaDB's PASSWORD('a') gives.
const hashOfA = "*667F407DE7C6AD07358FA38DAED7828A72014B4E"

func TestBadSpecsAreRefused(t *testing.T) {
	for _, c := range []struct{ kind, spec, words string }{
		{"database", "{name: " + strings.Repeat("é", 65) + "}", "65 characters"},
		{"database", "{name: 'shop '}", "white space"},
		{"database", "{name: 🐬}", "emoji"},
		{"database", "{name: MySQL, state: absent}", "the server's own"},
		{"database", "{name: a, encoding: utf8mb4, collation: utf8_bin}", "start with utf8mb4_"},
		{"database", "{name: a, encoding: UTF-8}", "UTF-8 is utf8mb4"},
		{"database", "{name: a, collation: 'a; b'}", "such as utf8mb4_unicode_ci"},
		{"user", "{name: mariadb.sys, state: absent}", "the server's own"},
		{"user", "{name: mysql.session, all_hosts: true, state: absent}", "the server's own"},
		{"user", "{name: ''}", "lets anyone in"},
		{"user", "{name: " + strings.Repeat("x", 129) + "}", "129 characters"},
		{"user", "{name: a, host: b, all_hosts: true}", "cannot go with"},
		{"user", "{name: a, password_hash: hunter2}", "give a password itself"},
		{"user", "{name: a, password: '" + hashOfA + "'}", "give it as `password_hash`"},
		{"user", "{name: a, plugin: ed25519, password_hash: '" + hashOfA + "'}", "one of mysql_native_password"},
		{"user", "{name: a, plugin: ed25519}", "needs the `password`"},
		{"user", "{name: a, grants: [{database: null, privileges: ALL}]}", "does not say where"},
		{"user", "{name: a, grants: [{database: '*', privileges: ALL}]}", "global: true"},
		{"user", "{name: a, grants: [{database: '*.*', privileges: ALL}]}", "global: true"},
		{"user", "{name: a, grants: [{pattern: 'shop*', privileges: ALL}]}", "a `pattern` with %"},
		{"user", "{name: a, grants: [{database: 'shop.*', privileges: ALL}]}", "all its tables"},
		{"user", "{name: a, grants: [{database: shop, table: '*', privileges: ALL}]}", "all its tables"},
		{"user", "{name: a, grants: [{global: false, privileges: ALL}]}", "does not say where"},
		{"user", "{name: a, grants: [{database: " + strings.Repeat("a_", 30) + ", privileges: ALL}]}", "as a `pattern`"},
	} {
		driver := moduletest.Driver{T: t, Family: Family(), Kind: "mysql." + c.kind}
		problems := fmt.Sprint(driver.Check(c.spec).Problems)
		if !strings.Contains(problems, c.words) {
			t.Errorf("%s has the problems %s; want one with %q", c.spec, problems, c.words)
		}
	}
}

func TestHashes(t *testing.T) {
	testbed.Equal(t, "native", hashOf(nativePlugin, "a"), hashOfA)
	testbed.Equal(t, "ed25519", hashOf(ed25519Plugin, "secret"), "ZIgUREUg5PVgQ6LskhXmO+eZLS0nC8be6HPjYWR4YJY")
}

func TestNamesAndPatterns(t *testing.T) {
	for _, name := range []string{"plain", "my_app", "100%", `a\_b`, `a\`} {
		back, isName := unescape(escape(name))
		testbed.Equal(t, name, fmt.Sprint(back, isName), fmt.Sprint(name, true))
	}
	for _, pattern := range []string{"my_app", `app\_%`, `a\\_`} {
		_, isName := unescape(pattern)
		testbed.Equal(t, pattern+" is one name", isName, false)
	}
}

// planned gives the statements of a plan, on a server that has root, as Debian sets it up, and one more account.
func planned(t *testing.T, spec userSpec, other *account) (statements []string, err error) {
	root := &account{name: "root", host: "localhost", methods: []method{{Plugin: nativePlugin, Secret: noPassword}, {Plugin: socketPlugin}}}
	live := &catalog{own: "admin@%", privileges: []string{"INSERT", "PROCESS", "SELECT"}, accounts: map[string][]*account{"root": {root}}}
	if other != nil {
		live.accounts[other.name] = []*account{other}
	}
	v := &view{Server: testbed.Sure(product.Find(nil, ""))}
	testbed.Sure(v.catalogs.Get(t.Context(), "", func() (*catalog, error) { return live, nil }))
	it := &userItem{Resource: &modules.Resource{}, Spec: spec}
	_, err = planUser(t.Context(), v, it)
	for _, statement := range it.Step {
		statements = append(statements, statement.SQL)
	}
	return statements, err
}

func TestStatements(t *testing.T) {
	root := userSpec{Name: "root"}
	root.Password.Password = "a"
	testbed.Same(t, "root's password", testbed.Sure(planned(t, root, nil)),
		"ALTER USER 'root'@'localhost' IDENTIFIED VIA `mysql_native_password` USING '"+hashOfA+"' OR `unix_socket`")

	odd := userSpec{Name: `o'neil\`, Host: "Web.Example", Grants: []grant{{Database: "a`_b", Privileges: []string{"all"}}}}
	testbed.Same(t, "a new account with no password", testbed.Sure(planned(t, odd, nil)),
		"CREATE USER 'o''neil\\'@'web.example' IDENTIFIED VIA `mysql_native_password` USING 'invalid'",
		"GRANT INSERT, SELECT ON `a``\\_b`.* TO 'o''neil\\'@'web.example'")

	app := &account{name: "app", host: "localhost", methods: []method{{Plugin: "pam"}}, grants: map[level]privilegeSet{{}: {"SELECT"}}}
	narrowed := userSpec{Name: "app", ExclusiveGrants: true, Grants: []grant{{Database: "app", Privileges: []string{"SELECT"}}}}
	testbed.Same(t, "a grant comes before a revocation", testbed.Sure(planned(t, narrowed, app)),
		"GRANT SELECT ON `app`.* TO 'app'@'localhost'", "REVOKE SELECT ON *.* FROM 'app'@'localhost'")

	narrowed.Grants[0].Privileges = []string{"SELECT ON *.* TO x; --"}
	_, err := planned(t, narrowed, app)
	moduletest.Fails(t, modules.AsFailure(err), "there is no privilege")
}
