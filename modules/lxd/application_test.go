package lxd

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// pushApplication puts an index with one image into a registry. It gives the fingerprints of a later and an earlier Incus.
func pushApplication(t *testing.T, reference, architecture string) (byLayers, byDigest string) {
	made, err := random.Image(16, 1)
	testbed.Must(t, err)
	platform := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: made, Descriptor: platform})
	tag, err := name.NewTag(reference)
	testbed.Must(t, err)
	testbed.Must(t, remote.WriteIndex(tag, index))
	manifest, err := made.Manifest()
	testbed.Must(t, err)
	digest, err := index.Digest()
	testbed.Must(t, err)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(manifest.Layers[0].Digest.String()))), digest.Hex
}

func TestApplicationContainers(t *testing.T) {
	host := testbed.StartMemoryRegistry(t, testbed.MemoryOptions{})
	l := readyLab(t, incusBackend("instance_oci"))
	publish := func(alias, version string) {
		fingerprint, _ := pushApplication(t, host+"/"+alias, runtime.GOARCH)
		keys := map[string]string{"environment.VERSION": version, "environment.TERM": "xterm", "oci.entrypoint": "/app"}
		l.daemon.(*fakelxd.Server).SetApplication(alias, fakelxd.Application{Fingerprint: fingerprint, Keys: keys})
	}
	publish("app:1", "1")
	publish("app:2", "2")
	pushApplication(t, host+"/app:exotic", "s390x")
	source := func(alias string) string {
		return fmt.Sprintf(`source: {server: "http://%s", protocol: oci, alias: %q}`, host, alias)
	}
	requireKeys := func(instance string, want ...string) {
		t.Helper()
		config := l.instance(instance).Config
		testbed.Same(t, "the keys", []string{config["environment.VERSION"], config["oci.entrypoint"], config["environment.MODE"], config["environment.TERM"]}, want...)
	}

	for _, resource := range []string{"instance {name: app, %s}", "image {aliases: [app], %s}"} {
		readyLab(t, incusBackend()).refuses(fmt.Sprintf(resource, source("app:1")), "Incus 6.9 cannot use OCI images")
		l.refuses(fmt.Sprintf(resource, source("app:3")), `has no image "app:3"`)
		l.refuses(fmt.Sprintf(resource, source("app:exotic")), "but not for Linux on")
		l.refuses(fmt.Sprintf(resource, source("App 1")), "cannot name an OCI image")
	}
	l.refuses(`instance {name: app, type: virtual-machine, `+source("app:1")+`}`, "the source makes a container")

	// The image's keys stay, and those that were declared go when they no longer are.
	l.converge(`instance {name: app, config: {environment.MODE: test, environment.TERM: null}, ` + source("app:1") + `}`)
	requireKeys("app", "1", "/app", "test", "")
	l.changes(`instance {name: app, config: {}}`, modules.Update, "config.environment.MODE")
	l.converge(`instance {name: twin, source: {copy: app}, config: {environment.MODE: twin}}`)
	requireKeys("twin", "1", "/app", "twin", "")
	l.converge(`instance {name: app, rebuild: true, config: {environment.MODE: live}, ` + source("app:2") + `}`)
	requireKeys("app", "2", "/app", "live", "xterm")

	conf := t.TempDir()
	t.Setenv("INCUS_CONF", conf)
	testbed.Write(t, conf+"/config.yml", fmt.Sprintf(`remotes: {hub: {addr: "http://%s", protocol: oci}}`, host), 0o600)
	l.converge(`instance {name: remote, image: "hub:app:2", config: {}}`)
	requireKeys("remote", "2", "/app", "", "xterm")

	// An image follows its tag, whichever fingerprint the server gives it.
	publish("app:latest", "3")
	image := `image {aliases: [app], ` + source("app:latest") + `}`
	l.changes(image, modules.Create, "fingerprint", "aliases.app")
	l.converge(`instance {name: local, image: app, config: {environment.MODE: local}}`)
	requireKeys("local", "3", "/app", "local", "xterm")
	_, byDigest := pushApplication(t, host+"/app:latest", runtime.GOARCH)
	l.daemon.(*fakelxd.Server).SetApplication("app:latest", fakelxd.Application{Fingerprint: fmt.Sprintf("%064d", 1)})
	moduletest.Fails(t, l.apply(image).Error, "the source was to hold")
	l.daemon.(*fakelxd.Server).SetApplication("app:latest", fakelxd.Application{Fingerprint: byDigest})
	l.changes(image, modules.Update, "fingerprint", "aliases.app")
}
