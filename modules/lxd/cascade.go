package lxd

import (
	"context"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// remainingParts gives the live object's parts of a class by name, less those that pending work removes.
func (d *objectDraft) remainingParts(ctx context.Context, class *project.Class) (map[string]*project.Object, error) {
	listed, err := d.client.ListParts(ctx, class, d.spec.fullName(), d.live)
	if err != nil || class.Kind == "" { // only a kind's objects can be pending
		return listed, err
	}
	remaining := map[string]*project.Object{}
	for name := range listed {
		part, err := d.client.Find(ctx, class, d.spec.fullName()+"/"+name)
		if err != nil {
			return nil, err
		}
		if part != nil {
			remaining[name] = part
		}
	}
	return remaining, nil
}

// remainingNames gives the names of remainingParts, sorted. A volume's snapshots are in the listing of its pool, and cost no request.
func (d *objectDraft) remainingNames(ctx context.Context, class *project.Class) ([]string, error) {
	if class != project.VolumeSnapshots {
		parts, err := d.remainingParts(ctx, class)
		return lists.SortedKeys(parts), err
	}
	names, err := snapshotNames(ctx, d.client, d.spec.Pool, d.live)
	return slices.DeleteFunc(names, func(name string) bool {
		return d.client.WillRemove(d.client.MemberKey(class, d.spec.fullName()+"/"+name, d.spec.Target))
	}), err
}

// showGoing shows and names the parts that the server deletes together with the live object.
func (d *objectDraft) showGoing(ctx context.Context, classes ...*project.Class) (going []string, err error) {
	for _, class := range classes {
		names, err := d.remainingNames(ctx, class)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			d.show(modules.Removed(class.Noun, name))
			going = append(going, class.Noun+" "+name)
		}
	}
	return going, nil
}

// deletesWith gives the planDelete of a kind whose parts of a class go with it.
func deletesWith(class *project.Class) func(context.Context, *objectDraft) error {
	return func(ctx context.Context, d *objectDraft) error {
		_, err := d.showGoing(ctx, class)
		return err
	}
}
