package lxd

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

type imageSource struct {
	File          string `json:"file"`
	Rootfs        string `json:"rootfs"`
	URL           string `json:"url"`
	Simplestreams string `json:"simplestreams"`
	Alias         string `json:"alias"`
	Certificate   string `json:"certificate"`
	Type          string `json:"type"`
	Connection    string `json:"connection"`
	Project       string `json:"project"`
	Image         string `json:"image"`
}

// offer is an image that a source holds, and the one way to get it.
type offer struct {
	Fingerprint  string `json:"fingerprint"`
	Type         string `json:"type,omitempty"`
	Architecture string `json:"architecture,omitempty"`
	// Files are uploaded: a whole image, or its metadata and its root file system.
	Files []*content.Content `json:"files,omitempty"`
	// Pull has the server fetch it.
	Pull *api.ImagesPostSource `json:"pull,omitzero"`
	// Carried is set if the server cannot, so that this process fetches what Pull names.
	Carried bool `json:"carried,omitzero"`
	// Relay streams it from another server through this process.
	Relay *where `json:"relay,omitzero"`
}

func isWeb(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != ""
}

func (s *imageSource) origin(at site) site {
	return at.through(cmp.Or(s.Connection, at.connection)).in(s.Project)
}

func (s *imageSource) check(at site, spec *imageSpec, c *modules.Checked) {
	for _, path := range []string{s.File, s.Rootfs} {
		if path != "" {
			c.Needs = append(c.Needs, fileplan.Key(path))
		}
	}
	if at.needPEM(c, s.Certificate); s.Image != "" {
		s.origin(at).needImage(c, s.Image)
	}
	switch address := cmp.Or(s.URL, s.Simplestreams); {
	case at.Waits("source"):
	case s.File+address+s.Image == "":
		c.Refuse("source", "a source is one of {file, rootfs}, {url}, {simplestreams, alias} and {connection, image}")
	case address != "" && !isWeb(address):
		c.Refuse("source", "the source must be an http or https URL")
	case s.Simplestreams != "" && s.Alias == "" && spec.Fingerprint == "":
		c.Refuse("source", "say which image of the stream is meant, with `source.alias` or `fingerprint`")
	case spec.AutoUpdate != nil && *spec.AutoUpdate && (spec.Fingerprint != "" || s.File+s.URL != ""):
		c.Refuse("auto_update", "LXD can only update an image that follows an alias on a server, with no `fingerprint`")
	}
}

// needImage orders a resource after the image with an alias or a fingerprint.
func (at site) needImage(c *modules.Checked, name string) {
	if isFingerprint(name) {
		// An image need not declare its fingerprint.
		name, c.Prefers = short(name), append(c.Prefers, images.kept(at))
	}
	at.need(c, images, name)
}

func (s *imageSource) resolve(ctx context.Context, at site, spec *imageSpec) (*offer, error) {
	switch {
	case s.File != "":
		return s.resolveFiles(ctx, at)
	case s.URL != "":
		return resolveURL(ctx, at, s.URL, spec.Fingerprint)
	case s.Simplestreams != "":
		certificate, err := at.readPEM(ctx, "source.certificate", s.Certificate)
		if err != nil {
			return nil, err
		}
		source := api.ImageSource{Server: s.Simplestreams, Protocol: "simplestreams", Certificate: certificate, ImageType: s.Type} //nolint:staticcheck // LXD 5 knows no other way
		found, err := at.lookUp(ctx, source, cmp.Or(spec.Fingerprint, s.Alias))
		if err != nil || spec.AutoUpdate != nil && *spec.AutoUpdate { // LXD follows only what it was told by alias
			return found, err
		}
		return pulled(&api.Image{Fingerprint: found.Fingerprint, Type: found.Type}, found.Pull.ImageSource, found.Fingerprint, ""), nil
	}
	origin := s.origin(at)
	image, err := origin.findImage(ctx, cmp.Or(spec.Fingerprint, s.Image))
	switch {
	case err != nil:
		return nil, err
	case image == nil:
		return nil, origin.lacks("source.image", images, cmp.Or(spec.Fingerprint, s.Image))
	case image.Fingerprint == "":
		return nil, content.ErrUnknown
	case spec.AutoUpdate == nil || !*spec.AutoUpdate:
		return &offer{Fingerprint: image.Fingerprint, Type: image.Type, Relay: new(origin.where())}, nil
	}
	server, err := origin.open(ctx)
	if err != nil {
		return nil, err
	}
	if !image.Public || !isWeb(server.Place()) {
		return nil, modules.Fail("auto_update", "LXD can only update an image that is public, from a connection with an address")
	}
	info, err := server.Info(ctx)
	if err != nil {
		return nil, err
	}
	source := api.ImageSource{Server: server.Place(), Protocol: "lxd", Certificate: info.Environment.Certificate, ImageType: image.Type} //nolint:staticcheck // as above
	return pulled(image, source, s.Image, origin.project), nil
}

