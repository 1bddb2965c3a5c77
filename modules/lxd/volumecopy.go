package lxd

import (
	"cmp"
	"context"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// volumeOrigin is the fields of a spec that make a new volume a copy.
type volumeOrigin struct {
	Source    *volumeSource `json:"source,omitzero"`
	MovedFrom string        `json:"moved_from,omitempty"`
}

// volumeSource names an original. What it leaves out is as the copy has it.
type volumeSource struct {
	Copy       string `json:"copy"`
	Pool       string `json:"pool,omitempty"`
	Target     string `json:"target,omitempty"`
	Connection string `json:"connection,omitempty"`
	Project    string `json:"project,omitempty"`
}

// original is the volume that a spec copies.
type original struct {
	client project.Client
	// name is POOL/NAME, and field the one of the spec that says so.
	name   string
	field  string
	member string
}

// original is nil for a volume that starts out empty.
func (s *objectSpec) original(client project.Client) *original {
	switch {
	case s.MovedFrom != "":
		return &original{client: client.Via(s.MovedFrom), name: s.fullName(), field: "moved_from"}
	case s.Source == nil || client.Resource.Waits("source"):
		return nil
	}
	return &original{
		client: client.Beside(project.Location{Connection: s.Source.Connection, Project: s.Source.Project}),
		name:   cmp.Or(s.Source.Pool, s.Pool) + "/" + s.Source.Copy,
		field:  "source",
		member: s.Source.Target,
	}
}

// checkOriginal only prefers the original, since a copy outlives it.
func checkOriginal(client project.Client, spec *objectSpec, checked *modules.Checked) {
	from := spec.original(client)
	if from == nil {
		return
	}
	key := from.client.Key(project.Volumes, from.name)
	isItself := key == client.Key(project.Volumes, spec.fullName()) && from.member == spec.Target
	if !isItself {
		checked.Prefers = append(checked.Prefers, key)
	}
	if spec.Source == nil { // `moved_from` may stay in a file after its server has gone from this host
		return
	}
	project.Volumes.CheckName(checked, "source.copy", spec.Source.Copy)
	if isItself {
		checked.Refuse("source", "the volume %s would be a copy of itself; name another volume, project or connection", spec.fullName())
	}
}

// withoutUnfinishedCopy takes a copy that was cut short for no volume, so that it is made again.
func withoutUnfinishedCopy(d *objectDraft, live *project.Object) (*project.Object, error) {
	if live == nil || live.Config[project.CopyingKey] == "" || d.spec.State.Absent() {
		return live, nil
	}
	if d.spec.original(d.client) == nil || len(live.UsedBy) > 0 {
		return nil, modules.Fail("", "the volume %s is a copy that was cut short; remove it, or if it is whole unset its %s",
			d.spec.fullName(), project.CopyingKey)
	}
	d.step.Copy = &project.VolumeCopy{Resumes: true}
	return nil, nil
}

// planVolumeCopy gives a new volume the settings of its original, below the declared ones.
func planVolumeCopy(ctx context.Context, d *objectDraft, from *original) error {
	found, err := from.require(ctx)
	if err != nil {
		return err
	}
	if d.spec.Type != "" && d.spec.Type != found.ContentType {
		return modules.Fail("type", "the volume %s holds a %s, and so does its copy; leave `type` out", from.name, found.ContentType)
	}
	sameServer, err := d.client.IsSameServer(ctx, from.client)
	if err != nil {
		return err
	}
	d.want = d.spec.ApplyTo(project.Volumes, &project.Object{
		Name:        d.spec.Name,
		Type:        "custom",
		ContentType: found.ContentType,
		Description: found.Description,
		Config:      project.Without(found.Config, project.IsRecord),
	})
	d.plan.Changes = []modules.Change{modules.Added("name", d.spec.Name), modules.Added("source", from.client.Qualify(from.name))}
	d.show(project.Diff(&project.Object{}, d.want)...)
	d.step.Copy = &project.VolumeCopy{
		From:    project.VolumePlace{Location: from.client.Location(), Name: from.name, Member: found.Member()},
		To:      project.VolumePlace{Location: d.client.Location(), Name: d.spec.fullName(), Member: d.spec.Target},
		Relayed: !sameServer || found.Member() != "", // older clusters cannot copy between members by themselves
		Resumes: d.step.Copy != nil,
	}
	if d.step.Copy.Resumes {
		d.plan.Reason = "an earlier run did not finish this copy, which begins again"
	}
	if d.spec.MovedFrom == "" {
		d.plan.Reason = project.JoinNotes(d.plan.Reason, noteUsers(found))
		return nil
	}
	d.plan.Reason = project.JoinNotes(d.plan.Reason, "it is brought up to date when an instance moves with it; the original stays")
	d.want.Config[project.FollowsKey], err = from.client.VolumeIdentity(ctx, from.name)
	return err
}

// require gives the original as pending work would leave it.
func (o *original) require(ctx context.Context) (*project.Object, error) {
	owner, err := o.client.Owner(ctx, project.Volumes)
	if err != nil {
		return nil, err
	}
	if owner.WillChange(owner.Key(project.Volumes, o.name)) {
		return o.client.Require(ctx, o.field, project.Volumes, o.name)
	}
	found, err := o.client.FindVolume(ctx, o.name, o.member)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, o.client.Lacks(o.field, project.Volumes, o.name)
	case found.Config[project.CopyingKey] != "":
		return nil, modules.Fail(o.field, "the volume %s is itself a copy that was cut short; finish that first", o.name)
	}
	return found, nil
}

func noteUsers(volume *project.Object) string {
	users := volume.UsersAmong(project.Instances)
	if users == nil {
		return ""
	}
	return "the original is attached to " + strings.Join(users, ", ") + ", and what is written meanwhile may be missing from the copy"
}
