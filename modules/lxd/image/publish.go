package image

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// The properties in which a published image records what it was made from.
const (
	// originProperty is INSTANCE or INSTANCE/SNAPSHOT, and originIDProperty tells that from a later one of the name.
	originProperty   = "trueup.origin"
	originIDProperty = "trueup.origin_id"
	// publishedProperty is the time. It gives each image a fingerprint of its own, as a server refuses one that it has.
	publishedProperty = "trueup.published"
)

// Pause does some work while an instance is stopped, and then gives it its status back. It fails if the instance is up
// and may not stop.
type Pause func(ctx context.Context, client project.Client, name string, mayStop bool, work func() error) error

// origin is an instance or a snapshot, as far as publishing needs it.
type origin struct {
	Config    map[string]string `json:"config"`
	CreatedAt string            `json:"created_at"`
}

func (s *imageSpec) publishes() bool { return s.Source != nil && s.Source.Instance != "" }

func (s *imageSource) originName() string { return strings.TrimSuffix(s.Instance+"/"+s.Snapshot, "/") }

// readOrigin gives the instance or the snapshot as it is now, or nil.
func (s *imageSource) readOrigin(ctx context.Context, client project.Client) (*origin, error) {
	path := project.Instances.Path(s.Instance)
	if s.Snapshot != "" {
		path += "/snapshots/" + url.PathEscape(s.Snapshot)
	}
	found := &origin{}
	_, err := client.Get(ctx, path, found)
	if lxdconn.IsNotFound(err) {
		return nil, nil
	}
	return found, err
}

// idOf prefers an instance's UUID to the time of its creation, which changes when it moves. A snapshot has its instance's.
func (s *imageSource) idOf(o *origin) string {
	if s.Snapshot != "" {
		return o.CreatedAt
	}
	return cmp.Or(o.Config["volatile.uuid"], o.CreatedAt)
}

// checkPublication only prefers the instance, since the image outlives it.
func (s *imageSpec) checkPublication(client project.Client, checked *modules.Checked) {
	source := s.Source
	project.Instances.CheckName(checked, "source.instance", source.Instance)
	project.Snapshots.CheckName(checked, "source.snapshot", source.Snapshot)
	if len(s.Aliases) == 0 || s.Fingerprint != "" || s.autoUpdates() {
		checked.Refuse("source", "an image that is published from an instance needs `aliases`, and takes no `fingerprint` or `auto_update`")
	}
	instanceKey := client.Key(project.Instances, source.Instance)
	checked.Prefers = append(checked.Prefers, instanceKey)
	if source.Snapshot != "" {
		checked.Prefers = append(checked.Prefers, client.Key(project.Snapshots, source.originName()))
		return
	}
	// What the image holds depends on all that is done in the instance before it, and none of that may overlap it.
	checked.Scopes = []string{modules.Host, instanceKey}
	checked.Barrier = instanceKey
	checked.Affects = &modules.Extent{Complete: true}
	if source.AllowRestart {
		checked.Affects = client.RestartExtent(source.Instance)
	}
}

// planPublication gives the aliased image if that is the one, and otherwise plans a new one. Aliased may be nil.
func (d *imageDraft) planPublication(ctx context.Context, aliased *api.Image) (*api.Image, error) {
	source := d.spec.Source
	instance, err := d.client.Find(ctx, project.Instances, source.Instance)
	if err != nil {
		return nil, err
	}
	snapshotKey := d.client.Key(project.Snapshots, source.originName())
	isGone := instance == nil || d.client.WillRemove(snapshotKey)
	isNew := !isGone && (d.client.WillChange(snapshotKey) || (instance.ToBeCreated && source.Snapshot == ""))
	var live *origin
	if !isGone && !isNew && !instance.ToBeCreated {
		if instance.ToBeMoved {
			return nil, content.ErrUnknown
		}
		live, err = source.readOrigin(ctx, d.client)
		if err != nil {
			return nil, err
		}
	}
	reason := d.whyPublish(aliased, live, isNew)
	switch {
	case reason == "":
		return aliased, nil
	case instance == nil:
		return nil, d.client.Lacks("source.instance", project.Instances, source.Instance)
	case live == nil && !isNew:
		return nil, d.client.Lacks("source.snapshot", project.Snapshots, source.originName())
	}
	d.plan.Reason = reason
	if err := d.planPause(instance); err != nil {
		return nil, err
	}
	d.step.Publish = true
	d.showNewImage(aliased, "")
	return &api.Image{Type: instance.Type, Architecture: instance.Architecture, Properties: propertiesOf(instance.Config)}, nil
}

