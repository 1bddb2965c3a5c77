package postgresql

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestBadSpecsAreRefused(t *testing.T) {
	long := strings.Repeat("é", 32)
	for _, c := range []struct{ kind, spec, words string }{
		{"role", "{name: " + long + "}", "64 bytes"},
		{"role", "{name: a, member_of: [" + long + "]}", "64 bytes"},
		{"role", `{name: "a\0b"}`, "NUL"},
		{"role", "{name: pg_mine}", "keeps the name"},
		{"role", "{name: PUBLIC}", "keeps the name"},
		{"role", "{name: a, member_of: a}", "member of itself"},
		{"role", "{name: a, state: absent, reassign_to: a}", "from itself"},
		{"role", "{name: a, expires: tomorrow}", "not a time"},
		{"role", "{name: a, password_hash: hunter2}", "give a password itself as `password`"},
		{"role", "{name: a, password_hash: 'SCRAM-SHA-256$4096:c2FsdA==$YQ==:YQ=='}", "neither"},
		{"role", "{name: a, password: md50123456789abcdef0123456789abcdef}", "give it as `password_hash`"},
		{"role", `{name: a, password: "no\u00a0break"}`, "clients rewrite"},
		{"role", `{name: a, password: "soft\u00adhyphen"}`, "clients rewrite"},
		{"database", "{name: " + long + "}", "64 bytes"},
		{"database", "{name: a, owner: " + long + "}", "64 bytes"},
		{"schema", "{name: pg_catalog, database: a}", "keeps the name"},
		{"extension", "{name: a, database: " + long + "}", "64 bytes"},
		{"grant", "{role: a, database: b}", "names no `privileges`"},
		{"grant", "{role: a, database: b, privileges: SELECT}", "set `type`"},
		{"grant", "{role: a, database: b, privileges: 'CONNECT; DROP ROLE x'}", "no privilege"},
		{"grant", "{role: a, database: b, privileges: '', state: absent}", "no privilege"},
		{"grant", "{role: a, database: b, schema: c, privileges: CREATE}", "takes no `schema`"},
		{"grant", "{role: a, database: b, type: schema, objects: c, privileges: ALL}", "`objects` names"},
		{"grant", "{role: a, database: b, created_by: c, privileges: ALL}", "default privileges"},
		{"grant", "{role: public, database: b, privileges: ALL, grant_option: true}", "PUBLIC cannot"},
	} {
		driver := moduletest.Driver{T: t, Family: Family(), Kind: "postgresql." + c.kind}
		problems := driver.Check(c.spec).Problems
		if len(problems) != 1 || !strings.Contains(problems[0].Message, c.words) {
			t.Errorf("%s has the problems %v; want one with %q", c.spec, problems, c.words)
		}
	}
}

func TestVerifiers(t *testing.T) {
	// The password, salt and rounds are those of RFC 7677.
	const pencil = "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU="
	salt := testbed.Sure(base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ=="))
	testbed.Equal(t, "the verifier", testbed.Sure(scramVerifier("pencil", salt, 4096)), pencil)
	testbed.Equal(t, "the password matches", matches(pencil, "pencil", "user"), true)
	testbed.Equal(t, "another matches", matches(pencil, "pen", "user"), false)
	testbed.Equal(t, "no verifier matches", matches("", "pencil", "user"), false)
	testbed.Equal(t, "one with endless rounds matches", matches(strings.Replace(pencil, "4096", "2000000000", 1), "pencil", "user"), false)
	testbed.Equal(t, "md5", testbed.Sure(newVerifier(&cluster{HashesWithMD5: true}, "a", "bc")), "md5900150983cd24fb0d6963f7d28e17f72")
}

func TestOnlyAVerifierIsSentAndOnlyOnceTheLogIsOff(t *testing.T) {
	s := startFake(t)
	s.change(func() { s.startingFor = 1 })
	driver := s.driver("role")
	const spec = `{name: 'a"b', password: hunter2}`
	plan := driver.Plan(spec)
	testbed.Equal(t, "the failure", driver.Apply(spec, plan).Error, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	testbed.Equal(t, "the first statement", s.statements[0], product.Quiet[0])
	verifier, isCreation := strings.CutPrefix(s.statements[1], `CREATE ROLE "a""b" LOGIN PASSWORD E'`)
	if !isCreation || !matches(strings.TrimSuffix(verifier, "'"), "hunter2", `a"b`) {
		t.Errorf("the role is made by %s", s.statements[1])
	}
	if strings.Contains(string(modules.JSON(plan)), "hunter2") {
		t.Errorf("the plan holds the password: %s", modules.JSON(plan))
	}
}

func TestPlansSeePendingRolesAndDatabases(t *testing.T) {
	driver := startFake(t).driver("database")
	driver.Env.Pending = driver.Env.Pending.Layer()
	plan := func(kind, spec string) modules.Plan {
		driver.Kind = "postgresql." + kind
		plan := driver.Plan(spec)
		driver.Env.Pending.Add(plan.Effects)
		return plan
	}
	moduletest.Fails(t, plan("database", "{name: shop, owner: shop}").Error, `the role "shop" does not exist`)
	testbed.Equal(t, "the role", plan("role", "{name: shop}").Action, modules.Create)
	moduletest.Fails(t, plan("grant", "{role: shop, database: shop, privileges: ALL}").Error, `the database "shop" does not exist`)
	testbed.Equal(t, "the database", plan("database", "{name: shop, owner: shop}").Action, modules.Create)
	testbed.Equal(t, "what its owner has anyway", plan("grant", "{role: shop, database: shop, privileges: ALL}").Action, modules.None)
	testbed.Equal(t, "what everyone has at first", string(modules.JSON(plan("grant", "{role: PUBLIC, database: shop, privileges: temp, state: absent}").Changes)),
		`[{"path":"database shop","from":"CONNECT, TEMPORARY","to":"CONNECT"}]`)
	testbed.Equal(t, "the same again", plan("grant", "{role: PUBLIC, database: shop, privileges: TEMPORARY, state: absent}").Action, modules.None)
}

func TestALocaleMustSuitTheEncoding(t *testing.T) {
	for _, c := range []struct {
		encoding, locale string
		suits            bool
	}{
		{"LATIN1", "C.UTF-8", false}, {"UTF8", "de_DE.ISO-8859-15@euro", false},
		{"latin-1", "C", true}, {"LATIN1", "de_DE", true}, {"unicode", "en_US.utf8", true}, {"SQL_ASCII", "C.UTF-8", true},
	} {
		err := new(databaseSpec).checkLocales(&database{Encoding: c.encoding, Collate: c.locale, Ctype: "C"})
		testbed.Equal(t, c.encoding+" suits "+c.locale, err == nil, c.suits)
	}
}
