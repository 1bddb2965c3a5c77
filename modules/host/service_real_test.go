//go:build real

package host_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	install = "[Install]\nWantedBy=multi-user.target\n"
	sleeper = "[Service]\nExecStart=/bin/sleep infinity\n" + install
	// logger writes a line to /run/UNIT.log for each start and reload.
	logger = "[Unit]\nStartLimitIntervalSec=0\n[Service]\nExecStartPre=/bin/sh -c 'echo start >>/run/%p.log'\nExecStart=/bin/sleep infinity\n" +
		"ExecReload=/bin/sh -c 'echo reload >>/run/%p.log'\n" + install
)

// units writes units, given as names and texts in turn, as a package would.
func units(t *testing.T, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		testbed.Write(t, "/lib/systemd/system/"+pairs[i], pairs[i+1], 0o644)
	}
	sh(t, "systemctl daemon-reload")
}

// events gives and clears what a logger has written.
func events(t *testing.T, name string) string {
	t.Helper()
	return sh(t, fmt.Sprintf("touch /run/%s.log; xargs </run/%[1]s.log; rm /run/%[1]s.log", name))
}

func testServiceConforms(t *testing.T) {
	units(t, "subject.service", sleeper)
	moduletest.Run(moduletest.Scenario{
		Driver: driver(t, "service"), Spec: "{name: subject, status: running, enabled: true, masked: false, settle: 0s}", Inert: []string{"settle"},
		Observe: observe(t, "systemctl is-active subject; systemctl is-enabled subject"), Verify: verify(t, "systemctl is-active subject; systemctl is-enabled subject"),
		Drifts: map[string]moduletest.Drift{
			"status": {Do: shell(t, "systemctl stop subject")},
			// systemd does not notice this by itself.
			"enabled": {Do: shell(t, "rm /etc/systemd/system/multi-user.target.wants/subject.service")},
			"masked":  {Do: shell(t, "systemctl mask subject")},
		},
		Break: func() func() {
			path := os.Getenv("PATH")
			dir := t.TempDir()
			testbed.Write(t, dir+"/systemctl", "#!/bin/sh\necho Failed to connect to bus >&2\nexit 1\n", 0o755)
			t.Setenv("PATH", dir+":"+path)
			return func() { t.Setenv("PATH", path) }
		},
		Export: []string{"subject"},
	})
}

func testServiceTriggers(t *testing.T) {
	s := newState(t, "")
	set := func(unit, conf, middle, fields string) *state {
		return s.set(fmt.Sprintf(`
unit: {file: {path: /etc/systemd/system/app.service, content: %q}}
conf: {file: {path: /etc/app.conf, content: %q}}
%s
app: {service: {name: app, settle: 0s, %s}, watch: [unit, {id: conf, action: reload}]}`, logger+unit, conf, middle, fields))
	}
	set("", "1", "", "status: running").converge("unit=create conf=create app=update")
	equal(t, events(t, "app"), "start")
	set("", "2", "", "status: running").converge("conf=update app=run")
	equal(t, events(t, "app"), "reload")

	// A restart outranks a reload, and uses the new unit.
	r := set("[Service]\nEnvironment=NEW=yes\n", "3", "", "status: running, enabled: true").converge("unit=update conf=update app=update")
	equal(t, r.byID["app"].changes(), "unit: changed on disk -> read again; enabled: false -> true; run: - -> restart")
	equal(t, events(t, "app"), "start")
	sh(t, "systemctl is-enabled app; grep -qz NEW=yes /proc/$(systemctl show -P MainPID app)/environ")

	const unit = "[Service]\nEnvironment=NEW=yes\n"
	set(unit, "4", "bad: {command: {run: ['false'], always: true}, before: [app]}", "status: running").run("apply", "conf=update bad=failed app=skipped")
	set(unit, "4", "", "status: running").converge("app=run")
	equal(t, events(t, "app"), "reload")

	const dropIn = "more: {file: {path: /etc/systemd/system/app.service.d/a b.conf, parents: true, content: \"[Service]\\nNice=5\\n\"}, notify: [app]}"
	set(unit, "4", dropIn, "status: running").converge("more=create app=run")
	equal(t, events(t, "app")+" "+sh(t, "systemctl show -P Nice app"), "start 5")

	set(unit, "5", "", "status: stopped").converge("conf=update app=update")
	set(unit, "6", "", "status: stopped").converge("conf=update")
	set(unit, "7", "", "enabled: true").converge("conf=update")
	equal(t, events(t, "app"), "")
}

