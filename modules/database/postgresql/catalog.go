package postgresql

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// cluster is what a server holds outside its databases.
type cluster struct {
	// Version is such as 150004.
	Version int `json:"version"`
	// User is the role of the connection.
	User string `json:"user"`
	// HashesWithMD5 is set if the server stores new passwords in the old way.
	HashesWithMD5 bool                 `json:"md5"`
	ShowsHashes   bool                 `json:"shows_hashes"`
	Encodings     []string             `json:"encodings"`
	Roles         map[string]*role     `json:"roles"`
	Databases     map[string]*database `json:"databases"`
	// hashes holds the roles' passwords as they are stored, if they were asked for and may be read.
	hashes map[string]string
}

type role struct {
	OID int64 `json:"oid"`
	// Flags are by the fields of the spec.
	Flags           map[string]bool `json:"flags"`
	ConnectionLimit int             `json:"connection_limit"`
	Expires         string          `json:"expires"`
	// MemberOf gives, for each role that it is a member of, the roles that have granted that.
	MemberOf map[string][]string `json:"member_of"`
}

type database struct {
	owned
	Encoding        string `json:"encoding"`
	Collate         string `json:"collate"`
	Ctype           string `json:"ctype"`
	ConnectionLimit int    `json:"connection_limit"`
	IsTemplate      bool   `json:"is_template"`
	Connectable     bool   `json:"connectable"`
	// CopyOf is the template of a database that is still to be made.
	CopyOf string `json:"copy_of,omitempty"`
}

// owned is the part of an object that says who may use it.
type owned struct {
	Owner string  `json:"owner"`
	ACL   []entry `json:"acl"`
}

// entry is one privilege of one role.
type entry struct {
	Grantee   string `json:"grantee"`
	Grantor   string `json:"grantor"`
	Privilege string `json:"privilege"`
	Grantable bool   `json:"grantable"`
}

// everyone is the grantee PUBLIC. No role can have this name.
const everyone = "public"

// givenTo is the object with another owner, who takes over the old one's privileges.
func (o owned) givenTo(owner string) owned {
	after := owned{Owner: owner}
	for _, e := range o.ACL {
		if e.Grantee == o.Owner {
			e.Grantee = owner
		}
		if e.Grantor == o.Owner {
			e.Grantor = owner
		}
		after.ACL = append(after.ACL, e)
	}
	return after
}

// newOwned is a new object, on which the owner has some privileges, and everyone others.
func newOwned(owner string, ofOwner, ofEveryone []string) owned {
	o := owned{Owner: owner}
	for _, privilege := range ofOwner {
		o.ACL = append(o.ACL, entry{Grantee: owner, Grantor: owner, Privilege: privilege})
	}
	for _, privilege := range ofEveryone {
		o.ACL = append(o.ACL, entry{Grantee: everyone, Grantor: owner, Privilege: privilege})
	}
	return o
}

// contents is what one database holds.
type contents struct {
	Schemas    map[string]*schema    `json:"schemas"`
	Extensions map[string]*extension `json:"extensions"`
	// Offers is read only for extensions, and Objects only for grants.
	Offers  map[string]*offer `json:"offers"`
	Objects []*object         `json:"objects"`

	indexing sync.Once
	byPlace  map[place][]*object
}

type schema struct {
	owned
	OID int64 `json:"oid"`
}

type extension struct {
	Version     string   `json:"version"`
	Schema      string   `json:"schema"`
	Relocatable bool     `json:"relocatable"`
	Requires    []string `json:"requires"`
}

// offer is an extension whose files the server has, as its default version would be installed. Schema is empty if any will do.
type offer struct {
	extension
	Versions []string `json:"versions"`
}

// object is something in a schema that has privileges. With a Creator, it stands for those which that role is yet to create.
type object struct {
	owned
	Type    string `json:"type"`
	Schema  string `json:"schema"`
	Name    string `json:"name"`
	Creator string `json:"creator"`
	// Arguments is set for a function, as in "(integer, text)".
	Arguments string `json:"arguments"`
}

// aclSQL lists the entries of an ACL that meet a condition.
func aclSQL(acl, condition string) string {
	return fmt.Sprintf(`(SELECT json_agg(e) FROM (
		SELECT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS grantee,
			pg_get_userbyid(grantor) AS grantor, privilege_type AS privilege, is_grantable AS grantable
		FROM aclexplode(%s)) e WHERE %s)`, acl, condition)
}

// ownedSQL gives the members of a JSON object for owned. An ACL that is null stands for the defaults of a class of object.
func ownedSQL(owner, acl, class, condition string) string {
	effective := fmt.Sprintf(`coalesce(%s, acldefault((%s)::"char", %s))`, acl, class, owner)
	return fmt.Sprintf(`'owner', pg_get_userbyid(%s), 'acl', %s`, owner, aclSQL(effective, condition))
}

