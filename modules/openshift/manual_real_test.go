//go:build real

package openshift_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// reader has a registry, and a home folder whose kubeconfig leads to the stand-in by the context "production".
type reader struct {
	*bed
	host, home string
}

func newReader(t *testing.T, repository string) reader {
	host := testbed.StartRegistry(t, testbed.RegistryOptions{}).Host
	r := reader{newBed(t, host), host, t.TempDir()}
	r.repository = host + "/" + repository
	testbed.Write(t, r.home+"/.kube/config", strings.ReplaceAll(testbed.Read(t, r.kubeconfig), "main", "production"), 0o600)
	return r
}

func (r reader) apply(state string, env ...string) *imageStream {
	testbed.ApplyState(r.t, r.home, state, append(env, "HOME="+r.home, "KUBECONFIG=")...)
	return r.named("postgres")
}

// requirePostgres applies the state that both pages show.
func (r reader) requirePostgres(state string) {
	digest := r.push("16")
	s := r.apply(state)
	testbed.Same(r.t, "the images", []string{s.current("16").Image, s.current("stable").Image}, digest, digest)
	testbed.Equal(r.t, "the import mode", s.spec("16").ImportPolicy.ImportMode, "PreserveOriginal")
	testbed.Equal(r.t, "scheduled", s.spec("16").ImportPolicy.Scheduled, true)
}

func TestRealManualOpenShift(t *testing.T) {
	page, r := testbed.Manual(t, "docs/openshift.md"), newReader(t, "library/postgres")
	r.requirePostgres(page.Take("postgres", "registry.example", r.host))
}

func TestRealManualOpenShiftKinds(t *testing.T) {
	page, r := testbed.Manual(t, "docs/kinds/openshift/*.md"), newReader(t, "library/postgres")
	connection := testbed.Manual(t, "docs/kinds/kubernetes/connection.kubernetes.md").Take("connections:")
	r.requirePostgres(connection + page.Take("postgres", "registry.example", r.host, "namespace:", "connection: production\n      namespace:"))
}

func TestRealTheMirrorExample(t *testing.T) {
	r := newReader(t, "library/nginx")
	r.push("1.27")
	r.repository = r.host + "/library/postgres"
	digest := r.push("16.4")
	example := testbed.Read(t, testbed.Root(t)+"/examples/mirror/trueup.yaml")
	s := r.apply(strings.NewReplacer("upstream.example", r.host, "registry.example", r.host).Replace(example), "REGISTRY_PASSWORD=unused")
	testbed.Equal(t, "the image in production", s.current("production").Image, digest)
	for repository, tag := range map[string]string{"nginx": "1.27", "postgres": "16.4"} {
		testbed.Equal(t, "the mirror's tags", testbed.Run(t, "crane", "ls", r.host+"/mirror/"+repository), tag+"\n")
	}
}
