package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// These roles work below $DIR, and serve the real tests too.
const (
	// flawedRole has a command that does more than it declares, and one that runs every time.
	flawedRole = `resources:
  seed: {command: {run: [touch, $DIR/stamp, $DIR/conf], creates: $DIR/stamp, affects: []}}
  conf: {file: {path: $DIR/conf, content: "a\n"}}
  always: {command: {run: ["true"], always: true, affects: []}}
`
	failingRole = `resources:
  broken: {command: {run: [sh, -c, "echo no such table; exit 7"], creates: /nowhere}}
`
	// slowRole waits for a file, or for the end of its folder, and ignores a polite signal.
	slowRole = `resources:
  slow: {command: {run: [sh, -c, "trap '' INT TERM; touch $DIR/started; while [ -e $DIR/started ] && [ ! -e $DIR/go ]; do sleep 0.05; done"], creates: $DIR/go}}
`
	emptyRole = `resources: {holds: {assert: {that: true}}}`

	skippedAfterApply = "one/as-planned=skipped one/idempotent=skipped"
)

func TestRoleTest(t *testing.T) {
	t.Parallel()
	w, server := fakeWorkbench(t)
	test := func(code int, role string, more ...string) *running {
		t.Helper()
		w.write("trueup.yaml", role)
		r := w.run(code, append([]string{"test", "--image", "one"}, more...)...)
		testbed.Equal(t, "the instances left", len(w.instances()), 0)
		return r
	}

	w.env = append(w.env, "PW=MARKER-pw")
	w.write("vars.yaml", "port: 8080")
	reports := []string{"--format", "json", "--var", "domain=example.org", "--var-file", "vars.yaml"}
	for _, format := range formatNames() {
		reports = append(reports, "--report", format+"=report."+format)
	}
	test(0, `
inputs: {domain: {type: string}, port: {type: integer}}
secrets: {pw: {env: PW}}
resources:
  conf: {file: {path: $DIR/site, content: "${{ vars.domain }}:${{ vars.port }} ${{ secrets.pw }}"}}
  size: {probe: {run: [stat, -c, "%s", $DIR/site]}, requires: conf}
  copy: {file: {path: $DIR/size, content: "${{ resources.size.value }}"}}
  whole: {assert: {that: "${{ resources.size.value == '26' }}"}}
`, reports...).notPassed("").omits("MARKER")
	testbed.Equal(t, "the file", testbed.Read(t, w.dir+"/site"), "example.org:8080 MARKER-pw")
	requireParts(t, testbed.Read(t, w.dir+"/report.junit"), `tests="7" failures="0"`, `name="one/boot"`, `name="one/idempotent"`)
	requireParts(t, testbed.Read(t, w.dir+"/report.prometheus"), `mode="test"} 1`)
	w.run(0, "history").omits("lxd.instance", " test ")

	test(1, flawedRole, "--format", "json", "--report", "junit=report.junit", "--report", "github=report.github").
		notPassed("one/as-planned=failed one/idempotent=failed")
	requireParts(t, testbed.Read(t, w.dir+"/report.junit"), `failures="2"`,
		"trueup.yaml:3: conf: the plan said that it would create, but the apply had it update",
		"trueup.yaml:4: always: it is not idempotent")
	requireParts(t, testbed.Read(t, w.dir+"/report.github"), "::error file=trueup.yaml,line=3", "::error file=trueup.yaml,line=4")

	// One image's failure does not touch another's test.
	test(1, failingRole, "--image", "missing", "--format", "json").says("no such table", "broken", `image \"missing\"`).
		notPassed("one/apply=failed " + skippedAfterApply + " missing/create=failed missing/boot=skipped missing/plan=skipped " +
			"missing/apply=skipped missing/as-planned=skipped missing/idempotent=skipped")
	test(1, `resources: {odd: {assert: {that: "${{ facts.hostname == '' }}", message: Not here.}}}`).says("one/plan", "Not here.", "0 of 1 image passed")
	test(1, slowRole, "--timeout", "1s").says("ran out of time")

	server.TakeRequests()
	w.write("trueup.yaml", "inputs: {domain: {type: string}}")
	w.run(3, "test", "--image", "one").says("domain")
	w.write("trueup.yaml", emptyRole)
	w.run(3, "test").says("name an image")
	w.run(3, "test", "--image", "one", "--image", "one").says("twice")
	w.run(3, "test", "--image", "one", "--config", "nesting").says("KEY=VALUE")
	w.run(3, "test", "--image", "one", "-").says("in files")
	w.run(1, "test", "--image", "one", "--connection", "nowhere").says(`no remote "nowhere"`)
	testbed.Same(t, "the requests", server.TakeRequests())

	server.SetProgram("sh", func(p *fakelxd.Process) int {
		_, _ = fmt.Fprintln(p.Stdout, "systemd: starting")
		return 0
	})
	test(1, emptyRole, "--timeout", "200ms").says("ran out of time")
	server.SetProgram("sh", func(*fakelxd.Process) int { return 127 })
	test(1, emptyRole).says("one/boot", "no /bin/sh")
}

