package instance

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// transfer copies the instance, with its snapshots.
func (m *mover) transfer(ctx context.Context, copied *project.Object) error {
	from := api.InstanceSource{Type: api.SourceTypeMigration, Mode: "push", Live: m.Live, BaseImage: copied.Config[baseImageKey]}
	return project.Transfer{
		Sender: project.TransferEnd{
			Client: m.from.client,
			Name:   m.from.name,
			Path:   m.from.path(),
			Body:   api.InstancePost{Migration: true, Live: m.Live},
		},
		Receiver: receiverOf(m.to.client, m.member, creationRequest(copied, from)),
	}.Run(ctx)
}

func receiverOf(client project.Client, member string, request api.InstancesPost) project.TransferEnd {
	return project.TransferEnd{Client: client, Name: request.Name, Path: project.OnMember(project.Instances.Collection, member), Body: request}
}

func (h *handle) finishOperations(ctx context.Context) error {
	return h.client.FinishOperations(ctx, project.Instances, h.name)
}

// adopted gives an instance of one server with its keys as another server names them.
func adopted(ctx context.Context, from, to project.Client, o *project.Object) *project.Object {
	product := to.Product(ctx)
	if product == from.Product(ctx) {
		return o
	}
	translated := *o
	translated.Config = product.AdoptAll(o.Config)
	return &translated
}

// requireKnownKeys fails for what an instance would bring along that only the other product has, and names all of it.
func requireKnownKeys(field string, product *lxdconn.Product, o *project.Object, remedy string) error {
	var lacking []string
	for _, key := range slices.Sorted(maps.Keys(o.Config)) {
		if product.Lacks(key) {
			lacking = append(lacking, "config."+key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Devices)) {
		for _, key := range slices.Sorted(maps.Keys(o.Devices[name])) {
			if product.Lacks(key) {
				lacking = append(lacking, "devices."+name+"."+key)
			}
		}
	}
	if lacking == nil {
		return nil
	}
	return modules.Fail(field, "%s has %s, for which %s has no counterpart; %s", o.Name, strings.Join(lacking, " and "), product.Name, remedy)
}

// validateArrival fails for keys of an instance, or of the snapshots that move with it, that the new server would refuse,
// and for a profile that only a snapshot has. A snapshot's settings cannot be changed.
func (d *instanceDraft) validateArrival(ctx context.Context, origin project.Client, original, want *project.Object) error {
	product := d.client.Product(ctx)
	changesProduct := product != origin.Product(ctx)
	if changesProduct {
		if err := requireKnownKeys("moved_from", product, want, "remove that with `null`"); err != nil {
			return err
		}
	}
	if original.ToBeCreated || original.ToBeMoved {
		return nil
	}
	snapshots, err := origin.List(ctx, snapshotsPath(original.Name))
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(snapshots)) {
		snapshot := *snapshots[name]
		snapshot.Name = "the snapshot " + original.Name + "/" + name
		if changesProduct {
			if err := requireKnownKeys("moved_from", product, &snapshot, "a snapshot cannot be changed, so back it up and remove it"); err != nil {
				return err
			}
		}
		if err := d.requireProfilesOf(ctx, &snapshot); err != nil {
			return err
		}
	}
	return nil
}

func (d *instanceDraft) requireProfilesOf(ctx context.Context, snapshot *project.Object) error {
	for _, name := range snapshot.Profiles {
		found, err := d.client.Find(ctx, project.Profiles, name)
		if err != nil {
			return err
		}
		if found == nil {
			return modules.Lacks("moved_from", d.client.Key(project.Profiles, name), "the profile "+name+", which "+snapshot.Name+" has,")
		}
	}
	return nil
}
