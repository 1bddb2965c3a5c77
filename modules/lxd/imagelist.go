package lxd

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// shortFingerprint is the length at which lxc shows one.
const shortFingerprint = 12

func short(fingerprint string) string { return fingerprint[:min(len(fingerprint), shortFingerprint)] }

func isFingerprint(name string) bool {
	return len(name) >= shortFingerprint && len(name) <= 64 && strings.Trim(name, "0123456789abcdef") == ""
}

func aliasPath(name string) string { return "images/aliases/" + url.PathEscape(name) }

// allImages lists the images of the site's project as they are now.
func (at site) allImages(ctx context.Context) ([]api.Image, error) {
	at, unborn, err := at.lister(ctx, images)
	if err != nil || unborn {
		return nil, err
	}
	return at.images.Get(ctx, at.connection+"\x00"+at.project, func() (all []api.Image, err error) {
		_, err = at.get(ctx, "images?recursion=1", &all)
		return all, err
	})
}

// findImage gives the image with an alias or the start of a fingerprint, through what is pending, or nil.
// A pending image may lack its fingerprint.
func (at site) findImage(ctx context.Context, name string) (*api.Image, error) {
	holder, _, err := at.holder(ctx, images)
	if err != nil {
		return nil, err
	}
	key := name
	if isFingerprint(name) {
		key = short(name)
	}
	if planned, touched := at.env.Pending.Get(holder.key(images, key)); touched {
		if planned.Gone {
			return nil, nil
		}
		image := &api.Image{}
		return image, json.Unmarshal(planned.Value, image)
	}
	all, err := at.allImages(ctx)
	i := slices.IndexFunc(all, func(image api.Image) bool { return aliasOf(&image, name) != nil })
	if i < 0 && isFingerprint(name) {
		i = slices.IndexFunc(all, func(image api.Image) bool { return strings.HasPrefix(image.Fingerprint, name) })
	}
	if i < 0 {
		return nil, err
	}
	return &all[i], nil
}

func aliasOf(image *api.Image, name string) *api.ImageAlias {
	if i := slices.IndexFunc(image.Aliases, func(a api.ImageAlias) bool { return a.Name == name }); i >= 0 {
		return &image.Aliases[i]
	}
	return nil
}

func exportImages(ctx context.Context, at site, names []string) ([]modules.Exported, error) {
	var out []modules.Exported
	pick := newPicker(names)
	err := at.eachHolder(ctx, images, func(at site) error {
		all, err := at.allImages(ctx)
		for _, image := range all {
			spec := imageSpec{where: at.where(), Fingerprint: image.Fingerprint, Public: &image.Public, AutoUpdate: &image.AutoUpdate}
			var known []string
			for _, a := range image.Aliases {
				known, spec.Aliases = append(known, a.Name), append(spec.Aliases, alias{a.Name, &a.Description})
			}
			// LXD expires what it has only cached.
			cached := image.Cached && known == nil && len(names) == 0
			known = append(known, short(image.Fingerprint), image.Fingerprint)
			switch {
			case cached:
				out = append(out, modules.Exported{Note: "Left out, since LXD has only cached it: the image " + at.exportName(known[0]) + "."})
			case pick.wants(at, known...):
				exported := at.exported(images, known[0])
				exported.Spec, exported.Note = modules.JSON(spec), "To bring this image to another server, give it a `source`."
				out = append(out, exported)
			}
		}
		return err
	})
	return out, cmp.Or(err, pick.missing(images.noun))
}
