//go:build real

package main

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealPluginFromARegistry(t *testing.T) {
	registry, dir := testbed.StartRegistry(t, testbed.RegistryOptions{}), t.TempDir()
	repository := registry.Host + "/plugins/kv"
	testbed.Run(t, "tar", "czf", dir+"/kv.tgz", "-C", filepath.Dir(kvPlugin(t)), "kv")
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
