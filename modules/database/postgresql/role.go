package postgresql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

type roleSpec struct {
	Name string `json:"name"`
	server.Common
	server.Password
	Login                *bool         `json:"login,omitzero"`
	Superuser            *bool         `json:"superuser,omitzero"`
	CreateDatabase       *bool         `json:"create_database,omitzero"`
	CreateRole           *bool         `json:"create_role,omitzero"`
	Inherit              *bool         `json:"inherit,omitzero"`
	Replication          *bool         `json:"replication,omitzero"`
	BypassRLS            *bool         `json:"bypass_rls,omitzero"`
	ConnectionLimit      *int          `json:"connection_limit,omitzero"`
	Expires              string        `json:"expires,omitempty"`
	MemberOf             textlist.List `json:"member_of,omitempty"`
	ExclusiveMemberships bool          `json:"exclusive_memberships,omitzero"`
	ReassignTo           string        `json:"reassign_to,omitempty"`
}

type roleItem = modules.Item[roleSpec, server.Step]

// flag is an attribute of a role that is on or off.
type flag struct {
	field, keyword string
	declared       **bool
	// isUsual is its value in a new role.
	isUsual bool
}

func (s *roleSpec) flags() []flag {
	return []flag{
		{field: "login", keyword: "LOGIN", declared: &s.Login, isUsual: true},
		{field: "superuser", keyword: "SUPERUSER", declared: &s.Superuser},
		{field: "create_database", keyword: "CREATEDB", declared: &s.CreateDatabase},
		{field: "create_role", keyword: "CREATEROLE", declared: &s.CreateRole},
		{field: "inherit", keyword: "INHERIT", declared: &s.Inherit, isUsual: true},
		{field: "replication", keyword: "REPLICATION", declared: &s.Replication},
		{field: "bypass_rls", keyword: "BYPASSRLS", declared: &s.BypassRLS},
	}
}

func roleKind() modules.Kind {
	return server.Kind[roleSpec, *view]{
		Info:    info("postgresql.role", modules.PruneDeletes, "postgresql_user", "postgresql_membership"),
		Product: &product,
		Check:   checkRole,
		View: func(s *server.Server, pending *modules.Pending, _ []*roleSpec) *view {
			return &view{Server: s, pending: pending, readsHashes: true}
		},
		Plan:   planRole,
		Export: exportRoles,
	}.Define()
}

func isBuiltInRole(name string) bool { return strings.HasPrefix(name, "pg_") }

func checkRole(c *modules.Checked, s *server.Server, it *roleItem) {
	spec := &it.Spec
	c.Object = s.KeyOf("role", spec.Name)
	checkName(c, "name", spec.Name)
	if isBuiltInRole(spec.Name) || strings.EqualFold(spec.Name, everyone) || spec.Name == "none" {
		c.Refuse("name", "PostgreSQL keeps the name %q for itself; choose another", spec.Name)
	}
	if spec.ReassignTo == spec.Name {
		c.Refuse("reassign_to", "a role cannot take over from itself; name another")
	}
	if c.Absent {
		followOwnedObjects(c, s)
		needRole(c, s, "reassign_to", spec.ReassignTo)
		return
	}
	for _, group := range spec.MemberOf {
		needRole(c, s, "member_of", group)
	}
	if slices.Contains(spec.MemberOf, spec.Name) {
		c.Refuse("member_of", "a role cannot be a member of itself")
	}
	if _, err := parseExpiry(spec.Expires); err != nil {
		c.Refuse("expires", "%q is not a time; write 2030-01-31, 2030-01-31T18:00:00+01:00 or never", spec.Expires)
	}
	checkPassword(c, spec.Password)
}

func checkPassword(c *modules.Checked, p server.Password) {
	switch {
	case p.PasswordHash != "" && !isVerifier(p.PasswordHash):
		c.Refuse("password_hash", "this is neither a SCRAM-SHA-256 nor an md5 verifier; give a password itself as `password`")
	case isVerifier(p.Password):
		c.Refuse("password", "this is the hash of a password; give it as `password_hash`")
	case strings.ContainsRune(p.Password, 0):
		c.Refuse("password", "the password holds a NUL, which no client can send")
	case mayBeRewritten(p.Password):
		c.Refuse("password", "the password holds a character that clients rewrite before they hash it, such as a no-break space, "+
			"a ligature or a separate accent; choose another, or give its `password_hash`")
	}
}

