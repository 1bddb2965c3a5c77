// Package pip holds the pip kind, which manages Python packages.
package pip

import (
	"cmp"
	_ "embed"
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the pip kind. A prune only names a package, since pip would remove one that others need.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "pip",
			Schema:  schemas.Of("pip"),
			Aliases: []string{"pip.installed"},
			Prune:   modules.PruneNames,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct{ system *tool.System }

const systemPython = "/usr/bin/python3"

type spec struct {
	Name                textlist.List `json:"name"`
	Virtualenv          string        `json:"virtualenv,omitempty"`
	State               modules.State `json:"state,omitempty"`
	Version             string        `json:"version,omitempty"`
	Python              string        `json:"python,omitempty"`
	User                string        `json:"user,omitempty"`
	IndexURL            string        `json:"index_url,omitempty"`
	FindLinks           string        `json:"find_links,omitempty"`
	BreakSystemPackages bool          `json:"break_system_packages,omitzero"`
}

func (s *spec) python() string { return cmp.Or(s.Python, systemPython) }

// environmentKey has an effect if the virtual environment is still to be made.
func (s *spec) environmentKey() string { return "pip:in " + cmp.Or(s.Virtualenv, s.python()) }

// keyOf is the key of a package. Its effect holds the version, as far as that is known.
func (s *spec) keyOf(name string) string { return s.environmentKey() + " " + name }

func (s *spec) requirements() []requirement {
	all := make([]requirement, len(s.Name))
	for i, text := range s.Name {
		name, version, _ := strings.Cut(text, "==")
		all[i] = requirement{name: canonicalName(strings.TrimSpace(name)), version: cmp.Or(strings.TrimSpace(version), s.Version)}
	}
	return all
}

// step is carried out from top to bottom.
type step struct {
	// Folder is that of a new environment.
	Folder          fileplan.Step `json:"folder"`
	MakeEnvironment bool          `json:"make_environment,omitzero"`
	// Arguments are pip's.
	Arguments []string `json:"arguments"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

func check(it *item) modules.Checked {
	s := &it.Spec
	// What a package brings with it is not known, so the plans that read its folder afterwards are provisional.
	folder := fileplan.Key(cmp.Or(s.Virtualenv, "/usr/local"))
	c := modules.Checked{
		Absent:  s.State.Absent(),
		Barrier: modules.Host,
		Affects: &modules.Extent{Keys: []string{folder}, Complete: true},
		Reads:   []string{folder + "/lib"},
		Prefers: []string{"package:python3", "package:python3-pip", "package:python3-venv"},
	}
	checkRequirements(&c, s)
	switch {
	case s.Version != "" && (len(s.Name) > 1 || strings.Contains(strings.Join(s.Name, ""), "==")):
		c.Refuse("version", "`version` is for one plain name; pin several as NAME==VERSION")
	case s.Virtualenv == "/":
		c.Refuse("virtualenv", "an environment needs a folder of its own")
	case s.User != "" && s.Virtualenv == "" && !it.Waits("virtualenv"):
		c.Refuse("user", "a user's packages need a `virtualenv`")
	case s.FindLinks != "" && !path.IsAbs(s.FindLinks) && !strings.Contains(s.FindLinks, "://"):
		c.Refuse("find_links", "%q is neither an absolute path nor a URL", s.FindLinks)
	}
	if s.User != "" {
		c.Needs = []string{"user:" + s.User}
	}
	if s.Virtualenv != "" && !c.Absent {
		c.Provides = []string{folder + "/bin"}
		tool.PreferPath(&c, s.Virtualenv)
		tool.PreferPath(&c, path.Dir(s.Virtualenv))
	}
	if path.IsAbs(s.FindLinks) {
		c.Prefers = append(c.Prefers, fileplan.Key(path.Clean(s.FindLinks)+"/"))
	}
	return c
}

func checkRequirements(c *modules.Checked, s *spec) {
	var keys []string
	for i, r := range s.requirements() {
		switch {
		case !namePattern().MatchString(r.name):
			c.Refuse("name", "%q is neither NAME nor NAME==VERSION; ranges, extras, files and URLs take a `command`", s.Name[i])
		case r.version != "" && !versionPattern().MatchString(strings.ToLower(r.version)) && !seriesPattern().MatchString(r.version):
			c.Refuse("name", "%q is not a version, such as 2.31.0 or 2.*", r.version)
		case slices.Contains(keys, s.keyOf(r.name)):
			c.Refuse("name", "%s is listed twice", r.name)
		}
		keys = append(keys, s.keyOf(r.name))
	}
	if keys != nil {
		c.Object = keys[0]
		c.Claims = keys[1:]
		c.Also = keys[1:]
	}
}
