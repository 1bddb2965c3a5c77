package image

import (
	"context"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

func exportImages(ctx context.Context, client project.Client, names []string) ([]modules.Exported, error) {
	var all []modules.Exported
	selection := project.Select(names)
	err := client.EachOwner(ctx, project.Images, func(owner project.Client) error {
		images, err := owner.ListImages(ctx)
		if err != nil {
			return err
		}
		for _, live := range images {
			known := namesOf(&live)
			onlyCached := live.Cached && len(live.Aliases) == 0 // LXD lets such an image expire
			switch {
			case onlyCached && len(names) == 0:
				note := "Left out, since the server has only cached it: the image " + owner.ExportName(known[0]) + "."
				all = append(all, modules.Exported{Note: note})
			case selection.Match(owner, known...):
				all = append(all, exportImage(owner, &live, known[0]))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, selection.RequireFound(project.Images.Noun)
}

// namesOf lists the names by which an image is known, the most readable first.
func namesOf(image *api.Image) []string {
	var names []string
	for _, alias := range image.Aliases {
		names = append(names, alias.Name)
	}
	return append(names, project.ShortFingerprint(image.Fingerprint), image.Fingerprint)
}

func exportImage(client project.Client, live *api.Image, name string) modules.Exported {
	spec := imageSpec{
		Location:    client.Location(),
		Fingerprint: live.Fingerprint,
		Public:      &live.Public,
		AutoUpdate:  &live.AutoUpdate,
	}
	for _, alias := range live.Aliases {
		spec.Aliases = append(spec.Aliases, aliasSpec{Name: alias.Name, Description: &alias.Description})
	}
	exported := client.NewExported(project.Images, name)
	exported.Spec = modules.JSON(spec)
	exported.Note = "To bring this image to another server, give it a `source`."
	return exported
}
