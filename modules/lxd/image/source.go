package image

import (
	"cmp"
	"context"
	"errors"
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
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// imageSource is the `source` of a spec. One of File, URL, Simplestreams, Server, Image and Instance is set.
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
	Server        string `json:"server"`
	Protocol      string `json:"protocol"`
	Instance      string `json:"instance"`
	Snapshot      string `json:"snapshot"`
	AllowRestart  bool   `json:"allow_restart"`
}

// IsWebURL reports whether an address is an http or https URL.
func IsWebURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	return u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}

// client gives the project that holds a source's Image.
func (s *imageSource) client(target project.Client) project.Client {
	return target.Via(cmp.Or(s.Connection, target.Connection)).In(s.Project)
}

func (s *imageSpec) checkSource(client project.Client, checked *modules.Checked) {
	source := s.Source
	for _, file := range []string{source.File, source.Rootfs} {
		if file != "" {
			checked.Needs = append(checked.Needs, fileplan.Key(file))
		}
	}
	client.NeedPEM(checked, source.Certificate)
	if source.Image != "" {
		Need(source.client(client), checked, source.Image)
	}
	if s.publishes() {
		s.checkPublication(client, checked)
		return
	}
	if client.Resource.Waits("source") {
		return
	}
	address := cmp.Or(source.URL, source.Simplestreams, source.Server)
	followsAlias := s.Fingerprint == "" && source.File == "" && source.URL == ""
	switch {
	case source.File == "" && address == "" && source.Image == "":
		checked.Refuse("source", "a source is one of {file, rootfs}, {url}, {simplestreams, alias}, {server, protocol, alias}, "+
			"{connection, image} and {instance, snapshot}")
	case source.Alias != "" && source.Simplestreams == "" && source.Server == "":
		checked.Refuse("source", "`alias` names an image of a `simplestreams` or a `server`")
	case address != "" && !IsWebURL(address):
		checked.Refuse("source", "the source must be an http or https URL")
	case source.Simplestreams != "" && source.Alias == "" && s.Fingerprint == "":
		checked.Refuse("source", "say which image of the stream is meant, with `source.alias` or `fingerprint`")
	case s.autoUpdates() && !followsAlias:
		checked.Refuse("auto_update", "a server can only update an image that follows an alias on a server, with no `fingerprint`")
	}
}

// resolveSource finds which image the source holds now. It fails with content.ErrUnknown if pending work decides that.
func (s *imageSpec) resolveSource(ctx context.Context, client project.Client) (*Import, error) {
	switch {
	case s.Source.File != "":
		return s.resolveFiles(ctx, client)
	case s.Source.URL != "":
		return s.resolveURL(ctx, client)
	case s.Source.Simplestreams != "":
		return s.resolveStream(ctx, client)
	}
	return s.resolveServer(ctx, client)
}

func (s *imageSpec) resolveFiles(ctx context.Context, client project.Client) (*Import, error) {
	declared := []struct{ field, path string }{
		{"source.file", s.Source.File},
		{"source.rootfs", s.Source.Rootfs},
	}
	var files []*content.Content
	for _, file := range declared {
		if file.path == "" {
			continue
		}
		place, err := client.Host().Existing(file.field, file.path, hostfs.File)
		if err != nil {
			return nil, err
		}
		files = append(files, place.Node.Content)
	}
	fingerprint, err := fingerprintOf(ctx, client.Env().CacheDir, files)
	if err != nil {
		return nil, err
	}
	return &Import{Fingerprint: fingerprint, Type: s.Source.Type, Files: files}, nil
}

