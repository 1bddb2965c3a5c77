package image

import (
	"context"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// planRemoval deletes the images that the spec names. One that is named only by aliases, and has others too, just
// loses those.
func (d *imageDraft) planRemoval(ctx context.Context) error {
	exists, err := d.client.Exists(ctx)
	if err != nil || !exists {
		return err
	}
	owner, err := d.client.Owner(ctx, project.Images)
	if err != nil {
		return err
	}
	if d.client.Resource.Pruned && len(d.spec.Aliases) == 0 {
		d.plan, err = d.client.RefuseRemoval("", "an image is pruned only by its aliases, and this one was declared with none")
		return err
	}
	names, err := d.namesToRemove(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		live, err := Find(ctx, d.client, name)
		if err != nil {
			return err
		}
		if live == nil || slices.Contains(d.step.DeleteImages, live.Fingerprint) {
			continue
		}
		d.plan.Action = modules.Delete
		if name != live.Fingerprint && hasOtherAliases(live, names) {
			d.deleteAlias(owner, live, name)
		} else {
			d.deleteImage(owner, live)
		}
	}
	return nil
}

// namesToRemove gives the spec's aliases, or the whole fingerprint of the image that it names by its content.
func (d *imageDraft) namesToRemove(ctx context.Context) ([]string, error) {
	onlyByAliases := len(d.spec.Aliases) > 0 && d.spec.Fingerprint == ""
	if onlyByAliases || d.client.Resource.Pruned {
		return d.spec.aliasNames(), nil
	}
	byContent := &imageSpec{Fingerprint: d.spec.Fingerprint, Source: d.spec.Source}
	if d.spec.publishes() || d.spec.pullsOCI() {
		byContent.Source = nil
	}
	live, _, err := byContent.resolveByContent(ctx, d.client)
	if live == nil {
		return nil, err
	}
	return []string{live.Fingerprint}, nil
}

func hasOtherAliases(image *api.Image, names []string) bool {
	return slices.ContainsFunc(image.Aliases, func(alias api.ImageAlias) bool { return !slices.Contains(names, alias.Name) })
}

func (d *imageDraft) deleteAlias(owner project.Client, image *api.Image, name string) {
	d.step.DeleteAliases = append(d.step.DeleteAliases, name)
	d.show(modules.Removed("aliases."+name, project.ShortFingerprint(image.Fingerprint)))
	d.plan.Reason = "the image stays, since it has other aliases"
	d.plan.Effects = append(d.plan.Effects, project.Gone(owner.Key(project.Images, name)))
}

func (d *imageDraft) deleteImage(owner project.Client, image *api.Image) {
	d.step.DeleteImages = append(d.step.DeleteImages, image.Fingerprint)
	d.show(modules.Removed("fingerprint", image.Fingerprint))
	names := []string{image.Fingerprint, project.ShortFingerprint(image.Fingerprint)}
	for _, alias := range image.Aliases {
		names = append(names, alias.Name)
	}
	for _, name := range names {
		d.plan.Effects = append(d.plan.Effects, project.Gone(owner.Key(project.Images, name)))
	}
}
