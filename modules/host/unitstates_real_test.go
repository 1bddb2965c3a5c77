//go:build real

package host_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const plain = "[Service]\nExecStart=/bin/sleep infinity\n"

func unitState(t *testing.T, name, fields string) *state {
	return newState(t, fmt.Sprintf("s: {service: {name: %q, settle: 0s, %s}}", name, fields))
}

// generator installs a generator for the rest of a test. Its script writes below $1.
func generator(t *testing.T, script string) (remove func()) {
	testbed.Write(t, "/etc/systemd/system-generators/test", "#!/bin/sh\n"+script+"\n", 0o755)
	sh(t, "systemctl daemon-reload")
	return shell(t, "rm /etc/systemd/system-generators/test; systemctl daemon-reload")
}

// Each state of a unit's file is taken to enabled and running, and to disabled and stopped.
func testServiceFileStates(t *testing.T) {
	defer generator(t, `for u in on off; do printf '`+plain+`' >"$1/generated-$u.service"; done`)()
	for _, c := range []struct{ name, text, setup, was, on, off string }{
		{"static", plain, "cp FILE /lib/systemd/system", "static", "static", "static"},
		{"runtime", sleeper, "cp FILE /lib/systemd/system; systemctl enable --runtime NAME", "enabled-runtime", "enabled", "disabled"},
		{"twice", sleeper, "cp FILE /lib/systemd/system; systemctl enable --runtime NAME; systemctl enable NAME", "enabled", "enabled", "disabled"},
		{"linked", sleeper, "systemctl link FILE", "linked", "enabled", "linked"},
		{"linked-static", plain, "systemctl link FILE", "linked", "linked", "linked"},
		{"linked-runtime", sleeper, "systemctl link --runtime FILE", "linked-runtime", "enabled", "linked-runtime"},
		{"linked-enabled", sleeper, "systemctl enable --runtime FILE", "enabled-runtime", "enabled", "linked-runtime"},
		{"nicknamed", sleeper, "cp FILE /lib/systemd/system; ln -s /lib/systemd/system/NAME /etc/systemd/system/nick-NAME", "indirect", "enabled", "indirect"},
		{"masked", sleeper, "cp FILE /lib/systemd/system; systemctl enable NAME; systemctl mask NAME", "masked", "enabled", "disabled"},
		{"masked-runtime", plain, "cp FILE /lib/systemd/system; systemctl mask --runtime NAME", "masked-runtime", "static", "static"},
		{"emptied", sleeper, "cp FILE /lib/systemd/system; touch /etc/systemd/system/NAME", "masked", "enabled", "disabled"},
		{"generated", "", "true", "generated", "generated", "generated"},
		{"transient", "", "systemd-run --unit=NAME sleep infinity", "transient", "transient", ""},
	} {
		for _, goal := range []struct{ name, fields, want string }{
			{"on", "enabled: true, status: running", c.on + " active"},
			{"off", "enabled: false, status: stopped", c.off + " inactive"},
		} {
			t.Run(c.name+"-"+goal.name, func(t *testing.T) {
				name := c.name + "-" + goal.name + ".service"
				testbed.Write(t, "/opt/"+name, c.text, 0o644)
				sh(t, strings.NewReplacer("FILE", "/opt/"+name, "NAME", name).Replace(c.setup)+"; systemctl daemon-reload")
				equal(t, observe(t, "systemctl is-enabled "+name)(), c.was)
				d := driver(t, "service")
				d.Converge("{name: " + name + ", masked: false, settle: 0s, " + goal.fields + "}")
				got := observe(t, "echo $(systemctl is-enabled "+name+" 2>/dev/null | grep -v not-found) $(systemctl is-active "+name+")")()
				equal(t, got, strings.TrimSpace(goal.want))
			})
		}
	}
}

func testServiceAlso(t *testing.T) {
	s := newState(t, "")
	set := func(enabled bool) *state {
		return s.set(fmt.Sprintf(`
service: {file: {path: /etc/systemd/system/lazy.service, content: %q}}
socket: {file: {path: /etc/systemd/system/lazy.socket, content: "[Socket]\nListenStream=/run/lazy\n[Install]\nWantedBy=sockets.target\n"}}
s: {service: {name: lazy, enabled: %v}}`, plain+"[Install]\nAlso=%p.socket lazy.service\n", enabled))
	}
	set(true).converge("service=create socket=create s=update")
	equal(t, observe(t, "systemctl is-enabled lazy lazy.socket")(), "indirect\nenabled")
	set(false).converge("s=update")
	equal(t, observe(t, "systemctl is-enabled lazy lazy.socket")(), "indirect\ndisabled")
}

func testServiceRefusals(t *testing.T) {
	defer generator(t, `mkdir -p "$1/multi-user.target.wants"; ln -s /lib/systemd/system/pulled.service "$1/multi-user.target.wants/"`)()
	units(t, "pulled.service", sleeper, "bare@.service", sleeper, "shut@.service", sleeper, "aloof.service", "[Unit]\nRefuseManualStart=yes\n"+plain)
	sh(t, `ln -s /dev/null /lib/systemd/system/vendor-masked.service; systemctl mask shut@ nothing-behind
		systemd-run --unit=passing sleep infinity`)
	for _, c := range []struct{ name, fields, reason string }{
		{"pulled", "enabled: false", "a generator enables"},
		{"bare@", "enabled: true", "DefaultInstance"},
		{"aloof", "status: running", "RefuseManualStart"},
		{"vendor-masked", "masked: false", "/lib/systemd/system/vendor-masked.service"},
		{"shut@a", "masked: false", "/etc/systemd/system/shut@.service"},
		{"nothing-behind", "masked: false, status: running", "does not exist"},
		{"passing", "masked: true", "transient"},
	} {
		contains(t, unitState(t, c.name, c.fields).run("plan", "s=failed").byID["s"].Error, c.reason)
	}
	unitState(t, "pulled", "enabled: false, masked: true").converge("s=update")
	unitState(t, "passing", "status: stopped, masked: true").converge("s=update")
	unitState(t, "nothing-behind", "masked: false, enabled: false").converge("s=update")
	unitState(t, strings.Repeat("a", 249)+".timer", "status: stopped").run("plan", "")
	newState(t, "i: {service: {name: shut@a, masked: false, status: running, settle: 0s}}\nt: {service: {name: shut@, masked: false}}").run("apply", "t=update i=update")
}

