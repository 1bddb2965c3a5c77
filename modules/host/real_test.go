//go:build real

package host_test

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const sampleKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f sample"

// TestRealHost runs every kind in one container, since booting one takes longer than most of the tests.
func TestRealHost(t *testing.T) {
	if !testbed.InsideDebian(t, func(d *testbed.Debian) { d.Push(testbed.Root(t)+"/examples/webserver", "/root/webserver") }) {
		return
	}
	// cron looks at its files once a minute, so its jobs are declared first and looked for last.
	var cronFired func(*testing.T)
	t.Run("CronIsDeclared", func(t *testing.T) { cronFired = declareCronJobs(t) })
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"Webserver", testWebserver}, {"BareMachinePlan", testBareMachinePlan},
		{"PackageConforms", testPackageConforms}, {"PackageBatch", testPackageBatch}, {"PackageSideEffects", testPackageSideEffects},
		{"PackageVersions", testPackageVersions}, {"PackageStates", testPackageStates}, {"PackageLocks", testPackageLocks},
		{"PackageIndex", testPackageIndex}, {"PackageForeign", testForeignPackages}, {"PackagePhases", testPhasedUpdates}, {"PackageMirrorMovesOn", testMirrorMovesOn},
		{"PlanReadsPackages", testPlanReadsPackages}, {"FirmEntries", testFirmEntriesBehindGeneratedPackages},
		{"PendingSources", testPlanSeesPendingSources}, {"SimulateShows", testSimulateShowsWhatScriptsMake}, {"SimulateAccounts", testSimulateKnowsPendingAccounts}, {"SimulateContains", testSimulateLetsNothingOut},
		{"RepositoryConforms", testRepositoryConforms}, {"RepositoryNeighbours", testRepositoryNeighbours},
		{"ServiceConforms", testServiceConforms}, {"ServiceTriggers", testServiceTriggers}, {"ServiceDies", testServiceDies},
		{"ServiceVarieties", testServiceVarieties}, {"ServiceTimer", testServiceTimer}, {"ServiceSocket", testServiceSocket}, {"ServiceLinked", testServiceLinked},
		{"ServiceFileStates", testServiceFileStates}, {"ServiceAlso", testServiceAlso}, {"ServiceRefusals", testServiceRefusals},
		{"ServiceInTransit", testServiceInTransit}, {"ServiceGenerators", testServiceGenerators}, {"ServiceScript", testServiceScript},
		{"UserIsBusy", testUserIsBusy}, {"KeyFormats", testKeyFormats}, {"SpecialFiles", testSpecialFiles},
		{"SysctlForms", testSysctlForms}, {"SysctlCouplings", testSysctlCouplings},
		{"UserConforms", testUserConforms}, {"GroupConforms", testGroupConforms}, {"UserRules", testUserRules}, {"DirectoryUsers", testDirectoryUsers},
		{"KeyConforms", testKeyConforms}, {"KeyLogsIn", testKeyLogsIn}, {"CronConforms", testCronConforms},
		{"SysctlConforms", testSysctlConforms}, {"GitConforms", testGitConforms}, {"GitKeepsLocalWork", testGitKeepsLocalWork},
		{"GitSurroundings", testGitSurroundings},
		{"WithoutRoot", testWithoutRoot}, {"ProcessCount", testProcessCount}, {"Prune", testPrune}, {"Adoption", testAdoption},
		{"FakeAccountTools", testFakeAccountTools}, {"FakeSystemd", testFakeSystemd}, {"FakeApt", testFakeApt},
	} {
		t.Run(test.name, test.run)
	}
	t.Run("CronFires", func(t *testing.T) { cronFired(t) })
}

// sh runs a script that must succeed.
func sh(t *testing.T, script string) string {
	t.Helper()
	return strings.TrimSpace(testbed.Run(t, "sh", "-ec", script))
}

// shell is a script as a function, for a drift.
func shell(t *testing.T, script string) func() { return func() { sh(t, script) } }

// observe is a script as a Scenario's Observe.
func observe(t *testing.T, script string) func() string {
	return func() string { return sh(t, "set +e; { "+script+"; } 2>&1; true") }
}

// verify is a script as a Scenario's Verify.
func verify(t *testing.T, script string) func() error {
	return func() error { return testbed.Command(t.Context(), "sh", "-ec", script).Run() }
}

