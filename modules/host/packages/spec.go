package packages

import (
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// keySpace starts the key of a package, whose effect holds a Package. A declared version is "package:NAME=VERSION".
const keySpace = "package:"

// RepositoriesKey is provided by a resource that is to come before all packages which are to be installed.
const RepositoriesKey = "repositories:"

type spec struct {
	Name        textlist.List     `json:"name"`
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
	return Options{
		Release:      s.Release,
		NoRecommends: tool.IsFalse(s.Recommends),
		NoStart:      s.NoStart,
	}
}

// optionalFields lists those that it sets of the fields which a manager may have no notion of.
func (s *spec) optionalFields() []string {
	var fields []string
	if s.Purge {
		fields = append(fields, "purge")
	}
	if s.Release != "" {
		fields = append(fields, "default_release")
	}
	if s.NoStart {
		fields = append(fields, "no_start")
	}
	return fields
}

func (s *spec) indexMaxAge() time.Duration {
	if s.IndexMaxAge == nil {
		return 24 * time.Hour
	}
	return time.Duration(*s.IndexMaxAge)
}

// step is the work of one resource.
type step struct {
	// Refresh is set if the rest cannot be decided until the index has been refreshed.
	Refresh bool     `json:"refresh,omitzero"`
	Targets []Target `json:"targets,omitempty"`
	// Operations is all that the plan has shown, the targets included.
	Operations []Operation `json:"moves,omitempty"`
	// Hold and Unhold are the packages to mark afterwards.
	Hold   []string `json:"hold,omitempty"`
	Unhold []string `json:"release,omitempty"`
	// Manual are the packages that must not be left marked as automatic.
	Manual []string `json:"manual,omitempty"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

func (k *kind) check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Absent: s.State.Absent(), Barrier: modules.Host, Surveys: keySpace}
	for i, name := range s.Name {
		for _, problem := range k.nameProblems(name) {
			c.Refuse("name", "%s", problem)
		}
		key := keySpace + name
		c.Prefers = append(c.Prefers, "debconf:for "+name)
		if i == 0 {
			c.Object = key
		} else {
			c.Claims = append(c.Claims, key)
			c.Also = append(c.Also, key)
		}
		if s.Version != "" {
			c.Spares = append(c.Spares, key+"="+s.Version)
		}
	}
	for _, manager := range k.managers {
		for _, path := range manager.SourcePaths() {
			c.Reads = append(c.Reads, modules.PathKey(path))
		}
	}
	if !c.Absent {
		c.Prefers = append(c.Prefers, RepositoriesKey)
	}
	stateDecidesVersion := c.Absent || s.latest()
	switch {
	case s.Version != "" && stateDecidesVersion:
		c.Refuse("version", "a version cannot go with `state: %s`", s.State)
	case tool.IsTrue(s.Hold) && stateDecidesVersion:
		c.Refuse("hold", "`hold: true` cannot go with `state: %s`", s.State)
	case s.Purge && !c.Absent:
		c.Refuse("purge", "`purge` needs `state: absent`")
	}
	return c
}

// nameProblems is empty if any manager takes a name, and otherwise gives the last one's objections, as the widest names are its.
// A check cannot know which manager the host has, so the plan asks that one again.
func (k *kind) nameProblems(name string) []string {
	takesName := func(manager Manager) bool { return manager.NameProblems(name) == nil }
	if slices.ContainsFunc(k.managers, takesName) {
		return nil
	}
	return k.managers[len(k.managers)-1].NameProblems(name)
}

// satisfies reports whether a version is one that a declared one allows: "1.2-3", "1.2*", ">= 1.2", or "" for any.
func satisfies(manager Manager, version, declared string) bool {
	least, isMinimum := strings.CutPrefix(declared, ">=")
	if isMinimum {
		return manager.Compare(version, strings.TrimSpace(least)) >= 0
	}
	version = manager.Abridge(version, declared)
	prefix, isPattern := strings.CutSuffix(declared, "*")
	if isPattern {
		return strings.HasPrefix(version, prefix)
	}
	return declared == "" || manager.Compare(version, declared) == 0
}

// hasAllowedVersion reports whether any installed version of a package satisfies a declared one.
func hasAllowedVersion(manager Manager, have Package, declared string) bool {
	return slices.ContainsFunc(have.Versions(), func(version string) bool { return satisfies(manager, version, declared) })
}

// groupByOptions splits a batch into the parts that one call of the manager can serve, keeping the order.
func groupByOptions[T any](all []T, optionsOf func(T) Options) [][]T {
	var groups [][]T
	positions := map[Options]int{}
	for _, member := range all {
		options := optionsOf(member)
		i, known := positions[options]
		if !known {
			i = len(groups)
			positions[options] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], member)
	}
	return groups
}
