package lxd

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// This file has what objectKind does for classes whose objects are renamed, are parts of others, or take more than one
// request to write.

// partFields are the fields of an objectSpec that only those classes have.
type partFields struct {
	RenamedFrom   string       `json:"renamed_from,omitempty"`
	Network       string       `json:"network,omitempty"`
	Bucket        string       `json:"bucket,omitempty"`
	ListenAddress string       `json:"listen_address,omitempty"`
	Records       []recordSpec `json:"records,omitzero"`
}

// objectHooks are further functions of an objectKind. Each may be nil.
type objectHooks struct {
	// respell gives a spec's values the spelling that the server stores, and fills in their defaults.
	respell func(spec *objectSpec)
	// checkAny adds to the check of any resource, a removal too.
	checkAny func(client project.Client, spec *objectSpec, checked *modules.Checked)
	// users words what would still use the live object, in place of what the server says of that.
	users func(ctx context.Context, d *objectDraft) ([]string, error)
	// planDelete adds to the plan of a removal that nothing stands in the way of so far.
	planDelete func(ctx context.Context, d *objectDraft) error
	// planMore adds to the plan of an object that is to be there, whether or not that changes.
	planMore func(ctx context.Context, d *objectDraft) error
	// describe adds to the spec of an export.
	describe func(ctx context.Context, listed project.Listed, spec *objectSpec, exported *modules.Exported) error
}

// sideWrite is a request beside the one that writes the object itself.
type sideWrite struct {
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Body   *project.Object `json:"body,omitzero"`
	// Edit is the change that a PUT makes.
	Edit *project.Edit `json:"edit,omitzero"`
	// Shared is set if another resource may be doing the same, or removing the object.
	Shared bool `json:"shared,omitzero"`
}

func (w sideWrite) send(ctx context.Context, client project.Client) error {
	switch w.Method {
	case http.MethodDelete:
		return client.Do(ctx, w.Method, w.Path, nil)
	case http.MethodPut:
		err := w.Edit.Write(ctx, client, w.Path)
		if w.Shared && lxdconn.IsNotFound(err) {
			return nil
		}
		return err
	}
	err := client.Do(ctx, w.Method, w.Path, w.Body)
	if err == nil || !w.Shared {
		return err
	}
	_, missing := client.Get(ctx, w.Path+"/"+w.Body.Name, &project.Object{})
	if missing != nil {
		return err
	}
	return nil
}

func sendAll(ctx context.Context, client project.Client, writes []sideWrite) error {
	for _, w := range writes {
		if err := w.send(ctx, client); err != nil {
			return err
		}
	}
	return nil
}

// applyWhole is applyObject between the step's other requests.
func (k objectKind) applyWhole(ctx context.Context, client project.Client, spec *objectSpec, step *objectStep) (modules.Outputs, error) {
	k.respellSpec(spec)
	if k.class.Global {
		client = client.InDefault()
	}
	turn := k.turn(client)
	turn.Lock()
	defer turn.Unlock()
	if err := sendAll(ctx, client, step.First); err != nil {
		return nil, err
	}
	if err := k.applyObject(ctx, client, spec, step); err != nil {
		return nil, err
	}
	return nil, sendAll(ctx, client, step.Then)
}

func (k objectKind) respellSpec(spec *objectSpec) {
	if k.respell != nil {
		k.respell(spec)
	}
}

// nameField is the field of a spec that holds the object's own name.
func (s *objectSpec) nameField() string {
	if s.ListenAddress != "" {
		return "listen_address"
	}
	return "name"
}

// checkRelatives orders a part after its parent, and keeps a former name from being declared too.
func (k objectKind) checkRelatives(client project.Client, spec *objectSpec, checked *modules.Checked) {
	if k.checkAny != nil {
		k.checkAny(client, spec, checked)
	}
	if k.class.Parent != nil {
		project.Networks.CheckName(checked, "network", spec.Network)
		project.Pools.CheckName(checked, "pool", spec.Pool)
		project.Buckets.CheckName(checked, "bucket", spec.Bucket)
		parent, _ := project.SplitPart(spec.fullName())
		client.Need(checked, k.class.Parent, parent)
	}
	if spec.RenamedFrom != "" && spec.RenamedFrom != spec.Name && !checked.Absent {
		k.class.CheckName(checked, "renamed_from", spec.RenamedFrom)
		checked.Claims = append(checked.Claims, client.Key(k.class, spec.RenamedFrom))
	}
}

