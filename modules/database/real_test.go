//go:build real

package database_test

import (
	"encoding/json/v2"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealDatabases runs everything in one host of each release. The servers' default sockets are used only in there.
func TestRealDatabases(t *testing.T) {
	if !testbed.InsideEachDebian(t, func(d *testbed.Debian) {
		d.Offer("databases")
		copyManual(t, d)
	}) {
		return
	}
	installServers(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"Manual", testManual}, {"Reference", testReference}, {"Remote", testRemote},
		{"PgRoleConforms", testRoleConforms}, {"PgDatabaseConforms", testPgDatabaseConforms}, {"PgSchemaConforms", testSchemaConforms},
		{"PgExtensionConforms", testExtensionConforms}, {"PgGrantConforms", testGrantConforms},
		{"PgPending", testPgPending}, {"PgNames", testPgNames}, {"PgPasswords", testPgPasswords}, {"PgLog", testPgLog},
		{"PgHosted", testPgHosted}, {"PgRefusals", testPgRefusals}, {"PgRoleRemoval", testRoleRemoval}, {"PgOverlaps", testOverlappingGrants},
		{"PgPrune", testPgPrune}, {"PgConnections", testPgConnections},
		{"MyUserConforms", testUserConforms}, {"MyDatabaseConforms", testMyDatabaseConforms}, {"MyNames", testMyNames},
		{"MyPrivileges", testMyPrivileges}, {"MyPlugins", testMyPlugins}, {"MyLog", testMyLog}, {"MyLockOut", testMyLockOut},
		{"MyPrune", testMyPrune}, {"MyConnections", testMyConnections}, {"MyRedHatSocket", testRedHatSocket},
		{"PgSQL", testPgSQL}, {"MySQL", testMySQL},
		{"WithoutRoot", testWithoutRoot}, {"Export", testExport},
	} {
		t.Run(test.name, test.run)
	}
}

// psql runs SQL in a database as the superuser.
func psql(t *testing.T, database, sql string) string {
	t.Helper()
	return strings.TrimSpace(testbed.Run(t, "runuser", "-u", "postgres", "--", "env", "-C", "/", "PGCLIENTENCODING=UTF8", "PGDATABASE="+database,
		psqlPath(), "-XAtq", "-c", sql))
}

// psqlPath goes round Debian's wrapper, which takes longer than a query.
func psqlPath() string { return testbed.Sure(filepath.Glob("/usr/lib/postgresql/*/bin/psql"))[0] }

// pgLogsIn reports whether PostgreSQL's own client can log in with a password.
func pgLogsIn(t *testing.T, role, password string) bool {
	return testbed.Command(t.Context(), "PGPASSWORD="+password, "PGUSER="+role, psqlPath(), "-Xh127.0.0.1", "postgres", "-c", "").Run() == nil
}

// mariadb runs SQL as root.
func mariadb(t *testing.T, sql string) string {
	t.Helper()
	return strings.TrimSpace(testbed.Run(t, "mariadb", "--default-character-set=utf8mb4", "--skip-ssl", "-BNre", sql))
}

// myMay reports whether MariaDB's own client can log in with a password and run some SQL. It goes by TCP, where unix_socket admits nobody.
func myMay(t *testing.T, user, password, sql string) bool {
	return testbed.Command(t.Context(), "MYSQL_PWD="+password, "mariadb", "--default-character-set=utf8mb4", "--skip-ssl", "-h127.0.0.1", "--user="+user, "-e", sql).Run() == nil
}

// stopped is a Scenario's Break, that moves a server's socket away.
func stopped(t *testing.T, socket string) func() func() {
	return func() func() {
		testbed.Run(t, "mv", socket, socket+".aside")
		return func() { testbed.Run(t, "mv", socket+".aside", socket) }
	}
}

