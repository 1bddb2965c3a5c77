package mysql

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
)

func TestUserConforms(t *testing.T) {
	f, driver := startFake(t, "mysql.user")
	moduletest.Run(f.complete(moduletest.Scenario{
		Driver: driver,
		Spec:   "{name: app, password: a, grants: [{database: shop, privileges: [select, INSERT]}], exclusive_grants: true}",
		Absent: "{name: app, state: absent}",
		Drifts: map[string]moduletest.Drift{
			"password":         f.drift(func() { f.login.Secret = "" }),
			"grants":           f.drift(func() { f.privileges = nil }, "grants.shop.*"),
			"exclusive_grants": f.drift(func() { f.privileges = f.privileges.with("DROP") }, "grants.shop.*"),
		},
		Export: []string{"app"},
	}, "[INSERT SELECT]"+hashOfA))
}

func TestDatabaseConforms(t *testing.T) {
	f, driver := startFake(t, "mysql.database")
	moduletest.Run(f.complete(moduletest.Scenario{
		Driver: driver,
		Spec:   "{name: shop, encoding: utf8, collation: utf8_bin}",
		Absent: "{name: shop, state: absent}",
		Drifts: map[string]moduletest.Drift{
			"encoding":  f.drift(func() { f.collation = "latin1_bin" }, "encoding", "collation"),
			"collation": f.drift(func() { f.collation = "utf8mb3_czech_ci" }),
		},
		Export: []string{"shop"},
	}, "utf8mb3_bin[]"))
}

func TestMySQLsAccountsAreRefused(t *testing.T) {
	f, driver := startFake(t, "mysql.user")
	f.change(func() { f.version = "8.4.0" })
	moduletest.Fails(t, driver.Plan("{name: app}").Error, "MySQL 8.4.0", "needs MariaDB")
}
