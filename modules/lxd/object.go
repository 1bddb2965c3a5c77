package lxd

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// objectSpec is any object that is a name with settings. Each schema allows its own of the fields.
type objectSpec struct {
	project.Location
	project.Settings
	partFields
	volumeOrigin
	Name   string        `json:"name,omitempty"`
	State  modules.State `json:"state,omitempty"`
	Type   string        `json:"type,omitempty"`
	Driver string        `json:"driver,omitempty"`
	Pool   string        `json:"pool,omitempty"`
	Target string        `json:"target,omitempty"`
}

// fullName is the name within its class, which for a volume is POOL/NAME.
func (s *objectSpec) fullName() string {
	parts := []string{s.Pool, s.Bucket, s.Network, s.Name}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
}

// objectKind is a kind whose objects are a name with settings, which LXD creates, writes and deletes all alike.
// Its functions add what is particular to the class, and each may be nil.
type objectKind struct {
	class *project.Class
	info  modules.Info
	// hasDefault is set if the object named default can never be removed.
	hasDefault bool

	// check adds to the check of a resource that is no removal.
	check func(client project.Client, spec *objectSpec, checked *modules.Checked)
	// find gives the live object, or nil, in place of a lookup by name.
	find func(ctx context.Context, d *objectDraft) (*project.Object, error)
	// planCreate completes the draft's wanted object, and fails if the server could not create it.
	planCreate func(ctx context.Context, d *objectDraft) error
	// planUpdate fails for changes to the draft's live object that the server would refuse.
	planUpdate func(ctx context.Context, d *objectDraft) error
	// notice gives news about a live object, whether or not that changes.
	notice func(spec *objectSpec, live *project.Object) string
	// export describes an object, in place of exportObject.
	export func(listed project.Listed) modules.Exported

	objectHooks
}

func (k objectKind) define() modules.Kind {
	info := k.info
	info.Name = k.class.Kind
	source := schemas
	if k.class.Extension != "" {
		source = objectSchemas
	}
	return project.Definition[objectSpec, objectStep]{
		Info:   info,
		Check:  k.checkObject,
		Plan:   k.planObject,
		Apply:  k.applyWhole,
		Export: k.exportObjects,
	}.Define(source)
}

func (k objectKind) checkObject(client project.Client, spec *objectSpec) modules.Checked {
	k.respellSpec(spec)
	checked := modules.Checked{Object: client.Key(k.class, spec.fullName()), Absent: spec.State.Absent()}
	client.OrderRemovals(&checked, k.class)
	k.class.CheckName(&checked, spec.nameField(), spec.Name)
	if spec.Target != "" { // each member of a cluster may hold one of the name
		checked.Provides = append(checked.Provides, checked.Object)
		checked.Object = client.Key(k.class, spec.fullName()+"@"+spec.Target)
	}
	k.checkRelatives(client, spec, &checked)
	if checked.Absent && k.hasDefault && spec.Name == "default" {
		checked.Refuse("state", "the default %s cannot be removed", k.class.Noun)
	} else if checked.Absent {
		return checked
	}
	if k.check != nil {
		k.check(client, spec, &checked)
	}
	spec.Check(client, &checked)
	return checked
}

func (k objectKind) exportObjects(ctx context.Context, client project.Client, names []string) ([]modules.Exported, error) {
	if k.describe != nil {
		return k.exportDescribed(ctx, client, names)
	}
	if k.export != nil {
		return client.ExportObjects(ctx, k.class, names, k.export)
	}
	return client.ExportObjects(ctx, k.class, names, func(listed project.Listed) modules.Exported {
		return exportObject(k.class, listed, objectSpec{Driver: listed.Object.Driver, Type: listed.Object.Type})
	})
}

// exportObject describes an object by a spec that has only the fields which are particular to its class.
func exportObject(class *project.Class, listed project.Listed, spec objectSpec) modules.Exported {
	exported := listed.Client.NewExported(class, listed.Name)
	spec.Location = listed.Client.Location()
	spec.Name = listed.Object.Name
	spec.Settings, exported.Private = project.Describe(class, listed.Object)
	exported.Spec = modules.JSON(spec)
	return exported
}
