package postgresql

import (
	"context"
	"encoding/json/v2"
	"fmt"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
)

// view is a server as it will be once the pending work is done. It reads the cluster once, and each database once.
type view struct {
	*server.Server
	pending *modules.Pending
	// readsHashes and moreContents say what the kind needs beyond what every kind does.
	readsHashes  bool
	moreContents func(database string) string

	clusters parallel.Memo[*cluster]
	contents parallel.Memo[*contents]
}

func plainView[S any](s *server.Server, pending *modules.Pending, _ []*S) *view {
	return &view{Server: s, pending: pending}
}

func (v *view) cluster(ctx context.Context) (*cluster, error) {
	return v.clusters.Get(ctx, "", func() (*cluster, error) {
		session, err := connect(ctx, v.Server, "")
		if err != nil {
			return nil, err
		}
		defer session.Close()
		c, err := query[*cluster](ctx, session, clusterSQL())
		if err == nil && v.readsHashes && c.ShowsHashes {
			c.hashes, err = query[map[string]string](ctx, session, hashesSQL)
		}
		return c, err
	})
}

// overlay gives an object as the pending effect on a key leaves it, or else as it is. It is nil if there is none.
func overlay[T any](v *view, key string, live *T) *T {
	effect, isPending := v.pending.Get(key)
	if !isPending {
		return live
	}
	if effect.Gone {
		return nil
	}
	after := new(T)
	if err := json.Unmarshal(effect.Value, after); err != nil {
		panic(err) // only this package writes its keys
	}
	return after
}

func effectOf[T any](key string, after T) modules.Effect {
	return modules.Effect{Key: key, Value: modules.JSON(after)}
}

// marker is an effect that only tells later plans of pending work. It is not Gone, which would count as deleting an object.
func marker(key string) modules.Effect { return effectOf(key, true) }

func (v *view) role(c *cluster, name string) *role {
	return overlay(v, v.KeyOf("role", name), c.Roles[name])
}

func (v *view) database(c *cluster, name string) *database {
	return overlay(v, v.KeyOf("database", name), c.Databases[name])
}

// requireRole fails unless a role will be there. An empty name asks for none.
func (v *view) requireRole(c *cluster, field, name string) error {
	if name == "" || v.role(c, name) != nil {
		return nil
	}
	return v.lacksRole(field, name)
}

func (v *view) lacksRole(field, name string) *modules.Failure {
	return modules.Lacks(field, v.KeyOf("role", name), fmt.Sprintf("the role %q", name))
}

func (v *view) lacksDatabase(field, name string) *modules.Failure {
	return modules.Lacks(field, v.KeyOf("database", name), fmt.Sprintf("the database %q", name))
}

// inside is one database of a view.
type inside struct {
	*view
	cluster *cluster
	name    string
	live    *contents
	// lineage ends with the database. If that is still to be made, the templates that it will be a copy of come first.
	lineage []string
}

// enter reads a database. If there is none, it gives nil for a removal, and otherwise fails.
func (v *view) enter(ctx context.Context, name string, state modules.State) (*inside, error) {
	c, err := v.cluster(ctx)
	if err != nil {
		return nil, err
	}
	d := v.database(c, name)
	if d == nil && state.Absent() {
		return nil, nil
	}
	if d == nil {
		return nil, v.lacksDatabase("database", name)
	}
	in := &inside{view: v, cluster: c, name: name, lineage: []string{name}}
	for d != nil && d.CopyOf != "" {
		in.lineage = append([]string{d.CopyOf}, in.lineage...)
		d = v.database(c, d.CopyOf)
	}
	origin := in.lineage[0]
	in.live, err = v.contents.Get(ctx, name, func() (*contents, error) { return v.readContents(ctx, c, origin, name) })
	return in, err
}

// readContents reads what the kind needs of a database from its origin: itself, or the template that it will be a copy of.
func (v *view) readContents(ctx context.Context, c *cluster, origin, name string) (*contents, error) {
	more := ""
	if v.moreContents != nil {
		more = v.moreContents(name)
	}
	sql := contentsSQL(more)
	if origin != pristineTemplate {
		return queryOnce[*contents](ctx, v.Server, origin, sql)
	}
	// No session may enter it, but it is the same on every server. Only the offers have to be read, which any database can tell.
	home, err := queryOnce[*contents](ctx, v.Server, "", sql)
	if err != nil {
		return nil, err
	}
	system := home.Schemas["pg_catalog"]
	both := []string{"CREATE", "USAGE"}
	public := newOwned("pg_database_owner", both, []string{"USAGE"})
	if c.Version < 150000 {
		public = newOwned(system.Owner, both, both)
	}
	return &contents{
		Schemas:    map[string]*schema{"pg_catalog": system, "public": {owned: public}},
		Extensions: map[string]*extension{"plpgsql": {Version: "1.0", Schema: "pg_catalog"}},
		Offers:     home.Offers,
	}, nil
}

func (in *inside) schema(name string) *schema {
	found := in.live.Schemas[name]
	for _, database := range in.lineage {
		found = overlay(in.view, in.KeyOf("schema", database, name), found)
	}
	return found
}

func (in *inside) extension(name string) *extension {
	found := in.live.Extensions[name]
	for _, database := range in.lineage {
		found = overlay(in.view, in.KeyOf("extension", database, name), found)
	}
	return found
}

func (in *inside) requireSchema(name string) error {
	if in.schema(name) != nil {
		return nil
	}
	return in.lacksSchema(name)
}

func (in *inside) lacksSchema(name string) *modules.Failure {
	return modules.Lacks("schema", in.KeyOf("schema", in.name, name), fmt.Sprintf("the schema %q of the database %q", name, in.name))
}

// exportEach describes objects of the databases that are named, or else of all that are not templates.
func (v *view) exportEach(ctx context.Context, names []string, describe func(*inside) []modules.Exported) ([]modules.Exported, error) {
	c, err := v.cluster(ctx)
	if err != nil {
		return nil, err
	}
	isLeftOut := func(name string) bool { return c.Databases[name].IsTemplate || !c.Databases[name].Connectable }
	names, err = server.Select("database", c.Databases, names, isLeftOut)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	for _, name := range names {
		in, err := v.enter(ctx, name, "")
		if err != nil {
			return nil, err
		}
		all = append(all, describe(in)...)
	}
	return all, nil
}
