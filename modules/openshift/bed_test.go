package openshift_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules/kubernetes"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/openshift"
)

// bed is a stand-in for a cluster, a registry for it to import from, and a driver.
type bed struct {
	moduletest.Driver
	t       *testing.T
	cluster *standIn
	// repository is in the registry.
	repository string
	kubeconfig string
}

// starter starts a registry, with or without a certificate that nobody trusts, and gives its host.
type starter func(t *testing.T, untrusted bool) string

func inMemory(t *testing.T, untrusted bool) string {
	return testbed.StartMemoryRegistry(t, testbed.MemoryOptions{TLS: untrusted})
}

func kubeconfig(t *testing.T, cluster, user string) string {
	path := t.TempDir() + "/config"
	testbed.Write(t, path, fmt.Sprintf("apiVersion: v1\nkind: Config\ncurrent-context: main\nclusters: [{name: c, cluster: %s}]\nusers: [{name: u, user: %s}]\n"+
		"contexts: [{name: main, context: {cluster: c, user: u, namespace: shop}}, {name: other, context: {cluster: c, user: u, namespace: yard}}]\n", cluster, user), 0o600)
	return path
}

func driver(t *testing.T, connection string) moduletest.Driver {
	family := openshift.Family()
	family.Connections = kubernetes.Family().Connections
	return moduletest.Driver{T: t, Family: family, Kind: "openshift.imagestream", Preamble: "connections: {c: {default: true, kubernetes: {" + connection + "}}}"}
}

func newBed(t *testing.T, host string) *bed {
	b := &bed{t: t, cluster: &standIn{streams: map[string]*imageStream{}}, repository: host + "/app"}
	server := httptest.NewServer(b.cluster)
	t.Cleanup(server.Close)
	b.kubeconfig = kubeconfig(t, fmt.Sprintf("{server: %q}", server.URL), "{}")
	b.Driver = driver(t, "kubeconfig: "+b.kubeconfig)
	return b
}

// spec completes the fields of the stream "app", in which REPO stands for the repository.
func (b *bed) spec(fields string) string {
	return "{name: app, " + strings.ReplaceAll(fields, "REPO", b.repository) + "}"
}

// push puts an image under a tag, and gives its digest. With none given, it is a new one.
func (b *bed) push(tag string, image ...remote.Taggable) string {
	ref := testbed.Sure(name.ParseReference(b.repository + ":" + tag))
	testbed.Must(b.t, remote.Push(ref, append(image, testbed.Sure(random.Image(64, 1)))[0], transports[true]))
	return testbed.Sure(remote.Head(ref, transports[true])).Digest.String()
}

func (b *bed) stream() *imageStream { return b.named("app") }

func (b *bed) named(name string) *imageStream {
	b.cluster.mu.Lock()
	defer b.cluster.mu.Unlock()
	if s := b.cluster.streams[name]; s != nil {
		return clone(s)
	}
	return &imageStream{}
}

// change edits the stream behind the kind's back, and makes it if need be.
func (b *bed) change(edit func(*imageStream)) {
	s := b.stream()
	s.Metadata.Name = "app"
	edit(s)
	for _, tag := range s.Spec.Tags {
		tag.setDefaults()
	}
	b.cluster.mu.Lock()
	defer b.cluster.mu.Unlock()
	b.cluster.store("by hand", s)
}

func (b *bed) add(tag, kind, from string) {
	b.change(func(s *imageStream) {
		s.Spec.Tags = append(s.Spec.Tags, &specTag{Name: tag, policies: policies{From: object{Kind: kind, Name: from}}})
	})
}

func (b *bed) tags() string {
	var all []string
	s := b.stream()
	for _, tag := range s.Spec.Tags {
		all = append(all, tag.Name)
	}
	for _, tag := range s.Status.Tags {
		all = append(all, tag.Tag)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(all))), " ")
}

func (b *bed) describe() string {
	s := b.stream()
	out := fmt.Sprintln(s.Metadata.Name)
	for tag := range strings.FieldsSeq(b.tags()) {
		if out += tag + " " + s.current(tag).Image; s.spec(tag) != nil {
			out += fmt.Sprintln(s.spec(tag).policies)
		}
	}
	return out
}

func (b *bed) refuse(code int, part string) {
	b.cluster.mu.Lock()
	defer b.cluster.mu.Unlock()
	b.cluster.refuse = func(r *http.Request) int {
		if strings.Contains(r.URL.Path, part) {
			return code
		}
		return 0
	}
}

func tell(t *testing.T, start starter) {
	for title, story := range stories {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			story(t, newBed(t, start(t, strings.Contains(title, "TLS"))))
		})
	}
}

func TestStreams(t *testing.T) { tell(t, inMemory) }