func clusterSQL() string {
	return `SELECT json_build_object(
	'version', current_setting('server_version_num')::int,
	'user', session_user,
	'md5', current_setting('password_encryption') = 'md5',
	'shows_hashes', has_table_privilege('pg_authid', 'SELECT'),
	'encodings', (SELECT json_agg(name) FROM generate_series(0, 63) i, pg_encoding_to_char(i) name WHERE name <> ''),
	'roles', (SELECT json_object_agg(rolname, json_build_object(
		'oid', r.oid::bigint,
		'flags', json_build_object('login', rolcanlogin, 'superuser', rolsuper, 'create_database', rolcreatedb,
			'create_role', rolcreaterole, 'inherit', rolinherit, 'replication', rolreplication, 'bypass_rls', rolbypassrls),
		'connection_limit', rolconnlimit,
		'expires', CASE WHEN rolvaliduntil IS NULL OR rolvaliduntil = 'infinity' THEN 'never'
			ELSE to_char(greatest(rolvaliduntil, 'epoch') AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') END,
		'member_of', (SELECT json_object_agg(pg_get_userbyid(roleid), grantors) FROM (
			SELECT roleid, json_agg(pg_get_userbyid(grantor)) AS grantors FROM pg_auth_members WHERE member = r.oid GROUP BY roleid) m)
		)) FROM pg_roles r),
	'databases', (SELECT json_object_agg(datname, json_build_object(` + ownedSQL("datdba", "datacl", "'d'", "true") + `,
		'encoding', pg_encoding_to_char(encoding), 'collate', datcollate, 'ctype', datctype,
		'connection_limit', datconnlimit, 'is_template', datistemplate, 'connectable', datallowconn)) FROM pg_database))`
}

const hashesSQL = `SELECT json_object_agg(rolname, rolpassword) FROM pg_authid`

const offersSQL = `(SELECT json_object_agg(v.name, json_build_object(
		'version', v.version, 'schema', v.schema, 'relocatable', v.relocatable, 'requires', v.requires, 'versions', v.versions))
	FROM (SELECT *, json_agg(version) OVER (PARTITION BY name) AS versions FROM pg_available_extension_versions) v
	JOIN pg_available_extensions a ON a.name = v.name AND a.default_version = v.version)`

// contentsSQL reads a database. more holds the further members of the JSON object, each with a comma before it.
func contentsSQL(more string) string {
	return `SELECT json_build_object(
	'schemas', (SELECT json_object_agg(nspname, json_build_object('oid', oid::bigint, ` + ownedSQL("nspowner", "nspacl", "'n'", "true") + `))
		FROM pg_namespace),
	'extensions', (SELECT json_object_agg(extname, json_build_object('version', extversion, 'schema', nspname, 'relocatable', extrelocatable,
		'requires', (SELECT json_agg(required.extname) FROM pg_depend d JOIN pg_extension required ON required.oid = d.refobjid
			WHERE d.classid = 'pg_extension'::regclass AND d.objid = x.oid AND d.refclassid = d.classid)))
		FROM pg_extension x JOIN pg_namespace n ON n.oid = extnamespace)` + more + `)`
}

// objectsSQL lists the objects of the schemas that meet a condition, with the entries that meet another.
func objectsSQL(ofSchema, ofEntry string) string {
	return `(SELECT json_agg(json_build_object('type', type, 'schema', nspname, 'name', name, 'creator', creator, 'arguments', arguments, ` +
		ownedSQL("owner", "acl", "class", ofEntry) + `) ORDER BY name, arguments, creator, type, nspname)
	FROM (
		SELECT CASE relkind WHEN 'S' THEN 'sequence' ELSE 'table' END, CASE relkind WHEN 'S' THEN 's' ELSE 'r' END,
			relnamespace, relname, '', ''::name, relowner, relacl
		FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
		UNION ALL
		SELECT 'function', 'f', pronamespace, proname, '(' || oidvectortypes(proargtypes) || ')', '', proowner, proacl FROM pg_proc
		UNION ALL
		SELECT CASE defaclobjtype WHEN 'r' THEN 'table' WHEN 'S' THEN 'sequence' ELSE 'function' END, 'r',
			defaclnamespace, '', '', pg_get_userbyid(defaclrole), defaclrole, defaclacl
		FROM pg_default_acl WHERE defaclobjtype IN ('r', 'S', 'f')
	) o (type, class, namespace, name, arguments, creator, owner, acl)
	JOIN pg_namespace n ON n.oid = namespace WHERE ` + ofSchema + `)`
}

// oneOf is the condition that a column holds one of some names.
func oneOf(column string, names []string) string {
	if len(names) == 0 {
		return "false"
	}
	literals := slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range literals {
		literals[i] = literal(name)
	}
	return column + " IN (" + strings.Join(literals, ", ") + ")"
}

// isBuiltInSchema reports whether the server keeps a schema for itself.
func isBuiltInSchema(name string) bool {
	return strings.HasPrefix(name, "pg_") || name == "information_schema"
}
