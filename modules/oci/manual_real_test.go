//go:build real

package oci_test

import (
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// library starts the two registries of the docs, and gives their stand-in names with the real ones.
func library(t *testing.T, mirror testbed.RegistryOptions) (upstream, to *site, ca string, names []string) {
	r := testbed.StartRegistry(t, mirror)
	upstream, to = distribution(t), (&site{t: t, host: r.Host}).login(r)
	for rest := range strings.FieldsSeq("postgres:15.9 postgres:16.4 postgres:17.0 postgres:17.1-alpine nginx:1.24 nginx:1.25 nginx:1.26 nginx:1.27 nginx:1.28-rc1") {
		upstream.push("library/"+rest, indexOf(newImage(), imageFor("linux/arm64", 1, 64), imageFor("linux/s390x", 1, 64)))
	}
	return upstream, to, testbed.Read(t, r.CA), []string{"upstream.example", upstream.host, "registry.example", to.host}
}

func (s *site) platforms(rest string) (all []string) {
	for _, child := range testbed.Sure(testbed.Sure(remote.Index(s.ref(rest), s.options...)).IndexManifest()).Manifests {
		all = append(all, child.Platform.String())
	}
	return all
}

func TestRealManualImages(t *testing.T) {
	page, dir := testbed.Manual(t, "docs/images.md"), t.TempDir()
	upstream, to, ca, names := library(t, testbed.RegistryOptions{TLS: true, Login: true})
	testbed.Write(t, dir+"/internal-ca.pem", ca, 0o644)
	connection := testbed.Manual(t, "docs/registries.md").Take("secrets:", append(names, "username: robot", "username: mirror")...)
	apply := func(state string) { testbed.ApplyState(t, dir, connection+state, "REGISTRY_PASSWORD=mirror-password") }

	to.push("mirror/postgres:15.0", newImage())
	apply(page.Take("postgres", names...))
	testbed.Same(t, "the tags", to.tags("mirror/postgres"), "16.4", "17.0", "production", "stable")
	testbed.Must(t, to.whole("mirror/postgres:production", to.digest("mirror/postgres:16.4")))
	testbed.Same(t, "the platforms", to.platforms("mirror/postgres:17.0"), "linux/amd64", "linux/arm64")

	apply(page.Take("layout:", append(names, "/media", dir)...))
	testbed.Same(t, "the tags", to.tags("mirror/nginx"), "1.25", "1.26", "1.27")
	testbed.Must(t, to.whole("mirror/nginx:1.27", upstream.digest("library/nginx:1.27")))
}

func TestRealManualOCIKinds(t *testing.T) {
	page, dir := testbed.Manual(t, "docs/kinds/oci/*.md"), t.TempDir()
	upstream, to, ca, names := library(t, testbed.RegistryOptions{TLS: true})
	testbed.Write(t, dir+"/internal-ca.pem", ca, 0o644)
	connection := page.Take("connections:", names...)
	for _, kind := range []string{"oci.image", "oci.repository", "oci.tag"} {
		testbed.ApplyState(t, dir, connection+page.Take(kind, names...))
	}
	testbed.Same(t, "the platforms", to.platforms("mirror/nginx:1.27"), "linux/amd64", "linux/arm64")
	testbed.Must(t, to.whole("mirror/nginx:stable", to.digest("mirror/nginx:1.27")))
	testbed.Same(t, "the tags", to.tags("mirror/postgres"), "16.4", "17.0")
	testbed.Must(t, to.whole("mirror/postgres:17.0", upstream.digest("library/postgres:17.0")))
}
