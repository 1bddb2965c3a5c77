//go:build real

package openshift_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealStreamsFromARegistry(t *testing.T) {
	tell(t, func(t *testing.T, untrusted bool) string {
		return testbed.StartRegistry(t, testbed.RegistryOptions{TLS: untrusted}).Host
	})
}

// streamsAsCustomResources has a plain Kubernetes store image streams. It imports nothing.
const streamsAsCustomResources = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
 "metadata": {"name": "imagestreams.image.openshift.io"},
 "spec": {"group": "image.openshift.io", "scope": "Namespaced", "names": {"plural": "imagestreams", "kind": "ImageStream"},
  "versions": [{"name": "v1", "served": true, "storage": true,
   "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`

func TestRealKubeconfig(t *testing.T) {
	k := testbed.StartKubernetes(t)
	cluster, admin := fmt.Sprintf("{server: %q, certificate-authority: %q}", k.URL, k.Authority.File), "{token: "+k.AdminToken+"}"
	as := func(t *testing.T, cluster, user, more string) *moduletest.Driver {
		return new(driver(t, "kubeconfig: "+kubeconfig(t, cluster, user)+more))
	}
	create := func(path, body string) {
		status, answer := k.Call(t, http.MethodPost, path, body)
		testbed.Equal(t, answer, status, http.StatusCreated)
	}
	exists := func(t *testing.T, namespace, name string) bool {
		status, _ := k.Call(t, http.MethodGet, "/apis/image.openshift.io/v1/namespaces/"+namespace+"/imagestreams/"+name, "")
		return status == http.StatusOK
	}
	moduletest.Fails(t, as(t, cluster, admin, "").Plan("{name: app, state: absent}").Error, "is it an OpenShift cluster?")
	create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", streamsAsCustomResources)
	create("/api/v1/namespaces", `{"metadata": {"name": "shop"}}`)
	create("/api/v1/namespaces", `{"metadata": {"name": "yard"}}`)
	testbed.Eventually(t, time.Minute, "the resource to be served", func() bool { return exists(t, "shop", "") })

	dir := t.TempDir()
	cert, key := k.Authority.Issue(t, "ann", "system:masters")
	testbed.Write(t, dir+"/token", k.AdminToken, 0o600)
	testbed.Write(t, dir+"/plugin", "#!/bin/sh\ntouch \"$0.ran\"\nsleep \"$1\"\n"+
		`echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "`+k.AdminToken+`"}}'`+"\n", 0o755)
	plugin := func(seconds string) string {
		return fmt.Sprintf("{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: IfAvailable, command: %q, args: [%q]}}", dir+"/plugin", seconds)
	}
	t.Run("a plugin that may not run", func(t *testing.T) {
		d := as(t, cluster, plugin("0"), "")
		d.Adjust = func(r *modules.Resource) { r.NoExec = true }
		testbed.Equal(t, "the action", d.Plan("{name: app}").Action, modules.Deferred)
		_, err := os.Stat(dir + "/plugin.ran")
		testbed.Equal(t, "the plugin ran", err == nil, false)
	})
	for name, user := range map[string]string{
		"token": admin, "token-file": fmt.Sprintf("{tokenFile: %q}", dir+"/token"), "plugin": plugin("0"),
		"certificate": fmt.Sprintf("{client-certificate: %q, client-key: %q}", cert, key),
	} {
		t.Run(name, func(t *testing.T) {
			d := as(t, cluster, user, "")
			d.Converge("{name: " + name + "}")
			testbed.Equal(t, "the stream exists", exists(t, "shop", name), true)
			d.Converge("{state: absent, name: " + name + "}")
			testbed.Equal(t, "the stream exists", exists(t, "shop", name), false)
		})
	}
	t.Run("contexts", func(t *testing.T) {
		d := as(t, cluster, admin, ", context: other")
		d.Converge("{name: a}")
		d.Converge("{name: b, namespace: shop}")
		testbed.Equal(t, "each stream is in its namespace", exists(t, "yard", "a") && exists(t, "shop", "b"), true)
		moduletest.Fails(t, as(t, cluster, admin, ", context: nowhere").Plan("{name: a}").Error, "nowhere")
	})
	t.Run("KUBECONFIG", func(t *testing.T) {
		testbed.Write(t, dir+"/first", "current-context: other\n", 0o600)
		t.Setenv("KUBECONFIG", dir+"/first:"+kubeconfig(t, cluster, admin))
		d := driver(t, "")
		d.Preamble = ""
		d.Converge("{name: merged}")
		testbed.Equal(t, "the stream exists", exists(t, "yard", "merged"), true)
	})
	t.Run("an update keeps what others wrote", func(t *testing.T) {
		create("/apis/image.openshift.io/v1/namespaces/shop/imagestreams", `{"apiVersion": "image.openshift.io/v1", "kind": "ImageStream",
			"metadata": {"name": "edited", "labels": {"team": "shop"}}, "spec": {"tags": [{"name": "built", "annotations": null}]}}`)
		as(t, cluster, admin, "").Converge("{name: edited, tags: {stable: {points_to: built}}}")
		_, answer := k.Call(t, http.MethodGet, "/apis/image.openshift.io/v1/namespaces/shop/imagestreams/edited", "")
		testbed.Equal(t, answer, strings.Contains(answer, `"team":"shop"`) && strings.Contains(answer, `"name":"stable"`), true)
	})
	t.Run("refusals are not absence", func(t *testing.T) {
		const absent = "{name: app, state: absent}"
		moduletest.Fails(t, as(t, cluster, "{token: wrong}", "").Plan(absent).Error, "log in again")
		moduletest.Fails(t, as(t, cluster, "{token: "+k.GuestToken+"}", "").Plan(absent).Error, `"guest" cannot get`)
		moduletest.Fails(t, as(t, fmt.Sprintf("{server: %q}", k.URL), admin, "").Plan(absent).Error, "certificate")
		slow := as(t, cluster, plugin("2"), "")
		slow.Adjust = func(r *modules.Resource) { r.Timeout = modules.Duration(200 * time.Millisecond) }
		moduletest.Fails(t, slow.Plan(absent).Error, "timed out")
	})
}