func TestRoleTestOnAnotherServer(t *testing.T) {
	t.Parallel()
	far, _ := fakeWorkbench(t)
	far.declare(`
  project: {lxd.project: {name: ci, config: {features.images: false, features.profiles: false}}}
  profile: {lxd.profile: {name: small, config: {security.protection.delete: true}}}`)
	w := newWorkbench(t, "trueup", fakelxd.Start(t, fakelxd.Options{}).Socket())
	w.write("trueup.yaml", "connections: {far: {lxd: {socket: "+far.socket+"}}}\n"+emptyRole)
	args := []string{"test", "--image", "one", "--connection", "far", "--project", "ci", "--profile", "default", "--profile", "small"}
	kept := w.run(0, append(args, "--keep", "--config", "user.note=${{ a }}, b=c")...)
	w.run(0, args...)
	left := far.instances()
	testbed.Equal(t, "the instances left", len(left), 1)
	kept.says("kept, as lxd://far:" + left[0].Name + "?project=ci")
	testbed.Equal(t, "its key", left[0].Config["user.note"], "${{ a }}, b=c")
	testbed.Same(t, "its profiles", left[0].Profiles, "default", "small")
	far.run(3, "inventory", "-i", "lxd://").says("has no host")
}

func TestRoleTestLeavesNothing(t *testing.T) {
	t.Parallel()
	w, _ := fakeWorkbench(t)
	w.write("slow.yaml", slowRole)
	w.write("trueup.yaml", emptyRole)
	startSlow := func() *running {
		testbed.Must(t, os.RemoveAll(w.dir+"/started"))
		r := w.start("test", "slow.yaml", "--image", "one", "--format", "json")
		testbed.Eventually(t, time.Minute, "the apply", func() bool { _, err := os.Stat(w.dir + "/started"); return err == nil })
		return r
	}

	slow := startSlow()
	testbed.Must(t, slow.Process.Signal(os.Interrupt))
	testbed.Equal(t, "interrupted", slow.ends(1).notPassed("one/apply=skipped "+skippedAfterApply).report().Interrupted, true)
	testbed.Equal(t, "the instances after Ctrl-C", len(w.instances()), 0)

	// Neither a test on this machine nor one on another takes the instance of a test that runs.
	slow = startSlow()
	elsewhere := newWorkbench(t, "trueup", w.socket)
	elsewhere.write("trueup.yaml", emptyRole)
	w.run(0, "test", "--image", "one").omits("removed")
	elsewhere.run(0, "test", "--image", "one").omits("removed")
	testbed.Must(t, slow.Process.Kill())
	slow.ends(-1)
	testbed.Must(t, os.Remove(w.dir+"/started"))
	abandoned := w.instances()[0].Name

	const past, future = "2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
	var others strings.Builder
	for name, marks := range map[string][2]string{
		"trueup-test-expiredaaaaa": {"default/trueup-test-expiredaaaaa", past},
		"trueup-test-runningaaaaa": {"default/trueup-test-runningaaaaa", future},
		"trueup-test-copyaaaaaaaa": {"default/trueup-test-expiredaaaaa", past},
		"trueup-test-unmarkedaaaa": {"", ""},
		"mine":                     {"default/mine", past},
	} {
		fmt.Fprintf(&others, "\n  %s: {lxd.instance: {name: %[1]s, image: one, config: {user.trueup-test: %q, user.trueup-test-expires: %q}}}", name, marks[0], marks[1])
	}
	w.declare(others.String())
	w.run(0, "test", "--image", "one").says("removed "+abandoned, "removed trueup-test-expiredaaaaa")
	var left []string
	for _, instance := range w.instances() {
		left = append(left, instance.Name)
	}
	testbed.Same(t, "the instances left", left, "mine", "trueup-test-copyaaaaaaaa", "trueup-test-runningaaaaa", "trueup-test-unmarkedaaaa")
	testbed.Equal(t, "the claims left", len(testbed.Sure(os.ReadDir(w.dir+"/cache/tests"))), 0)
}
