package image

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// From LXD 7 on, a server pulls images only from the image registries that are declared on it.

// canonicalHosts are those for whose streams LXD declares a registry by itself.
var canonicalHosts = []string{"cdimage.ubuntu.com", "cloud-images.ubuntu.com", "images.lxd.canonical.com"}

// Route is how the images of a public server get to a project.
type Route struct {
	// Registry is the image registry that the server pulls from, if it has one.
	Registry string
	// ThroughHost is set if the server cannot pull, so that trueup must download an image and upload it.
	ThroughHost bool

	from project.ImageServer
	// product is the server's, and is set only if the stream has the image just for the other one.
	product *lxdconn.Product
}

// FindRoute finds the way from an image server. It fails for a field where the project may not use that server, since
// going through this host would get round the rule.
func FindRoute(ctx context.Context, client project.Client, field string, from project.ImageServer) (Route, error) {
	route := Route{from: from}
	needsRegistry, err := client.HasExtension(ctx, project.RegistriesExtension)
	if err != nil {
		return route, err
	}
	if needsRegistry {
		route, err = findRegistry(ctx, client, field, from)
	}
	product := client.Product(ctx)
	if from.PublishedFor == product.Other().ID {
		route.ThroughHost = true
		route.product = product
	}
	return route, err
}

// findRegistry is FindRoute for a server that pulls only from its image registries.
func findRegistry(ctx context.Context, client project.Client, field string, from project.ImageServer) (Route, error) {
	route := Route{from: from}
	registries, err := registriesFor(ctx, client, from)
	if err != nil {
		return Route{}, err
	}
	own, err := client.Require(ctx, "project", project.Projects, client.Project)
	if err != nil {
		return Route{}, err
	}
	for _, registry := range registries {
		if allowsRegistry(own, registry) {
			route.Registry = registry.Name
			return route, nil
		}
	}
	if registries != nil {
		return Route{}, modules.Fail(field, "the project %s may not use the image registry %s; add it to the project's restricted.registries",
			client.Project, registries[0].Name)
	}
	if restrictsRegistries(own) {
		return Route{}, modules.Fail(field,
			"the project %s takes images only from the registries in its restricted.registries, and the server has none for %s; %s, and add it there",
			client.Project, download.Display(from.Address), route.Remedy())
	}
	route.ThroughHost = !isCanonical(from)
	return route, nil
}

// Obstacle words why the server cannot pull, for a route that goes through this host.
func (r Route) Obstacle() string {
	if r.product != nil {
		return fmt.Sprintf("%s has this image only in a listing that %s does not read", download.Display(r.from.Address), r.product.Name)
	}
	return "this LXD pulls only from an image registry, and has none for " + download.Display(r.from.Address)
}

// Remedy says how to let the server pull.
func (r Route) Remedy() string {
	if r.product != nil {
		return "use a stream that publishes for " + r.product.Name
	}
	if r.from.Protocol == api.ImageRegistryProtocolLXD {
		return "link the two with `lxc cluster link create`, and declare an lxd.image_registry"
	}
	return fmt.Sprintf("declare an lxd.image_registry with the url %s", download.Display(r.from.Address))
}

// ThroughHostReason is the reason of a plan whose image goes through this host because of an obstacle.
func ThroughHostReason(obstacle string) string {
	return obstacle + ", so trueup downloads the image and uploads it"
}

// registriesFor picks the registries that lead to an image server.
func registriesFor(ctx context.Context, client project.Client, from project.ImageServer) ([]api.ImageRegistry, error) {
	all, err := client.ImageRegistries(ctx)
	if err != nil {
		return nil, err
	}
	var picked []api.ImageRegistry
	for _, registry := range all {
		leads, err := leadsTo(ctx, client, registry, from)
		if err != nil {
			return nil, err
		}
		if leads {
			picked = append(picked, registry)
		}
	}
	return picked, nil
}

// leadsTo reports whether a registry is for an image server. That of another LXD names a cluster link, which holds
// the addresses.
func leadsTo(ctx context.Context, client project.Client, registry api.ImageRegistry, from project.ImageServer) (bool, error) {
	if registry.Protocol != from.Protocol {
		return false, nil
	}
	if from.Protocol == api.ImageRegistryProtocolSimpleStreams {
		return streamID(registry.Config["url"]) == streamID(from.Address), nil
	}
	if cmp.Or(registry.Config["source_project"], api.ProjectDefaultName) != cmp.Or(from.Project, api.ProjectDefaultName) {
		return false, nil
	}
	links, err := client.InDefault().List(ctx, "cluster/links")
	if lxdconn.IsForbidden(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	link := links[registry.Config["cluster"]]
	if link == nil {
		return false, nil
	}
	return slices.Contains(project.CommaList(link.Config["volatile.addresses"]), hostPort(from.Address, "8443")), nil
}

// hostPort is the host and the port of a URL.
func hostPort(address, defaultPort string) string {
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
	return u.Scheme + "://" + hostPort(address, defaultPort) + strings.TrimRight(u.Path, "/")
}

// restrictsRegistries reports whether a project may use only some registries.
func restrictsRegistries(own *project.Object) bool {
	return shared.IsTrue(own.Config["restricted"]) && own.Config["restricted.registries"] != "allow"
}

func allowsRegistry(own *project.Object, registry api.ImageRegistry) bool {
	if !restrictsRegistries(own) {
		return true
	}
	allowed := project.CommaList(cmp.Or(own.Config["restricted.registries"], "builtin"))
	asBuiltIn := registry.Builtin && slices.Contains(allowed, "builtin")
	return asBuiltIn || slices.Contains(allowed, registry.Name)
}

func isCanonical(server project.ImageServer) bool {
	u, err := url.Parse(server.Address)
	if err != nil || u.Scheme != "https" || server.Protocol != api.ImageRegistryProtocolSimpleStreams {
		return false
	}
	return slices.Contains(canonicalHosts, strings.ToLower(u.Hostname()))
}