// unreadable is a Scenario's Break that puts a link to itself in the place of a path.
func unreadable(t *testing.T, path string) func() func() {
	return func() func() {
		sh(t, fmt.Sprintf("mv %s /root/aside; ln -s %[1]s %[1]s", path))
		return shell(t, fmt.Sprintf("rm %s; mv /root/aside %[1]s", path))
	}
}

func driver(t *testing.T, kind string) moduletest.Driver {
	return moduletest.Driver{T: t, Family: host.Family(), Kind: kind}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in\n%s", part, text)
		}
	}
}

// state is a state file, run by the real binary with a journal of its own.
type state struct {
	t *testing.T
	// prefix goes in front of the command line.
	prefix []string
	dir    string
}

func newState(t *testing.T, resources string) *state {
	s := &state{t: t, dir: t.TempDir()}
	sh(t, "chmod 777 "+s.dir+" "+filepath.Dir(s.dir))
	return s.set(resources)
}

func (s *state) set(resources string) *state {
	testbed.Write(s.t, s.dir+"/trueup.yaml", "resources:\n  "+strings.ReplaceAll(strings.TrimSpace(resources), "\n", "\n  ")+"\n", 0o644)
	return s
}

type outcome struct {
	ID, Action, Status, Reason, Notice, Error, Log string
	Provisional                                    bool
	Changes                                        []struct {
		Path     string
		From, To *string
	}
}

// ending is the action, or else that it has failed or was skipped.
func (o outcome) ending() string {
	if o.Status == "failed" || o.Status == "skipped" {
		return o.Status
	}
	return o.Action
}

func (o outcome) String() string { return fmt.Sprintf("%s=%s (%s)", o.ID, o.ending(), o.changes()) }

// changes words the changes as "path: from -> to; ...".
func (o outcome) changes() string {
	var all []string
	for _, c := range o.Changes {
		value := func(v *string) string {
			if v == nil {
				return "-"
			}
			return *v
		}
		all = append(all, fmt.Sprintf("%s: %s -> %s", c.Path, value(c.From), value(c.To)))
	}
	return strings.Join(all, "; ")
}

type report struct {
	raw     string
	inOrder []outcome
	byID    map[string]outcome
}

// report runs trueup on the state.
func (s *state) report(verb string, args ...string) report {
	s.t.Helper()
	argv := append([]string{"TRUEUP_STATE_DIR=" + s.dir + "/state", "TRUEUP_CACHE_DIR=" + s.dir + "/cache"}, s.prefix...)
	cmd := testbed.Command(s.t.Context(), append(append(argv, "trueup", verb, "--format=json"), args...)...)
	cmd.Dir = s.dir
	cmd.Stderr = os.Stderr
	out, _ := cmd.Output() // the report says more than the exit code
	var doc struct{ Resources []outcome }
	testbed.Must(s.t, json.Unmarshal(out, &doc, json.MatchCaseInsensitiveNames(true)))
	if len(doc.Resources) == 0 {
		s.t.Fatalf("%s ran nothing: %s", verb, out)
	}
	r := report{raw: string(out), inOrder: doc.Resources, byID: map[string]outcome{}}
	for _, o := range doc.Resources {
		r.byID[o.ID] = o
	}
	return r
}

// run requires that the resources end as want says: "id=action", or "id=failed" or "id=skipped", leaving out the unchanged ones.
func (s *state) run(verb, want string, args ...string) report {
	s.t.Helper()
	r := s.report(verb, args...)
	var got, details []string
	for _, o := range r.inOrder {
		if o.Status != "unchanged" {
			got = append(got, o.ID+"="+o.ending())
			details = append(details, fmt.Sprintf("%s: %s | %s %s\n%s", o.ID, o.changes(), o.Reason, o.Error, o.Log))
		}
	}
	if strings.Join(got, " ") != want {
		s.t.Fatalf("%s gives %q, want %q\n%s", verb, strings.Join(got, " "), want, strings.Join(details, "\n"))
	}
	return r
}

// converge requires that the plan is want, that the apply does just what the plan says, and that nothing is left.
func (s *state) converge(want string) report {
	s.t.Helper()
	plan, apply := s.run("plan", want), s.run("apply", want)
	for id, o := range plan.byID {
		equal(s.t, id+": "+apply.byID[id].changes(), id+": "+o.changes())
	}
	s.run("plan", "")
	return plan
}

