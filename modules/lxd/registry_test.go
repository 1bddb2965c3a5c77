package lxd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// seven is LXD 7, which pulls only from its registries, beside a stream.
type seven struct {
	*fake
	stream *stream
	// arrivals says how each image and instance came to be.
	arrivals []string
}

func newSeven(t *testing.T) *seven {
	image := testbed.Busybox{Metadata: t.TempDir() + "/metadata.tar", Rootfs: t.TempDir() + "/rootfs.tar"}
	testbed.Write(t, image.Metadata, "the metadata", 0o644)
	testbed.Write(t, image.Rootfs, "the files", 0o644)
	fingerprint := sum(t, image.Metadata, image.Rootfs)
	s := &seven{fake: newFake(t, "7.0", registriesExtension), stream: newStream(t, image)}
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
	builtIn := api.ImageRegistry{Name: "images", Protocol: "simplestreams", Builtin: true, Config: keys{"url": "https://images.lxd.canonical.com"}}
	s.held["image-registries"] = append(others, builtIn)
}

func (s *seven) declareStream() {
	s.declare(api.ImageRegistry{Name: "ours", Protocol: "simplestreams", Config: keys{"url": s.stream.URL + "/"}})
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
	s.refuses("image", s.image("auto_update: true"), "has none for "+s.stream.URL, "lxc image registry create NAME url="+s.stream.URL)
	if reason := s.applied("image", s.image("")).Reason; !strings.Contains(reason, "trueup downloads the image") {
		t.Errorf("the reason is %q", reason)
	}
	s.arrived("upload")
}

func TestAnInstanceIsMadeFromACarriedImage(t *testing.T) {
	s := newSeven(t)
	s.applied("instance", s.instance(s.stream.source()))
	s.arrived("upload", "POST instances")
	// Without its certificate, the stream cannot be read from here.
	s.refuses("instance", s.instance(fmt.Sprintf("%q", s.stream.URL)), "nor can trueup fetch", "lxc image registry create")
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
	project := &object{Name: "default", Config: keys{"restricted": "true"}}
	s.hold(projects, project)
	s.refuses("image", s.image(""), "restricted.registries", "lxc image registry create")
	s.declareStream()
	s.refuses("instance", s.instance(s.stream.source()), "may not use the image registry ours")
	project.Config["restricted.registries"] = "builtin, ours"
	s.applied("image", s.image(""))
	s.arrived("POST images ours")
}

func TestRoutes(t *testing.T) {
	s := newSeven(t)
	s.declare(api.ImageRegistry{Name: "hq", Protocol: "lxd", Config: keys{"cluster": "link", "source_project": "default"}})
	s.held["cluster/links"] = []*object{{Name: "link", Config: keys{"volatile.addresses": "a.test:8443, b.test:8443"}}}
	at := site{session: newSession(s.driver("image").Env), project: "default", Resource: &modules.Resource{}}
	at.spec.Socket = s.socket
	defer at.close()
	for from, want := range map[imageServer]route{
		{"https://Images.LXD.canonical.com:443/", "simplestreams", ""}:  {registry: "images"},
		{"https://cloud-images.ubuntu.com/buildd", "simplestreams", ""}: {},
		{"http://cloud-images.ubuntu.com/buildd", "simplestreams", ""}:  {carried: true},
		{"https://b.test", "lxd", ""}:                                   {registry: "hq"},
		{"https://b.test", "lxd", "other"}:                              {carried: true},
		{"https://c.test", "lxd", ""}:                                   {carried: true},
	} {
		if got, err := at.routeFrom(t.Context(), "source", from); got != want || err != nil {
			t.Errorf("the route from %v is %+v, error %v; want %+v", from, got, err, want)
		}
	}
}
