package plugin

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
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
	return registryOrigin{reference, sync.OnceValues(func() (*registry.Repository, error) {
		repository, err := name.NewRepository(reference)
		if err != nil {
			return nil, fmt.Errorf("%w; the tag goes in `version`", err)
		}
		connections, err := h.Registries(doc)
		var access registry.Access
		for _, key := range slices.Sorted(maps.Keys(connections)) {
			var connection registry.Connection
			err = cmp.Or(err, json.Unmarshal(connections[key], &connection))
			access.Connections = append(access.Connections, connection)
		}
		if err != nil {
			return nil, err
		}
		return h.pool.Open(repository, access)
	})}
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
	if address == o.address(version, "") {
		platform = anyPlatform
	} else if refused, ok := errors.AsType[*download.StatusError](err); ok && (refused.Code == http.StatusNotFound || refused.Code == http.StatusGone) {
		return "", "", nil
	}
	if err != nil {
		return "", "", err
	}
	return entry.Sum, platform, nil
}

func (o webOrigin) archive(version, platform string) (string, download.Source) {
	address := o.address(version, platform)
	return download.Display(address), download.HTTP(address)
}
