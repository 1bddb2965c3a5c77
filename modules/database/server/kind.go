package server

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// Common holds the fields that every spec has. A spec embeds it.
type Common struct {
	Connection string        `json:"connection,omitempty"`
	State      modules.State `json:"state,omitempty"`
}

func (c Common) common() Common { return c }

// Spec is a struct that embeds Common.
type Spec interface{ common() Common }

// Kind is a kind of object on a database server. View is what one batch reads of one server: it must
// be safe for concurrent use, and read nothing until it is asked.
type Kind[S Spec, View any] struct {
	Info    modules.Info
	Product *Product
	// Check adds to what is known from the connection and the state.
	Check func(c *modules.Checked, s *Server, it *modules.Item[S, Step])
	// View gets all the specs that it will be asked about. For an export there are none, and nothing is pending.
	View   func(s *Server, pending *modules.Pending, specs []*S) View
	Plan   func(ctx context.Context, v View, it *modules.Item[S, Step]) (modules.Plan, error)
	Export func(ctx context.Context, v View, common Common, names []string) ([]modules.Exported, error)
}

// Define makes the kind.
func (k Kind[S, View]) Define() modules.Kind {
	return modules.Define(modules.Definition[S, Step]{Info: k.Info, Check: k.check, Plan: k.plan, Apply: k.apply, Export: k.export})
}

func (k Kind[S, View]) serverOf(it *modules.Item[S, Step]) (*Server, error) {
	return k.Product.Find(it.Connections, it.Spec.common().Connection)
}

func (k Kind[S, View]) check(it *modules.Item[S, Step]) modules.Checked {
	c := modules.Checked{Absent: it.Spec.common().State.Absent()}
	s, err := k.serverOf(it)
	if err != nil {
		c.Refuse("connection", "%v", err)
		return c
	}
	c.Prefers = s.prerequisites()
	k.Check(&c, s, it)
	return c
}

func (k Kind[S, View]) plan(ctx context.Context, b modules.Batch[S, Step]) []modules.Plan {
	specs := map[Server][]*S{}
	for _, it := range b.Items {
		s, err := k.serverOf(it)
		if err == nil {
			specs[*s] = append(specs[*s], &it.Spec)
		}
	}
	views := map[Server]View{}
	for s := range specs {
		views[s] = k.View(&s, b.Pending, specs[s])
	}
	return b.PlanEach(ctx, func(ctx context.Context, it *modules.Item[S, Step]) (modules.Plan, error) {
		s, err := k.serverOf(it)
		if err != nil {
			return modules.Plan{}, err
		}
		for _, path := range s.files() {
			if _, isPending := b.Pending.Get(modules.PathKey(path)); isPending {
				return modules.Plan{Action: modules.Deferred, Reason: "its connection needs " + path + ", which is still to be written"}, nil
			}
		}
		return k.Plan(ctx, views[*s], it)
	})
}

func (k Kind[S, View]) apply(ctx context.Context, b modules.Batch[S, Step]) []modules.Result {
	var r runner
	defer r.close()
	b.Jobs = 1
	return b.ApplyEach(ctx, func(ctx context.Context, it *modules.Item[S, Step]) (modules.Outputs, error) {
		s, err := k.serverOf(it)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		return nil, r.run(ctx, s, it.Step)
	})
}

func (k Kind[S, View]) export(ctx context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	s, err := k.Product.Find(request.Connections, request.Connection)
	if err != nil {
		return nil, err
	}
	return k.Export(ctx, k.View(s, nil, nil), Common{Connection: request.Connection}, request.Names)
}

// Select gives the names that an export asks for. If it asks for none, that is all but those that come with the server.
func Select[T any](what string, live map[string]T, names []string, isBuiltIn func(name string) bool) ([]string, error) {
	for _, name := range names {
		if _, exists := live[name]; !exists {
			return nil, fmt.Errorf("there is no %s %q", what, name)
		}
	}
	if len(names) > 0 {
		return names, nil
	}
	var all []string
	for _, name := range lists.SortedKeys(live) {
		if !isBuiltIn(name) {
			all = append(all, name)
		}
	}
	return all, nil
}

// ID makes the id of an exported resource from some names.
func ID(names ...string) string {
	mend := func(r rune) rune {
		isPlain := strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.", r)
		if isPlain {
			return r
		}
		return '_'
	}
	joined := strings.Join(names, "-")
	id := strings.Map(mend, joined)
	if id == joined {
		return id
	}
	// Names that differ only in what was replaced must not share an id.
	return fmt.Sprintf("%s-%08x", id, crc32.ChecksumIEEE([]byte(joined)))
}

// Surveyed gives the declared keys that a resource surveys, each less its first parts, and only those that are to be present.
func Surveyed(r *modules.Resource, lastParts int) map[string]bool {
	present := map[string]bool{}
	for _, declared := range r.Declared {
		parts := strings.Split(declared.Key, "/")
		if !declared.Absent {
			present[strings.Join(parts[len(parts)-lastParts:], "/")] = true
		}
	}
	return present
}