func testServiceDies(t *testing.T) {
	const dying = "[Service]\nExecStart=/bin/sh -c 'echo no such database; sleep 0.3; exit 3'\n"
	units(t, "dies.service", dying, "loops.service", dying+"Restart=always\n", "refuses.service", dying+"Type=notify\n", "lives.service", sleeper)
	s := newState(t, `
dies: {service: {name: dies, status: running}}
loops: {service: {name: loops, status: running}}
refuses: {service: {name: refuses, status: running}}
lives: {service: {name: lives, status: running}}`)
	r := s.run("apply", "dies=failed loops=failed refuses=failed lives=update")
	for _, id := range []string{"dies", "loops", "refuses"} {
		contains(t, r.byID[id].Log, "no such database")
	}
	sh(t, "systemctl stop loops")
	units(t, "dies.service", sleeper)
	s.set("dies: {service: {name: dies, status: running, settle: 0s}}").converge("dies=update")
}

func testServiceVarieties(t *testing.T) {
	units(t, "fixed.service", strings.TrimSuffix(sleeper, install), "hidden.service", sleeper, "pool@.service", logger+"DefaultInstance=main\n",
		"real.service", sleeper, "once.service", "[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo ran >>/run/once.log'\n")
	sh(t, "ln -s real.service /lib/systemd/system/nickname.service; systemctl daemon-reload; systemctl enable --now hidden")
	s := newState(t, `
static: {service: {name: fixed, status: running, enabled: true, settle: 0s}}
masked: {service: {name: hidden, status: stopped, enabled: false, masked: true}}
template: {service: {name: pool@, enabled: true}}
instance: {service: {name: pool@a, status: running, enabled: true, settle: 0s}}
alias: {service: {name: nickname, status: running, enabled: true, settle: 0s}}
gone: {service: {name: not-installed, status: stopped, enabled: false}}`)
	s.converge("static=update masked=update template=update instance=update alias=update")
	equal(t, sh(t, "systemctl is-enabled fixed hidden pool@main pool@a real | xargs; systemctl is-active fixed hidden pool@a real | xargs"),
		"static masked enabled enabled enabled\nactive inactive active active")
	contains(t, s.set("m: {service: {name: hidden, status: running}}").run("plan", "m=failed").byID["m"].Error, "masked: false")
	contains(t, s.set("o: {service: {name: once, status: running}}").run("plan", "o=failed").byID["o"].Error, "oneshot")

	// This alias is made by enabling the unit.
	s.set("s: {service: {name: sshd, status: running, enabled: true}}").run("plan", "")
	contains(t, s.set("s: {service: {name: sshd, status: running, enabled: false}}").run("plan", "s=failed").byID["s"].Error, "name it ssh.service")
	s.set("s: {service: {name: sshd, enabled: false}}").converge("s=update")
	s.set("s: {service: {name: ssh, enabled: true}}").converge("s=update")

	events(t, "pool")
	s.set(`
conf: {file: {path: /etc/pool.conf}}
template: {service: {name: pool@}, watch: [conf]}
once: {service: {name: once}, watch: [conf]}
masked: {service: {name: hidden, status: running, enabled: true, masked: false, settle: 0s}}
static: {service: {name: fixed, enabled: false}}
alias: {service: {name: nickname, status: stopped, enabled: false, masked: true}}`).converge("conf=create template=run once=run masked=update alias=update")
	equal(t, events(t, "pool")+" "+events(t, "once"), "start ran")
	s.set("template: {service: {name: pool@, enabled: false}}\nalias: {service: {name: nickname, masked: false}}").converge("template=update alias=update")
}

