package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/schema"
)

// origin is where a plugin's archives come from.
type origin interface {
	versions(ctx context.Context) ([]string, error)
	// checksum is that of a version's archive for a platform, or empty if there is none. The archive serves that platform, or anyPlatform.
	checksum(ctx context.Context, cacheDir, version, platform string) (sum, serves string, err error)
	// archive gives the way to an archive. It asks nothing of the network until the source is called.
	archive(version, platform string) (label string, source download.Source)
}

func (h *Host) originOf(doc *schema.Document, p *schema.Plugin) origin {
	reference, isRegistry := strings.CutPrefix(p.Source, "oci://")
	if !isRegistry {
		return webOrigin(p.Source)
	}
	open := func() (*registry.Repository, error) { return h.openRepository(doc, reference) }
	return registryOrigin{name: reference, open: sync.OnceValues(open)}
}

// openRepository reaches a repository with the state's registry connections.
func (h *Host) openRepository(doc *schema.Document, reference string) (*registry.Repository, error) {
	repository, err := name.NewRepository(reference)
	if err != nil {
		return nil, fmt.Errorf("%w; the tag goes in `version`", err)
	}
	connections, err := h.Registries(doc)
	if err != nil {
		return nil, err
	}
	decoded, err := registry.DecodeConnections(connections)
	if err != nil {
		return nil, err
	}
	return h.pool.Open(repository, registry.Access{Connections: decoded})
}

// webOrigin is a URL with {version}, {os} and {arch}.
type webOrigin string

func (o webOrigin) address(version, platform string) string {
	os, arch, _ := strings.Cut(platform, "_")
	return strings.NewReplacer("{version}", url.PathEscape(version), "{os}", os, "{arch}", arch).Replace(string(o))
}

func (webOrigin) versions(context.Context) ([]string, error) {
	return nil, errors.New("a URL cannot list its versions; give an exact `version`, or an oci:// source")
}

func (o webOrigin) checksum(ctx context.Context, cacheDir, version, platform string) (sum, serves string, err error) {
	address := o.address(version, platform)
	entry, err := download.Add(ctx, cacheDir, download.Display(address), download.HTTP(address))
	sameForAll := address == o.address(version, "")
	switch {
	case isGone(err) && !sameForAll:
		return "", "", nil
	case err != nil:
		return "", "", err
	case sameForAll:
		return entry.Sum, anyPlatform, nil
	}
	return entry.Sum, platform, nil
}

// isGone reports whether a web server has said that it has no such file.
func isGone(err error) bool {
	refused, ok := errors.AsType[*download.StatusError](err)
	return ok && (refused.Code == http.StatusNotFound || refused.Code == http.StatusGone)
}

func (o webOrigin) archive(version, platform string) (string, download.Source) {
	address := o.address(version, platform)
	return download.Display(address), download.HTTP(address)
}
