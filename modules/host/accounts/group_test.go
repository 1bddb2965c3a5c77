package accounts_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func setUpGroups(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m, _ := setUpUsers(t)
	return m, m.Driver(accounts.Group(m.System))
}

func TestGroupConforms(t *testing.T) {
	m, d := setUpGroups(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: ops, gid: 2000}",
		Absent:  "{name: ops, state: absent}",
		Observe: m.Accounts.Describe,
		Verify:  func() error { return hosttest.Compare(m.Accounts.GroupLine("ops"), "ops:x:2000:") },
		Drifts:  map[string]moduletest.Drift{"gid": m.Drift("groupmod --gid=2001 ops")},
		Break:   m.Accounts.Break,
		Export:  []string{"ops"},
	})
}

func TestDeclaredIDsAreTakenFirst(t *testing.T) {
	m, d := setUpGroups(t)
	batch := d.PlanBatch("{name: any}", "{name: first, gid: 1000}", "{name: daemons, system: true}")
	testbed.Same(t, "the outcomes", batch.Apply(), "ok", "ok", "ok")
	testbed.Equal(t, "the system's group", m.Accounts.GroupLine("daemons"), "daemons:x:999:")
	testbed.Same(t, "the export", d.Exports(), `{"name":"any","gid":1001}`, `{"name":"first","gid":1000}`)
}

func TestAnIDIsFreeOnceItsHolderIsPlannedToMove(t *testing.T) {
	m, d := setUpGroups(t)
	m.Run("groupadd --gid=2000 old")
	d.Plans("{name: new, gid: 2000}", "error: the gid 2000 belongs to the group old")
	d.After(d.Plans("{name: old, gid: 2001}", "update: gid 2000 -> 2001").Effects...)
	d.Plans("{name: new, gid: 2000}", "create: name + new; gid + 2000")
}

func TestAPrimaryGroupStaysUntilItsUserLeaves(t *testing.T) {
	m, d := setUpGroups(t)
	m.Run("groupadd ops")
	m.Run("useradd --gid ops app")
	d.PlanFails("{name: ops, state: absent}", "ops is the primary group of the user app")

	users := m.Driver(accounts.User(m.System))
	d.After(users.Plan("{name: app, group: root}").Effects...)
	d.Plans("{name: ops, state: absent}", "delete: gid - 1000")
}

func TestGroupsThatTheToolsCannotChange(t *testing.T) {
	m, d := setUpGroups(t)
	m.Accounts.Groups["staff"] = &hosttest.Group{Name: "staff", GID: 5000, Remote: true}
	d.Plans("{name: staff, gid: 5000}", "none")
	d.PlanFails("{name: staff, gid: 5001}", "comes from a directory service")
	d.PlanFails("{name: "+strings.Repeat("a", 33)+"}", "the system takes up to 32")
	testbed.Same(t, "the export", d.Exports("nonesuch"), "error: there is no group nonesuch")
}