// resolveURL asks a URL for the headers of either product, with which it may point on. One that has none is the image itself, and
// needs a declared fingerprint.
func (s *imageSpec) resolveURL(ctx context.Context, client project.Client) (*Import, error) {
	info, err := client.Info(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, s.Source.URL, nil)
	if err != nil {
		return nil, modules.Fail("source.url", "the URL is malformed")
	}
	own := lxdconn.ProductOf(info)
	for _, product := range []*lxdconn.Product{own, own.Other()} {
		request.Header.Set(product.Name+"-Server-Architectures", strings.Join(info.Environment.Architectures, ", "))
		request.Header.Set(product.Name+"-Server-Version", info.Environment.ServerVersion)
	}
	shown := download.Display(s.Source.URL)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		// The error is a url.Error, whose own message has the whole URL with any secret in it.
		return nil, modules.Fail("source.url", "cannot reach %s: %v", shown, errors.Unwrap(err))
	}
	defer response.Body.Close()

	header := func(name string) string {
		return cmp.Or(response.Header.Get(own.Name+name), response.Header.Get(own.Other().Name+name))
	}
	fingerprint := cmp.Or(header("-Image-Hash"), s.Fingerprint)
	refused := response.StatusCode >= http.StatusBadRequest
	mayTakeGET := fingerprint != "" && response.StatusCode != http.StatusNotFound // a URL that is signed for GET refuses a HEAD
	if refused && !mayTakeGET {
		return nil, modules.Fail("source.url", "%s answered %s", shown, response.Status)
	}
	if !isWholeFingerprint(fingerprint) {
		return nil, modules.Fail("source.url", "%s sends no %s-Image-Hash header; declare the whole `fingerprint`, which is the file's sha256",
			shown, own.Name)
	}
	file := &content.Content{
		URL:    cmp.Or(header("-Image-URL"), s.Source.URL),
		SHA256: fingerprint,
		Size:   -1,
	}
	return &Import{Fingerprint: fingerprint, Files: []*content.Content{file}}, nil
}

func (s *imageSpec) resolveStream(ctx context.Context, client project.Client) (*Import, error) {
	certificate, err := client.ReadPEM(ctx, "source.certificate", s.Source.Certificate)
	if err != nil {
		return nil, err
	}
	from := project.ImageServer{
		Address:     s.Source.Simplestreams,
		Protocol:    api.ImageRegistryProtocolSimpleStreams,
		Certificate: certificate,
	}
	name := cmp.Or(s.Fingerprint, s.Source.Alias)
	found, err := client.FindPublicImage(ctx, &from, s.Source.Type, name)
	if err != nil {
		return nil, err
	}
	if !s.autoUpdates() { // only an image that LXD is to update must be pulled by its alias
		name = found.Fingerprint
	}
	return &Import{Fingerprint: found.Fingerprint, Type: found.Type, Pull: &Pull{From: from, Name: name}}, nil
}

// resolveServer finds an image of another LXD server, or of another project.
func (s *imageSpec) resolveServer(ctx context.Context, client project.Client) (*Import, error) {
	origin := s.Source.client(client)
	name := cmp.Or(s.Fingerprint, s.Source.Image)
	found, err := Find(ctx, origin, name)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, origin.Lacks("source.image", project.Images, name)
	case found.Fingerprint == "":
		return nil, content.ErrUnknown
	case !s.autoUpdates():
		return &Import{Fingerprint: found.Fingerprint, Type: found.Type, CopyFrom: new(origin.Location())}, nil
	}
	server, err := origin.Open(ctx)
	if err != nil {
		return nil, err
	}
	if !found.Public || !IsWebURL(server.Place()) {
		return nil, modules.Fail("auto_update", "a server can only update an image that is public, from a connection with an address")
	}
	info, err := server.Info(ctx)
	if err != nil {
		return nil, err
	}
	from := project.ImageServer{
		Address:     server.Place(),
		Protocol:    api.ImageRegistryProtocolLXD,
		Certificate: info.Environment.Certificate,
		Project:     origin.Project,
	}
	return &Import{Fingerprint: found.Fingerprint, Type: found.Type, Pull: &Pull{From: from, Name: s.Source.Image}}, nil
}
