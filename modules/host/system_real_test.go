//go:build real

package host_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// declareCronJobs declares jobs that write down what they were given, and returns the test of that.
func declareCronJobs(t *testing.T) func(*testing.T) {
	testbed.Write(t, "/usr/local/bin/record", "#!/bin/sh\nprintf '%s\\n' \"$(whoami)\" \"$@\" \"$A\" \"$B\" \"$C\" >/tmp/argv.new; mv /tmp/argv.new /tmp/argv\n", 0o755)
	newState(t, `
user: {user: {name: worker}}
argv:
  cron:
    name: argv
    schedule: "* * * * *"
    user: worker
    command: [/usr/local/bin/record, "100%", 'a\%b', 'c\\d\e\', "it's; $(id) #", ""]
    env: {A: " 5%", B: 'say "it''s" # $x', C: ""}
text: {cron: {name: text, schedule: "*/1 0-23 * jan-dec sun-sat", command: 'date -ud @0 +%Y-%m >/tmp/text'}}`).converge("user=create argv=create text=create")
	t.Setenv("TOKEN", `it's 100% "hunter2"`)
	secret := newState(t, "")
	testbed.Write(t, secret.dir+"/trueup.yaml", `
secrets: {token: {env: TOKEN}}
resources:
  quiet: {cron: {name: quiet, schedule: "* * * * *", command: [sh, -c, 'echo "$0" >/tmp/quiet', "${{ secrets.token }}"]}}`, 0o600)
	secret.converge("quiet=create")
	return func(t *testing.T) {
		t.Cleanup(func() {
			if t.Failed() {
				log, _ := exec.Command("journalctl", "--unit=cron").CombinedOutput()
				t.Logf("%s", log)
			}
		})
		testbed.Eventually(t, 130*time.Second, "cron to run the jobs", func() bool { return verify(t, "test -s /tmp/argv -a -s /tmp/text -a -s /tmp/quiet")() == nil })
		equal(t, testbed.Read(t, "/tmp/argv"), "worker\n100%\na\\%b\nc\\\\d\\e\\\nit's; $(id) #\n\n 5%\nsay \"it's\" # $x\n\n")
		equal(t, testbed.Read(t, "/tmp/text"), "1970-01\n")
		equal(t, testbed.Read(t, "/tmp/quiet"), `it's 100% "hunter2"`+"\n")
		testbed.Eventually(t, 30*time.Second, "cron to log the job", func() bool { return verify(t, "journalctl -t CRON | grep -q '# quiet'")() == nil })
		testbed.Must(t, verify(t, `! journalctl -t CRON | grep -q '"hunter2"'`)())
	}
}

func testCronConforms(t *testing.T) {
	edit := func(script string) moduletest.Drift {
		return moduletest.Drift{Do: shell(t, "sed -i '"+script+"' /etc/cron.d/subject"), Paths: []string{"content"}}
	}
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "cron"), Spec: "{name: subject, schedule: 5 4 1 1 *, command: [echo, hello], user: games, env: {MAILTO: ops}}", Absent: "{name: subject, state: absent}",
		Observe: observe(t, "cat /etc/cron.d/subject; stat -c '%a %U' /etc/cron.d/subject"),
		Verify:  verify(t, `test "$(grep echo /etc/cron.d/subject)" = '5 4 1 1 * games echo hello'`),
		Drifts: map[string]moduletest.Drift{
			"schedule": edit("s/^5/6/"), "command": edit("s/hello/bye/"), "user": edit("s/games/root/"), "env": edit("/MAILTO/d"),
			"mode": {Do: shell(t, "chmod g+w /etc/cron.d/subject")}, "owner": {Do: shell(t, "chown games /etc/cron.d/subject")},
		},
		Break: unreadable(t, "/etc/cron.d"), Export: []string{"subject"},
	})
	t.Setenv("TOKEN", "hunter2")
	s := newState(t, "")
	testbed.Write(t, s.dir+"/trueup.yaml", "secrets: {token: {env: TOKEN}}\nresources: {j: {cron: {name: subject, schedule: '@yearly', command: [echo, '${{ secrets.token }}']}}}", 0o600)
	if r := s.converge("j=update"); strings.Contains(r.raw, "hunter2") || sh(t, "stat -c %a /etc/cron.d/subject") != "600" {
		t.Fatalf("the secret is in the report, or others can read the job:\n%s", r.raw)
	}
	// A job that someone else wrote is adopted as it is.
	testbed.Write(t, "/etc/cron.d/foreign", "# theirs\nPATH = \"/bin\"\n\n0\t1  1 1 *  root  date +\\%F\n", 0o644)
	newState(t, "j: {cron: {name: foreign, schedule: 0 1 1 1 *, command: date +%F, env: {PATH: /bin}}}").run("plan", "")
}