// answers is a Scenario's Verify.
func answers(observe func() string, want string) func() error {
	return func() error {
		got := observe()
		if got != want {
			return fmt.Errorf("the server says %q; want %q", got, want)
		}
		return nil
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	missing := slices.DeleteFunc(parts, func(part string) bool { return strings.Contains(text, part) })
	if len(missing) > 0 {
		t.Fatalf("%q is missing from\n%s", missing, text)
	}
}

func omits(t *testing.T, text string, parts ...string) {
	t.Helper()
	found := slices.DeleteFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	if len(found) > 0 {
		t.Fatalf("%q is in\n%s", found, text)
	}
}

// site is a folder with a state and its journal, on which the real program runs.
type site struct {
	t   *testing.T
	dir string
	// head is what comes before the resources in the file, and launcher what comes before the program's name.
	head     string
	launcher []string
}

func newSite(t *testing.T) *site {
	return &site{t: t, dir: t.TempDir(), launcher: []string{"SHOP_PASSWORD=shop-secret", "BLOG_PASSWORD=blog-secret", "ROOT_PASSWORD=root-secret", "ADMIN_PASSWORD=admin-secret"}}
}

// declare writes resources, one to a line.
func (s *site) declare(resources string) *site {
	return s.write(s.head + "\nresources:" + strings.ReplaceAll("\n"+strings.TrimSpace(resources), "\n", "\n  "))
}

func (s *site) write(state string) *site {
	testbed.Write(s.t, s.dir+"/trueup.yaml", state+"\n", 0o644)
	return s
}

type result struct {
	ID          string `json:"id"`
	Action      string `json:"action"`
	Status      string `json:"status"`
	Provisional bool   `json:"provisional"`
	Changes     []struct {
		Path string `json:"path"`
		From string `json:"from"`
		To   string `json:"to"`
	} `json:"changes"`
}

// expect runs a command, and requires how the resources that are not unchanged end: each as ID=ACTION or ID=failed, in any order.
// It gives the whole report, and all the changes.
func (s *site) expect(command, want string) (report string, changes []string) {
	s.t.Helper()
	folders := []string{"TRUEUP_STATE_DIR=" + s.dir + "/state", "TRUEUP_CACHE_DIR=" + s.dir + "/cache"}
	argv := slices.Concat(folders, s.launcher, []string{"trueup"}, strings.Fields(command), []string{"--format=json", "--name=site", s.dir + "/trueup.yaml"})
	out, _ := testbed.Command(s.t.Context(), argv...).Output() // The report says more than the exit code.
	var document struct {
		Resources []result `json:"resources"`
	}
	if err := json.Unmarshal(out, &document); err != nil || len(document.Resources) == 0 {
		s.t.Fatalf("%s ran nothing: %v\n%s", command, err, out)
	}
	var endings []string
	for _, r := range document.Resources {
		switch r.Status {
		case "unchanged":
		case "failed", "skipped":
			endings = append(endings, r.ID+"="+r.Status)
		default:
			endings = append(endings, r.ID+"="+r.Action)
		}
		if !r.Provisional {
			changes = append(changes, fmt.Sprint(r.ID, r.Changes))
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(endings)), slices.Sorted(strings.FieldsSeq(want))) {
		s.t.Fatalf("%s gives %q; want %q\n%s", command, endings, want, out)
	}
	return string(out), changes
}

// converge requires a plan, that the apply makes just the changes that it firmly lists, and that nothing is left. It gives both reports.
func (s *site) converge(want string, flags ...string) string {
	s.t.Helper()
	options := " " + strings.Join(flags, " ")
	plan, planned := s.expect("plan"+options, want)
	apply, made := s.expect("apply"+options, want)
	for _, changes := range planned {
		if !slices.Contains(made, changes) {
			s.t.Fatalf("the plan said %s, and the apply did\n%s", changes, strings.Join(made, "\n"))
		}
	}
	s.expect("plan"+options, "")
	return plan + apply
}

// refuses requires that the plan of one resource fails with some words.
func (s *site) refuses(resource string, words ...string) {
	s.t.Helper()
	report, _ := s.declare("it: {"+resource+"}").expect("plan", "it=failed")
	mentions(s.t, report, words...)
}

// each gives some ids the same ending, for expect.
func each(ending, ids string) string {
	return strings.Join(strings.Fields(ids), "="+ending+" ") + "=" + ending + " "
}

func testWithoutRoot(t *testing.T) {
	s := newSite(t)
	testbed.Run(t, "chmod", "777", s.dir, filepath.Dir(s.dir))
	s.launcher = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	s.refuses("postgresql.role: {name: nobody}", "Peer authentication failed", "run as root")
	s.refuses("mysql.database: {name: nobody}", "Access denied", "run as root")
}

// testExport describes all that the other tests have left.
func testExport(t *testing.T) {
	for family, parts := range map[string][]string{
		"postgresql": {"postgresql.role:", "postgresql.database:", "postgresql.schema:", "postgresql.extension:", "postgresql.grant:", "created_by:", "SCRAM-SHA-256$"},
		"mysql":      {"mysql.user:", "mysql.database:", "unix_socket:", "pattern:", "table:", "password_hash: '*"},
	} {
		state := testbed.Run(t, "trueup", "export", "--sensitive", family)
		mentions(t, state, parts...)
		newSite(t).write(state).expect("plan", "")
		state = testbed.Run(t, "trueup", "export", family)
		omits(t, state, "password_hash: ")
		newSite(t).write(state).expect("plan", "")
	}
}