const never = "never"

// parseExpiry spells a time as the catalog does. A date alone is its first moment in UTC.
func parseExpiry(text string) (string, error) {
	if text == "" || text == never {
		return text, nil
	}
	moment, err := time.Parse(time.DateOnly, text)
	if err != nil {
		moment, err = time.Parse(time.RFC3339, text)
	}
	return moment.UTC().Format(time.RFC3339), err
}

// roleDraft works out the statements for a role that is to be present.
type roleDraft struct {
	*server.Draft
	view    *view
	cluster *cluster
	spec    *roleSpec
	live    *role

	options, memberships []string
	setsPassword         bool
	notice               string
}

func planRole(ctx context.Context, v *view, it *roleItem) (modules.Plan, error) {
	c, err := v.cluster(ctx)
	if err != nil {
		return modules.Plan{}, err
	}
	spec := &it.Spec
	live := v.role(c, spec.Name)
	if spec.State.Absent() {
		return planRoleRemoval(ctx, v, c, it, live)
	}
	d := &roleDraft{Draft: server.NewDraft(spec.Name, live != nil), view: v, cluster: c, spec: spec, live: live}
	verb := "ALTER"
	if d.IsNew {
		verb = "CREATE"
		d.live = &role{}
	}
	for _, draft := range []func() error{d.attributes, d.limits, d.password, d.groups} {
		if err := draft(); err != nil {
			return modules.Plan{}, err
		}
	}
	statements := d.memberships
	if d.options != nil {
		statements = slices.Insert(statements, 0, verb+" ROLE "+identifier(spec.Name)+" "+strings.Join(d.options, " "))
	}
	statement := transaction("", statements...)
	statement.Secret = d.setsPassword
	it.Step = server.Step{statement}
	// What follows asks only whether the role is there.
	plan := d.Plan(effectOf(v.KeyOf("role", spec.Name), d.live))
	plan.Notice = d.notice
	return plan, nil
}

func (d *roleDraft) isOwn() bool { return d.spec.Name == d.cluster.User }

func lockOut(field, name string) error {
	return modules.Fail(field, "the connection logs in as %q, so this would lock the next run out; use a connection with another `user`", name)
}

func (d *roleDraft) attributes() error {
	if d.IsNew && d.spec.Login == nil {
		d.options = append(d.options, "LOGIN")
	}
	for _, f := range d.spec.flags() {
		if !server.Differs(d.Draft, f.field, d.live.Flags[f.field], *f.declared) {
			continue
		}
		isOn := **f.declared
		isVital := f.field == "login" || f.field == "superuser" || f.field == "create_role"
		switch {
		case isOn:
			d.options = append(d.options, f.keyword)
		case isVital && d.isOwn():
			return lockOut(f.field, d.spec.Name)
		default:
			d.options = append(d.options, "NO"+f.keyword)
		}
	}
	return nil
}

func (d *roleDraft) limits() error {
	if server.Differs(d.Draft, "connection_limit", d.live.ConnectionLimit, d.spec.ConnectionLimit) {
		if d.isOwn() && *d.spec.ConnectionLimit == 0 && !d.live.Flags["superuser"] {
			return lockOut("connection_limit", d.spec.Name)
		}
		d.options = append(d.options, fmt.Sprintf("CONNECTION LIMIT %d", *d.spec.ConnectionLimit))
	}
	expires, err := parseExpiry(d.spec.Expires)
	if server.Differs(d.Draft, "expires", d.live.Expires, server.Given(expires)) {
		hasPassed := expires != never && expires <= time.Now().UTC().Format(time.RFC3339)
		if d.isOwn() && hasPassed && d.view.Password != "" {
			return lockOut("expires", d.spec.Name)
		}
		d.options = append(d.options, "VALID UNTIL "+literal(strings.Replace(expires, never, "infinity", 1)))
	}
	return err
}

