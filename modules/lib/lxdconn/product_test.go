package lxdconn

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// bareHost has neither product, and gives the folder below which each looks for its daemon and its client's configuration.
func bareHost(t *testing.T) (root string, put func(name, text string)) {
	root = t.TempDir()
	for _, product := range []*Product{LXD, Incus} {
		usual := product.dataDirs
		t.Cleanup(func() { product.dataDirs = usual })
		product.dataDirs = []string{root + "/" + product.ID}
		t.Setenv(product.envPrefix+"SOCKET", "")
		t.Setenv(product.envPrefix+"DIR", "")
		t.Setenv(product.envPrefix+"CONF", root+"/"+product.Client+"-client")
		t.Setenv(product.envPrefix+"GLOBAL_CONF", root+"/none")
	}
	return root, func(name, text string) {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheLocalDaemonIsIncusOnlyWhereThereIsNoLXD(t *testing.T) {
	root, put := bareHost(t)
	lxd, incus := root+"/lxd/unix.socket", root+"/incus/unix.socket"
	require := func(spec Spec, place, id string) {
		t.Helper()
		if spec.Place() != place || spec.ID() != id {
			t.Errorf("%+v leads to %s, with the id %q; want %s and %q", spec, spec.Place(), spec.ID(), place, id)
		}
	}
	require(Spec{}, lxd, "")
	require(Spec{Product: "incus"}, incus, incus)

	put("incus/unix.socket", "")
	require(Spec{}, incus, "")
	require(Spec{Remote: "local"}, incus, incus)
	require(Spec{Product: "incus"}, incus, incus)
	require(Spec{Product: "lxd"}, lxd, "")
	require(Spec{Socket: incus}, incus, incus)

	put("lxd/database/local.db", "") // it is stopped, and so has no socket
	require(Spec{}, lxd, "")
	require(Spec{Product: "incus"}, incus, incus)
}

func TestARemoteComesWithTheCertificateOfItsOwnClient(t *testing.T) {
	root, put := bareHost(t)
	put("lxc-client/config.yml", "remotes: {both: {addr: 'https://old.test:8443'}}")
	put("lxc-client/client.crt", "")
	put("incus-client/config.yml", "remotes: {both: {addr: 'https://new.test:8443'}, edge: {addr: 'https://edge.test:8443', protocol: incus}}")
	for spec, want := range map[Spec]string{
		{Remote: "both"}:                   "https://old.test:8443 /lxc-client/client.crt",
		{Remote: "both", Product: "incus"}: "https://new.test:8443 /incus-client/client.crt",
		{Remote: "edge"}:                   "https://edge.test:8443 /incus-client/client.crt",
		{Address: "a", Product: "incus"}:   "https://a:8443 /incus-client/client.crt",
	} {
		resolved, err := spec.resolve()
		got := resolved.Address + " " + strings.TrimPrefix(resolved.Cert, root)
		if err != nil || got != want {
			t.Errorf("%+v gives %s (%v); want %s", spec, got, err, want)
		}
	}
}
