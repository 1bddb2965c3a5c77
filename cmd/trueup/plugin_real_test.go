//go:build real

package main

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealPluginFromARegistry(t *testing.T) {
	registry, dir := testbed.StartRegistry(t, testbed.RegistryOptions{}), t.TempDir()
	repository := registry.Host + "/plugins/kv"
	testbed.Run(t, "tar", "czf", dir+"/kv.tgz", "-C", filepath.Dir(buildPlugin(t, "kv")), "kv")
	testbed.Run(t, "tar", "czf", dir+"/other.tgz", "-T", "/dev/null")
	publish := func(tag, archive string) {
		testbed.Run(t, "crane", "append", "-f", dir+"/"+archive, "-t", repository+":"+tag)
	}
	publish("2.0.0", "kv.tgz")
	publish("3.0.0", "other.tgz")
	testbed.Write(t, dir+"/trueup.yaml", `plugins: {kv: {source: "oci://`+repository+`", version: "^2"}}
resources: {greeting: {kv.entry: {key: hello, value: world}}}`, 0o644)
	require := func(want string, args ...string) {
		t.Helper()
		if out, _ := program(dir, args...).CombinedOutput(); !strings.Contains(string(out), want) {
			t.Fatalf("%v prints\n%s\nwant %q", args, out, want)
		}
	}
	require("kv 2.0.0 for any", "plugin", "lock")
	require("1 changed", "apply")

	// A newer version, as an index of platforms, is taken only by an upgrade.
	for platform, archive := range map[string]string{"linux/" + runtime.GOARCH: "kv.tgz", "darwin/arm64": "other.tgz"} {
		tag := strings.Replace(platform, "/", "-", 1)
		publish(tag, archive)
		testbed.Run(t, "crane", "mutate", "--set-platform", platform, repository+":"+tag)
	}
	testbed.Run(t, "crane", "index", "append", "-m", repository+":darwin-arm64", "-m", repository+":linux-"+runtime.GOARCH, "-t", repository+":v2.10.0")
	require("kv 2.0.0 for any", "plugin", "lock")
	require("kv 2.0.0 -> v2.10.0 for darwin_arm64, linux_"+runtime.GOARCH, "plugin", "upgrade")
	require("Removed 1 download", "cache", "clean", "--older-than", "0s")
	require("Nothing to change", "apply")
}

func TestRealManualOfPlugins(t *testing.T) {
	page, dir, served := testbed.Manual(t, "docs/plugins.md"), t.TempDir(), t.TempDir()
	registry, web := testbed.StartRegistry(t, testbed.RegistryOptions{}), httptest.NewServer(http.FileServer(http.Dir(served)))
	defer web.Close()
	built := filepath.Dir(buildPlugin(t, "kv"))
	testbed.Run(t, "tar", "czf", served+"/kv_1.2.0_linux_"+runtime.GOARCH+".tar.gz", "-C", built, "kv")
	testbed.Run(t, "tar", "czf", served+"/dns.tgz", "-C", built, "--transform", "s/kv/dns/", "kv")
	testbed.Run(t, "crane", "append", "-f", served+"/dns.tgz", "-t", registry.Host+"/plugins/dns:2.1.0")
	testbed.Write(t, dir+"/plugins/ini.py", testbed.Read(t, "../../examples/plugins/ini.py"), 0o755)
	testbed.Write(t, dir+"/trueup.yaml", page.Take("plugins:", "https://example.com", web.URL, "registry.example", registry.Host), 0o644)
	for _, step := range [][2]string{{"plugin lock", "dns 2.1.0"}, {"plugin install", "kv"}, {"apply", "2 changed"}, {"plan", "Nothing to change"}, {"explain dns.entry", "key"}} {
		if out, err := program(dir, strings.Fields(step[0])...).CombinedOutput(); err != nil || !strings.Contains(string(out), step[1]) {
			t.Fatalf("%s gives %v, and prints\n%s\nwant %q", step[0], err, out, step[1])
		}
	}
	if got := testbed.Read(t, dir+"/kv.json") + testbed.Read(t, dir+"/app.ini"); !strings.Contains(got, `"hello": "world"`) || !strings.Contains(got, "[server]\nport = 8080") {
		t.Errorf("the plugins have written\n%s", got)
	}
}
