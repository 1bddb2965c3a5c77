package postgresql

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

type schemaSpec struct {
	Name     string `json:"name"`
	Database string `json:"database"`
	server.Common
	Owner string `json:"owner,omitempty"`
}

type schemaItem = modules.Item[schemaSpec, server.Step]

func schemaKind() modules.Kind {
	return server.Kind[schemaSpec, *view]{
		Info:    info("postgresql.schema", modules.PruneNames, "postgresql_schema"),
		Product: &product,
		Check:   checkSchema,
		View:    plainView[schemaSpec],
		Plan:    planSchema,
		Export:  exportSchemas,
	}.Define()
}

func checkSchema(c *modules.Checked, s *server.Server, it *schemaItem) {
	spec := &it.Spec
	c.Object = s.KeyOf("schema", spec.Database, spec.Name)
	checkName(c, "name", spec.Name)
	if isBuiltInSchema(spec.Name) {
		c.Refuse("name", "PostgreSQL keeps the name %q for itself; choose another", spec.Name)
	}
	needDatabase(c, s, spec.Database)
	precedeRoleRemovals(c, s)
	if c.Absent {
		c.Provides = append(c.Provides, s.KeyOf("removed-schemas", spec.Database))
		return
	}
	c.Provides = append(c.Provides, s.KeyOf("schemas", spec.Database))
	needRole(c, s, "owner", spec.Owner)
}

func newSchema(owner string) schema {
	return schema{owned: newOwned(owner, []string{"CREATE", "USAGE"}, nil)}
}

func planSchema(ctx context.Context, v *view, it *schemaItem) (modules.Plan, error) {
	spec := &it.Spec
	in, err := v.enter(ctx, spec.Database, spec.State)
	if in == nil || err != nil {
		return modules.Plan{}, err
	}
	live := in.schema(spec.Name)
	if spec.State.Absent() {
		return planSchemaRemoval(ctx, in, it, live)
	}
	if err := v.requireRole(in.cluster, "owner", spec.Owner); err != nil {
		return modules.Plan{}, err
	}
	key := v.KeyOf("schema", spec.Database, spec.Name)
	d := server.NewDraft(spec.Name, live != nil)
	if d.IsNew {
		owner := cmp.Or(spec.Owner, in.cluster.User)
		d.Note("owner", "", owner)
		it.Step = server.Step{transaction(spec.Database, "CREATE SCHEMA "+identifier(spec.Name)+" AUTHORIZATION "+identifier(owner))}
		return d.Plan(effectOf(key, newSchema(owner))), nil
	}
	server.Differs(d, "owner", live.Owner, server.Given(spec.Owner))
	it.Step = server.Step{transaction(spec.Database, "ALTER SCHEMA "+identifier(spec.Name)+" OWNER TO "+identifier(spec.Owner))}
	after := schema{OID: live.OID, owned: live.givenTo(spec.Owner)}
	return d.Plan(effectOf(key, after), in.released(live)), nil
}

func (in *inside) released(s *schema) modules.Effect {
	// A schema that is still to be made has no OID, and no role has a tie to it.
	return marker(releasedKey(in.Server, in.name, cmp.Or(s.OID, -1)))
}

// occupantsSQL names a few of the objects in a schema, other than extensions and their parts.
func occupantsSQL(schema int64) string {
	return fmt.Sprintf(`SELECT coalesce(json_agg(name), '[]') FROM (
		SELECT pg_describe_object(classid, objid, 0) AS name FROM pg_depend d
		WHERE refclassid = 'pg_namespace'::regclass AND refobjid = %d AND deptype = 'n' AND classid <> 'pg_extension'::regclass
			AND NOT EXISTS (SELECT FROM pg_depend e WHERE e.classid = d.classid AND e.objid = d.objid AND e.deptype = 'e')
		ORDER BY 1 LIMIT 3) o`, schema)
}

func planSchemaRemoval(ctx context.Context, in *inside, it *schemaItem, live *schema) (plan modules.Plan, err error) {
	spec := &it.Spec
	if live == nil {
		return modules.Plan{}, nil
	}
	var occupants []string
	if live.OID != 0 {
		occupants, err = queryOnce[[]string](ctx, in.Server, in.lineage[0], occupantsSQL(live.OID))
	}
	if err != nil {
		return modules.Plan{}, err
	}
	for _, name := range lists.SortedKeys(in.live.Extensions) {
		installed := in.extension(name)
		if installed != nil && installed.Schema == spec.Name {
			occupants = append(occupants, "extension "+name)
		}
	}
	if len(occupants) > 0 && !it.Pruned {
		return modules.Plan{}, modules.Fail("name", "the schema %q is not empty: it holds %s; drop or move what is in it first", spec.Name, strings.Join(occupants, ", "))
	}
	it.Step = server.Step{transaction(spec.Database, "DROP SCHEMA "+identifier(spec.Name))}
	plan = server.Removal(in.KeyOf("schema", spec.Database, spec.Name))
	plan.Effects = append(plan.Effects, in.released(live))
	return plan, nil
}

func exportSchemas(ctx context.Context, v *view, common server.Common, databases []string) ([]modules.Exported, error) {
	return v.exportEach(ctx, databases, func(in *inside) (all []modules.Exported) {
		for _, name := range lists.SortedKeys(in.live.Schemas) {
			if isBuiltInSchema(name) {
				continue
			}
			spec := schemaSpec{Name: name, Database: in.name, Common: common, Owner: in.live.Schemas[name].Owner}
			all = append(all, modules.Exported{ID: server.ID(in.name, name), Object: v.KeyOf("schema", in.name, name), Spec: modules.JSON(spec)})
		}
		return all
	})
}
