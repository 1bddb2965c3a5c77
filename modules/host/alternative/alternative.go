// Package alternative holds the alternative kind, which chooses what stands behind a common name such as editor.
package alternative

import (
	"cmp"
	"context"
	_ "embed"
	"path"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the alternative kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "alternative",
			Schema:  schemas.Of("alternative"),
			Aliases: []string{"alternatives", "alternatives.install", "alternatives.set"},
			Prune:   modules.PruneDeletes,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct{ system *tool.System }

// keySpace starts the key of a group, whose effect holds the group. That of a choice adds its path.
const keySpace = "alternative:"

const linksDir = "/etc/alternatives/"

// The states beside absent.
const (
	selected modules.State = "selected"
	auto     modules.State = "auto"
	present  modules.State = "present"
)

type spec struct {
	Name      string        `json:"name"`
	Path      string        `json:"path,omitempty"`
	State     modules.State `json:"state,omitempty"`
	Link      string        `json:"link,omitempty"`
	Priority  *int          `json:"priority,omitzero"`
	Followers []follower    `json:"followers,omitzero"`
}

func (s *spec) selects() bool { return s.State == "" || s.State == selected }

func (s *spec) key() string { return strings.TrimSpace(keySpace + s.Name + " " + s.Path) }

// follower is a secondary link of one choice.
type follower struct {
	Name string `json:"name"`
	Link string `json:"link"`
	Path string `json:"path"`
}

type step struct {
	Commands [][]string `json:"commands"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

var namePattern = tool.Pattern(`^[^-./\s\x00-\x1f][^/\s\x00-\x1f]*$`)

func check(it *item) modules.Checked {
	s := &it.Spec
	// As barriers, the choices of one group take turns.
	c := modules.Checked{
		Object:  s.key(),
		Absent:  s.State.Absent(),
		Barrier: modules.Host,
		Affects: &modules.Extent{Complete: true},
		Reads:   []string{fileplan.Key(linksDir + s.Name)},
	}
	checkLink(&c, "", follower{Name: s.Name, Link: s.Link, Path: s.Path})
	for _, f := range s.Followers {
		if !it.Waits("followers") {
			checkLink(&c, "followers", f)
		}
	}
	describesChoice := s.State != auto || s.Link != "" || s.Priority != nil || s.Followers != nil
	if s.Path == "" && describesChoice {
		c.Refuse("name", `"path" is required`)
	}
	// One resource decides what a group leads to.
	decides := s.selects() || s.State == auto
	if decides && s.Path != "" {
		c.Claims = []string{keySpace + s.Name}
	}
	return c
}

// checkLink checks the group's own link, or one in a field, and orders it after the paths that it needs.
func checkLink(c *modules.Checked, field string, f follower) {
	if !namePattern().MatchString(f.Name) {
		c.Refuse(cmp.Or(field, "name"), "%q is not the name of an alternative, such as editor", f.Name)
	}
	for _, given := range [][2]string{{"path", f.Path}, {"link", f.Link}} {
		isPlain := path.IsAbs(given[1]) && path.Clean(given[1]) == given[1] && tool.OneLine(given[1])
		if given[1] != "" && !isPlain {
			c.Refuse(cmp.Or(field, given[0]), "%q is not a plain absolute path", given[1])
			return
		}
	}
	if f.Path != "" {
		tool.PreferPath(c, f.Path)
	}
	if f.Link != "" {
		tool.PreferPath(c, path.Dir(f.Link))
	}
	if f.Link != "" && f.Link == f.Path {
		c.Refuse(cmp.Or(field, "link"), "the link cannot be the path that it leads to")
	}
}

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		for _, argv := range it.Step.Commands {
			s.Run(ctx, argv...)
		}
	})
}

// export describes the named groups, or else those in which a choice has been selected.
func (k kind) export(_ context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	db := findDatabase(k.system)
	names := request.Names
	if len(names) == 0 {
		names = db.manualGroups(view)
	}
	return tool.ExportEach(request, names, func(name string) (modules.Exported, error) {
		unknown := modules.Exported{Note: "the alternative " + name + " does not exist, or its links are not in order"}
		if !namePattern().MatchString(name) {
			return unknown, nil
		}
		g, err := db.read(view, name)
		if err != nil {
			return unknown, err
		}
		it := &item{Resource: &modules.Resource{}, Spec: spec{Name: name, State: auto}}
		current := g.choice(g.Current)
		if g.Manual && current != nil {
			it.Spec = spec{Name: name, Path: current.Path, Link: g.Link, Priority: &current.Priority, Followers: current.Followers}
		}
		if check(it).Problems != nil || !tool.IsSettled(db.plan(view, it)) {
			return unknown, nil
		}
		return modules.Exported{ID: name, Object: it.Spec.key(), Spec: modules.JSON(it.Spec)}, nil
	})
}
