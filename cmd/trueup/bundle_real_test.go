//go:build real

package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealBundleBehindTLSAndALogin(t *testing.T) {
	p := newPuller(t)
	login := func(r *testbed.Registry, password string) {
		p.write(".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte(r.Username+":"+password))))
	}
	p.env = append(p.env, "DOCKER_CONFIG=", "XDG_CONFIG_HOME=")
	// The registry stops when this part ends.
	t.Run("up", func(up *testing.T) {
		p.T = up
		r := testbed.StartRegistry(up, testbed.RegistryOptions{TLS: true, Login: true})
		p.ref = "oci://" + r.Host + "/site:prod"
		login(r, r.Password)
		p.refuses(exitFailed, "certificate", "apply", p.ref)
		p.write(".config/containers/certs.d/"+r.Host+"/ca.crt", testbed.Read(up, r.CA))
		p.publish("1", "")
		p.run(0, "apply", p.ref)
		p.publish("2", "")
		p.run(0, "apply", p.ref)
		login(r, "revoked")
		p.refuses(exitFailed, "log in", "apply", p.ref)
	})
	p.T = t
	p.write("out", "drift")
	p.refuses(0, "the registry is down", "apply", p.ref)
	p.holds("out", "2")
}

func TestRealManualBundles(t *testing.T) {
	bundles, registry := testbed.Manual(t, "docs/bundles.md"), testbed.StartRegistry(t, testbed.RegistryOptions{}).Host
	script := func(page *testbed.Page, holding string) string {
		return page.Take(holding, "registry.example", registry)
	}
	signing, container := testbed.Manual(t, "docs/signing.md"), testbed.Manual(t, "docs/container.md")

	t.Run("a host", func(t *testing.T) {
		host := testbed.StartDebian(t)
		host.LXD.LXC("config", "device", "add", host.Name, "registry", "proxy", "bind=instance", "listen=tcp:"+registry, "connect=tcp:"+registry)
		const state = "resources: {motd: {file: {path: /etc/motd, content: pulled}}}"
		host.Write("/srv/site.yaml", state, 0o644)
		host.Run("mkdir", "-p", "/var/lib/prometheus/node-exporter")
		host.Run("sh", "-ec", "cd /srv\n"+script(bundles, "schedule install"))
		testbed.Equal(t, "the file, and the pulled state", host.Run("cat", "/etc/motd", "/srv/site/site.yaml"), "pulled"+state)
		host.Run("trueup", "plan", "--detailed-exitcode", "--lock-wait=1m", "oci://"+registry+"/states/site:prod")
		host.Run("sh", "-ec", "systemctl start --all 'trueup*.service'; grep -q ^trueup_bundle_info /var/lib/prometheus/node-exporter/trueup.prom")
	})

	t.Run("signing", func(t *testing.T) {
		testbed.RequireIsolation(t)
		dir := t.TempDir()
		shell := func(script string) string {
			return testbed.Run(t, "HOME="+dir, "COSIGN_PASSWORD=sesame", "TRUEUP_CACHE_DIR="+dir+"/.cache", "TRUEUP_STATE_DIR="+dir+"/.state",
				"env", "-C", dir, "sh", "-ec", script)
		}
		const state = "resources: {out: {file: {path: %s/out, content: %s}}}"
		ref := "oci://" + registry + "/states/site:prod"
		testbed.Write(t, dir+"/site.yaml", fmt.Sprintf(state, dir, "first"), 0o644)
		shell(script(signing, "generate-key-pair"))
		testbed.Write(t, dir+"/site.yaml", fmt.Sprintf(state, dir, "second"), 0o644)
		shell("trueup bundle push site.yaml " + ref)
		shell(script(signing, "cosign sign"))
		testbed.Equal(t, "signed by cosign", shell("trueup apply -q "+ref+" >&2; cat out"), "second")
		shell(script(bundles, "bundle rollback") + "\n" + script(bundles, "bundle retry"))
		testbed.Equal(t, "rolled back", shell("trueup apply -q "+ref+" >&2; cat out"), "first")
		trusted := shell("cosign generate-key-pair --output-key-prefix new\n" + script(signing, "bundle trust"))
		testbed.Equal(t, "two fingerprints, twice", strings.Count(trusted, "sha256:"), 4)
	})

	t.Run("the image", func(t *testing.T) {
		// The make that runs this test must not hand its own settings down.
		testbed.Run(t, "env", "-u", "MAKEFLAGS", "-C", testbed.Root(t), "sh", "-ec", script(container, "make image"))
		for _, image := range []string{"oci-archive:" + testbed.Root(t) + "/dist/trueup-image.tar", "docker://" + registry + "/trueup:stable"} {
			got := testbed.Run(t, "skopeo", "--override-arch=arm64", "inspect", "--tls-verify=false", "--format={{.Architecture}}", image)
			testbed.Equal(t, image, got, "arm64\n")
		}
		notices := testbed.Read(t, testbed.Root(t)+"/dist/image/arm64/THIRD-PARTY-NOTICES")
		license := testbed.Read(t, "/usr/share/doc/ca-certificates/copyright")
		testbed.Equal(t, "the notices end with the licence of the authorities", strings.HasSuffix(notices, license), true)
	})

	// The cluster has no nodes, so it checks the workloads and starts none.
	t.Run("Kubernetes", func(t *testing.T) {
		k, dir := testbed.StartKubernetes(t), t.TempDir()
		testbed.Must(t, os.CopyFS(dir, os.DirFS(testbed.Root(t)+"/examples/kubernetes")))
		for _, name := range []string{"auth.json", "client.crt", "client.key", "server.crt"} {
			testbed.Write(t, dir+"/"+name, "{}", 0o600)
		}
		testbed.Write(t, dir+"/.kube/config", fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],"+
			" clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}], users: [{name: u, user: {token: %s}}]}", k.URL, k.Authority.File, k.AdminToken), 0o600)
		shell := func(script string) string {
			return testbed.Run(t, "HOME="+dir, "KUBECONFIG=", "TRUEUP_CACHE_DIR="+dir+"/.cache", "env", "-C", dir, "sh", "-ec", script)
		}
		shell(script(container, "kubectl"))
		shell("kubectl diff -f cronjob.yaml -f indexed-job.yaml")
		testbed.Same(t, "the objects", strings.Fields(shell("kubectl -n trueup get -o name cronjobs,jobs,secrets")),
			"cronjob.batch/trueup", "job.batch/instances", "secret/lxd-client", "secret/registry-login")
		for _, name := range []string{"platform", "instances"} {
			shell("trueup validate oci://" + registry + "/states/" + name + ":prod")
		}
	})
}
