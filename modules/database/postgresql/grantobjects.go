package postgresql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/database/server"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// selection is the objects that a grant means.
type selection struct {
	objects []*object
	// missing is the failure of the first thing that it names and that is not there. A removal does not mind.
	missing *modules.Failure
	// isUnsettled is set if pending work may add to the objects.
	isUnsettled bool
}

func findObjects(ctx context.Context, v *view, c *cluster, spec *grantSpec) (selection, error) {
	database := v.database(c, spec.Database)
	switch {
	case spec.grantee() != everyone && v.role(c, spec.Role) == nil:
		return selection{missing: v.lacksRole("role", spec.Role)}, nil
	case spec.CreatedBy != "" && v.role(c, spec.CreatedBy) == nil:
		return selection{missing: v.lacksRole("created_by", spec.CreatedBy)}, nil
	case database == nil:
		return selection{missing: v.lacksDatabase("database", spec.Database)}, nil
	case spec.objectType() == onDatabase:
		return selection{objects: []*object{{Type: onDatabase, Name: spec.Database, owned: database.owned}}}, nil
	}
	in, err := v.enter(ctx, spec.Database, spec.State)
	if err != nil {
		return selection{}, err
	}
	return in.findObjects(spec), nil
}

func (in *inside) findObjects(spec *grantSpec) selection {
	schema := in.schema(spec.schema())
	place := place{objectType: spec.Type, schema: spec.schema(), creator: spec.CreatedBy}
	there := in.live.index()[place]
	switch {
	case schema == nil:
		return selection{missing: in.lacksSchema(spec.schema()), isUnsettled: in.hasUnsettledObjects()}
	case spec.Type == onSchema:
		return selection{objects: []*object{{Type: onSchema, Name: spec.schema(), owned: schema.owned}}}
	case spec.CreatedBy != "" && there == nil:
		return selection{objects: []*object{{Type: spec.Type, Schema: spec.schema(), Creator: spec.CreatedBy}}}
	case spec.CreatedBy != "":
		return selection{objects: there}
	case len(spec.Objects) == 0:
		return selection{objects: there, isUnsettled: in.hasUnsettledObjects()}
	}
	var found selection
	for _, name := range spec.Objects {
		named := withName(there, name)
		if named == nil && found.missing == nil {
			what := fmt.Sprintf("the %s %q in the schema %q", spec.Type, name, spec.schema())
			found.missing = modules.Lacks("objects", in.KeyOf(spec.Type, in.name, spec.schema(), name), what)
			found.isUnsettled = in.hasUnsettledObjects()
		}
		found.objects = append(found.objects, named...)
	}
	slices.SortFunc(found.objects, bySignature)
	found.objects = slices.Compact(found.objects)
	return found
}

// place is where a grant looks for objects.
type place struct{ objectType, schema, creator string }

func (o *object) signature() string { return o.Name + o.Arguments }

func bySignature(a, b *object) int { return cmp.Compare(a.signature(), b.signature()) }

// index gives the objects of each place, sorted by signature.
func (c *contents) index() map[place][]*object {
	c.indexing.Do(func() {
		c.byPlace = map[place][]*object{}
		slices.SortStableFunc(c.Objects, bySignature)
		for _, o := range c.Objects {
			at := place{objectType: o.Type, schema: o.Schema, creator: o.Creator}
			c.byPlace[at] = append(c.byPlace[at], o)
		}
	})
	return c.byPlace
}

// withName picks the objects that have a name. A function's name alone means all its overloads.
func withName(sorted []*object, name string) (found []*object) {
	for _, o := range lists.WithPrefix(sorted, (*object).signature, name) {
		if o.Name == name || o.signature() == name {
			found = append(found, o)
		}
	}
	return found
}

// exportGrants describes what roles have on objects that are not their own, with one resource for the objects on which a role has the same.
func exportGrants(ctx context.Context, v *view, common server.Common, databases []string) ([]modules.Exported, error) {
	return v.exportEach(ctx, databases, func(in *inside) (all []modules.Exported) {
		merged := map[string]*grantSpec{}
		for _, o := range in.allObjects() {
			for _, spec := range grantsOn(o) {
				spec.Common = common
				spec.Database = in.name
				group := fmt.Sprint(spec.key(v.Server), spec.GrantOption != nil)
				merged[group] = cmp.Or(merged[group], &spec)
				if spec.isInSchema() && o.Creator == "" {
					merged[group].Objects = append(merged[group].Objects, o.signature())
				}
			}
		}
		for _, group := range lists.SortedKeys(merged) {
			spec := merged[group]
			names := append(spec.target(), strings.ToLower(strings.Join(spec.named(), "-")))
			if spec.GrantOption != nil {
				names = append(names, "grantable")
			}
			all = append(all, modules.Exported{ID: server.ID(names...), Object: spec.key(v.Server), Spec: modules.JSON(spec)})
		}
		return all
	})
}

// allObjects lists the database, its schemas and what they hold.
func (in *inside) allObjects() []*object {
	all := []*object{{Type: onDatabase, Name: in.name, owned: in.cluster.Databases[in.name].owned}}
	for _, name := range lists.SortedKeys(in.live.Schemas) {
		if !isBuiltInSchema(name) {
			all = append(all, &object{Type: onSchema, Name: name, owned: in.live.Schemas[name].owned})
		}
	}
	return append(all, in.live.Objects...)
}

// grantsOn describes the privileges on an object, without naming its database or itself. It leaves out that everyone may call a function.
func grantsOn(o *object) (specs []grantSpec) {
	var grantees []string
	for _, e := range o.ACL {
		isUsualCall := e.Grantee == everyone && o.Type == "function"
		isImplied := e.Grantee == o.Owner || isUsualCall
		if !isImplied || o.Creator != "" {
			grantees = lists.AppendNew(grantees, e.Grantee)
		}
	}
	for _, grantee := range grantees {
		h := o.heldBy(grantee)
		for _, option := range []*bool{nil, new(true)} {
			spec := grantSpec{Role: grantee, Type: o.Type, Schema: o.Schema, CreatedBy: o.Creator, GrantOption: option}
			if o.Type == onSchema {
				spec.Schema = o.Name
			}
			spec.Privileges = slices.DeleteFunc(lists.SortedKeys(h), func(name string) bool { return h[name] != (option != nil) })
			if len(spec.Privileges) > 0 {
				specs = append(specs, spec)
			}
		}
	}
	return specs
}
