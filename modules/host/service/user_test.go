package service_test

import (
	"slices"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	usersUnit    = "/home/app/.config/systemd/user/web.service"
	usersRunning = "{name: web, user: app, status: running, enabled: true, settle: 0s}"
)

// setUpUser adds a user who has a unit of the same name as the system's, and no manager that runs.
func setUpUser(t *testing.T) *host {
	h := setUp(t)
	h.Run("useradd --user-group app")
	h.Write(usersUnit, daemon+"[Install]\nWantedBy=default.target\n")
	return h
}

func TestAUsersUnitConforms(t *testing.T) {
	h := setUpUser(t)
	h.Run("systemctl start user@1000.service")
	const link = "/home/app/.config/systemd/user/default.target.wants/web.service"
	stop := func() { h.Converge("{name: web, user: app, status: stopped}") }
	moduletest.Run(moduletest.Scenario{
		Driver:  h.Driver.Driver,
		Spec:    usersRunning,
		Observe: h.Of("app").Describe,
		Verify:  func() error { return hosttest.Compare(h.Read(link), h.Read(usersUnit)) },
		Drifts:  map[string]moduletest.Drift{"status": {Do: stop}, "enabled": {Do: func() { h.Remove(link) }}},
		Inert:   []string{"settle"},
		Break:   h.Failing("systemctl"),
		Export:  []string{"app/web"},
	})
	h.Of("app").Events("web.service")
	h.Write(usersUnit, reloadable+"[Install]\nWantedBy=default.target\n")
	h.Triggers = []modules.Trigger{{Cause: "unit", Action: "reload"}}
	h.Applies(usersRunning, "run: unit changed on disk -> read again; run + reload")
	testbed.Equal(t, "the user's unit", h.Of("app").Events("web.service"), "reload")
	testbed.Equal(t, "the system's unit", h.Events("web.service"), "")
}

func TestAUsersUnitNeedsAManager(t *testing.T) {
	h := setUpUser(t)
	prefers := h.Check(usersRunning).Prefers
	testbed.Equal(t, "the user and the file come first", slices.Contains(prefers, "user:app") && slices.Contains(prefers, "path:"+usersUnit), true)
	h.PlanFails(usersRunning, "service manager of app is not running", "`linger: true`")
	h.PlanFails("{name: web, user: nobody, status: running}", `user "nobody" does not exist`)
	h.Plans("{name: web, user: app, status: stopped, enabled: false}", "none")
	h.Plans("{name: web, user: nobody, status: stopped}", "none")

	h.After(h.Machine.Driver(accounts.User(h.System)).Plan("{name: app, linger: true}").Effects...)
	h.Plans(usersRunning, "update: enabled false -> true; status stopped -> running")
}
