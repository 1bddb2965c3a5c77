package lxd

// From LXD 7 on, a server pulls images only from the image registries that are declared on it.

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

const registriesExtension = "image_registries"

// carrying ends the reason why an image is not pulled.
const carrying = ", so trueup downloads the image and uploads it"

// canonicalHosts are those for whose streams LXD declares a registry by itself.
var canonicalHosts = []string{"cdimage.ubuntu.com", "cloud-images.ubuntu.com", "images.lxd.canonical.com"}

// imageServer is a public server of images, as a spec names it.
type imageServer struct {
	address, protocol string
	// project is the one there that holds the image, for the protocol "lxd".
	project string
}

// route is how the images of an image server get to a site.
type route struct {
	// registry is the one that the site pulls from, if it has one.
	registry string
	// carried is set if the site cannot pull, so that trueup must download the image and upload it.
	carried bool
}

// registries lists the image registries that the client may see. An older server has none.
func (at site) registries(ctx context.Context) ([]api.ImageRegistry, error) {
	info, err := at.info(ctx)
	if err != nil || !lxdconn.Has(info, registriesExtension) {
		return nil, err
	}
	return at.registryListings.Get(ctx, at.connection, func() (all []api.ImageRegistry, err error) {
		_, err = at.in("").get(ctx, "image-registries?recursion=1", &all)
		if api.StatusErrorCheck(err, http.StatusForbidden) {
			return nil, nil
		}
		return all, err
	})
}

// routeFrom finds the way from an image server. It fails where the site's project may not use that server, since carrying would get round the rule.
func (at site) routeFrom(ctx context.Context, field string, from imageServer) (route, error) {
	info, err := at.info(ctx)
	if err != nil || !lxdconn.Has(info, registriesExtension) {
		return route{}, err
	}
	serving, err := at.registriesOf(ctx, from)
	if err != nil {
		return route{}, err
	}
	project, err := at.existing(ctx, "project", projects, at.project)
	if err != nil {
		return route{}, err
	}
	for _, registry := range serving {
		if allowsRegistry(project, registry) {
			return route{registry: registry.Name}, nil
		}
	}
	switch {
	case serving != nil:
		return route{}, modules.Fail(field, "the project %s may not use the image registry %s; add it to the project's restricted.registries", at.project, serving[0].Name)
	case !allowsRegistry(project, api.ImageRegistry{}):
		return route{}, modules.Fail(field, "the project %s takes images only from the registries in its restricted.registries, and the server has none for %s; %s, and add it there",
			at.project, download.Display(from.address), from.remedy())
	}
	return route{carried: !from.isCanonical()}, nil
}

// registriesOf picks the registries that lead to an image server.
func (at site) registriesOf(ctx context.Context, from imageServer) ([]api.ImageRegistry, error) {
	all, err := at.registries(ctx)
	if err != nil {
		return nil, err
	}
	var serving []api.ImageRegistry
	for _, registry := range all {
		leads, err := at.leadsTo(ctx, registry, from)
		if err != nil {
			return nil, err
		}
		if leads {
			serving = append(serving, registry)
		}
	}
	return serving, nil
}

// leadsTo reports whether a registry is for an image server. That of another LXD names a cluster link, which holds the addresses.
func (at site) leadsTo(ctx context.Context, registry api.ImageRegistry, from imageServer) (bool, error) {
	if registry.Protocol != from.protocol {
		return false, nil
	}
	if from.protocol == api.ImageRegistryProtocolSimpleStreams {
		return streamID(registry.Config["url"]) == streamID(from.address), nil
	}
	if cmp.Or(registry.Config["source_project"], api.ProjectDefaultName) != cmp.Or(from.project, api.ProjectDefaultName) {
		return false, nil
	}
	links, err := at.in("").list(ctx, "cluster/links")
	if api.StatusErrorCheck(err, http.StatusForbidden) {
		return false, nil
	}
	link := links[registry.Config["cluster"]]
	if link == nil {
		return false, err
	}
	addresses := shared.SplitNTrimSpace(link.Config["volatile.addresses"], ",", -1, true)
	return slices.Contains(addresses, endpoint(from.address, "8443")), nil
}

// endpoint is the host and the port of a URL.
func endpoint(address, defaultPort string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPort))
}

// streamID is the same for each spelling of a stream's URL.
func streamID(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	defaultPort := "443"
	if u.Scheme == "http" {
		defaultPort = "80"
	}
	return u.Scheme + "://" + endpoint(address, defaultPort) + strings.TrimRight(u.Path, "/")
}

// allowsRegistry reports whether a project may use a registry. One with no name stands for any that is not declared.
func allowsRegistry(project *object, registry api.ImageRegistry) bool {
	rule := cmp.Or(project.Config["restricted.registries"], "builtin")
	if !shared.IsTrue(project.Config["restricted"]) || rule == "allow" {
		return true
	}
	allowed := shared.SplitNTrimSpace(rule, ",", -1, true)
	named := registry.Name != "" && slices.Contains(allowed, registry.Name)
	return named || registry.Builtin && slices.Contains(allowed, "builtin")
}

func (s imageServer) isCanonical() bool {
	u, err := url.Parse(s.address)
	if err != nil || u.Scheme != "https" || s.protocol != api.ImageRegistryProtocolSimpleStreams {
		return false
	}
	return slices.Contains(canonicalHosts, strings.ToLower(u.Hostname()))
}

// remedy says how to declare a registry for the server.
func (s imageServer) remedy() string {
	if s.protocol == api.ImageRegistryProtocolLXD {
		return "link the two with `lxc cluster link create`, and declare one with `lxc image registry create`"
	}
	return fmt.Sprintf("declare one with `lxc image registry create NAME url=%s`", download.Display(s.address))
}

// undeclared words why the site cannot pull from the server.
func (s imageServer) undeclared() string {
	return "this LXD pulls only from an image registry, and has none for " + download.Display(s.address)
}

// routed gives the offer as the site can get it, with a reason if that is not by a pull. An image that LXD is to follow must be pulled.
func (o *offer) routed(ctx context.Context, at site, follows bool) (_ *offer, reason string, err error) {
	if o.Pull == nil {
		return o, "", nil
	}
	from := imageServer{address: o.Pull.Server, protocol: o.Pull.Protocol, project: o.Pull.Project} //nolint:staticcheck // LXD 5 knows no other way
	way, err := at.routeFrom(ctx, "source", from)
	if err != nil {
		return nil, "", err
	}
	if way.carried && follows {
		return nil, "", modules.Fail("auto_update", "%s, so it cannot update the image; %s, or leave `auto_update` out", from.undeclared(), from.remedy())
	}
	routed, pull := *o, *o.Pull // an offer is shared
	pull.ImageRegistry = way.registry
	routed.Pull, routed.Carried = &pull, way.carried
	if way.carried {
		reason = from.undeclared() + carrying
	}
	return &routed, reason, nil
}
