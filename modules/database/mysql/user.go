package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
)

type userSpec struct {
	Name     string `json:"name"`
	Host     string `json:"host,omitempty"`
	AllHosts bool   `json:"all_hosts,omitzero"`
	server.Common
	server.Password
	Plugin          string  `json:"plugin,omitempty"`
	UnixSocket      *bool   `json:"unix_socket,omitzero"`
	Locked          *bool   `json:"locked,omitzero"`
	RequireTLS      *bool   `json:"require_tls,omitzero"`
	MaxConnections  *int    `json:"max_connections,omitzero"`
	Grants          []grant `json:"grants,omitempty"`
	ExclusiveGrants bool    `json:"exclusive_grants,omitzero"`
}

type userItem = modules.Item[userSpec, server.Step]

func userKind() modules.Kind {
	return server.Kind[userSpec, *view]{
		Info: modules.Info{
			Name:    "mysql.user",
			Schema:  schemas.Of("mysql.user"),
			Aliases: []string{"mysql_user", "community.mysql.mysql_user"},
			Prune:   modules.PruneDeletes,
		},
		Product: &product,
		Check:   checkUser,
		View:    newView[userSpec],
		Plan:    planUser,
		Export:  exportUsers,
	}.Define()
}

// host is as the server stores it.
func (s *userSpec) host() string { return strings.ToLower(cmp.Or(s.Host, "localhost")) }

func (s *userSpec) key(srv *server.Server) string {
	if s.AllHosts {
		return srv.KeyOf("user", s.Name, "all-hosts")
	}
	return srv.KeyOf("user", s.Name+"@"+s.host())
}

// isSystemAccount reports whether a name is that of an account which MariaDB or MySQL keeps for its own views and plugins.
func isSystemAccount(name string) bool {
	return slices.Contains([]string{"mariadb.sys", "mysql.sys", "mysql.session", "mysql.infoschema"}, name)
}

func checkUser(c *modules.Checked, s *server.Server, it *userItem) {
	spec := &it.Spec
	c.Object = spec.key(s)
	checkName(c, "name", spec.Name, maxUserName)
	checkName(c, "host", spec.Host, maxHostName)
	hosts := s.KeyOf("hosts", spec.Name) + "/"
	switch {
	case spec.AllHosts && spec.Host != "":
		c.Refuse("all_hosts", "`all_hosts` cannot go with a `host`")
	case spec.AllHosts:
		c.Surveys = hosts
	default:
		c.Provides = append(c.Provides, hosts+server.Word(spec.host()))
	}
	if c.Absent && isSystemAccount(spec.Name) {
		c.Refuse("name", "the account %q is the server's own, and its system views need it; it cannot be removed", spec.Name)
	}
	if c.Absent {
		return
	}
	if spec.Name == "" {
		c.Refuse("name", "an account with no name lets anyone in, so it can only be declared absent")
	}
	checkPassword(c, it)
	checkGrants(c, s, it)
}

func checkPassword(c *modules.Checked, it *userItem) {
	spec := &it.Spec
	hashedBy := parseHash(spec.PasswordHash).Plugin
	mayHavePassword := spec.Field() != "" || it.Waits("password") || it.Waits("password_hash")
	switch {
	case spec.PasswordHash != "" && hashedBy == "":
		c.Refuse("password_hash", "this is a hash of neither mysql_native_password nor ed25519; give a password itself as `password`")
	case hashedBy != "" && hashedBy != cmp.Or(spec.Plugin, hashedBy):
		c.Refuse("plugin", "the `password_hash` is one of %s", hashedBy)
	case parseHash(spec.Password.Password).Plugin == nativePlugin:
		c.Refuse("password", "this is the hash of a password; give it as `password_hash`")
	case spec.Plugin != "" && !mayHavePassword:
		c.Refuse("plugin", "a plugin needs the `password` that it is to hash")
	}
}

// accountsOf lists the accounts that a resource means, and that exist. With all_hosts, those that another resource declares are left to that.
func (c *catalog) accountsOf(it *userItem) []*account {
	declared := map[string]bool{}
	for _, other := range it.Declared {
		declared[other.Key[strings.LastIndexByte(other.Key, '/')+1:]] = true
	}
	return slices.DeleteFunc(slices.Clone(c.accounts[it.Spec.Name]), func(a *account) bool {
		host := strings.ToLower(a.host)
		if it.Spec.AllHosts {
			return declared[server.Word(host)]
		}
		return host != it.Spec.host()
	})
}

func planUser(ctx context.Context, v *view, it *userItem) (modules.Plan, error) {
	c, err := v.catalog(ctx)
	if err != nil {
		return modules.Plan{}, err
	}
	spec := &it.Spec
	accounts := c.accountsOf(it)
	switch {
	case it.Incomplete && len(accounts) > 0:
		return modules.Plan{Action: modules.Deferred, Reason: "another resource may yet name one of its hosts"}, nil
	case spec.State.Absent():
		return planUserRemoval(ctx, v, c, it, accounts)
	case spec.AllHosts && c.accounts[spec.Name] == nil && it.Declared == nil:
		return modules.Plan{}, modules.Fail("all_hosts", "there is no account named %q, and `all_hosts` makes none; name a `host`", spec.Name)
	}
	draft := server.NewDraft(spec.Name+"@"+spec.host(), spec.AllHosts || len(accounts) > 0)
	if draft.IsNew {
		accounts = []*account{{name: spec.Name, host: spec.host()}}
	}
	for _, a := range accounts {
		d := &accountDraft{Draft: draft, view: v, catalog: c, spec: spec, live: a}
		if spec.AllHosts {
			d.prefix = a.host + ": "
		}
		step, err := d.step(ctx)
		if err != nil {
			return modules.Plan{}, err
		}
		it.Step = append(it.Step, step...)
	}
	return draft.Plan(), nil
}

