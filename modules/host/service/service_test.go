package service_test

import (
	"io"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/service"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	vendorDir = "/lib/systemd/system/"

	daemon     = "[Service]\nExecStart=/bin/daemon\n"
	reloadable = daemon + "ExecReload=/bin/true\n"
	oneshot    = "[Service]\nType=oneshot\nExecStart=/bin/true\n"
	install    = "[Install]\nWantedBy=multi-user.target\n"

	running = "{name: web, status: running, settle: 0s}"
)

// host is a machine whose one unit, web.service, can be reloaded and enabled.
type host struct {
	*hosttest.Machine
	*hosttest.Driver
	*hosttest.Systemd
	t *testing.T
}

func setUp(t *testing.T) *host {
	m := hosttest.New(t)
	m.Write(vendorDir+"web.service", reloadable+install)
	return &host{Machine: m, Driver: m.Driver(service.Kind(m.System, nil)), Systemd: m.InstallSystemd(), t: t}
}

// started starts a unit behind the kind's back, and forgets that this happened.
func (h *host) started(name string) {
	h.Run("systemctl start " + name)
	h.Events(name)
}

func (h *host) trigger(action string) {
	h.Triggers = append(h.Triggers, modules.Trigger{Cause: "config", Action: action})
}

func (h *host) requireEvents(name, want string) {
	h.t.Helper()
	testbed.Equal(h.t, "what happened to "+name, h.Events(name), want)
}

// willWrite has plans see a file that an earlier resource is still to write.
func (h *host) willWrite(path, text string) {
	node := hostfs.Node{Type: hostfs.File, Mode: 0o644, Content: content.Of([]byte(text))}
	h.After(modules.Effect{Key: fileplan.Key(h.Path(path)), Value: modules.JSON(node)})
}

func TestServiceConforms(t *testing.T) {
	h := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  h.Driver.Driver,
		Spec:    "{name: web, status: running, enabled: true, masked: false, settle: 0s}",
		Observe: h.Systemd.Describe,
		Verify: func() error {
			state := h.Run("systemctl show --property=ActiveState,UnitFileState web.service")
			return hosttest.Compare(state, "ActiveState=active\nUnitFileState=enabled")
		},
		Drifts: map[string]moduletest.Drift{
			"status":  h.Drift("systemctl stop web.service"),
			"enabled": h.Drift("systemctl disable web.service"),
			"masked":  h.Drift("systemctl mask web.service"),
		},
		Inert:  []string{"settle"},
		Break:  h.Failing("systemctl"),
		Export: []string{"web"},
	})
}

func TestATriggerReachesOnlyARunningUnit(t *testing.T) {
	h := setUp(t)
	h.trigger("")
	plan := h.Plans("{name: web}", "none")
	testbed.Equal(t, "the reason", plan.Reason, "it is not running, so it has nothing to restart")
	h.Applies(running, "update: status stopped -> running")
	h.requireEvents("web.service", "start")

	h.trigger("")
	h.Applies("{name: web, on_change: reload, settle: 0s}", "run: run + reload")
	h.requireEvents("web.service", "reload")

	h.trigger("restart")
	h.trigger("reload")
	h.Applies(running, "run: run + restart")
	h.requireEvents("web.service", "stop start")

	h.trigger("")
	h.Applies("{name: web, status: stopped}", "update: status running -> stopped")
	h.requireEvents("web.service", "stop")
}

func TestEachSortOfUnitReactsInItsOwnWay(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"plain.service", daemon)
	h.started("plain.service")
	h.trigger("reload")
	plan := h.Applies("{name: plain, settle: 0s}", "run: run + restart")
	testbed.Equal(t, "the reason", plan.Reason, "it cannot reload")

	h.Write(vendorDir+"job.service", oneshot)
	h.PlanFails("{name: job, status: running}", "is a oneshot unit")
	h.trigger("")
	h.Applies("{name: job}", "run: run + restart")
	h.requireEvents("job.service", "start")

	h.Write(vendorDir+"worker@.service", reloadable)
	h.started("worker@a.service")
	h.trigger("reload")
	h.Applies("{name: worker@}", "run: run + try-reload-or-restart")
	h.requireEvents("worker@a.service", "reload")
	h.requireEvents("worker@b.service", "")
}

func TestAUnitThatDoesNotStayUpFailsWithItsLog(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"web.service", "[Service]\nExecStart=/bin/false\n")
	failure := h.ApplyFails(running, "web.service did not stay up: it is failed")
	testbed.Equal(t, "the output", failure.Output, "start\nfail")

	h.Write(vendorDir+"web.service", daemon+"[Unit]\nConditionPathExists=/etc/web\n")
	h.ApplyFails(running, "one of its conditions is not met")
	h.Write("/etc/web", "")
	h.Applies(running, "update: status stopped -> running")

	h.SetState("web.service", "activating", "auto-restart")
	h.Applies(running, "update: status activating (auto-restart) -> running")
}

