package image

import (
	"context"
	"net/http"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// applyImage imports the image first, and then points each alias at it in one write, so that no alias is ever missing.
func applyImage(ctx context.Context, client project.Client, spec *imageSpec, step *imageStep, pause Pause) error {
	for _, name := range step.DeleteAliases {
		err := client.Write(ctx, func(lxd lxdconn.API) error { return lxd.DeleteImageAlias(name) })
		if err != nil {
			return err
		}
	}
	for _, fingerprint := range step.DeleteImages {
		if err := client.Do(ctx, http.MethodDelete, project.Images.Path(fingerprint), nil); err != nil {
			return err
		}
	}
	var err error
	switch {
	case step.Import != nil:
		err = step.Import.Run(ctx, client)
	case step.Publish:
		step.Fingerprint, err = spec.Source.publish(ctx, client, pause)
	case step.PullOCI != nil:
		step.Fingerprint, err = spec.Source.pullOCI(ctx, client, step.PullOCI)
	}
	if err != nil {
		return err
	}
	if step.SetFlags {
		if err := writeFlags(ctx, client, spec, step.Fingerprint); err != nil {
			return staleMidway(err, "the image")
		}
	}
	for _, alias := range step.SetAliases {
		if err := writeAlias(ctx, client, alias, step.Fingerprint); err != nil {
			return staleMidway(err, "the alias "+alias.Name)
		}
	}
	return nil
}

// staleMidway is project.StaleOnConflict for an apply that may already have changed something.
func staleMidway(err error, what string) error {
	if !lxdconn.IsConflict(err) {
		return err
	}
	failure := project.Stale(what)
	failure.Untouched = false
	return failure
}

func readImage(ctx context.Context, client project.Client, fingerprint string) (image *api.Image, etag string, err error) {
	err = client.Read(ctx, func(lxd lxdconn.API) (err error) {
		image, etag, err = lxd.GetImage(fingerprint)
		return err
	})
	return image, etag, err
}

func writeFlags(ctx context.Context, client project.Client, spec *imageSpec, fingerprint string) error {
	live, etag, err := readImage(ctx, client, fingerprint)
	if err != nil {
		return err
	}
	spec.setFlags(live)
	return client.Write(ctx, func(lxd lxdconn.API) error { return lxd.UpdateImage(fingerprint, live.Writable(), etag) })
}

func writeAlias(ctx context.Context, client project.Client, alias aliasStep, fingerprint string) error {
	return client.Write(ctx, func(lxd lxdconn.API) error {
		if alias.ETag != "" {
			return lxd.UpdateImageAlias(alias.Name, api.ImageAliasesEntryPut{Description: alias.Description, Target: fingerprint}, alias.ETag)
		}
		entry := api.ImageAliasesEntry{Name: alias.Name, Description: alias.Description, Target: fingerprint}
		return lxd.CreateImageAlias(api.ImageAliasesPost{ImageAliasesEntry: entry})
	})
}
