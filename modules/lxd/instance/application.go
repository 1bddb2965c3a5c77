package instance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/image"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// An application container is made from an OCI image, whose environment, command and user Incus writes into its keys.

const (
	// imageTypeKey is a property of the image, which the server copies to the instance.
	imageTypeKey = "image.type"
	// declaredKey lists the keys of that sort that were last declared, which tells them from the image's.
	declaredKey = project.RecordPrefix + "declared"
)

func isApplication(o *project.Object) bool { return o.Config[imageTypeKey] == image.ProtocolOCI }

func mayComeFromImage(key string) bool { return project.HasPrefix(key, "environment.", "oci.") }

// imageKeys gives the keys that an application container has from its image, or from someone else than trueup.
func imageKeys(o *project.Object) project.Keys {
	if !isApplication(o) {
		return nil
	}
	declared := strings.Fields(o.Config[declaredKey])
	return project.Without(o.Config, func(key string) bool { return !mayComeFromImage(key) || slices.Contains(declared, key) })
}

// inheritApplication makes the base of a new instance an application container if what it is made from is one.
func inheritApplication(base, from *project.Object) {
	if isApplication(from) {
		base.Config = project.Keys{imageTypeKey: image.ProtocolOCI}.ApplyTo(base.Config)
	}
}

// keepImageKeys gives an application container back the keys of its image that the spec does not mention.
func (s *instanceSpec) keepImageKeys(live, want *project.Object) {
	if !isApplication(live) || s.Config == nil {
		return
	}
	for key, value := range imageKeys(live) {
		if _, mentioned := s.Config[key]; !mentioned {
			want.Config[key] = value
		}
	}
	declared := project.Without(s.Config, func(key string) bool { return !mayComeFromImage(key) || s.Config[key] == "" })
	project.SetKey(want.Config, declaredKey, strings.Join(slices.Sorted(maps.Keys(declared)), " "))
}

// removedImageKeys gives the keys that are declared null, and that the server may fill in as it creates the instance.
func (s *instanceSpec) removedImageKeys() project.Keys {
	return project.Without(s.Config, func(key string) bool { return !mayComeFromImage(key) || s.Config[key] != "" })
}

// resolveApplication checks an image in an OCI registry, from which the server pulls it.
func (d *instanceDraft) resolveApplication(ctx context.Context, s *source) (resolvedSource, error) {
	if err := image.RequireOCI(ctx, d.client, d.sourceField()); err != nil {
		return resolvedSource{}, err
	}
	resolved := unknownImage()
	resolved.request = pullRequest(s, project.ImageServer{Address: s.Server, Protocol: s.Protocol}, image.Route{}, d.client.Product(ctx))
	resolved.base.Type = project.Container
	resolved.base.Config = project.Keys{imageTypeKey: image.ProtocolOCI}

	found, err := image.FindOCI(ctx, d.client, s.Server, s.Alias)
	if _, noSuchImage := errors.AsType[image.NoOCIImageError](err); noSuchImage {
		return resolvedSource{}, modules.Fail(d.sourceField(), "%v", err)
	}
	if err != nil { // the server may have a way there, or an account, that this machine has not
		resolved.provisional = true
		resolved.reason = "the image could not be checked from here: " + err.Error()
		return resolved, nil //nolint:nilerr // the plan tells it as its reason
	}
	resolved.architecture = found.Architecture
	return resolved, nil
}