// spy has the state's runs log each start of the programs, and returns what gives and clears the log.
func (s *state) spy(programs ...string) func() string {
	for _, program := range programs {
		script := fmt.Sprintf("#!/bin/sh\necho %s \"$*\" | head -n 1 >>%s/calls\nexec %s \"$@\"\n", program, s.dir, sh(s.t, "command -v "+program))
		testbed.Write(s.t, s.dir+"/bin/"+program, script, 0o755)
	}
	s.prefix = []string{"PATH=" + s.dir + "/bin:" + os.Getenv("PATH")}
	return func() string { return sh(s.t, "cd "+s.dir+"; touch calls; cat calls; rm calls") }
}

func testWebserver(t *testing.T) {
	s := newState(t, "")
	sh(t, "cp /root/webserver/* "+s.dir)
	const site = "SITE/root=create SITE/page=create SITE/config=%s SITE/enabled=%[1]s"
	sites := func(action string) string {
		return strings.ReplaceAll(fmt.Sprintf(site, action), "SITE", "shop") + " " + strings.ReplaceAll(fmt.Sprintf(site, action), "SITE", "blog")
	}
	s.run("plan", "nginx-package=deferred web-user=create "+sites("deferred")+" no-default-site=deferred nginx=deferred", "--no-download")
	s.run("plan", "nginx-package=create web-user=create "+sites("create")+" no-default-site=deferred nginx=update")
	s.run("plan", "nginx-package=create web-user=create "+sites("create")+" no-default-site=delete nginx=update", "--simulate")
	s.run("apply", "nginx-package=create web-user=create "+sites("create")+" no-default-site=delete nginx=update")
	contains(t, sh(t, "curl -fsS -H 'Host: shop.example' http://127.0.0.1/"), "<h1>Shop</h1>")
	contains(t, sh(t, "curl -fsS -H 'Host: blog.example' http://127.0.0.1/"), "<h1>Blog</h1>")
	s.run("apply", "")

	pid := sh(t, "cat /run/nginx.pid")
	s.run("apply", "blog/config=update nginx=run", "--var", "blog_port=81")
	contains(t, sh(t, "curl -fsS http://127.0.0.1:81/"), "<h1>Blog</h1>")
	// The check stops a bad configuration short of the running server, and the reload stays owed.
	broken := s.run("apply", "blog/config=update nginx=failed", "--var", "blog_port=99999")
	contains(t, broken.byID["nginx"].Error+broken.byID["nginx"].Log, "left as it was", "invalid port")
	contains(t, sh(t, "curl -fsS http://127.0.0.1:81/"), "<h1>Blog</h1>")
	contains(t, s.run("plan", "nginx=run", "--var", "blog_port=99999").byID["nginx"].Reason, "owed")
	s.run("apply", "blog/config=update nginx=run")
	equal(t, sh(t, "cat /run/nginx.pid"), pid)
}

func testBareMachinePlan(t *testing.T) {
	publish(t, deb{name: "daemon", postinst: "groupadd -f -r daemons; mkdir -p /etc/daemon; systemctl daemon-reload; systemctl start daemon-late",
		files: map[string]string{"/lib/systemd/system/daemon.service": sleeper, "/lib/systemd/system/daemon-late.service": sleeper}})
	s := newState(t, `
pkg: {package: {name: daemon}}
grp: {group: {name: daemons}}
usr: {user: {name: daemon-user, groups: [daemons]}}
rc: {line: {path: /home/daemon-user/.bashrc, line: umask 027}}
conf: {file: {path: /etc/daemon/conf, content: x, owner: daemon-user}}
svc: {service: {name: daemon, status: running, settle: 0s}, watch: [conf]}
late: {service: {name: daemon-late, status: stopped}}`)
	plan := s.run("plan", "pkg=create grp=create usr=create rc=update conf=deferred svc=update")
	for _, namedByTheScript := range []string{"grp", "late"} {
		testbed.Equal(t, namedByTheScript+" is provisional", plan.byID[namedByTheScript].Provisional, true)
	}
	s.run("apply", "pkg=create usr=create rc=update conf=create svc=update late=update")
	s.run("plan", "")
	missing := s.set("svc: {service: {name: nowhere, status: running}}\nf: {file: {path: /etc/x, owner: nobody-at-all}}").run("plan", "svc=failed f=failed")
	contains(t, missing.byID["svc"].Error, "nowhere.service does not exist")
}