// whyPublish is empty if the aliased image stays. Live is nil if the origin is gone, or is still to be made.
func (d *imageDraft) whyPublish(aliased *api.Image, live *origin, isNew bool) string {
	source := d.spec.Source
	name := source.originName()
	switch {
	case aliased == nil || aliased.Properties[originProperty] != name:
		return "it is published from " + name
	case isNew || (live != nil && source.idOf(live) != aliased.Properties[originIDProperty]):
		return "it is published again, since " + name + " has been made anew"
	case len(d.client.Resource.Triggers) > 0:
		return "it is published again from " + name
	}
	return ""
}

// planPause fails unless an instance that is published itself is stopped, or may be.
func (d *imageDraft) planPause(instance *project.Object) error {
	source := d.spec.Source
	switch {
	case source.Snapshot != "" || instance.PowerState() == project.Stopped:
		return nil
	case instance.Ephemeral:
		return modules.Fail("source", "%s would have to stop, and the server deletes an ephemeral instance that stops; name a `snapshot`", source.Instance)
	case !source.AllowRestart:
		return modules.Fail("source", "the server cannot publish %s while it is %s; name a `snapshot`, or set `allow_restart: true` in the source",
			source.Instance, instance.PowerState())
	}
	d.plan.Reason = project.JoinNotes(d.plan.Reason, source.Instance+" will restart")
	return nil
}

// propertiesOf gives those of the image that an instance was made from.
func propertiesOf(config map[string]string) map[string]string {
	properties := map[string]string{}
	for key, value := range config {
		if name, ok := strings.CutPrefix(key, "image."); ok {
			properties[name] = value
		}
	}
	return properties
}

// publish makes the image, and gives its fingerprint.
func (s *imageSource) publish(ctx context.Context, client project.Client, pause Pause) (fingerprint string, err error) {
	live, err := s.readOrigin(ctx, client)
	if err != nil {
		return "", modules.Untouched(err)
	}
	if live == nil {
		return "", project.Stale(s.originName())
	}
	request := api.ImagesPost{Source: &api.ImagesPostSource{Type: "instance", Name: s.originName()}}
	request.Properties = propertiesOf(live.Config) // those that are sent take the place of all others
	request.Properties[originProperty] = s.originName()
	request.Properties[originIDProperty] = s.idOf(live)
	request.Properties[publishedProperty] = time.Now().UTC().Format(time.RFC3339Nano)
	send := func() (err error) {
		// The server cannot be told to stop, and the instance must not start while it is read.
		steady, cancel := lxdconn.Steady(ctx)
		defer cancel()
		progress.Report(ctx, "publishing")
		fingerprint, err = postImage(steady, client, request)
		return err
	}
	if s.Snapshot != "" {
		request.Source.Type = "snapshot"
		err = send()
	} else {
		err = pause(ctx, client, s.Instance, s.AllowRestart, send)
	}
	if err != nil {
		return "", fmt.Errorf("cannot publish %s: %w", s.originName(), err)
	}
	return fingerprint, nil
}

// postImage has the server make or fetch an image, and gives its fingerprint.
func postImage(ctx context.Context, client project.Client, request api.ImagesPost) (string, error) {
	server, err := client.Open(ctx)
	if err != nil {
		return "", err
	}
	op, err := server.Start(ctx, lxdconn.Request{Method: http.MethodPost, Path: project.Images.Collection, Body: request})
	if err != nil {
		return "", err
	}
	op, err = server.Wait(ctx, op)
	if err != nil {
		return "", err
	}
	fingerprint, _ := op.Metadata["fingerprint"].(string)
	return fingerprint, nil
}
