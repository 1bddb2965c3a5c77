package postgresql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

type grantSpec struct {
	Role     string `json:"role"`
	Database string `json:"database"`
	server.Common
	Type        string        `json:"type,omitempty"`
	Schema      string        `json:"schema,omitempty"`
	Objects     textlist.List `json:"objects,omitempty"`
	CreatedBy   string        `json:"created_by,omitempty"`
	Privileges  textlist.List `json:"privileges,omitempty"`
	GrantOption *bool         `json:"grant_option,omitzero"`
}

type grantItem = modules.Item[grantSpec, server.Step]

// The types of object that do not lie in a schema.
const (
	onDatabase = "database"
	onSchema   = "schema"
)

const (
	allPrivileges = "ALL"
	// everyObject stands for the name in the key of a privilege that names no object.
	everyObject = "*"
)

func grantKind() modules.Kind {
	return server.Kind[grantSpec, *view]{
		Info:    info("postgresql.grant", modules.PruneDeletes, "postgresql_privs"),
		Product: &product,
		Check:   checkGrant,
		View:    grantView,
		Plan:    planGrant,
		Export:  exportGrants,
	}.Define()
}

// grantView reads only the schemas and the roles that are asked about. For an export it reads all.
func grantView(s *server.Server, pending *modules.Pending, specs []*grantSpec) *view {
	schemas := map[string][]string{}
	roles := map[string][]string{}
	for _, spec := range specs {
		if spec.isInSchema() {
			schemas[spec.Database] = append(schemas[spec.Database], spec.schema())
			roles[spec.Database] = append(roles[spec.Database], spec.grantee())
		}
	}
	// Each database is sent only its own names: its encoding may lack the letters of another's.
	objects := func(database string) string {
		if specs == nil {
			return ", 'objects', " + objectsSQL("left(nspname, 3) <> 'pg_' AND nspname <> 'information_schema'", "true")
		}
		return ", 'objects', " + objectsSQL(oneOf("nspname", schemas[database]), oneOf("grantee", roles[database]))
	}
	return &view{Server: s, pending: pending, moreContents: objects}
}

func (s *grantSpec) objectType() string { return cmp.Or(s.Type, onDatabase) }

func (s *grantSpec) isInSchema() bool { return s.objectType() != onDatabase && s.Type != onSchema }

// schema is empty for a grant on the database.
func (s *grantSpec) schema() string {
	if s.objectType() == onDatabase {
		return ""
	}
	return cmp.Or(s.Schema, usualSchema)
}

func (s *grantSpec) grantee() string {
	if strings.EqualFold(s.Role, everyone) {
		return everyone
	}
	return s.Role
}

// privilegesOf lists, sorted, all that a type of object has in some version of the server.
func privilegesOf(objectType string) []string {
	switch objectType {
	case onDatabase:
		return []string{"CONNECT", "CREATE", "TEMPORARY"}
	case onSchema:
		return []string{"CREATE", "USAGE"}
	case "sequence":
		return []string{"SELECT", "UPDATE", "USAGE"}
	case "function":
		return []string{"EXECUTE"}
	}
	return []string{"DELETE", "INSERT", "MAINTAIN", "REFERENCES", "SELECT", "TRIGGER", "TRUNCATE", "UPDATE"}
}

// named lists the privileges as the spec names them, sorted. None means all.
func (s *grantSpec) named() []string {
	names := server.SplitPrivileges(s.Privileges)
	for i, name := range names {
		if name == "TEMP" {
			names[i] = "TEMPORARY"
		}
	}
	if len(names) == 0 {
		return []string{allPrivileges}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *grantSpec) meansAll() bool { return slices.Contains(s.named(), allPrivileges) }

// privileges is named, with ALL spelled out.
func (s *grantSpec) privileges() []string {
	if s.meansAll() {
		return privilegesOf(s.objectType())
	}
	return s.named()
}

// target lists the names that say who is to have privileges, and on what sort of object.
func (s *grantSpec) target() []string {
	names := []string{s.grantee(), s.Database, s.objectType()}
	if s.schema() != "" {
		names = append(names, s.schema())
	}
	if s.CreatedBy != "" {
		names[2] = "future-" + s.Type
		names = append(names, s.CreatedBy)
	}
	return names
}

func (s *grantSpec) key(srv *server.Server) string {
	objects := slices.Sorted(slices.Values(s.Objects))
	return srv.KeyOf("grant", slices.Concat(s.target(), objects, []string{strings.Join(s.named(), ",")})...)
}

func checkGrant(c *modules.Checked, s *server.Server, it *grantItem) {
	spec := &it.Spec
	c.Object = spec.key(s)
	checkGrantFields(c, spec)
	needDatabase(c, s, spec.Database)
	needRole(c, s, "created_by", spec.CreatedBy)
	if spec.grantee() != everyone {
		needRole(c, s, "role", spec.Role)
	}
	if spec.schema() != "" {
		c.Needs = append(c.Needs, s.KeyOf("schema", spec.Database, spec.schema()))
		c.Prefers = append(c.Prefers, s.KeyOf("extensions", spec.Database))
	}
	// Grants may overlap, so a removal is told which privileges the others declare.
	prefix := s.KeyOf("privileges", spec.target()...) + "/"
	if c.Absent {
		c.Surveys = prefix
		return
	}
	for _, privilege := range spec.privileges() {
		if len(spec.Objects) == 0 {
			c.Provides = append(c.Provides, prefix+privilege+"/"+everyObject)
		}
		for _, name := range spec.Objects {
			c.Provides = append(c.Provides, prefix+privilege+"/"+server.Word(name))
		}
	}
}

func checkGrantFields(c *modules.Checked, spec *grantSpec) {
	checkName(c, "schema", spec.Schema)
	known := privilegesOf(spec.objectType())
	for _, name := range spec.named() {
		if name != allPrivileges && !slices.Contains(known, name) {
			c.Refuse("privileges", "a %s has no privilege %q; it has %s, or set `type`", spec.objectType(), name, strings.Join(known, ", "))
		}
	}
	for _, name := range spec.Objects {
		if spec.Type != "function" {
			checkName(c, "objects", name)
		}
	}
	givesOption := spec.GrantOption != nil && *spec.GrantOption
	switch {
	case len(spec.Privileges) == 0 && !c.Absent:
		c.Refuse("", "it names no `privileges`; list them, or say ALL")
	case spec.Schema != "" && spec.schema() == "":
		c.Refuse("schema", "a grant on the database takes no `schema`; set `type` to schema, table, sequence or function")
	case len(spec.Objects) > 0 && !spec.isInSchema():
		c.Refuse("objects", "`objects` names tables, sequences or functions; set `type` to one of those")
	case spec.CreatedBy != "" && !spec.isInSchema():
		c.Refuse("created_by", "default privileges are for tables, sequences or functions; set `type` to one of those")
	case givesOption && spec.grantee() == everyone:
		c.Refuse("grant_option", "only a role can have the grant option, and PUBLIC cannot")
	}
}