func testSysctlConforms(t *testing.T) {
	const live = "/proc/sys/net/ipv4/ip_local_port_range"
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "sysctl"), Spec: "{name: net.ipv4.ip_local_port_range, value: 20000 50001}", Absent: "{name: net/ipv4/ip_local_port_range, state: absent}",
		Observe: observe(t, "cat "+live+" /etc/sysctl.d/*trueup*"),
		Verify:  verify(t, "grep -q ^20000 "+live+"; grep -q 'range = 20000 50001' /etc/sysctl.d/*"),
		Drifts: map[string]moduletest.Drift{
			"value":   {Do: shell(t, "echo 30000 40001 >"+live)},
			"at boot": {Do: shell(t, "rm /etc/sysctl.d/*trueup*")},
		},
		Break: unreadable(t, "/etc/sysctl.d"), Export: []string{"net.ipv4.ip_local_port_range"},
	})
	// The value outlives a boot, even against /etc/sysctl.conf.
	equal(t, sh(t, "echo net.ipv4.ip_local_port_range=30000 40001 | tee -a /etc/sysctl.conf >/dev/null; echo 30000 40001 >"+live+"; /lib/systemd/systemd-sysctl 2>/dev/null || true; xargs <"+live), "20000 50001")
	sh(t, "echo net.ipv4.tcp_syn_retries = 3 >/etc/sysctl.d/zz.conf")
	r := newState(t, `
refused: {sysctl: {name: net.ipv4.ip_default_ttl, value: 999}}
unknown: {sysctl: {name: net.ipv4.nonesuch, value: 1}}
overridden: {sysctl: {name: net.ipv4.tcp_syn_retries, value: 4}}`).run("apply", "refused=failed unknown=failed overridden=failed")
	contains(t, r.byID["overridden"].Error, "/etc/sysctl.d/zz.conf")
	equal(t, sh(t, "rm /etc/sysctl.d/zz.conf; ls /etc/sysctl.d | grep -c trueup"), "1")
	newState(t, "lacked: {sysctl: {name: net.ipv4.nonesuch, value: 1, optional: true}}").converge("lacked=create")
	sh(t, "rm /etc/sysctl.d/*nonesuch*")
}

// A FIFO that is read hangs the run.
func testSpecialFiles(t *testing.T) {
	const fifos = "/etc/cron.d/pipe /etc/apt/sources.list.d/pipe.sources /etc/apt/sources.list.d/pipe.list /etc/sysctl.d/pipe.conf " +
		"/etc/sysctl.d/99-trueup-net.ipv4.tcp_retries2.conf /etc/systemd/system/pipe.service /home/piper/.ssh/authorized_keys"
	sh(t, "useradd -m piper; mkdir /home/piper/.ssh; mkfifo "+fifos)
	defer sh(t, "rm "+fifos)
	sh(t, "timeout 60 trueup export cron; timeout 60 trueup export apt_repository; timeout 60 trueup export sysctl")
	contains(t, observe(t, "timeout 60 trueup export cron pipe")(), "not a regular file")
	s := newState(t, `
job: {cron: {name: pipe, schedule: "@daily", command: "true"}}
source: {apt_repository: {name: pipe, uris: "file:/srv/debs", suites: ./}}
knob: {sysctl: {name: net.ipv4.tcp_retries2, value: 9}}
key: {authorized_key: {user: piper, key: `+sampleKey+`}}
unit: {service: {name: pipe, status: running}}`)
	s.prefix = []string{"timeout", "60"}
	s.run("plan", "job=failed source=failed knob=failed key=failed unit=failed")
}

// commit is a script that commits a new text for a file.
func commit(dir, file, text string) string {
	return fmt.Sprintf("cd %s; echo %s >%s; git add .; git -c user.name=test -c user.email=test@example.org commit -qm %[2]s", dir, text, file)
}

func upstream(t *testing.T, dir string) {
	sh(t, "git init -q -b main "+dir+"; "+commit(dir, "file", "one")+"; git -c user.name=test -c user.email=test@example.org tag -am v1 v1; "+commit(dir, "file", "two"))
}

func testGitConforms(t *testing.T) {
	upstream(t, "/srv/upstream")
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "git"), Spec: "{repo: /srv/upstream, path: /opt/deep/subject, ref: main, force: true}", Absent: "{path: /opt/deep/subject, state: absent}",
		Observe: observe(t, "cd /opt/deep/subject && cat file && git --no-optional-locks status -sb && git remote -v"), Verify: verify(t, "grep -qx two /opt/deep/subject/file"),
		Drifts: map[string]moduletest.Drift{
			"repo":  {Do: shell(t, "git -C /opt/deep/subject remote set-url origin /elsewhere")},
			"ref":   {Do: shell(t, "git -C /opt/deep/subject reset -q --hard HEAD~"), Paths: []string{"commit"}},
			"force": {Do: shell(t, "echo mine >/opt/deep/subject/file"), Paths: []string{"local"}},
		},
		Break: unreadable(t, "/opt/deep/subject/.git/HEAD"), Export: []string{"/opt/deep/subject"},
	})
}

