// Package pip holds the pip kind, which manages Python packages.
package pip

import (
	"cmp"
	_ "embed"
	"path"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/library"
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
	Name                textlist.List `json:"name,omitzero"`
	Requirements        string        `json:"requirements,omitempty"`
	Constraints         string        `json:"constraints,omitempty"`
	Virtualenv          string        `json:"virtualenv,omitempty"`
	State               modules.State `json:"state,omitempty"`
	Version             string        `json:"version,omitempty"`
	Python              string        `json:"python,omitempty"`
	User                string        `json:"user,omitempty"`
	IndexURL            string        `json:"index_url,omitempty"`
	FindLinks           string        `json:"find_links,omitempty"`
	TrustedHosts        []string      `json:"trusted_hosts,omitempty"`
	SystemSitePackages  bool          `json:"system_site_packages,omitzero"`
	BreakSystemPackages bool          `json:"break_system_packages,omitzero"`
}

func (s *spec) python() string { return cmp.Or(s.Python, systemPython) }

// pipsPython is the interpreter that runs pip.
func (s *spec) pipsPython() string {
	if s.Virtualenv != "" {
		return s.Virtualenv + "/bin/python"
	}
	return s.python()
}

// isUsersOwn reports whether the packages go into a user's home.
func (s *spec) isUsersOwn() bool { return s.User != "" && s.Virtualenv == "" }

// options are those of pip's install.
func (s *spec) options() []string {
	var options []string
	if s.State == latest {
		options = append(options, "--upgrade")
	}
	if s.Constraints != "" {
		options = append(options, "--constraint", s.Constraints)
	}
	return options
}

// environmentKey has an effect if the virtual environment is still to be made.
func (s *spec) environmentKey() string {
	if s.isUsersOwn() {
		return "pip:of " + s.User + " in " + s.python()
	}
	return "pip:in " + cmp.Or(s.Virtualenv, s.python())
}

// keyOf is the key of a package. Its effect holds the versions that are asked for.
func (s *spec) keyOf(name string) string { return s.environmentKey() + " " + name }

// named gives the packages of `name`.
func (s *spec) named() ([]requirement, error) {
	suffix := s.Version
	if suffix != "" && strings.IndexAny(suffix, operatorCharacters) != 0 {
		suffix = "==" + suffix
	}
	var all []requirement
	for _, text := range s.Name {
		r, err := parseRequirement(text + suffix)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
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
	if s.isUsersOwn() {
		folder = fileplan.Key(library.UsualHome(s.User) + "/.local")
	}
	c := modules.Checked{
		Absent:  s.State.Absent(),
		Barrier: modules.Host,
		Affects: &modules.Extent{Keys: []string{folder}, Complete: !s.isUsersOwn()},
		Reads:   []string{folder + "/lib"},
		Prefers: []string{"package:python3", "package:python3-pip", "package:python3-venv"},
	}
	isOnePlainName := len(s.Name) == 1 && !strings.ContainsAny(s.Name[0], operatorCharacters)
	if s.Version != "" && !isOnePlainName {
		c.Refuse("version", "`version` is for one plain name; pin several as NAME==VERSION")
		return c
	}
	checkRequirements(&c, s)
	switch {
	case s.Name == nil && s.Requirements == "":
		c.Refuse("name", `"name" or "requirements" is required`)
	case s.Virtualenv == "/":
		c.Refuse("virtualenv", "an environment needs a folder of its own")
	case s.SystemSitePackages && s.Virtualenv == "":
		c.Refuse("system_site_packages", "`system_site_packages` goes with `virtualenv`")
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
	if s.Constraints != "" {
		c.Reads = append(c.Reads, fileplan.Key(s.Constraints))
		tool.PreferPath(c, s.Constraints)
	}
	if s.Requirements != "" {
		c.Object = s.keyOf("from " + s.Requirements)
		c.Reads = append(c.Reads, fileplan.Key(s.Requirements))
		tool.PreferPath(c, s.Requirements)
		return
	}
	named, err := s.named()
	if err != nil {
		c.Refuse("name", "%v", err)
	}
	var names []string
	for _, r := range named {
		names = append(names, r.name)
	}
	library.Claim(c, s.keyOf, names)
}
