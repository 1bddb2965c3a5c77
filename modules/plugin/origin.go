package plugin

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/schema"
)

// origin is where a plugin's archives come from.
type origin interface {
	versions(ctx context.Context) ([]string, error)
	// checksum is that of a version's archive for a platform, or empty if there is none. The archive serves that platform, or anyPlatform.
	checksum(ctx context.Context, cacheDir, version, platform string) (sum, serves string, err error)
	// archive gives the way to an archive. It asks nothing of the network until the source is called.
	archive(ctx context.Context, version, platform, sum string) (label string, source download.Source, err error)
}

func originOf(_ *schema.Document, p *schema.Plugin) origin {
	return webOrigin(p.Source)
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

func (o webOrigin) archive(_ context.Context, version, platform, _ string) (string, download.Source, error) {
	address := o.address(version, platform)
	return download.Display(address), download.HTTP(address), nil
}