// accountDraft works out the statements for one account that is to be present.
type accountDraft struct {
	*server.Draft
	view    *view
	catalog *catalog
	spec    *userSpec
	live    *account
	// prefix starts the path of each change.
	prefix string

	// identified and options are clauses of CREATE USER or ALTER USER.
	identified, options string
	grants              server.Step
}

func (d *accountDraft) isOwn() bool { return d.live.String() == d.catalog.own }

func (d *accountDraft) lockOut(field string) *modules.Failure { return lockOut(field, d.live) }

func lockOut(field string, own *account) *modules.Failure {
	return modules.Fail(field, "the connection logs in as %s, so this would lock the next run out; use a connection with another `user`", own)
}

func (d *accountDraft) step(ctx context.Context) (server.Step, error) {
	if err := d.logins(); err != nil {
		return nil, err
	}
	if err := d.limits(); err != nil {
		return nil, err
	}
	if err := d.privileges(ctx); err != nil {
		return nil, err
	}
	if d.identified+d.options == "" {
		return d.grants, nil
	}
	verb := "ALTER"
	if d.IsNew {
		verb = "CREATE"
	}
	first := server.Statement{SQL: verb + " USER " + d.live.sql() + d.identified + d.options, Secret: d.identified != ""}
	return append(server.Step{first}, d.grants...), nil
}

// limits adds its clauses in the order that the grammar has for them.
func (d *accountDraft) limits() error {
	spec := d.spec
	if server.Differs(d.Draft, d.prefix+"require_tls", d.live.requiresTLS, spec.RequireTLS) {
		switch {
		case !*spec.RequireTLS:
			d.options += " REQUIRE NONE"
		case d.isOwn() && !d.view.Encrypts():
			return d.lockOut("require_tls")
		default:
			d.options += " REQUIRE SSL"
		}
	}
	if server.Differs(d.Draft, d.prefix+"max_connections", d.live.maxConnections, spec.MaxConnections) {
		d.options += fmt.Sprintf(" WITH MAX_USER_CONNECTIONS %d", *spec.MaxConnections)
	}
	if server.Differs(d.Draft, d.prefix+"locked", d.live.locked, spec.Locked) {
		switch {
		case !*spec.Locked:
			d.options += " ACCOUNT UNLOCK"
		case d.isOwn():
			return d.lockOut("locked")
		default:
			d.options += " ACCOUNT LOCK"
		}
	}
	return nil
}

// definersSQL lists the accounts as which stored code runs. That code stops working if its account goes.
const definersSQL = `SELECT DEFINER FROM information_schema.VIEWS UNION SELECT DEFINER FROM information_schema.ROUTINES
	UNION SELECT DEFINER FROM information_schema.TRIGGERS UNION SELECT DEFINER FROM information_schema.EVENTS`

func planUserRemoval(ctx context.Context, v *view, c *catalog, it *userItem, accounts []*account) (modules.Plan, error) {
	if len(accounts) == 0 {
		return modules.Plan{}, nil
	}
	definers, err := v.ask(ctx, definersSQL)
	if err != nil {
		return modules.Plan{}, err
	}
	plan := modules.Plan{Action: modules.Delete}
	for _, a := range accounts {
		isDefiner := slices.ContainsFunc(definers, func(row []string) bool { return row[0] == a.String() })
		switch {
		case a.String() == c.own:
			return modules.Plan{}, lockOut("name", a)
		case isDefiner && it.Pruned:
			return modules.Plan{Notice: "it is no longer declared, but is the definer of views, routines, triggers or events, so it stays"}, nil
		case isDefiner:
			plan.Notice = fmt.Sprintf("the views, routines, triggers and events that run as %s stop working", a)
		}
		plan.Changes = append(plan.Changes, modules.Removed("name", a.String()))
		it.Step = append(it.Step, server.Statement{SQL: "DROP USER " + a.sql()})
	}
	return plan, nil
}

// exportUsers takes the names of users, and describes the account of each on every host.
func exportUsers(ctx context.Context, v *view, common server.Common, names []string) ([]modules.Exported, error) {
	c, err := v.catalog(ctx)
	if err != nil {
		return nil, err
	}
	names, err = server.Select("user", c.accounts, names, isSystemAccount)
	var all []modules.Exported
	for _, name := range names {
		for _, a := range c.accounts[name] {
			all = append(all, c.export(v.Server, common, a))
		}
	}
	return all, err
}

func (c *catalog) export(s *server.Server, common server.Common, a *account) modules.Exported {
	if a.name == "" || a.host == "" {
		return modules.Exported{Note: fmt.Sprintf("the account %s lacks a name or a host, and cannot be declared", a.sql())}
	}
	spec := userSpec{Name: a.name, Host: a.host, Common: common, Grants: c.describeGrants(a)}
	exported := modules.Exported{ID: server.ID(a.name, a.host), Object: spec.key(s)}
	password := slices.IndexFunc(a.methods, method.isComparable)
	for i, m := range a.methods {
		switch {
		case m.isSocket():
			spec.UnixSocket = new(true)
		case i == password && parseHash(m.Secret) == m:
			spec.PasswordHash = m.Secret
			exported.Private = []string{"password_hash"}
		case m.Secret != noPassword:
			exported.Note = "it can also log in with " + m.Plugin + ", in a way that is left out"
		}
	}
	if a.locked {
		spec.Locked = new(true)
	}
	if a.requiresTLS {
		spec.RequireTLS = new(true)
	}
	if a.maxConnections > 0 {
		spec.MaxConnections = &a.maxConnections
	}
	exported.Spec = modules.JSON(spec)
	return exported
}
