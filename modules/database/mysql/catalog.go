package mysql

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// view is a server, as far as one batch has read it.
type view struct {
	*server.Server
	pending *modules.Pending

	catalogs parallel.Memo[*catalog]
	schemata parallel.Memo[*schemata]
	answers  parallel.Memo[[][]string]
}

func newView[S any](s *server.Server, pending *modules.Pending, _ []*S) *view {
	return &view{Server: s, pending: pending}
}

// ask answers a question that only a plan with work has, once.
func (v *view) ask(ctx context.Context, statement string) ([][]string, error) {
	return v.answers.Get(ctx, statement, func() ([][]string, error) { return queryOnce(ctx, v.Server, statement) })
}

// letterCase is set for a server that keeps the names of databases and tables in small letters.
type letterCase bool

func (folds letterCase) of(name string) string {
	if folds {
		return strings.ToLower(name)
	}
	return name
}

// catalog is a server's accounts.
type catalog struct {
	// own is the account of the connection, as NAME@HOST.
	own     string
	letters letterCase
	// accounts are by name, and sorted by host.
	accounts map[string][]*account
	// privileges lists, sorted, all that the server has.
	privileges []string
}

type account struct {
	name, host string
	// methods are the ways to log in, in the order in which the server tries them.
	methods        []method
	locked         bool
	requiresTLS    bool
	maxConnections int
	grants         map[level]privilegeSet
}

func (a *account) String() string { return a.name + "@" + a.host }

func (a *account) sql() string { return literal(a.name) + "@" + literal(a.host) }

// method is a plugin, with what it knows of the account: for most, the hash of a password.
type method struct {
	Plugin string `json:"plugin"`
	Secret string `json:"authentication_string"`
}

// storedAccount is the column Priv of mysql.global_priv.
type storedAccount struct {
	method
	// Alternatives lists all the methods if there are several, with an empty one in place of the account's own.
	Alternatives   []method `json:"auth_or"`
	IsRole         bool     `json:"is_role"`
	Locked         bool     `json:"account_locked"`
	TLSType        int      `json:"ssl_type"`
	MaxConnections int      `json:"max_user_connections"`
}

func (s *storedAccount) methods() []method {
	own := method{Plugin: cmp.Or(s.Plugin, nativePlugin), Secret: s.Secret}
	if len(s.Alternatives) == 0 {
		return []method{own}
	}
	methods := slices.Clone(s.Alternatives)
	for i, m := range methods {
		if m.Plugin == "" {
			methods[i] = own
		}
	}
	return methods
}

func (v *view) catalog(ctx context.Context) (*catalog, error) {
	return v.catalogs.Get(ctx, "", func() (*catalog, error) {
		s, err := connect(ctx, v.Server)
		if err != nil {
			return nil, err
		}
		defer s.Close()
		c := &catalog{accounts: map[string][]*account{}}
		for _, read := range []func(context.Context, *session) error{c.readServer, c.readAccounts, c.readGrants} {
			if err := read(ctx, s); err != nil {
				return nil, err
			}
		}
		return c, nil
	})
}

func (c *catalog) readServer(ctx context.Context, s *session) error {
	rows, err := s.query(ctx, "SELECT VERSION(), CURRENT_USER(), @@lower_case_table_names")
	if err != nil {
		return err
	}
	version := rows[0][0]
	if !strings.Contains(version, "MariaDB") {
		return fmt.Errorf("the server is MySQL %s, which keeps its accounts and their passwords in another way; mysql.user needs MariaDB 10.4 or later", version)
	}
	c.own = rows[0][1]
	c.letters = rows[0][2] != "0"
	rows, err = s.query(ctx, "SHOW PRIVILEGES")
	for _, row := range rows {
		name := strings.ToUpper(row[0])
		if name != usage && name != grantOption && name != "PROXY" {
			c.privileges = append(c.privileges, name)
		}
	}
	slices.Sort(c.privileges)
	return err
}

func (c *catalog) readAccounts(ctx context.Context, s *session) error {
	rows, err := s.query(ctx, "SELECT User, Host, Priv FROM mysql.global_priv ORDER BY Host")
	if err != nil {
		return fmt.Errorf("cannot read the accounts, which takes MariaDB 10.4 or later, and SELECT on the database mysql: %w", err)
	}
	for _, row := range rows {
		a := &account{name: row[0], host: row[1], grants: map[level]privilegeSet{}}
		var stored storedAccount
		if err := json.Unmarshal([]byte(row[2]), &stored, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
			return fmt.Errorf("mysql.global_priv holds an entry for %s that cannot be understood", a) // The error could quote a hash.
		}
		if stored.IsRole {
			continue
		}
		a.methods = stored.methods()
		a.locked = stored.Locked
		a.requiresTLS = stored.TLSType > 0
		a.maxConnections = stored.MaxConnections
		c.accounts[a.name] = append(c.accounts[a.name], a)
	}
	return nil
}

const grantsSQL = `
	SELECT GRANTEE, '', '', PRIVILEGE_TYPE, IS_GRANTABLE FROM information_schema.USER_PRIVILEGES
	UNION ALL SELECT GRANTEE, TABLE_SCHEMA, '', PRIVILEGE_TYPE, IS_GRANTABLE FROM information_schema.SCHEMA_PRIVILEGES
	UNION ALL SELECT GRANTEE, TABLE_SCHEMA, TABLE_NAME, PRIVILEGE_TYPE, IS_GRANTABLE FROM information_schema.TABLE_PRIVILEGES`

func (c *catalog) readGrants(ctx context.Context, s *session) error {
	rows, err := s.query(ctx, grantsSQL)
	if err != nil {
		return fmt.Errorf("cannot read the privileges: %w", err)
	}
	byGrantee := map[string]*account{}
	for _, accounts := range c.accounts {
		for _, a := range accounts {
			byGrantee["'"+a.name+"'@'"+a.host+"'"] = a // The server escapes nothing here.
		}
	}
	// Every account has a row. A connection that may not see the others' gets no error, but only its own.
	isAnothers := func(row []string) bool { return row[0] != rows[0][0] }
	if len(byGrantee) > 1 && !slices.ContainsFunc(rows, isAnothers) {
		return fmt.Errorf("%s is shown no privileges but its own; it needs SELECT on the database mysql", c.own)
	}
	for _, row := range rows {
		a := byGrantee[row[0]]
		if a == nil {
			continue
		}
		at := level{database: row[1], table: row[2]}
		if row[3] != usage {
			a.grants[at] = a.grants[at].with(row[3])
		}
		if row[4] == "YES" {
			a.grants[at] = a.grants[at].with(grantOption)
		}
	}
	return nil
}
