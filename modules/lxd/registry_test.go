package lxd

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/image"
	"github.com/trueup-dev/trueup/modules/lxd/project"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// seven is LXD 7, which pulls only from its registries, beside a stream.
type seven struct {
	*stub
	stream *stream
	// arrivals says how each image and instance came to be.
	arrivals []string
}

func newSeven(t *testing.T) *seven {
	files := testbed.Busybox{Metadata: t.TempDir() + "/metadata.tar", Rootfs: t.TempDir() + "/rootfs.tar"}
	testbed.Write(t, files.Metadata, "the metadata", 0o644)
	testbed.Write(t, files.Rootfs, "the files", 0o644)
	fingerprint := sum(t, files.Metadata, files.Rootfs)
	s := &seven{stub: newStub(t, "7.0", project.RegistriesExtension), stream: newStream(t, files)}
	s.declare()
	s.write = func(request string, body []byte) (map[string]any, error) {
		switch {
		case request != "POST images" && request != "POST instances":
			return nil, nil
		case strings.Contains(string(body), "the files"):
			s.arrivals = append(s.arrivals, "upload")
		default:
			source := decoded[api.InstancesPost](t, body).Source
			if source.Server != "" && source.ImageRegistry == "" { //nolint:staticcheck // what LXD 7 refuses
				t.Errorf("the server is asked to pull from no registry: %s", body)
				return nil, errors.New("No image registry found")
			}
			if source.ImageRegistry == "" && source.Fingerprint != fingerprint {
				t.Errorf("the source is no image that the server has: %s", body)
			}
			s.arrivals = append(s.arrivals, strings.TrimSpace(request+" "+source.ImageRegistry))
		}
		s.held["images/"+fingerprint] = api.Image{Fingerprint: fingerprint}
		return map[string]any{"fingerprint": fingerprint}, nil
	}
	return s
}

// declare gives the server a built-in registry, and others.
func (s *seven) declare(others ...api.ImageRegistry) {
	builtIn := api.ImageRegistry{Name: "images", Protocol: "simplestreams", Builtin: true, Config: project.Keys{"url": "https://images.lxd.canonical.com"}}
	s.held["image-registries"] = append(others, builtIn)
}

func (s *seven) declareStream() {
	s.declare(api.ImageRegistry{Name: "ours", Protocol: "simplestreams", Config: project.Keys{"url": s.stream.URL + "/"}})
}

func (s *seven) image(more string) string {
	return fmt.Sprintf(`{aliases: [a], source: {simplestreams: %s, alias: debian/12}, %s}`, s.stream.source(), more)
}

func (s *seven) instance(server string) string {
	return fmt.Sprintf(`{name: web, status: stopped, source: {server: %s, alias: debian/12}}`, server)
}

func (s *seven) arrived(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.arrivals, want) {
		s.t.Errorf("the server was sent %q; want %q", s.arrivals, want)
	}
}

func TestAnImageIsCarriedToAServerWithNoRegistryForIt(t *testing.T) {
	s := newSeven(t)
	s.refuses("image", s.image("auto_update: true"), "has none for "+s.stream.URL, "lxd.image_registry with the url "+s.stream.URL)
	reason := s.applied("image", s.image("")).Reason
	if !strings.Contains(reason, "trueup downloads the image") {
		t.Errorf("the reason is %q", reason)
	}
	s.arrived("upload")
}

func TestAnInstanceIsMadeFromACarriedImage(t *testing.T) {
	s := newSeven(t)
	s.applied("instance", s.instance(s.stream.source()))
	s.arrived("upload", "POST instances")
	// Without its certificate, the stream cannot be read from here.
	s.refuses("instance", s.instance(fmt.Sprintf("%q", s.stream.URL)), "nor can trueup fetch", "lxd.image_registry")
}

func TestADeclaredRegistryIsPulledFrom(t *testing.T) {
	s := newSeven(t)
	s.declareStream()
	s.applied("image", s.image("auto_update: true"))
	s.applied("instance", s.instance(fmt.Sprintf("%q", s.stream.URL)))
	s.arrived("POST images ours", "POST instances ours")
}

func TestCarryingGetsRoundNoRestriction(t *testing.T) {
	s := newSeven(t)
	own := &project.Object{Name: "default", Config: project.Keys{"restricted": "true"}}
	s.hold(project.Projects, own)
	s.refuses("image", s.image(""), "restricted.registries", "lxd.image_registry")
	s.declareStream()
	s.refuses("instance", s.instance(s.stream.source()), "may not use the image registry ours")
	own.Config["restricted.registries"] = "builtin, ours"
	s.applied("image", s.image(""))
	s.arrived("POST images ours")
}

func TestRoutes(t *testing.T) {
	s := newSeven(t)
	s.declare(api.ImageRegistry{Name: "hq", Protocol: "lxd", Config: project.Keys{"cluster": "link", "source_project": "default"}})
	s.held["cluster/links"] = []*project.Object{{Name: "link", Config: project.Keys{"volatile.addresses": "a.test:8443, b.test:8443"}}}
	session := project.NewSession(modules.Env{})
	defer session.Close()
	resource := &modules.Resource{Connections: map[string]jsontext.Value{"": modules.JSON(lxdconn.Spec{Socket: s.socket})}}
	client := session.Client(resource, project.Location{})
	for from, want := range map[project.ImageServer]image.Route{
		{Address: "https://Images.LXD.canonical.com:443/", Protocol: "simplestreams"}:  {Registry: "images"},
		{Address: "https://cloud-images.ubuntu.com/buildd", Protocol: "simplestreams"}: {},
		{Address: "http://cloud-images.ubuntu.com/buildd", Protocol: "simplestreams"}:  {ThroughHost: true},
		{Address: "https://b.test", Protocol: "lxd"}:                                   {Registry: "hq"},
		{Address: "https://b.test", Protocol: "lxd", Project: "other"}:                 {ThroughHost: true},
		{Address: "https://c.test", Protocol: "lxd"}:                                   {ThroughHost: true},
	} {
		got, err := image.FindRoute(t.Context(), client, "source", from)
		if err != nil || got.Registry != want.Registry || got.ThroughHost != want.ThroughHost {
			t.Errorf("the route from %v is %+v, error %v; want %+v", from, got, err, want)
		}
	}
}
