// Package files holds the kinds for this host's files: file, directory, symlink, archive, and those that edit a file.
package files

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Family lists the kinds.
func Family() modules.Family {
	return modules.Family{
		Name:   "files",
		Paths:  hostPaths{},
		Undoer: undoer{define("restore", checkRestore, planRestore, nil)},
		Kinds: []modules.Kind{
			define("file", checkFile, planFile, exportFile),
			define("directory", checkDirectory, planDirectory, exportDirectory),
			define("symlink", checkSymlink, planSymlink, exportSymlink),
			defineEdit("line", checkLine, exportLines),
			defineEdit("block", checkBlock, exportBlocks),
			defineEdit("replace", checkReplace, nil),
			defineEdit("settings", checkSettings, exportSettings),
			define("archive", checkArchive, planArchive, nil),
		},
	}
}

// aliases are the kinds' names in Ansible and Salt.
var aliases = map[string][]string{
	"file":     {"copy", "template", "get_url", "assemble", "file.managed"},
	"line":     {"lineinfile"},
	"block":    {"blockinfile"},
	"archive":  {"unarchive"},
	"replace":  {"file.replace"},
	"settings": {"ini_file", "ini.options_present", "file.keyvalue"},
}

type item[Spec any] = modules.Item[Spec, fileplan.Step]

type batch[Spec any] = modules.Batch[Spec, fileplan.Step]

// exporter describes what is at a path that exists.
type exporter func(ctx context.Context, d *fileplan.Draft, path string) ([]modules.Exported, error)

func define[Spec any](
	name string, check func(*item[Spec]) modules.Checked,
	plan func(context.Context, *fileplan.Draft, *item[Spec]) error, export exporter,
) modules.Kind {
	planEach := func(ctx context.Context, batch batch[Spec]) []modules.Plan {
		return fileplan.PlanEach(ctx, batch, plan)
	}
	return defineBatched(name, check, planEach, export)
}

func defineEdit[Spec any, Edit editor[Spec]](name string, check func(*item[Spec]) modules.Checked, export exporter) modules.Kind {
	return defineBatched(name, check, planEdits[Spec, Edit], export)
}

func defineBatched[Spec any](
	name string, check func(*item[Spec]) modules.Checked,
	plan func(context.Context, batch[Spec]) []modules.Plan, export exporter,
) modules.Kind {
	d := modules.Definition[Spec, fileplan.Step]{
		Info:  modules.Info{Name: name, Schema: schemas.Of(name), Aliases: aliases[name]},
		Check: check,
		Plan:  plan,
		Apply: fileplan.ApplyEach[Spec],
	}
	if name == "file" || name == "directory" || name == "symlink" {
		d.Info.Prune = modules.PruneDeletes
	}
	if export != nil {
		d.Export = export.paths
	}
	return modules.Define(d)
}

func (export exporter) paths(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	if len(request.Names) == 0 {
		return nil, modules.ErrNoNames
	}
	var all []modules.Exported
	_, err := fileplan.New(env).Draft(&fileplan.Step{}, func(d *fileplan.Draft) error {
		for _, name := range request.Names {
			path, err := filepath.Abs(name)
			if err != nil {
				return err
			}
			node, err := hostfs.Lstat(path)
			if err != nil || node == nil {
				return errors.Join(err, fmt.Errorf("there is nothing to export at %s", path))
			}
			exported, err := export(ctx, d, path)
			if err != nil {
				return err
			}
			all = append(all, exported...)
		}
		return nil
	})
	return all, err
}

// location is the fields that every kind of the family has.
type location struct {
	Path  string        `json:"path"`
	State modules.State `json:"state,omitempty"`
	// IfExists has the resource do nothing where the path is missing. A symlink and an archive lack it.
	IfExists bool `json:"if_exists,omitzero"`
}

func (l location) check(access fileplan.Access) modules.Checked {
	c := modules.Checked{Object: fileplan.Key(l.Path), Absent: l.State.Absent()}
	c.Prefers = []string{fileplan.DiversionKey(l.Path)}
	if !c.Absent {
		c.Needs = access.Needs()
	}
	if l.Path == "/" {
		c.Refuse("path", "the path is /, which is never managed")
	}
	return c
}

// needsNothing reports whether the resource is content with a path that is missing.
func (l location) needsNothing() bool { return l.State.Absent() || l.IfExists }

func exported[Spec any](id, path string, spec Spec) modules.Exported {
	return modules.Exported{ID: id, Object: fileplan.Key(path), Spec: modules.JSON(spec)}
}