func testServiceTimer(t *testing.T) {
	s := newState(t, "")
	set := func(word string) *state {
		return s.set(fmt.Sprintf(`
timer: {service: {name: tick.timer, status: running, enabled: true}, watch: [schedule]}
job: {file: {path: /etc/systemd/system/tick.service, content: "[Unit]\nStartLimitIntervalSec=0\n[Service]\nType=oneshot\nExecStart=/bin/touch /run/%s\n"}}
schedule: {file: {path: /etc/systemd/system/tick.timer, content: "[Timer]\nOnCalendar=*:*:*\nAccuracySec=1ms\n[Install]\nWantedBy=timers.target\n"}}`, word))
	}
	fired := func(word string) {
		testbed.Eventually(t, 20*time.Second, "the timer to fire", func() bool { return verify(t, "test -e /run/"+word)() == nil })
	}
	set("tick").converge("job=create schedule=create timer=update")
	fired("tick")
	set("tock").converge("job=update timer=run")
	fired("tock")
	s.set(`
timer: {service: {name: tick.timer, status: stopped, enabled: false}}
job: {file: {path: /etc/systemd/system/tick.service, state: absent}}
schedule: {file: {path: /etc/systemd/system/tick.timer, state: absent}}`).converge("timer=update job=delete schedule=delete")
	equal(t, sh(t, "find /etc/systemd -name 'tick*'"), "")
}

func testServiceSocket(t *testing.T) {
	units(t, "door.service", logger)
	s := newState(t, "")
	set := func(listen string) *state {
		return s.set(fmt.Sprintf(`
unit: {file: {path: /etc/systemd/system/door.socket, content: "[Socket]\nListenStream=%s\n"}}
door: {service: {name: door.socket, status: running}, watch: [unit]}`, listen))
	}
	equal(t, set("127.0.0.1:7001").converge("unit=create door=update").byID["door"].changes(), "status: stopped -> running")
	sh(t, "systemctl start door.service")
	contains(t, set("127.0.0.1:7002").converge("unit=update door=run").byID["door"].changes(), "also door.service: - -> restart")
	equal(t, events(t, "door")+" "+sh(t, "ss -Hltn 'sport >= 7001 and sport <= 7002' | awk '{print $4}'"), "start start 127.0.0.1:7002")
	set("192.0.2.99:7003").run("apply", "unit=update door=failed")
	sh(t, "systemctl is-active door.service")
	set("127.0.0.1:7002").converge("unit=update door=update")

	// It needs no watch for a new address, even if systemd has read that in between.
	const unwatched = `
unit: {file: {path: /etc/systemd/system/door.socket, content: "[Socket]\n%s\n"}}
door: {service: {name: door.socket, status: running}}`
	s.set(fmt.Sprintf(unwatched, `ListenStream=7001\nListenStream=/run/door`)).converge("unit=update door=run")
	sh(t, `printf '[Socket]\nListenDatagram=127.0.0.1:7001\n' >/etc/systemd/system/door.socket; systemctl daemon-reload`)
	s.set(fmt.Sprintf(unwatched, "ListenDatagram=127.0.0.1:7001")).converge("door=run")
	equal(t, sh(t, "ss -Hltun 'sport = 7001' | awk '{print $1, $5}'"), "udp 127.0.0.1:7001")
}

func testServiceLinked(t *testing.T) {
	testbed.Write(t, "/opt/elsewhere.service", sleeper, 0o644)
	sh(t, "systemctl enable --now /opt/elsewhere.service")
	s := newState(t, "s: {service: {name: elsewhere, status: running, enabled: false}}")
	s.converge("s=update")
	equal(t, sh(t, "systemctl is-enabled elsewhere || true"), "linked")
	s.set("s: {service: {name: elsewhere, enabled: true}}").converge("s=update")
}