func pulled(image *api.Image, source api.ImageSource, name, project string) *offer {
	return &offer{Fingerprint: image.Fingerprint, Type: image.Type, Architecture: image.Architecture, Pull: &api.ImagesPostSource{
		ImageSource: source, Type: api.SourceTypeImage, Mode: "pull", Fingerprint: name, Project: project,
	}}
}

// unlisted is the error of an image server that answers, but has no such image.
type unlisted struct{ error }

// lookUp finds an alias or a fingerprint on a public image server, for the site's architecture.
//
//nolint:staticcheck // LXD 5 knows no other way to name a server
func (at site) lookUp(ctx context.Context, source api.ImageSource, name string) (*offer, error) {
	source.ImageType = cmp.Or(source.ImageType, container)
	info, err := at.info(ctx)
	if err != nil {
		return nil, err
	}
	return at.offers.Get(ctx, string(modules.JSON([]string{source.Server, source.Certificate, source.ImageType, name, at.server})), func() (*offer, error) {
		shown := download.Display(source.Server)
		server, err := lxdconn.ImageServer(ctx, source.Server, source.Protocol, source.Certificate)
		var all []api.Image
		if err == nil {
			all, err = server.GetImages()
		}
		if err != nil {
			return nil, modules.Fail("source", "cannot list the images of %s: %v", shown, err)
		}
		fingerprint := name
		if !isFingerprint(name) {
			// The listing has answered, so what fails here is the alias.
			byArchitecture, _ := server.GetImageAliasArchitectures(source.ImageType, name)
			fingerprint = ""
			for _, architecture := range info.Environment.Architectures {
				if entry := byArchitecture[architecture]; entry != nil && fingerprint == "" {
					fingerprint = entry.Target
				}
			}
		}
		for _, image := range all {
			if fingerprint != "" && strings.HasPrefix(image.Fingerprint, fingerprint) {
				source.ImageType = image.Type
				return pulled(&image, source, name, ""), nil
			}
		}
		return nil, unlisted{fmt.Errorf("%s has no %s image %q for %s", shown, source.ImageType, name, strings.Join(info.Environment.Architectures, " or "))}
	})
}

// resolveURL takes a URL for the image itself if its fingerprint is declared and the URL does not point on, as LXD's headers let it.
func resolveURL(ctx context.Context, at site, address, declared string) (*offer, error) {
	info, err := at.info(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	if err != nil {
		return nil, modules.Fail("source.url", "the URL is malformed")
	}
	request.Header.Set("LXD-Server-Architectures", strings.Join(info.Environment.Architectures, ", "))
	request.Header.Set("LXD-Server-Version", info.Environment.ServerVersion)
	response, err := http.DefaultClient.Do(request)
	if failed, ok := err.(*url.Error); ok { //nolint:errorlint // the client returns no other
		return nil, modules.Fail("source.url", "cannot reach %s: %v", download.Display(address), failed.Err)
	}
	defer response.Body.Close()
	fingerprint := cmp.Or(response.Header.Get("LXD-Image-Hash"), declared)
	// A URL that is signed for GET refuses a HEAD.
	if code := response.StatusCode; code >= http.StatusBadRequest && (fingerprint == "" || code == http.StatusNotFound) {
		return nil, modules.Fail("source.url", "%s answered %s", download.Display(address), response.Status)
	}
	if len(fingerprint) != 64 || !isFingerprint(fingerprint) {
		return nil, modules.Fail("source.url", "%s sends no LXD-Image-Hash header; declare the whole `fingerprint`, which is the file's sha256", download.Display(address))
	}
	file := &content.Content{URL: cmp.Or(response.Header.Get("LXD-Image-URL"), address), SHA256: fingerprint, Size: -1}
	return &offer{Fingerprint: fingerprint, Files: []*content.Content{file}}, nil
}

func (s *imageSource) resolveFiles(ctx context.Context, at site) (*offer, error) {
	o := &offer{Type: s.Type}
	for _, file := range []struct{ field, path string }{{"source.file", s.File}, {"source.rootfs", s.Rootfs}} {
		if file.path == "" {
			continue
		}
		place, err := at.host.Existing(file.field, file.path, hostfs.File)
		if err != nil {
			return nil, err
		}
		o.Files = append(o.Files, place.Node.Content)
	}
	var err error
	o.Fingerprint, err = fingerprintOf(ctx, at.env.CacheDir, o.Files)
	return o, err
}
