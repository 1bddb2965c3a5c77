package image

import (
	"context"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// Need orders a resource after the image with an alias or a fingerprint.
func Need(client project.Client, checked *modules.Checked, name string) {
	if project.IsFingerprint(name) { // an image need not declare its fingerprint, so any image may be the one
		checked.Prefers = append(checked.Prefers, client.KeptKey(project.Images))
	}
	client.Need(checked, project.Images, keyName(name))
}

// keyName is an alias or a fingerprint as the key of its image has it.
func keyName(name string) string {
	if project.IsFingerprint(name) {
		return project.ShortFingerprint(name)
	}
	return name
}

// Find gives the image with an alias or the start of a fingerprint, as pending work would leave it, or nil.
// An image that is still to be imported may lack its fingerprint.
func Find(ctx context.Context, client project.Client, name string) (*api.Image, error) {
	owner, err := client.Owner(ctx, project.Images)
	if err != nil {
		return nil, err
	}
	effect, touched := client.Pending(owner.Key(project.Images, keyName(name)))
	if !touched {
		return findListedImage(ctx, client, name)
	}
	if effect.Gone {
		return nil, nil
	}
	planned := &api.Image{}
	if err := json.Unmarshal(effect.Value, planned); err != nil {
		return nil, err
	}
	return planned, nil
}

// findListedImage prefers an alias to a fingerprint that is spelled the same.
func findListedImage(ctx context.Context, client project.Client, name string) (*api.Image, error) {
	all, err := client.ListImages(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(image api.Image) bool { return aliasOf(&image, name) != nil })
	if i < 0 && project.IsFingerprint(name) {
		i = slices.IndexFunc(all, func(image api.Image) bool { return strings.HasPrefix(image.Fingerprint, name) })
	}
	if i < 0 {
		return nil, nil
	}
	return &all[i], nil
}

// FindNewest gives the newest image on the server that has all the properties, or nil. An empty type matches any.
func FindNewest(ctx context.Context, client project.Client, imageType string, properties map[string]string) (*api.Image, error) {
	all, err := client.ListImages(ctx)
	if err != nil {
		return nil, err
	}
	var newest *api.Image
	for _, candidate := range all {
		hasType := imageType == "" || imageType == candidate.Type
		isNewer := newest == nil || candidate.CreatedAt.After(newest.CreatedAt)
		if hasType && isNewer && hasProperties(&candidate, properties) {
			newest = &candidate
		}
	}
	return newest, nil
}

func hasProperties(image *api.Image, properties map[string]string) bool {
	for key, value := range properties {
		if image.Properties[key] != value {
			return false
		}
	}
	return true
}

// aliasOf gives an image's alias with a name, or nil. The image may be nil.
func aliasOf(image *api.Image, name string) *api.ImageAlias {
	if image == nil {
		return nil
	}
	for i := range image.Aliases {
		if image.Aliases[i].Name == name {
			return &image.Aliases[i]
		}
	}
	return nil
}
