package project

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

const (
	// CopyingKey marks a copy of an instance or a volume from its creation until it is known to be whole.
	CopyingKey = RecordPrefix + "copying"
	// FollowsKey marks a volume that has `moved_from`, until an instance has moved with it. It holds the original's server,
	// project and name.
	FollowsKey = RecordPrefix + "follows"
)

// ownerKeys say by which ids a volume's files are stored, so they must go wherever the files go.
var ownerKeys = []string{"volatile.idmap.last", "volatile.idmap.next"}

// VolumePlace says where a volume is.
type VolumePlace struct {
	Location Location `json:"location"`
	// Name is POOL/NAME.
	Name   string `json:"name"`
	Member string `json:"member,omitempty"`
}

func (p VolumePlace) client(c Client) Client {
	return c.Via(p.Location.Connection).In(p.Location.Project)
}

// Path is where the volume is, below /1.0.
func (p VolumePlace) Path() string { return OnMember(Volumes.Path(p.Name), p.Member) }

// VolumeCopy is the copying of a custom volume with its snapshots.
type VolumeCopy struct {
	From VolumePlace `json:"from"`
	To   VolumePlace `json:"to"`
	// Relayed is set if the data flows through this process.
	Relayed bool `json:"relayed,omitzero"`
	// Resumes is set if an earlier run has left an unfinished copy.
	Resumes bool `json:"resumes,omitzero"`
	// Whole is set if Refresh must make the copy anew, since the server could take a changed file for an unchanged one.
	Whole bool `json:"whole,omitzero"`
}

// VolumeIdentity names a volume for FollowsKey, the same through any connection.
func (c Client) VolumeIdentity(ctx context.Context, name string) (string, error) {
	info, err := c.Info(ctx)
	if err != nil {
		return "", err
	}
	return ShortFingerprint(info.Environment.CertificateFingerprint) + "/" + c.Project + "/" + name, nil
}

// AttachedVolumes lists, sorted, the custom volumes that some devices name.
func AttachedVolumes(devices Devices) []string {
	names := map[string]bool{}
	for _, device := range devices {
		for _, r := range referencesOf(device) {
			if r.class == Volumes {
				names[r.name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// Create makes the copy, with the settings of want.
func (v *VolumeCopy) Create(ctx context.Context, client Client, want *Object) error {
	to := v.To.client(client)
	if v.Resumes {
		if err := v.discardUnfinished(ctx, to); err != nil {
			return err
		}
	}
	owners, err := v.readOwners(ctx, client)
	if err != nil {
		return err
	}
	marked := *want
	marked.Config = owners.ApplyTo(want.Config)
	marked.Config[CopyingKey] = "true"
	if err := v.send(ctx, client, &marked, false); err != nil {
		return err
	}
	ctx, cancel := lxdconn.Steady(ctx)
	defer cancel()
	return to.SetKeys(ctx, v.To.Path(), Keys{CopyingKey: ""})
}

// Refresh brings a copy up to date. If it is cut short, it can be done again.
func (v *VolumeCopy) Refresh(ctx context.Context, client Client) error {
	to := v.To.client(client)
	if err := to.FinishOperations(ctx, Volumes, v.To.Name); err != nil {
		return err
	}
	copied := &Object{}
	if _, err := to.Get(ctx, v.To.Path(), copied); err != nil {
		return err
	}
	if copied.Config[FollowsKey] == "" || len(copied.UsersAmong(Instances)) > 0 {
		return fmt.Errorf("the volume %s has come into use on the new server since the plan", v.To.Name)
	}
	if v.Whole {
		if err := to.Do(ctx, http.MethodDelete, v.To.Path(), nil); err != nil {
			return fmt.Errorf("cannot replace the earlier copy of the volume %s: %w", v.To.Name, err)
		}
		return v.Create(ctx, client, copied)
	}
	owners, err := v.readOwners(ctx, client)
	if err != nil {
		return err
	}
	if err := v.send(ctx, client, copied, true); err != nil {
		return err
	}
	return to.SetKeys(ctx, v.To.Path(), owners)
}

// UsersAmong names the objects of a class that use this one.
func (o *Object) UsersAmong(class *Class) []string {
	var names []string
	for _, address := range o.UsedBy {
		path, _, _ := strings.Cut(address, "?")
		if name, ok := strings.CutPrefix(path, "/1.0/"+class.Collection+"/"); ok {
			names = append(names, name)
		}
	}
	return names
}

// SetKeys sets or removes some keys of the object at a path, and leaves the others.
func (c Client) SetKeys(ctx context.Context, path string, keys Keys) error {
	return c.Update(ctx, path, func(now *Object) error {
		now.Config = keys.ApplyTo(now.Config)
		return nil
	})
}

func (v *VolumeCopy) readOwners(ctx context.Context, client Client) (Keys, error) {
	original := &Object{}
	if _, err := v.From.client(client).Get(ctx, v.From.Path(), original); err != nil {
		return nil, fmt.Errorf("cannot read the volume %s: %w", v.From.Name, err)
	}
	owners := Keys{}
	for _, key := range ownerKeys {
		owners[key] = original.Config[key]
	}
	return owners, nil
}

// discardUnfinished deletes what a copy that was cut short has left, unless the server has done so.
func (v *VolumeCopy) discardUnfinished(ctx context.Context, to Client) error {
	if err := to.FinishOperations(ctx, Volumes, v.To.Name); err != nil {
		return err
	}
	left := &Object{}
	_, err := to.Get(ctx, v.To.Path(), left)
	switch {
	case lxdconn.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case left.Config[CopyingKey] == "":
		return Stale(v.To.Name)
	}
	return to.Do(ctx, http.MethodDelete, v.To.Path(), nil)
}

func (v *VolumeCopy) send(ctx context.Context, client Client, settings *Object, refresh bool) error {
	from := v.From.client(client)
	to := v.To.client(client)
	collection, name := Volumes.CollectionOf(v.To.Name)
	path := OnMember(collection, v.To.Member)
	request := api.StorageVolumesPost{Name: name, Type: "custom", ContentType: settings.ContentType}
	request.Config = settings.Config
	request.Description = settings.Description
	originalPool, originalName, _ := strings.Cut(v.From.Name, "/")
	if !v.Relayed {
		progress.Report(ctx, "copying")
		request.Source = api.StorageVolumeSource{Type: api.SourceTypeCopy, Pool: originalPool, Name: originalName, Project: from.Project}
		if err := to.Do(ctx, http.MethodPost, path, request); err != nil {
			return fmt.Errorf("cannot copy %s: %w", v.From.Name, err)
		}
		return nil
	}
	request.Source = api.StorageVolumeSource{Type: api.SourceTypeMigration, Mode: "push", Refresh: refresh}
	return Transfer{
		Sender:   TransferEnd{Client: from, Name: v.From.Name, Path: v.From.Path(), Body: api.StorageVolumePost{Name: originalName, Migration: true}},
		Receiver: TransferEnd{Client: to, Name: v.To.Name, Path: path, Body: request},
	}.Run(ctx)
}
