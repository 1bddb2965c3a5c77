package lxd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/osarch"
	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
)

const (
	running = "running"
	stopped = "stopped"
	frozen  = "frozen"

	container      = "container"
	virtualMachine = "virtual-machine"
)

type instanceSpec struct {
	where
	settings
	patience
	Name         string        `json:"name"`
	State        modules.State `json:"state,omitempty"`
	Image        string        `json:"image,omitempty"`
	Source       *source       `json:"source,omitzero"`
	Type         string        `json:"type,omitempty"`
	Architecture string        `json:"architecture,omitempty"`
	Ephemeral    *bool         `json:"ephemeral,omitzero"`
	Profiles     []string      `json:"profiles,omitzero"`
	Status       string        `json:"status,omitempty"`
	RenamedFrom  string        `json:"renamed_from,omitempty"`
	MovedFrom    string        `json:"moved_from,omitempty"`
	AllowRestart bool          `json:"allow_restart,omitzero"`
	Target       string        `json:"target,omitempty"`
	Rebuild      bool          `json:"rebuild,omitzero"`
}

func instanceKind() kind[instanceSpec, instanceStep] {
	return kind[instanceSpec, instanceStep]{
		name: instances.kind, prune: modules.PruneNames, actions: []string{"restart"},
		check: checkInstance, plan: planInstance, apply: applyInstance, export: exportInstances,
	}
}

func statusOf(o *object) string {
	if o.Status == "Ready" {
		return running
	}
	return strings.ToLower(o.Status)
}

// formerName is what the instance is called before a rename or a move.
func (s *instanceSpec) formerName() string { return cmp.Or(s.RenamedFrom, s.Name) }

// onto gives a copy of an instance with all that the spec declares about its settings.
func (s *instanceSpec) onto(live *object) *object {
	want := s.settings.onto(instances, live)
	want.Ephemeral = *cmp.Or(s.Ephemeral, &live.Ephemeral)
	if s.Profiles != nil {
		want.Profiles = s.Profiles
	}
	want.Architecture = cmp.Or(architectureName(s.Architecture), live.Architecture)
	return want
}

// architectureName is LXD's spelling of an architecture, or empty for one that it does not know.
func architectureName(alias string) string {
	id, err := osarch.ArchitectureId(alias)
	if err != nil {
		return ""
	}
	name, _ := osarch.ArchitectureName(id) // every id has one
	return name
}

func checkInstanceName(c *modules.Checked, field, name string) {
	if err := validate.IsHostname(name); err != nil {
		c.Refuse(field, "%q cannot name an instance: %v", name, err)
	}
}

func checkInstance(at site, spec *instanceSpec) modules.Checked {
	c := modules.Checked{Object: at.key(instances, spec.Name), Absent: spec.State.Absent()}
	instances.order(at, &c)
	if checkInstanceName(&c, "name", spec.Name); c.Absent {
		return c
	}
	instances.checkStored(&c, "name", spec.Name, at.project+"_")
	if spec.RenamedFrom != "" {
		checkInstanceName(&c, "renamed_from", spec.RenamedFrom)
	}
	// Were the old name declared too, each run would make it anew.
	origin := at.through(cmp.Or(spec.MovedFrom, at.connection))
	if former := origin.key(instances, spec.formerName()); former != c.Object {
		c.Claims = append(c.Claims, former)
	}
	if spec.Ephemeral != nil && *spec.Ephemeral && spec.Status == stopped {
		c.Refuse("status", "an ephemeral instance cannot be stopped: LXD deletes it when it stops")
	}
	if spec.Architecture != "" && architectureName(spec.Architecture) == "" {
		c.Refuse("architecture", "%q is no architecture that LXD knows, such as x86_64 or aarch64", spec.Architecture)
	}
	for i, name := range spec.Profiles {
		if at.need(&c, profiles, name); slices.Contains(spec.Profiles[:i], name) {
			c.Refuse("profiles", "the profile %s is listed twice", name)
		}
	}
	if spec.Profiles == nil {
		c.Prefers = append(c.Prefers, profiles.kept(at))
	}
	if spec.MovedFrom != "" { // it brings devices that the spec need not name
		c.Prefers = append(c.Prefers, pools.kept(at), networks.kept(at), volumes.kept(at))
	}
	spec.check(at, &c)
	spec.checkSource(at, &c)
	return c
}