func (d *roleDraft) password() (err error) {
	declared := d.spec.Password
	if !declared.IsManaged(d.IsNew) {
		return nil
	}
	stored := d.cluster.hashes[d.spec.Name]
	isBlind := !d.IsNew && !d.cluster.ShowsHashes
	switch {
	case isBlind && declared.UpdatePassword != "always":
		d.notice = fmt.Sprintf("its password is left as it is, since %q may not read pg_authid to compare it; "+
			"say `update_password: always` to set it, or `on_create` if this is meant", d.cluster.User)
		return nil
	case declared.PasswordHash != "" && declared.PasswordHash == stored:
		return nil
	case declared.Password != "" && matches(stored, declared.Password, d.spec.Name):
		return nil
	}
	verifier := declared.PasswordHash
	if verifier == "" {
		verifier, err = newVerifier(d.cluster, declared.Password, d.spec.Name)
	}
	if err != nil {
		return err
	}
	if d.isOwn() && d.view.Password != "" && !matches(verifier, d.view.Password, d.spec.Name) {
		return lockOut(declared.Field(), d.spec.Name)
	}
	d.NotePassword(declared.Field(), stored != "" || isBlind)
	d.Changes[len(d.Changes)-1].WriteOnly = !d.cluster.ShowsHashes
	d.options = append(d.options, "PASSWORD "+literal(verifier))
	d.setsPassword = true
	return nil
}

func (d *roleDraft) groups() error {
	name := identifier(d.spec.Name)
	before := lists.SortedKeys(d.live.MemberOf)
	var after []string
	for _, group := range before {
		if !d.spec.ExclusiveMemberships || slices.Contains(d.spec.MemberOf, group) {
			after = append(after, group)
			continue
		}
		if d.isOwn() && !d.live.Flags["superuser"] {
			return lockOut("exclusive_memberships", d.spec.Name)
		}
		for _, grantor := range d.live.MemberOf[group] {
			revoke := "REVOKE " + identifier(group) + " FROM " + name
			// From version 16, each grantor's grant stands alone.
			if d.cluster.Version >= 160000 {
				revoke += " GRANTED BY " + identifier(grantor)
			}
			d.memberships = append(d.memberships, revoke)
		}
	}
	for _, group := range d.spec.MemberOf {
		if err := d.view.requireRole(d.cluster, "member_of", group); err != nil {
			return err
		}
		if !slices.Contains(after, group) {
			after = append(after, group)
			d.memberships = append(d.memberships, "GRANT "+identifier(group)+" TO "+name)
		}
	}
	if d.memberships != nil {
		slices.Sort(after)
		d.Note("member_of", strings.Join(before, ", "), strings.Join(after, ", "))
	}
	return nil
}

func exportRoles(ctx context.Context, v *view, common server.Common, names []string) ([]modules.Exported, error) {
	c, err := v.cluster(ctx)
	if err != nil {
		return nil, err
	}
	names, err = server.Select("role", c.Roles, names, isBuiltInRole)
	var all []modules.Exported
	for _, name := range names {
		live := c.Roles[name]
		spec := roleSpec{Name: name, Common: common, MemberOf: lists.SortedKeys(live.MemberOf)}
		spec.PasswordHash = c.hashes[name]
		for _, f := range spec.flags() {
			if live.Flags[f.field] != f.isUsual {
				*f.declared = new(live.Flags[f.field])
			}
		}
		if live.ConnectionLimit != unlimited {
			spec.ConnectionLimit = &live.ConnectionLimit
		}
		if live.Expires != never {
			spec.Expires = live.Expires
		}
		exported := modules.Exported{ID: server.ID(name), Object: v.KeyOf("role", name), Spec: modules.JSON(spec)}
		if spec.PasswordHash != "" {
			exported.Private = []string{"password_hash"}
		}
		all = append(all, exported)
	}
	return all, err
}
