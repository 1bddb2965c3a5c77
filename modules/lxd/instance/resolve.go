package instance

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/image"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// resolvedSource is a source as LXD is told it, and what an instance made from it starts out as.
type resolvedSource struct {
	request api.InstanceSource
	base    *project.Object
	// fingerprint and architecture are those of the image, where they are known.
	fingerprint  string
	architecture string
	// toImport is an image that must be brought to the server first.
	toImport *image.Import
	// remote is the original of a copy, if that is on another server.
	remote *remoteOriginal
	// provisional is set if the source could not be checked.
	provisional bool
	// reason tells the user why there is an import, or why there was no check.
	reason string
}

// unknownImage is a source of which it is known only that it is an image.
func unknownImage() resolvedSource {
	return resolvedSource{
		request: api.InstanceSource{Type: api.SourceTypeImage},
		base:    &project.Object{Profiles: []string{"default"}},
	}
}

func (r *resolvedSource) describeImage(found *api.Image) {
	r.fingerprint = found.Fingerprint
	r.architecture = architectureName(found.Architecture)
	r.base.Type = found.Type
	inheritApplication(r.base, &project.Object{Config: project.Keys{imageTypeKey: found.Properties["type"]}})
}

// sourceField is the field of the spec that names its source.
func (d *instanceDraft) sourceField() string {
	if d.spec.Image != "" {
		return "image"
	}
	return "source"
}

// resolveSource finds what a source names. A nil source is one that is not known yet.
func (d *instanceDraft) resolveSource(ctx context.Context, s *source) (resolvedSource, error) {
	switch {
	case s == nil || d.waits("source"):
		return unknownImage(), nil
	case s.None:
		resolved := unknownImage()
		resolved.request.Type = api.SourceTypeNone
		return resolved, nil
	case s.Copy != "":
		return d.resolveCopy(ctx, s)
	case s.Protocol == image.ProtocolOCI:
		return d.resolveApplication(ctx, s)
	case s.Server != "":
		return d.resolveRemote(ctx, s)
	case s.Properties != nil:
		return d.resolveProperties(ctx, s)
	}
	found, err := image.Find(ctx, d.client, s.imageName())
	if err != nil {
		return resolvedSource{}, err
	}
	if found == nil {
		return resolvedSource{}, d.lacksImage(ctx, s.imageName())
	}
	return localImage(found), nil
}

// localImage is the source for an image that the server has.
func localImage(found *api.Image) resolvedSource {
	resolved := unknownImage()
	resolved.describeImage(found)
	resolved.request.Fingerprint = found.Fingerprint
	if len(found.Profiles) > 0 {
		resolved.base.Profiles = found.Profiles
	}
	return resolved
}

// lacksImage is the failure of a missing image, with the likely slip.
func (d *instanceDraft) lacksImage(ctx context.Context, name string) error {
	failure := d.client.Lacks(d.sourceField(), project.Images, name)
	remote, _, hasColon := strings.Cut(name, ":")
	if hasColon {
		failure.Advise(fmt.Sprintf("nor has %s a remote %q, so give that server as `source: {server, alias}`", d.client.Product(ctx).Client, remote))
		return failure
	}
	owner, err := d.client.Owner(ctx, project.Images)
	if err == nil && !owner.IsDefault() {
		failure.Advise("a project sees the default project's images only with features.images set to false")
	}
	return failure
}

func (d *instanceDraft) resolveProperties(ctx context.Context, s *source) (resolvedSource, error) {
	found, err := image.FindNewest(ctx, d.client, d.spec.Type, s.Properties)
	if err != nil {
		return resolvedSource{}, err
	}
	if found != nil {
		return localImage(found), nil
	}
	anyImage := d.client.KeptKey(project.Images)
	if !d.client.WillChange(anyImage) {
		return resolvedSource{}, modules.Lacks(d.sourceField(), anyImage, s.String())
	}
	resolved := unknownImage()
	resolved.provisional = true
	resolved.reason = "an image that is still to be imported must have these properties"
	return resolved, nil
}

// resolveRemote finds an image on a public server.
func (d *instanceDraft) resolveRemote(ctx context.Context, s *source) (resolvedSource, error) {
	certificate, err := d.client.ReadPEM(ctx, "source.certificate", s.Certificate)
	if err != nil {
		return resolvedSource{}, err
	}
	from := project.ImageServer{Address: s.Server, Protocol: s.Protocol, Certificate: certificate}
	found, findErr := d.client.FindPublicImage(ctx, &from, d.spec.Type, s.imageName())
	route, err := image.FindRoute(ctx, d.client, d.sourceField(), from)
	if err != nil {
		return resolvedSource{}, err
	}
	resolved := unknownImage()
	resolved.request = pullRequest(s, from, route, d.client.Product(ctx))

	_, noSuchImage := errors.AsType[project.NoSuchImageError](findErr)
	switch {
	case noSuchImage:
		return resolvedSource{}, modules.Fail(d.sourceField(), "%v", findErr)
	case findErr != nil && route.ThroughHost:
		return resolvedSource{}, modules.Fail(d.sourceField(), "%s, nor can trueup fetch the image for it (%v); %s", route.Obstacle(), findErr, route.Remedy())
	case findErr != nil: // the server may have a way there that this machine has not
		resolved.provisional = true
		resolved.reason = "the image could not be checked from here: " + findErr.Error()
		return resolved, nil //nolint:nilerr // the plan tells it as its reason
	}
	resolved.describeImage(found)

	obstacle := obstacleToPull(from, route)
	if obstacle == "" {
		return resolved, nil
	}
	resolved.reason = image.ThroughHostReason(obstacle)
	resolved.request = api.InstanceSource{Type: api.SourceTypeImage, Fingerprint: found.Fingerprint}
	resolved.toImport = &image.Import{
		Fingerprint: found.Fingerprint,
		Type:        found.Type,
		Pull:        &image.Pull{From: from, Name: s.imageName(), ThroughHost: true},
	}
	return resolved, nil
}

// pullRequest has the server fetch an instance's image by itself.
//
//nolint:staticcheck // LXD 5 knows no other way to name a server
func pullRequest(s *source, from project.ImageServer, route image.Route, product *lxdconn.Product) api.InstanceSource {
	return api.InstanceSource{
		Type:          api.SourceTypeImage,
		Mode:          "pull",
		Alias:         s.Alias,
		Fingerprint:   s.Fingerprint,
		Server:        from.Address,
		Protocol:      from.ProtocolFor(product),
		Certificate:   from.Certificate,
		ImageRegistry: route.Registry,
	}
}

// obstacleToPull words why the server cannot pull an instance's image. It is empty if it can.
func obstacleToPull(from project.ImageServer, route image.Route) string {
	streamWithCertificate := from.Certificate != "" && from.Protocol == api.ImageRegistryProtocolSimpleStreams
	switch {
	case route.ThroughHost:
		return route.Obstacle()
	case route.Registry != "" && streamWithCertificate:
		return "an image registry cannot be told a stream's certificate"
	}
	return ""
}
