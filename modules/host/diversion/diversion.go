// Package diversion holds the diversion kind, which has dpkg keep a package's file under another name.
package diversion

import (
	"context"
	_ "embed"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the diversion kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "diversion",
			Schema:  schemas.Of("diversion"),
			Aliases: []string{"dpkg_divert", "community.general.dpkg_divert"},
			Prune:   modules.PruneDeletes,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct{ system *tool.System }

type spec struct {
	Path    string        `json:"path"`
	State   modules.State `json:"state,omitempty"`
	To      string        `json:"to,omitempty"`
	Package string        `json:"package,omitempty"`
	Rename  *bool         `json:"rename,omitzero"`
	Force   bool          `json:"force,omitzero"`
}

func (s *spec) renames() bool { return !tool.IsFalse(s.Rename) }

// step is carried out from top to bottom.
type step struct {
	// Clear removes what is in the way of the package's file.
	Clear    fileplan.Step `json:"clear"`
	Commands [][]string    `json:"commands"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

var packagePattern = tool.Pattern(`^(LOCAL|[a-z0-9][a-z0-9+.-]*)$`)

func check(it *item) modules.Checked {
	s := &it.Spec
	// As barriers, diversions take turns at dpkg's one list.
	c := modules.Checked{
		Object:  fileplan.DiversionKey(s.Path),
		Absent:  s.State.Absent(),
		Barrier: modules.Host,
		Affects: &modules.Extent{Complete: true},
		Reads:   []string{fileplan.Key(listPath), fileplan.Key(s.Path)},
	}
	switch {
	case !tool.OneLine(s.Path):
		c.Refuse("path", "the path must be one line")
	case !tool.OneLine(s.To):
		c.Refuse("to", "the path must be one line")
	case s.To == s.Path:
		c.Refuse("to", "a file cannot be diverted to itself")
	case s.Package != "" && !packagePattern().MatchString(s.Package):
		c.Refuse("package", "%q is neither the name of a package nor LOCAL", s.Package)
	}
	if c.Absent {
		// Links may give the path any other name.
		c.Surveys = fileplan.Key("/")
	} else {
		c.Provides = []string{fileplan.Key(s.over(Diversion{}).To)}
	}
	return c
}

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		s.WriteFiles(ctx, it.Step.Clear)
		for _, argv := range it.Step.Commands {
			s.Run(ctx, argv...)
		}
	})
}

// export describes the diversions of the named paths, or else those that no package has made.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	list, err := Read(ctx, k.system.View(env))
	if err != nil {
		return nil, err
	}
	paths := request.Names
	for _, d := range list {
		if len(request.Names) == 0 && d.Package == local {
			paths = append(paths, d.Path)
		}
	}
	return tool.ExportEach(request, paths, func(path string) (modules.Exported, error) {
		d := list.of(path)
		if d.Path == "" {
			return modules.Exported{Note: path + " is not diverted"}, nil
		}
		described := spec{Path: path, To: d.To, Package: d.Package}
		return modules.Exported{ID: idOf(path), Object: fileplan.DiversionKey(path), Spec: modules.JSON(described)}, nil
	})
}

var notInID = tool.Pattern(`[^\w]+`)

func idOf(path string) string { return "diverted" + notInID().ReplaceAllString(path, "-") }
