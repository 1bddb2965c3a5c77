package accounts_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestAgeingAndLingeringConform(t *testing.T) {
	m, d := setUpUsers(t)
	m.InstallSystemd()
	moduletest.Run(moduletest.Scenario{
		Driver: d.Driver,
		Spec: "{name: app, locked: false, expires: 2040-01-01, password_min_days: 1, password_max_days: 90, " +
			"password_warn_days: 14, password_inactive_days: -1, linger: true}",
		Absent: "{name: app, state: absent}",
		Observe: func() string {
			return m.Accounts.Describe() + strings.Join(m.System.Glob("/var/lib/systemd/linger/*"), " ")
		},
		Verify: func() error {
			_, shadow, _ := strings.Cut(m.Read("/etc/shadow"), "app:")
			shadow, _, _ = strings.Cut(shadow, "\n")
			return hosttest.Compare(shadow, "::1:90:14::25567:")
		},
		Drifts: map[string]moduletest.Drift{
			"locked":                 m.Drift("usermod --lock app"),
			"expires":                m.Drift("chage --expiredate=-1 app"),
			"password_min_days":      m.Drift("chage --mindays=0 app"),
			"password_max_days":      m.Drift("chage --maxdays=-1 app"),
			"password_warn_days":     m.Drift("chage --warndays=7 app"),
			"password_inactive_days": m.Drift("chage --inactive=30 app"),
			"linger":                 m.Drift("loginctl disable-linger app"),
		},
		Break:  m.Accounts.Break,
		Export: []string{"app"},
	})
	m.Run("systemctl stop user@1000.service")
	d.Applies("{name: app, linger: true}", "update: service manager stopped -> running")
	d.Applies("{name: app, linger: false}", "update: linger true -> false")
}

func TestALockAndAHashAgree(t *testing.T) {
	m, d := setUpUsers(t)
	m.Run("useradd --user-group app")
	for _, c := range []struct{ old, fields, want string }{
		{"$6$a", "locked: true", "!$6$a"},
		{"!!$6$a", "locked: false", "$6$a"},
		{"!", "locked: false", "*"},
		{"!!", "locked: false", "*"},
		{"", "locked: true", "!"},
		{"$6$a", "locked: true, password_hash: $6$b", "!$6$b"},
		{"!$6$a", "locked: true, password_hash: $6$a", "!$6$a"},
		{"!$6$a", "locked: false, password_hash: '!$6$b'", "$6$b"},
		{"$6$a", "locked: false, password_hash: '!'", "*"},
		{"", "locked: false, password_hash: '*'", "*"},
		{"!$6$a", "password_hash: $6$a", "$6$a"},
	} {
		m.Accounts.Users["app"].Hash = c.old
		d.Converge("{name: app, " + c.fields + "}")
		testbed.Equal(t, c.old+" with "+c.fields, m.Accounts.Users["app"].Hash, c.want)
	}
}

func TestOnlyADateOrNeverExpires(t *testing.T) {
	_, d := setUpUsers(t)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{name: app, expires: never}"},
		{Spec: "{name: app, expires: 1970-01-01}"},
		{Spec: "{name: app, expires: 2030-02-30}", Field: "expires"},
		{Spec: "{name: app, expires: 1969-12-31}", Field: "expires"},
		{Spec: "{name: app, expires: 1422403387}", Field: "expires"},
	})
}
