package packages

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

type spec struct {
	Name        tool.List         `json:"name"`
	State       modules.State     `json:"state,omitempty"`
	Version     string            `json:"version,omitempty"`
	Hold        *bool             `json:"hold,omitzero"`
	Purge       bool              `json:"purge,omitzero"`
	Recommends  *bool             `json:"recommends,omitzero"`
	Release     string            `json:"default_release,omitempty"`
	NoStart     bool              `json:"no_start,omitzero"`
	IndexMaxAge *modules.Duration `json:"index_max_age,omitzero"`
}

func (s *spec) latest() bool { return s.State == "latest" }

func (s *spec) options() Options {
	return Options{Release: s.Release, NoRecommends: s.Recommends != nil && !*s.Recommends, NoStart: s.NoStart}
}

type step struct {
	// Refresh is set if the rest cannot be decided until the index has been refreshed.
	Refresh bool     `json:"refresh,omitzero"`
	Targets []Target `json:"targets,omitempty"`
	// Moves is all that the plan has shown, the targets included.
	Moves []Move `json:"moves,omitempty"`
	// Hold and Release are the packages to mark afterwards.
	Hold    []string `json:"hold,omitempty"`
	Release []string `json:"release,omitempty"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

// space starts the key of a package, whose effect holds a Package. A declared version is "package:NAME=VERSION".
const space = "package:"

// foreignSpace lists, as "NAME ARCH", the foreign packages with an effect. Their own keys have a second colon, so are no children of space.
const foreignSpace = "foreign-package:"

type kind struct{ Manager }

// Kind is the package kind, on top of a manager.
func Kind(manager Manager) modules.Kind {
	k := kind{manager}
	return modules.Define(modules.Definition[spec, step]{
		Info:  modules.Info{Name: "package", Schema: schemas.Of("package"), Aliases: []string{"apt", "pkg", "pkg.installed"}, Batches: true},
		Check: check, Plan: k.plan, Apply: k.apply, Export: k.export,
	})
}

// maxName is the length of the longest name of a file. dpkg names files after each package.
const maxName = 255

// A name that ends in "-" would ask apt for a removal.
var namePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9-]*[a-z0-9])?$`)
})

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Absent: s.State.Absent(), Barrier: modules.Host, Surveys: space}
	for i, name := range s.Name {
		if !namePattern().MatchString(name) {
			c.Refuse("name", "%q is not the name of a package; a version goes in `version`, and several names in a list", name)
		}
		if len(name) > maxName {
			c.Refuse("name", "the name %.20s… has %d bytes, and a package's has up to %d", name, len(name), maxName)
		}
		if i == 0 {
			c.Object = space + name
		} else {
			c.Claims, c.Also = append(c.Claims, space+name), append(c.Also, space+name)
		}
		if s.Version != "" {
			c.Spares = append(c.Spares, space+name+"="+s.Version)
		}
	}
	held := s.Hold != nil && *s.Hold
	switch {
	case s.Version != "" && (c.Absent || s.latest()):
		c.Refuse("version", "a version cannot go with `state: %s`", s.State)
	case held && (c.Absent || s.latest()):
		c.Refuse("hold", "`hold: true` cannot go with `state: %s`", s.State)
	case s.Purge && !c.Absent:
		c.Refuse("purge", "`purge` needs `state: absent`")
	}
	return c
}

// matches reports whether a version is one that a declared one allows: "1.2-3", "1.2*" or ">= 1.2".
func (k kind) matches(version, declared string) bool {
	if least, ok := strings.CutPrefix(declared, ">="); ok {
		return k.Compare(version, strings.TrimSpace(least)) >= 0
	}
	if prefix, ok := strings.CutSuffix(declared, "*"); ok {
		return strings.HasPrefix(version, prefix)
	}
	return declared == "" || k.Compare(version, declared) == 0
}

// canonical is a name as the inventory spells it.
func (inv *Inventory) canonical(name string) string {
	return strings.TrimSuffix(strings.TrimSuffix(name, ":all"), ":"+inv.Arch)
}

// providers lists, by virtual name, the installed packages that provide it.
func (inv *Inventory) providers() map[string][]string {
	all := map[string][]string{}
	for name, p := range inv.Packages {
		for _, virtual := range p.Provides {
			if p.present() {
				all[virtual] = append(all[virtual], name)
			}
		}
	}
	return all
}

func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	inv, err := k.Installed(ctx)
	names := request.Names
	if err == nil && len(names) == 0 {
		names, err = k.Chosen(ctx, env)
		names = slices.DeleteFunc(names, func(name string) bool { return !inv.Packages[name].present() })
	}
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	for _, name := range names {
		p := inv.Packages[inv.canonical(name)]
		if !p.present() {
			return nil, fmt.Errorf("the package %s is not installed", name)
		}
		s := spec{Name: tool.List{name}}
		if p.Held {
			s.Version, s.Hold = p.Version, new(true)
		}
		all = append(all, modules.Exported{ID: name, Object: space + name, Spec: modules.JSON(s)})
	}
	return all, nil
}
