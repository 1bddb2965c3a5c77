package instance

import (
	"context"
	"fmt"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// remoteOriginal is an instance or a snapshot on another server, which is copied through this process.
type remoteOriginal struct {
	Location project.Location `json:"location"`
	// Name is INSTANCE or INSTANCE/SNAPSHOT.
	Name string `json:"name"`
	// Records are those of its keys that describe its image.
	Records project.Keys `json:"records"`
}

// holder gives the project that holds the original of a copy.
func (s *source) holder(client project.Client) project.Client {
	return client.Beside(project.Location{Connection: s.Connection, Project: s.Project})
}

func (d *instanceDraft) resolveCopy(ctx context.Context, s *source) (resolvedSource, error) {
	holder := s.holder(d.client)
	original, err := findOriginal(ctx, holder, "source.copy", s.Copy)
	if err != nil {
		return resolvedSource{}, err
	}
	original = adopted(ctx, holder, d.client, original)
	resolved := resolvedSource{
		request: api.InstanceSource{Type: api.SourceTypeCopy, Source: s.Copy, InstanceOnly: true},
		base: &project.Object{
			Type:         original.Type,
			Architecture: original.Architecture,
			Profiles:     original.Profiles,
			Config:       project.Without(original.Config, project.IsRecord),
			Devices:      original.Devices,
		},
	}
	inheritApplication(resolved.base, original)
	sameServer, err := d.client.IsSameServer(ctx, holder)
	if err != nil {
		return resolvedSource{}, err
	}
	if sameServer {
		resolved.request.Project = holder.Project
		return resolved, nil
	}
	isOther := func(key string) bool { return !project.HasPrefix(key, "image.", baseImageKey) }
	resolved.remote = &remoteOriginal{Location: holder.Location(), Name: s.Copy, Records: project.Without(original.Config, isOther)}
	resolved.request = api.InstanceSource{Type: api.SourceTypeMigration, Mode: "push", InstanceOnly: true, BaseImage: original.Config[baseImageKey]}
	resolved.reason = "it is copied through this machine"
	return resolved, nil
}

// findOriginal gives an instance, or an INSTANCE/SNAPSHOT, that a field names. A snapshot that is still to be taken will be
// as its instance is.
func findOriginal(ctx context.Context, client project.Client, field, name string) (*project.Object, error) {
	instanceName, snapshotName, isSnapshot := strings.Cut(name, "/")
	original, err := client.Require(ctx, field, project.Instances, instanceName)
	if err != nil || !isSnapshot {
		return original, err
	}
	key := client.Key(project.Snapshots, name)
	if client.WillRemove(key) {
		return nil, client.Lacks(field, project.Snapshots, name)
	}
	if client.WillChange(key) {
		return original, nil
	}
	snapshot := &project.Object{Type: original.Type}
	_, err = client.Get(ctx, snapshotPath(instanceName, snapshotName), snapshot)
	if lxdconn.IsNotFound(err) {
		return nil, client.Lacks(field, project.Snapshots, name)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the snapshot %s: %w", name, err)
	}
	return snapshot, nil
}

// copyTo makes the instance of a request. That carries a mark until its settings are corrected.
func (o *remoteOriginal) copyTo(ctx context.Context, client project.Client, member string, request api.InstancesPost) error {
	request.Config = o.Records.ApplyTo(request.Config)
	request.Config[project.CopyingKey] = "true"
	instanceName, snapshotName, isSnapshot := strings.Cut(o.Name, "/")
	sender := project.TransferEnd{
		Client: client.Via(o.Location.Connection).In(o.Location.Project),
		Name:   o.Name,
		Path:   project.Instances.Path(instanceName),
		Body:   api.InstancePost{Migration: true, InstanceOnly: true},
	}
	if isSnapshot {
		sender.Path = snapshotPath(instanceName, snapshotName)
		sender.Body = api.InstanceSnapshotPost{Name: instanceName + "/" + snapshotName, Migration: true}
	}
	return project.Transfer{Sender: sender, Receiver: receiverOf(client, member, request)}.Run(ctx)
}

// isUnfinishedCopy reports whether an instance may be only a part of its original, and holds nothing else. It may be nil.
func isUnfinishedCopy(o *project.Object) bool {
	return o != nil && o.Config[project.CopyingKey] != "" && !hasArrived(o)
}

// planCopyAgain replaces a copy that was cut short.
func (d *instanceDraft) planCopyAgain(ctx context.Context) error {
	copies := d.spec.Source != nil && d.spec.Source.Copy != ""
	if !copies && !d.waits("source") {
		return modules.Fail("", "%s is a copy that was cut short; declare its `source` as it was, or `state: absent`", d.spec.Name)
	}
	d.step.DiscardCopy = true
	d.explain("an earlier run did not finish this copy, which begins again")
	return d.planNew(ctx)
}

// discardUnfinishedCopy deletes what a copy that was cut short has left, unless the server has done so.
func (h *handle) discardUnfinishedCopy(ctx context.Context) error {
	if err := h.finishOperations(ctx); err != nil {
		return err
	}
	left, err := h.read(ctx)
	if left == nil {
		return err
	}
	if !isUnfinishedCopy(left) {
		return project.Stale(h.name)
	}
	return h.discard(ctx)
}