func testServiceInTransit(t *testing.T) {
	const untilTold = "/bin/sh -c 'until test -e /run/go-on; do sleep 0.05; done'\n"
	units(t, "rising.service", plain+"ExecStartPre="+untilTold, "falling.service", plain+"ExecStop="+untilTold,
		"waiting.service", "[Service]\nExecStart=/bin/sh -c 'test -e /run/mended && exec sleep infinity'\nRestart=always\nRestartSec=1h\n")
	for _, c := range []struct{ name, setup, was string }{
		{"rising", "systemctl start --no-block rising", "activating"},
		{"falling", "systemctl start falling; systemctl stop --no-block falling", "deactivating"},
		{"waiting", "systemctl start waiting", "activating"},
		{"crashed", "systemctl reset-failed; systemd-run --unit=crashed sh -c 'test -e /run/mended && exec sleep infinity'", "failed"},
	} {
		for _, status := range []string{"running", "stopped"} {
			sh(t, "touch /run/go-on; systemctl stop "+c.name+" || true; rm -f /run/go-on /run/mended; "+c.setup)
			testbed.Eventually(t, time.Minute, c.name+" to be "+c.was, func() bool { return observe(t, "systemctl is-active "+c.name)() == c.was })
			d, spec := driver(t, "service"), "{name: "+c.name+", settle: 0s, status: "+status+"}"
			plan := d.Plan(spec)
			sh(t, "touch /run/go-on /run/mended")
			if plan.Action.Works() {
				if failure := d.Apply(spec, plan).Error; failure != nil {
					t.Fatalf("%s: %v", spec, failure)
				}
			}
			d.RequireEmpty(spec, "from "+c.was)
		}
	}
}

func testServiceGenerators(t *testing.T) {
	// As Ubuntu's for sshd, it makes nothing until there is a setting.
	defer generator(t, `test -e /etc/gate.port || exit 0
mkdir "$1/gate.socket.d"; printf '[Socket]\nListenStream=\nListenStream=127.0.0.1:%s\n' $(cat /etc/gate.port) >"$1/gate.socket.d/port.conf"
printf '`+plain+`' >"$1/keeper.service"`)()
	units(t, "gate.service", plain, "gate.socket", "[Socket]\nListenStream=127.0.0.1:7100\n")
	sh(t, "systemctl start gate.socket")
	s := newState(t, "")
	set := func(port, more string) *state {
		return s.set("port: {file: {path: /etc/gate.port, content: '" + port + "'}}\ns: {service: {name: gate.socket, status: running}, watch: [port]}\n" + more)
	}
	set("7101", "k: {service: {name: keeper, status: running, settle: 0s}, watch: [port]}").run("plan", "port=create s=run k=deferred")
	s.run("apply", "port=create s=run k=update")
	set("7102", "").converge("port=update s=run")
	equal(t, sh(t, "ss -Hltn 'sport >= 7100 and sport <= 7102' | awk '{print $4}'"), "127.0.0.1:7102")
	contains(t, set("7103", "k: {service: {name: unmade}, watch: [port]}").run("apply", "port=update s=run k=failed").byID["k"].Error, "does not exist")

	sh(t, "touch /etc/fstab")
	s = newState(t, "fstab: {line: {path: /etc/fstab, line: tmpfs /scratch tmpfs size=1m 0 0}}\nm: {service: {name: scratch.mount, status: running}}")
	s.run("plan", "fstab=update m=deferred")
	s.run("apply", "fstab=update m=update")
	sh(t, "mountpoint /scratch")
	s.run("plan", "")
}

func testServiceScript(t *testing.T) {
	const script = "#!/bin/sh\n### BEGIN INIT INFO\n# Provides: elder\n# Default-Start: %s\n# Default-Stop: 0 1 6\n### END INIT INFO\necho $1 >>/run/elder.log\n"
	s := newState(t, "")
	set := func(levels, fields string) *state {
		return s.set(fmt.Sprintf("s: {service: {name: elder, settle: 0s, %s}}\nf: {file: {path: /etc/init.d/elder, mode: 0755, content: %q}}", fields, fmt.Sprintf(script, levels)))
	}
	contains(t, set("", "enabled: true").run("plan", "f=create s=failed").byID["s"].Error, "Default-Start")
	set("2 3 4 5", "status: running, enabled: true").converge("f=create s=update")
	equal(t, events(t, "elder")+" "+sh(t, "systemctl is-enabled elder"), "start enabled")
	set("2 3 4 5 ", "status: running, enabled: false").converge("f=update s=update")
	equal(t, observe(t, "systemctl is-enabled elder 2>/dev/null")(), "disabled")
	set("2 3 4 5 ", "status: stopped, masked: true").converge("s=update")
	set("2 3 4 5 ", "status: running, enabled: true, masked: false").converge("s=update")
}