func TestAFailedValidationLeavesTheUnitAlone(t *testing.T) {
	h := setUp(t)
	h.started("web.service")
	h.Install("check", func(proc.Command, io.Writer) error { return &hosttest.Exit{Code: 1, Stderr: "bad port"} })
	h.trigger("")
	failure := h.ApplyFails("{name: web, validate: [check]}", "validate: check exited with 1, so web.service is left as it was")
	testbed.Equal(t, "the output", failure.Output, "bad port")
	testbed.Equal(t, "nothing was touched", failure.Untouched, true)
	h.requireEvents("web.service", "")
}

func TestChangedFilesAreReadOnceForABatch(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"db.service", daemon)
	h.started("web.service")
	h.started("db.service")
	h.Write(vendorDir+"web.service", daemon+install)
	h.Write("/etc/systemd/system/db.service.d/limits.conf", "[Service]\nNice=5\n")

	batch := h.PlanBatch(running, "{name: db}")
	const reread = "run: unit changed on disk -> read again"
	testbed.Same(t, "the plans", batch.Describe(), reread, reread)
	h.Calls()
	testbed.Same(t, "the outcomes", batch.Apply(), "ok", "ok")
	testbed.Equal(t, "the number of calls", len(h.Calls()), 1)
	h.requireEvents("web.service", "")

	testbed.Same(t, "the next plans", h.PlanBatch(running, "{name: db}").Describe(), "none", "none")
	testbed.Equal(t, "the number of queries", len(h.Calls()), 1)
}

func TestAPlanSeesUnitFilesThatAreStillToBeWritten(t *testing.T) {
	h := setUp(t)
	const spec = "{name: new, status: running, enabled: true}"
	testbed.Equal(t, "what is missing", h.PlanFails(spec).Missing, "service:new.service")
	testbed.Equal(t, "a stop is guarded", h.Plans("{name: new, status: stopped}", "none").Guarded, true)

	h.willWrite("/etc/systemd/system/new.service", daemon+install)
	h.Plans(spec, "update: enabled false -> true; status stopped -> running")

	h.Mkdir("/etc/systemd/system/new.service.d")
	h.willWrite("/etc/systemd/system/new.service.d/once.conf", "[Service]\nType=oneshot\n")
	h.PlanFails(spec, "is a oneshot unit")
}

func TestASocketIsOpenedWhileItsServiceIsStopped(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"web.socket", "[Socket]\nListenStream=80\n")
	h.started("web.service")
	h.Applies("{name: web.socket, status: running}", "update: status stopped -> running; also web.service + restart")
	h.requireEvents("web.socket", "start")
	h.requireEvents("web.service", "stop start")
}

func TestWhatSystemdWouldRefuseFailsInThePlan(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"shy.service", daemon+"[Unit]\nRefuseManualStart=yes\n")
	h.PlanFails("{name: shy, status: running}", "systemd would refuse to start it")

	h.Write(vendorDir+"firm.service", daemon+"[Unit]\nRefuseManualStop=yes\n")
	h.started("firm.service")
	h.PlanFails("{name: firm, status: stopped}", "only a dependency can stop it")
}

func TestAGeneratorMayMakeAMissingUnit(t *testing.T) {
	h := setUp(t)
	const spec = "{name: data.mount, status: running}"
	h.willWrite("/etc/fstab", "tmpfs /data tmpfs")
	testbed.Equal(t, "the plan only prepares", h.Plan(spec).Prepares, true)
	testbed.Equal(t, "what is missing", h.ApplyFails(spec).Missing, "service:data.mount")

	h.Generator = func() { h.Write("/run/systemd/generator/data.mount", "[Mount]\n") }
	testbed.Equal(t, "it is to be planned again", h.ApplyFails(spec).Stale, true)
	h.Env.Pending = nil
	h.Applies(spec, "update: status stopped -> running")
}

func TestExportListsWhatIsEnabledOrMasked(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"off.service", daemon+install)
	h.Run("systemctl enable web.service")
	h.Run("systemctl mask old.timer")
	testbed.Same(t, "all", h.Exports(), `{"name":"old.timer","masked":true}`, `{"name":"web","status":"stopped","enabled":true}`)
	testbed.Same(t, "an unknown unit", h.Exports("nonesuch"), "error: there is no unit nonesuch.service")
}
