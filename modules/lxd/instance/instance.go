// Package instance holds the kinds that manage an instance from outside: lxd.instance, lxd.snapshot, lxd.restart,
// lxd.restore and lxd.backup.
//
// Work of several steps, such as a rebuild or a move, first leaves records in the instance's own keys. So any later
// run, on any machine, can finish what one that was cut short has begun.
package instance

import (
	"cmp"
	"slices"

	"github.com/canonical/lxd/shared/osarch"
	"github.com/canonical/lxd/shared/validate"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type instanceSpec struct {
	project.Location
	project.Settings
	timeouts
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

// Kind makes lxd.instance.
func Kind(schemas *modules.Schemas) modules.Kind {
	return project.Definition[instanceSpec, instanceStep]{
		Info: modules.Info{
			Name:    project.Instances.Kind,
			Aliases: []string{"lxd_container", "lxd.container", "lxd_container.present", "lxd_container.running"},
			Actions: []string{"restart"},
			Prune:   modules.PruneNames,
		},
		Check:  checkInstance,
		Plan:   planInstance,
		Apply:  applyInstance,
		Export: exportInstances,
	}.Define(schemas)
}

// hasFormerPlace reports whether the instance may be found under another name or on another server.
func (s *instanceSpec) hasFormerPlace() bool { return s.RenamedFrom != "" || s.MovedFrom != "" }

// formerName is what the instance is called before a rename or a move.
func (s *instanceSpec) formerName() string { return cmp.Or(s.RenamedFrom, s.Name) }

// formerClient is where the instance is before a move.
func (s *instanceSpec) formerClient(client project.Client) project.Client {
	if s.MovedFrom == "" {
		return client
	}
	return client.Via(s.MovedFrom)
}

// applyTo gives a copy of an instance with all that the spec declares about its settings.
func (s *instanceSpec) applyTo(live *project.Object) *project.Object {
	want := s.ApplyTo(project.Instances, live)
	s.keepImageKeys(live, want)
	delete(want.Config, project.CopyingKey) // left on a copy that has been started by hand, it would pass to the next that is made
	if s.Ephemeral != nil {
		want.Ephemeral = *s.Ephemeral
	}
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

func checkInstanceName(checked *modules.Checked, field, name string) {
	if err := validate.IsHostname(name); err != nil {
		checked.Refuse(field, "%q cannot name an instance: %v", name, err)
	}
}

func checkInstance(client project.Client, spec *instanceSpec) modules.Checked {
	checked := modules.Checked{Object: client.Key(project.Instances, spec.Name), Absent: spec.State.Absent()}
	client.OrderRemovals(&checked, project.Instances)
	checkInstanceName(&checked, "name", spec.Name)
	if checked.Absent {
		return checked
	}
	project.Instances.CheckLength(&checked, "name", spec.Name, client.Project+"_")
	if spec.RenamedFrom != "" {
		checkInstanceName(&checked, "renamed_from", spec.RenamedFrom)
	}
	formerKey := spec.formerClient(client).Key(project.Instances, spec.formerName())
	if formerKey != checked.Object { // were the old name declared too, each run would make it anew
		checked.Claims = append(checked.Claims, formerKey)
		checked.Formerly = map[string]string{spec.formerClient(client).FilesKey(spec.formerName()): client.FilesKey(spec.Name)}
	}
	ephemeral := spec.Ephemeral != nil && *spec.Ephemeral
	if ephemeral && spec.Status == project.Stopped {
		checked.Refuse("status", "an ephemeral instance cannot be stopped: the server deletes it when it stops")
	}
	if spec.Architecture != "" && architectureName(spec.Architecture) == "" {
		checked.Refuse("architecture", "%q is no known architecture, such as x86_64 or aarch64", spec.Architecture)
	}
	spec.checkProfiles(client, &checked)
	if spec.MovedFrom != "" { // it brings devices that the spec need not name
		checked.Prefers = append(checked.Prefers,
			client.KeptKey(project.Pools), client.KeptKey(project.Networks), client.KeptKey(project.Volumes))
	}
	spec.Check(client, &checked)
	spec.checkSource(client, &checked)
	return checked
}

func (s *instanceSpec) checkProfiles(client project.Client, checked *modules.Checked) {
	if s.Profiles == nil { // it may have any
		checked.Prefers = append(checked.Prefers, client.KeptKey(project.Profiles))
	}
	for i, name := range s.Profiles {
		client.Need(checked, project.Profiles, name)
		if slices.Contains(s.Profiles[:i], name) {
			checked.Refuse("profiles", "the profile %s is listed twice", name)
		}
	}
}
