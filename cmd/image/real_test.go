//go:build real

package main

import (
	"encoding/json/v2"
	"os"
	"runtime"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// skopeo reads the image from the archive and from a registry, and its program then runs a bundle with nothing but the image's files.
func TestRealImageRunsABundle(t *testing.T) {
	dir, host := t.TempDir(), testbed.StartRegistry(t, testbed.RegistryOptions{}).Host
	certs, folders := testbed.NewAuthority(t).File, []string{runtime.GOARCH + "=" + dir + "/built"}
	testbed.Write(t, dir+"/built/THIRD-PARTY-NOTICES", "notices", 0o600)
	testbed.Must(t, os.Symlink(testbed.Trueup(t), dir+"/built/trueup"))
	testbed.Must(t, run(certs, "v1", dir+"/a.tar", host+"/trueup:v1", folders))
	testbed.Must(t, run(certs, "v1", dir+"/b.tar", "", folders))
	testbed.Run(t, "cmp", dir+"/a.tar", dir+"/b.tar")
	testbed.Run(t, "skopeo", "--insecure-policy", "copy", "--src-tls-verify=false", "docker://"+host+"/trueup:v1", "dir:"+dir+"/image")
	var manifest v1.Manifest
	var config v1.ConfigFile
	testbed.Must(t, json.Unmarshal([]byte(testbed.Read(t, dir+"/image/manifest.json")), &manifest))
	testbed.Must(t, json.Unmarshal([]byte(testbed.Run(t, "skopeo", "inspect", "--config", "oci-archive:"+dir+"/a.tar")), &config))
	root := dir + "/root"
	testbed.Must(t, os.Mkdir(root, 0o755))
	testbed.Run(t, "tar", "-xpzf", dir+"/image/"+manifest.Layers[0].Digest.Hex, "-C", root)
	testbed.Equal(t, "the notices", testbed.Read(t, root+"/usr/share/licenses/trueup/THIRD-PARTY-NOTICES"), "notices")

	testbed.Write(t, dir+"/state/trueup.yaml", "resources: {f: {file: {path: /tmp/os, content: '${{ facts.os.id }}'}}}\n", 0o644)
	testbed.Run(t, testbed.Trueup(t), "bundle", "push", dir+"/state", "oci://"+host+"/site:prod")
	// A container runtime adds these.
	testbed.Write(t, root+"/dev/null", "", 0o666)
	testbed.Write(t, root+"/proc/meminfo", testbed.Read(t, "/proc/meminfo"), 0o444)
	cmd := testbed.Command(t.Context(), config.Config.Entrypoint[0], "apply", "oci://"+host+"/site:prod")
	cmd.Env, cmd.Dir = config.Config.Env, config.Config.WorkingDir
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: user, Gid: user}}
	if out, err := cmd.CombinedOutput(); err != nil || testbed.Read(t, root+"/tmp/os") != "trueup" {
		t.Fatalf("the run ended with %v:\n%s", err, out)
	}
}
