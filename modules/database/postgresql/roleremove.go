package postgresql

import (
	"context"
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// tie is something that keeps a role from being dropped.
type tie struct {
	// Database is where the object is, and is empty for one that is in none. IsDatabase is set if it is that database itself.
	Database   string `json:"database"`
	IsDatabase bool   `json:"is_database"`
	// Schema is the OID of the object, if that is a schema.
	Schema int64 `json:"schema"`
	// Owns is not set for a mere privilege.
	Owns bool `json:"owns"`
}

// ownsSQL is the condition that a row of pg_shdepend is an object of the role's. Default privileges and user mappings only go with it.
const ownsSQL = `(deptype = 'o' AND classid NOT IN ('pg_default_acl'::regclass, 'pg_user_mapping'::regclass))`

func tiesOf(oid int64) string {
	return fmt.Sprintf(`refclassid = 'pg_authid'::regclass AND refobjid = %d`, oid)
}

func tiesSQL(oid int64) string {
	return `SELECT coalesce(json_agg(t ORDER BY database), '[]') FROM (
		SELECT DISTINCT datname AS database, classid = 'pg_database'::regclass AS is_database,
			CASE WHEN classid = 'pg_namespace'::regclass THEN objid::bigint END AS schema, ` + ownsSQL + ` AS owns
		FROM pg_shdepend LEFT JOIN pg_database d ON d.oid = CASE WHEN classid = 'pg_database'::regclass THEN objid ELSE dbid END
		WHERE ` + tiesOf(oid) + `) t`
}

// releasedKey has an effect once a schema is to be dropped, or to have another owner.
func releasedKey(s *server.Server, database string, schema int64) string {
	return s.KeyOf("released-schema", database, fmt.Sprint(schema))
}

// holds reports whether a tie of a role outlasts the pending work.
func (v *view) holds(c *cluster, name string, t tie) bool {
	if t.Database == "" {
		return true
	}
	d := v.database(c, t.Database)
	_, isReleased := v.pending.Get(releasedKey(v.Server, t.Database, t.Schema))
	switch {
	case d == nil:
		return false
	case t.IsDatabase && t.Owns:
		return d.Owner == name
	}
	return !isReleased
}

func (t tie) String() string {
	switch {
	case t.IsDatabase:
		return fmt.Sprintf("the database %q", t.Database)
	case t.Database == "":
		return "a tablespace or a subscription"
	}
	return fmt.Sprintf("objects in the database %q", t.Database)
}

func planRoleRemoval(ctx context.Context, v *view, c *cluster, it *roleItem, live *role) (modules.Plan, error) {
	spec := &it.Spec
	if live == nil {
		return modules.Plan{}, nil
	}
	if spec.Name == c.User {
		return modules.Plan{}, lockOut("name", spec.Name)
	}
	if err := v.requireRole(c, "reassign_to", spec.ReassignTo); err != nil {
		return modules.Plan{}, err
	}
	ties, err := queryOnce[[]tie](ctx, v.Server, "", tiesSQL(live.OID))
	if err != nil {
		return modules.Plan{}, err
	}
	var possessions, databases []string
	for _, t := range ties {
		if !v.holds(c, spec.Name, t) {
			continue
		}
		if t.Owns {
			possessions = lists.AppendNew(possessions, t.String())
		}
		if t.IsDatabase {
			t.Database = ""
		}
		databases = lists.AppendNew(databases, t.Database)
	}
	plan := server.Removal(v.KeyOf("role", spec.Name))
	owns := strings.Join(possessions, " and ")
	switch {
	case owns == "":
	case it.Pruned:
		return modules.Plan{Notice: "it is no longer declared, but owns " + owns + ", so it stays"}, nil
	case spec.ReassignTo == "":
		return modules.Plan{}, modules.Fail("name", "the role %q owns %s; name the role that is to take over in `reassign_to`", spec.Name, owns)
	default:
		plan.Changes = []modules.Change{modules.Changed("owner", spec.Name, spec.ReassignTo)}
		plan.Reason = "it owns " + owns
	}
	for _, database := range databases {
		it.Step = append(it.Step, release(spec, live.OID, database))
	}
	it.Step = append(it.Step, transaction("", "DROP ROLE "+identifier(spec.Name)))
	return plan, nil
}

// release cuts a role's ties in one database. DROP OWNED is the only way to revoke all its privileges, and would
// also drop its objects, so the same transaction first makes sure that it has none.
func release(spec *roleSpec, oid int64, database string) server.Statement {
	name := identifier(spec.Name)
	guard := "DO " + literal(`BEGIN IF EXISTS (SELECT FROM pg_shdepend WHERE `+tiesOf(oid)+` AND `+ownsSQL+`
		AND dbid = (SELECT oid FROM pg_database WHERE datname = current_database()))
		THEN RAISE EXCEPTION 'the role has come to own objects in the database %', current_database(); END IF; END`)
	statements := []string{guard, "DROP OWNED BY " + name}
	if spec.ReassignTo != "" {
		statements = append([]string{"REASSIGN OWNED BY " + name + " TO " + identifier(spec.ReassignTo)}, statements...)
	}
	return transaction(database, statements...)
}