func testGitKeepsLocalWork(t *testing.T) {
	upstream(t, "/srv/source")
	s := newState(t, "")
	set := func(fields string) *state {
		return s.set("co: {git: {repo: /srv/source, path: /opt/co, " + fields + "}}\nid: {file: {path: /opt/id, content: '${{ resources.co.commit }}'}}")
	}
	set("ref: v1").converge("co=create id=create")
	equal(t, sh(t, "cat /opt/co/file /opt/id"), "one\n"+sh(t, "git -C /srv/source rev-parse v1^{}"))

	sh(t, "echo mine >/opt/co/file; echo new >/opt/co/untracked")
	contains(t, s.run("apply", "").byID["co"].Notice, "local changes to file")
	contains(t, set("").run("apply", "co=failed id=skipped").byID["co"].Error, "force: true")
	equal(t, sh(t, "cat /opt/co/file"), "mine")
	set("force: true").converge("co=update id=update")
	equal(t, sh(t, "cat /opt/co/file /opt/co/untracked"), "two\nnew")

	// What the remote has rewritten is no local work; a local commit is.
	sh(t, "git -C /srv/source reset -q --hard HEAD~; "+commit("/srv/source", "file", "three"))
	set("").converge("co=update id=update")
	sh(t, commit("/opt/co", "file", "unpushed"))
	contains(t, s.run("apply", "co=failed id=skipped").byID["co"].Error, "commits that the remote does not have")
	s.set("co: {git: {path: /opt/co, state: absent}}").run("apply", "co=failed")
	s.set("co: {git: {repo: /srv/source, path: /etc}}").run("apply", "co=failed")

	sh(t, "git -C /srv/source update-server-info")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2^" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir("/srv/source/.git")).ServeHTTP(w, r)
	}))
	defer server.Close()
	s.set("co: {git: {repo: '"+server.URL+"', path: /opt/private}}").run("apply", "co=failed")
	r := s.set("co: {git: {repo: 'http://me:hunter2^@" + server.Listener.Addr().String() + "', path: /opt/private}}").converge("co=create")
	if stored := observe(t, "grep -r hunter2 /opt/private")(); strings.Contains(r.raw+stored, "hunter2") {
		t.Fatalf("the password is in the report or the checkout:\n%s%s", r.raw, stored)
	}

	sh(t, "cp -r /srv/source /srv/theirs; chown -R games /srv/theirs")
	short := sh(t, "git -C /srv/source rev-parse --short v1^{}")
	s.set("co: {git: {repo: /srv/theirs, path: /opt/theirs, user: games, ref: '" + short + "'}}").converge("co=create")
	equal(t, sh(t, "cat /opt/theirs/file; find /opt/theirs ! -user games"), "one")
	sh(t, "chmod 750 /opt/theirs/file")
	s.set("co: {git: {repo: /srv/theirs, path: /opt/theirs, user: games}}").converge("co=update")
	equal(t, sh(t, "cat /opt/theirs/file; stat -c %a /opt/theirs/file; find /opt/theirs ! -user games"), "three\n750")
}

func testGitSurroundings(t *testing.T) {
	upstream(t, "/srv/inner")
	upstream(t, "/srv/outer")
	sh(t, "cd /srv/outer; git -c protocol.file.allow=always submodule -q add /srv/inner; "+commit("/srv/outer", "file", "three"))
	s := newState(t, "co: {git: {repo: /srv/outer, path: /opt/outer}}")
	s.prefix = []string{"sh", "-c", `umask 077; exec "$@"`, "sh"}
	s.converge("co=create")
	equal(t, sh(t, "stat -c %a /opt/outer/file"), "644")

	// A submodule that a move leaves behind is no local change.
	sh(t, "git -C /opt/outer -c protocol.file.allow=always submodule -q update --init; "+commit("/srv/outer/inner", "file", "four"))
	for _, text := range []string{"five", "six"} {
		sh(t, commit("/srv/outer", "file", text))
		s.converge("co=update")
	}
	sh(t, "git -C /opt/outer worktree add -q /opt/linked")
	contains(t, s.set("co: {git: {repo: /srv/outer, path: /opt/linked}}").run("plan", "co=failed").byID["co"].Error, "linked work tree")
}
