package mysql

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

const (
	allPrivileges = "ALL"
	usage         = "USAGE"
	grantOption   = "GRANT OPTION"
)

// grant is privileges at one level, as a spec declares them.
type grant struct {
	Global     bool          `json:"global,omitzero"`
	Database   string        `json:"database,omitempty"`
	Table      string        `json:"table,omitempty"`
	Pattern    string        `json:"pattern,omitempty"`
	Privileges textlist.List `json:"privileges"`
}

// level is where privileges hold, as the server stores it. Without a database that is everywhere.
// Without a table, the database is a pattern of LIKE; with one, it is a name.
type level struct{ database, table string }

func (g *grant) level(letters letterCase) level {
	switch {
	case g.Table != "":
		return level{database: letters.of(g.Database), table: letters.of(g.Table)}
	case g.Database != "":
		return level{database: escape(letters.of(g.Database))}
	}
	return level{database: letters.of(g.Pattern)}
}

// escape gives the pattern that matches one name only.
func escape(name string) string {
	return strings.NewReplacer(`\`, `\\`, `_`, `\_`, `%`, `\%`).Replace(name)
}

// unescape gives the one name that a pattern matches, and reports whether there is just one.
func unescape(pattern string) (string, bool) {
	name := strings.NewReplacer(`\\`, `\`, `\_`, `_`, `\%`, `%`).Replace(pattern)
	return name, escape(name) == pattern
}

func (l level) String() string { return cmp.Or(l.database, "*") + "." + cmp.Or(l.table, "*") }

func (l level) sql() string {
	switch {
	case l.database == "":
		return "*.*"
	case l.table == "":
		return identifier(l.database) + ".*"
	}
	return identifier(l.database) + "." + identifier(l.table)
}

func sortedLevels(grants map[level]privilegeSet) []level {
	return slices.SortedFunc(maps.Keys(grants), func(a, b level) int {
		return cmp.Or(cmp.Compare(a.database, b.database), cmp.Compare(a.table, b.table))
	})
}

// privilegeSet is sorted, and is never changed in place.
type privilegeSet []string

func (s privilegeSet) with(names ...string) privilegeSet {
	all := slices.Concat(s, names)
	slices.Sort(all)
	return slices.Compact(all)
}

func (s privilegeSet) without(names ...string) privilegeSet {
	return slices.DeleteFunc(slices.Clone(s), func(name string) bool { return slices.Contains(names, name) })
}

// allAt is what ALL means at a level.
func (c *catalog) allAt(at level) privilegeSet {
	if at.database == "" {
		return c.privileges
	}
	all := privilegeSet{}.with("ALTER", "CREATE", "CREATE VIEW", "DELETE", "DELETE HISTORY", "DROP", "INDEX", "INSERT",
		"REFERENCES", "SELECT", "SHOW VIEW", "TRIGGER", "UPDATE")
	if at.table == "" {
		all = all.with("ALTER ROUTINE", "CREATE ROUTINE", "CREATE TEMPORARY TABLES", "EVENT", "EXECUTE", "LOCK TABLES", "SHOW CREATE ROUTINE")
	}
	return slices.DeleteFunc(all, func(name string) bool { return !slices.Contains(c.privileges, name) })
}

// abridge says ALL where it can.
func (c *catalog) abridge(at level, set privilegeSet) []string {
	all := c.allAt(at)
	if len(all.without(set...)) > 0 {
		return set
	}
	return append([]string{allPrivileges}, set.without(all...)...)
}

// synonymOf gives the name under which the server lists a privilege that has another.
func synonymOf(name string) string {
	switch name {
	case "GRANT":
		return grantOption
	case "REPLICATION CLIENT":
		return "BINLOG MONITOR"
	case "REPLICATION REPLICA":
		return "REPLICATION SLAVE"
	case "REPLICATION REPLICA ADMIN":
		return "REPLICATION SLAVE ADMIN"
	case "REPLICA MONITOR":
		return "SLAVE MONITOR"
	case "READ ONLY ADMIN":
		return "READ_ONLY ADMIN"
	}
	return name
}

// resolve finds the privileges that a grant names. Only names that the server has listed go into a statement.
func (c *catalog) resolve(at level, names []string) (set privilegeSet, err error) {
	known := c.allAt(at).with(grantOption)
	for _, name := range server.SplitPrivileges(names) {
		switch {
		case name == usage:
		case name == allPrivileges:
			set = set.with(c.allAt(at)...)
		case slices.Contains(known, name):
			set = set.with(name)
		case slices.Contains(known, synonymOf(name)):
			set = set.with(synonymOf(name))
		default:
			return nil, fmt.Errorf("there is no privilege %q on %s; there are ALL, %s", name, at, strings.Join(known, ", "))
		}
	}
	return set, nil
}

func checkGrants(c *modules.Checked, s *server.Server, it *userItem) {
	for i, g := range it.Spec.Grants {
		field := fmt.Sprintf("grants.%d", i)
		if !g.Global && g.Database == "" && g.Pattern == "" && !it.Waits("grants") {
			c.Refuse(field, "this grant does not say where; give it a `database`, a `pattern` or `global: true`")
		}
		checkName(c, field+".database", g.Database, maxObjectName)
		checkName(c, field+".table", g.Table, maxObjectName)
		checkName(c, field+".pattern", g.Pattern, maxObjectName)
		refuseStars(c, field, &g)
		if g.Database == "" {
			continue
		}
		c.Prefers = append(c.Prefers, s.KeyOf("database", g.Database))
		fitsAlone := utf8.RuneCountInString(g.Database) <= maxObjectName
		if fitsAlone && utf8.RuneCountInString(g.level(false).database) > maxObjectName {
			c.Refuse(field+".database", "with each _ and %% escaped, the name is longer than the %d characters of a grant; give it as a `pattern`", maxObjectName)
		}
	}
}

// refuseStars refuses the wildcard of GRANT's own syntax. Quoted as a name it would give nothing, and the plan would read as if it gave all.
func refuseStars(c *modules.Checked, field string, g *grant) {
	const everywhere = "* is no wildcard here; for all databases write `global: true`, and for some a `pattern` with %%"
	name, meansAllTables := strings.CutSuffix(g.Database, ".*")
	switch {
	case strings.HasSuffix(name, "*"):
		c.Refuse(field+".database", everywhere)
	case strings.HasSuffix(g.Pattern, "*"):
		c.Refuse(field+".pattern", everywhere)
	case meansAllTables:
		c.Refuse(field+".database", "leave out the .*: a `database` without a `table` means all its tables")
	case g.Table == "*":
		c.Refuse(field+".table", "leave out the *: a `database` without a `table` means all its tables")
	}
}

// wantedGrants gives the privileges that the account is to have at each level.
func (d *accountDraft) wantedGrants() (map[level]privilegeSet, error) {
	wanted := map[level]privilegeSet{}
	if !d.spec.ExclusiveGrants {
		maps.Copy(wanted, d.live.grants)
	}
	for i, g := range d.spec.Grants {
		at := g.level(d.catalog.letters)
		set, err := d.catalog.resolve(at, g.Privileges)
		if err != nil {
			return nil, modules.Fail(fmt.Sprintf("grants.%d.privileges", i), "%v", err)
		}
		// Other tools leave the _ of a name unescaped. The server heeds only the closest match, so an exact grant would hide such a one.
		loose := d.live.grants[level{database: d.catalog.letters.of(g.Database)}]
		wouldHide := g.Database != "" && g.Table == "" && wanted[at] == nil && !d.spec.ExclusiveGrants
		if wouldHide && len(set.without(loose...)) == 0 {
			continue
		}
		if wouldHide {
			set = set.with(loose...)
		}
		wanted[at] = wanted[at].with(set...)
	}
	return wanted, nil
}

// privileges adds the statements that grant, and then those that revoke, so that what stays is never missing for a moment.
func (d *accountDraft) privileges(ctx context.Context) error {
	wanted, err := d.wantedGrants()
	if err != nil {
		return err
	}
	for at := range d.live.grants {
		wanted[at] = wanted[at].with()
	}
	var revocations server.Step
	for _, at := range sortedLevels(wanted) {
		before := d.live.grants[at]
		added := wanted[at].without(before...)
		removed := before.without(wanted[at]...)
		if len(added)+len(removed) == 0 {
			continue
		}
		d.Note(d.prefix+"grants."+at.String(), strings.Join(d.catalog.abridge(at, before), ", "), strings.Join(d.catalog.abridge(at, wanted[at]), ", "))
		if len(added) > 0 {
			if err := d.requireTable(ctx, at, added); err != nil {
				return err
			}
			d.grants = append(d.grants, server.Statement{SQL: "GRANT " + strings.Join(added, ", ") + " ON " + at.sql() + " TO " + d.live.sql()})
		}
		if len(removed) > 0 {
			revocations = append(revocations, server.Statement{SQL: "REVOKE " + strings.Join(removed, ", ") + " ON " + at.sql() + " FROM " + d.live.sql()})
		}
	}
	if revocations != nil && d.isOwn() {
		return d.lockOut("exclusive_grants")
	}
	d.grants = append(d.grants, revocations...)
	return nil
}

// requireTable fails where GRANT would: on a table that does not exist, unless it lets the account create that.
func (d *accountDraft) requireTable(ctx context.Context, at level, added privilegeSet) error {
	if at.table == "" || slices.Contains(added, "CREATE") {
		return nil
	}
	tables, err := d.view.ask(ctx, "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = "+literal(at.database))
	if err != nil {
		return err
	}
	effect, _ := d.view.pending.Get(d.view.KeyOf("database", at.database))
	isThere := slices.ContainsFunc(tables, func(row []string) bool { return d.catalog.letters.of(row[0]) == at.table })
	if isThere && !effect.Gone {
		return nil
	}
	return modules.Lacks("grants", d.view.KeyOf("table", at.database, at.table), fmt.Sprintf("the table %q of the database %q", at.table, at.database))
}

// describeGrants gives an account's privileges as a spec declares them.
func (c *catalog) describeGrants(a *account) (grants []grant) {
	for _, at := range sortedLevels(a.grants) {
		g := grant{Privileges: c.abridge(at, a.grants[at])}
		name, isName := unescape(at.database)
		switch {
		case at.database == "":
			g.Global = true
		case at.table != "":
			g.Database = at.database
			g.Table = at.table
		case isName:
			g.Database = name
		default:
			g.Pattern = at.database
		}
		grants = append(grants, g)
	}
	return grants
}
