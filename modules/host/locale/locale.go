// Package locale holds the locale kind, which generates locales and chooses the system's own.
package locale

import (
	"context"
	_ "embed"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the locale kind. A prune only names a locale, since a database that was made with one cannot start without it.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "locale",
			Schema:  schemas.Of("locale"),
			Aliases: []string{"locale_gen"},
			Prune:   modules.PruneNames,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct{ system *tool.System }

// keySpace starts the key of a locale, by its normal name. It has an effect if it is to be generated or deleted.
const keySpace = "locale:"

type spec struct {
	Name    string        `json:"name"`
	State   modules.State `json:"state,omitempty"`
	Default bool          `json:"default,omitzero"`
}

type step struct {
	Generate *recipe `json:"generate,omitzero"`
	// Delete lists names of the archive.
	Delete []string      `json:"delete,omitempty"`
	Files  fileplan.Step `json:"files"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

func check(it *item) modules.Checked {
	s := &it.Spec
	// Locales share their files, so as barriers they take turns. What follows, such as a database's package, finds them there.
	c := modules.Checked{
		Object:  keySpace + normal(s.Name),
		Absent:  s.State.Absent(),
		Barrier: modules.Host,
		Affects: &modules.Extent{Complete: true},
	}
	switch {
	case !namePattern().MatchString(s.Name):
		c.Refuse("name", "%q is not the name of a locale, such as en_US.UTF-8", s.Name)
		return c
	case s.Default && c.Absent:
		c.Refuse("default", "the default locale cannot be absent")
	}
	for _, name := range []string{"locales", "locales-all", "glibc-locale-source", "glibc-all-langpacks", langpackOf(s.Name)} {
		c.Prefers = append(c.Prefers, "package:"+name)
	}
	c.Prefers = append(c.Prefers, fileplan.Key(listFile))
	if s.Default {
		c.Claims = []string{keySpace + "of the system"}
		c.Prefers = append(c.Prefers, fileplan.Key(debianSettings), fileplan.Key(systemdSettings))
	}
	return c
}

// apply generates a locale before it lists it or makes it the default, and deletes one last.
func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		if it.Step.Generate != nil {
			s.Do(func() error { return k.generate(ctx, *it.Step.Generate) })
		}
		s.WriteFiles(ctx, it.Step.Files)
		if it.Step.Delete != nil {
			s.Run(ctx, append([]string{"localedef", "--delete-from-archive"}, it.Step.Delete...)...)
		}
	})
}

// generate does for one locale what locale-gen does for all. That script would hide a failure.
func (k kind) generate(ctx context.Context, r recipe) error {
	const aliases = "/usr/share/locale/locale.alias"
	argv := []string{"localedef", "-c", "-i", sourceOf(r.Name), "-f", r.Charset}
	if k.system.IsFile(aliases) {
		argv = append(argv, "-A", aliases)
	}
	result, err := k.system.Try(ctx, proc.Command{Argv: append(argv, r.Name), Env: []string{"I18NPATH=" + localDir}})
	// With mere warnings it exits with 1, and has written the locale.
	if err != nil || result.ExitCode == 0 {
		return err
	}
	archived, err := readArchive(k.system)
	if err == nil && !archived[normal(r.Name)] {
		return tool.Refused("localedef", result)
	}
	return err
}

// export describes the named locales, or else the default and those that /etc/locale.gen lists.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	installed, err := readInventory(ctx, view)
	if err != nil {
		return nil, err
	}
	names := request.Names
	if len(names) == 0 {
		names = installed.chosen()
	}
	return tool.ExportEach(request, names, func(name string) (modules.Exported, error) {
		isDefault := slices.ContainsFunc(installed.settings, func(s settings) bool { return normal(s.lang()) == normal(name) })
		for _, s := range []spec{{Name: name, Default: isDefault}, {Name: name}} {
			it := &item{Resource: &modules.Resource{}, Spec: s}
			plan, err := view.Outline(it.Resource, func(o *tool.Outline) error { return decide(ctx, o, installed, it) })
			if namePattern().MatchString(name) && tool.IsSettled(plan, err) {
				return modules.Exported{ID: name, Object: keySpace + normal(name), Spec: modules.JSON(s)}, nil
			}
		}
		return modules.Exported{Note: "the locale " + name + " is not generated, or not listed in " + listFile}, nil
	})
}