// findPart finds an object that is a part of another.
func findPart(ctx context.Context, d *objectDraft) (*project.Object, error) {
	return d.client.FindListedOnMember(ctx, d.kind.class, d.spec.fullName(), d.spec.Target)
}

// requireParent gives the object of which the draft's is a part, and notes the member that is to get the requests.
func (d *objectDraft) requireParent(ctx context.Context, field string) (*project.Object, error) {
	class := d.kind.class
	name, _ := project.SplitPart(d.spec.fullName())
	parent, err := d.client.FindOnMember(ctx, class.Parent, name, d.spec.Target)
	if err != nil {
		return nil, err
	}
	if parent == nil || class.Parent.IsHostInterface(parent) {
		return nil, d.client.Lacks(field, class.Parent, name)
	}
	if !class.Fits(parent) {
		return nil, modules.Fail(field, "the network %s is of the type %s, and a %s needs one of the type %s",
			name, parent.Type, class.Noun, strings.Join(class.ParentTypes, " or "))
	}
	if d.live != nil {
		return parent, nil
	}
	d.step.Member = d.spec.Target
	d.want.Location = d.spec.Target
	return parent, d.client.RequireTarget(ctx, d.spec.Target)
}

// planRename gives the object that has the former name, if there is one, as the live one.
func (d *objectDraft) planRename(ctx context.Context) error {
	class := d.kind.class
	formerName := d.spec.RenamedFrom
	if formerName == "" || formerName == d.spec.Name {
		return nil
	}
	former, err := d.client.Find(ctx, class, formerName)
	if former == nil {
		return err
	}
	if d.live != nil {
		return modules.Fail("renamed_from", "the %ss %s and %s both exist; remove one, or leave `renamed_from` out", class.Noun, formerName, d.spec.Name)
	}
	isDefault := d.kind.hasDefault && formerName == "default"
	if former.Builtin || isDefault {
		return modules.Fail("renamed_from", "the %s %s is built in, and cannot be renamed", class.Noun, formerName)
	}
	users, err := usersOf(ctx, d.client, class, formerName, former)
	if err != nil {
		return err
	}
	if users != nil {
		return modules.Fail("renamed_from", "the server cannot rename the %s %s while it is used by %s; leave `renamed_from` out, and declare %[2]s absent",
			class.Noun, formerName, strings.Join(users, ", "))
	}
	renamed := *former
	renamed.Name = d.spec.Name
	d.live = &renamed
	d.show(modules.Changed("name", formerName, d.spec.Name))
	d.step.First = append(d.step.First, sideWrite{Method: http.MethodPost, Path: class.Path(formerName), Body: &project.Object{Name: d.spec.Name}})
	formerKey := d.client.Key(class, formerName)
	d.plan.Renames = map[string]string{formerKey: d.key()}
	d.sideEffects = append(d.sideEffects, project.Gone(formerKey))
	return nil
}

// finish completes a plan that has not failed.
func (d *objectDraft) finish(ctx context.Context) error {
	if d.kind.planMore != nil && !d.spec.State.Absent() {
		if err := d.kind.planMore(ctx, d); err != nil {
			return err
		}
	}
	d.plan.Effects = append(d.plan.Effects, d.sideEffects...)
	return nil
}

// users words what would still use the live object once pending work is done.
func (d *objectDraft) users(ctx context.Context) ([]string, error) {
	if d.kind.users != nil {
		return d.kind.users(ctx, d)
	}
	return usersOf(ctx, d.client, d.kind.class, d.spec.fullName(), d.live)
}

// exportDescribed is exportObjects for a kind that has a describe function. That leaves an object out by giving a note.
func (k objectKind) exportDescribed(ctx context.Context, client project.Client, names []string) ([]modules.Exported, error) {
	var failed error
	all, err := client.ExportObjects(ctx, k.class, names, func(listed project.Listed) modules.Exported {
		exported := listed.Client.NewExported(k.class, listed.Name)
		spec := objectSpec{Location: listed.Client.Location(), Name: listed.Object.Name, Target: listed.Object.Member()}
		spec.Settings, exported.Private = project.Describe(k.class, listed.Object)
		if len(spec.Config) == 0 {
			spec.Config = nil
		}
		failed = errors.Join(failed, k.describe(ctx, listed, &spec, &exported))
		if exported.Note != "" {
			return modules.Exported{Note: exported.Note}
		}
		if spec.Target != "" {
			exported.ID += "-" + spec.Target
			exported.Object = listed.Client.MemberKey(k.class, listed.Name, spec.Target)
		}
		exported.Spec = modules.JSON(spec)
		return exported
	})
	return all, errors.Join(err, failed)
}