func testWithoutRoot(t *testing.T) {
	publish(t, deb{name: "unprivileged"})
	s := newState(t, `
secret: {user: {name: root, password_hash: "!"}}
keys: {authorized_key: {user: root, key: "`+sampleKey+`"}}
ssh: {service: {name: ssh, status: running, enabled: true}}
usr: {user: {name: newcomer}}
pkg: {package: {name: [bash, unprivileged]}}`)
	s.prefix = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	r := s.run("plan", "secret=deferred keys=failed usr=create pkg=create")
	contains(t, r.byID["secret"].Reason, "/etc/shadow")
	contains(t, r.byID["keys"].Error, "/root/.ssh", "permission denied")
	contains(t, s.set("usr: {user: {name: newcomer}}").run("apply", "usr=failed").byID["usr"].Error, "only root")
}

func testProcessCount(t *testing.T) {
	started := func(n int) int {
		var resources strings.Builder
		for i, name := range strings.Fields(sh(t, fmt.Sprintf("dpkg-query -W -f '${Package}\\n' 'lib*' | xargs dpkg-query -W -f '${db:Status-Abbrev}${Package}\\n' | sed -n 's/^ii //p' | head -n %d", n))) {
			fmt.Fprintf(&resources, "p%d: {package: {name: %s}}\ns%[1]d: {service: {name: 'getty@x%[1]d', status: stopped}}\n", i, name)
			fmt.Fprintf(&resources, "u%d: {user: {name: ghost%[1]d, state: absent}}\ng%[1]d: {group: {name: ghosts%[1]d, state: absent}}\n", i)
		}
		s := newState(t, resources.String())
		s.report("apply") // It marks the libraries as installed by hand.
		calls := s.spy("dpkg-query", "apt-mark", "apt-get", "apt-cache", "systemctl", "getent", "id")
		s.run("apply", "")
		return len(strings.Split(calls(), "\n"))
	}
	if few, many := started(2), started(30); few != 4 || many != few {
		t.Fatalf("%d processes for 8 resources and %d for 120; want one for each kind", few, many)
	}
}

func testPrune(t *testing.T) {
	upstream(t, "/srv/pruned")
	const kept = "kept: {file: {path: /etc/hosts}}"
	s := newState(t, kept+`
group: {group: {name: passing}}
user: {user: {name: passer, group: passing}}
job: {cron: {name: passing, schedule: "@yearly", command: "true", user: passer}}
knob: {sysctl: {name: net.ipv4.tcp_fin_timeout, value: 31}}
co: {git: {repo: /srv/pruned, path: /opt/pruned}}`)
	s.run("apply", "group=create user=create job=create knob=create co=create", "--name=pruned")
	// The user outlives its declaration while a declared job runs as it.
	s.set(kept+`
group: {group: {name: passing}}
job: {cron: {name: passing, schedule: "@yearly", command: "true", user: passer}}`).run("plan", "knob=delete", "--name=pruned", "--prune")
	r := s.set(kept).run("apply", "knob=delete job=delete user=delete group=delete", "--name=pruned", "--prune")
	contains(t, r.byID["co"].Notice, "holds data")
	equal(t, sh(t, "test -d /home/passer; cat /opt/pruned/file; grep -rls -e passer -e passing -e fin_timeout /etc/passwd /etc/group /etc/cron.d /etc/sysctl.d || true"), "two")
}

// testAdoption exports all that the other tests have left on the machine.
func testAdoption(t *testing.T) {
	testbed.Write(t, "/etc/cron.d/two-jobs", "@yearly root true\n@monthly root true\n", 0o644)
	s := newState(t, "")
	testbed.Write(t, "/etc/cron.d/private", "* * * * * root echo hunter2\n", 0o600)
	if plain := sh(t, "trueup export host"); strings.Contains(plain, "hunter2") || !strings.Contains(plain, "/etc/cron.d/private may hold a secret") {
		t.Errorf("a private file is to be named and left out:\n%s", plain)
	}
	sh(t, "trueup export --sensitive host >"+s.dir+"/trueup.yaml")
	for _, kind := range []string{"package", "service", "user", "group", "authorized_key", "cron", "sysctl", "apt_repository"} {
		contains(t, testbed.Read(t, s.dir+"/trueup.yaml"), "    "+kind+":\n")
	}
	contains(t, testbed.Read(t, s.dir+"/trueup.yaml"), "# /etc/apt/sources.list is in the one-line format", "# /etc/cron.d/two-jobs is not one plain job")
	s.run("plan", "")
}
