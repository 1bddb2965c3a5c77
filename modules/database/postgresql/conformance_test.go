package postgresql

import (
	"fmt"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
)

// story is a scenario on the fake. Each drift is a statement, and describe gives the object as text.
type story struct {
	kind, identity, fields string
	describe               func(*fake) string
	want                   string
	drifts                 map[string]string
	// paths are those of each drift's changes, if that is not its field.
	paths  []string
	export string
}

func (s story) run(t *testing.T) {
	f := startFake(t)
	observe := func() (text string) {
		f.change(func() { text = s.describe(f) })
		return text
	}
	drifts := map[string]moduletest.Drift{}
	for field, statement := range s.drifts {
		drifts[field] = moduletest.Drift{Paths: s.paths, Do: func() { f.change(func() { f.execute(statement) }) }}
	}
	moduletest.Run(moduletest.Scenario{
		Driver:  f.driver(s.kind),
		Spec:    "{" + s.identity + ", " + s.fields + "}",
		Absent:  "{" + s.identity + ", state: absent}",
		Observe: observe,
		Verify: func() error {
			if observe() != s.want {
				return fmt.Errorf("it is %s; want %s", observe(), s.want)
			}
			return nil
		},
		Drifts: drifts,
		Break: func() func() {
			f.change(func() { f.isBroken = true })
			return func() { f.change(func() { f.isBroken = false }) }
		},
		Export: []string{s.export},
	})
}

// shown describes an object that may be missing.
func shown[T any](object *T, describe func(*T) string) string {
	if object == nil {
		return "nothing"
	}
	return describe(object)
}

func TestConformance(t *testing.T) {
	for _, s := range []story{{
		kind: "role", identity: "name: app", fields: "password: word, create_database: true, connection_limit: 3", export: "app",
		describe: func(f *fake) string {
			return shown(f.cluster.Roles["app"], func(r *role) string {
				return fmt.Sprint(r.Flags["login"], r.Flags["create_database"], r.ConnectionLimit, matches(f.cluster.hashes["app"], "word", "app"))
			})
		},
		want: "true true 3 true",
		drifts: map[string]string{
			"password":         `ALTER ROLE "app" PASSWORD E'md5'`,
			"create_database":  `ALTER ROLE "app" NOCREATEDB`,
			"connection_limit": `ALTER ROLE "app" CONNECTION LIMIT -1`,
		},
	}, {
		kind: "database", identity: "name: shop", fields: "owner: staff, connection_limit: 3", export: "shop",
		describe: func(f *fake) string {
			return shown(f.cluster.Databases["shop"], func(d *database) string { return fmt.Sprint(d.Owner, " ", d.ConnectionLimit) })
		},
		want:   "staff 3",
		drifts: map[string]string{"owner": `ALTER DATABASE "shop" OWNER TO "admin"`, "connection_limit": `ALTER DATABASE "shop" CONNECTION LIMIT 0`},
	}, {
		kind: "schema", identity: "name: audit, database: main", fields: "owner: staff", export: "main",
		describe: func(f *fake) string {
			return shown(f.contents.Schemas["audit"], func(s *schema) string { return s.Owner })
		},
		want:   "staff",
		drifts: map[string]string{"owner": `ALTER SCHEMA "audit" OWNER TO "admin"`},
	}, {
		kind: "extension", identity: "name: hstore, database: main", fields: "schema: addons, version: latest", export: "main",
		describe: func(f *fake) string {
			return shown(f.contents.Extensions["hstore"], func(x *extension) string { return x.Schema + " " + x.Version })
		},
		want:   "addons 2",
		drifts: map[string]string{"schema": `ALTER EXTENSION "hstore" SET SCHEMA "public"`, "version": `ALTER EXTENSION "hstore" UPDATE TO E'1'`},
	}, {
		kind: "grant", identity: "role: staff, database: main, type: table, privileges: [select, INSERT]", fields: "grant_option: false", export: "main",
		describe: func(f *fake) string { return f.contents.Objects[0].heldBy("staff").String() },
		want:     "INSERT, SELECT",
		drifts: map[string]string{
			"privileges":   `REVOKE INSERT ON TABLE "public"."orders" FROM "staff"`,
			"grant_option": `GRANT SELECT ON TABLE "public"."orders" TO "staff" WITH GRANT OPTION`,
		},
		paths: []string{"table public.orders"},
	}} {
		t.Run(s.kind, s.run)
	}
}

// The engine takes an effect that is Gone for a deletion, which --allow must list.
func TestOnlyRemovalsDelete(t *testing.T) {
	f := startFake(t)
	for kind, spec := range map[string]string{
		"extension": "{name: hstore, database: main}",
		"schema":    "{name: addons, database: main, owner: staff}",
	} {
		driver := f.driver(kind)
		plan := driver.Plan(spec)
		if !plan.Action.Works() {
			t.Errorf("%s plans no work: %v", spec, plan.Error)
		}
		for _, effect := range plan.Effects {
			if effect.Gone {
				t.Errorf("%s deletes %s", spec, effect.Key)
			}
		}
	}
}
