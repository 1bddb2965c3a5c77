//go:build real

package main

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// homelab is examples/homelab on a host in a container. The host finds a bare daemon at
// LXD's usual socket, and the two registries on its own loopback.
type homelab struct {
	t                *testing.T
	host             *testbed.Debian
	lxd              *testbed.LXD
	upstream, mirror *testbed.Registry
	// front stands between the host and the mirror.
	front *testbed.RegistryProxy
}

func startHomelab(t *testing.T) *homelab {
	h := &homelab{
		t: t, lxd: testbed.StartLXD(t), host: testbed.StartDebian(t),
		upstream: testbed.StartRegistry(t, testbed.RegistryOptions{}),
		mirror:   testbed.StartRegistry(t, testbed.RegistryOptions{Login: true}),
	}
	h.front = testbed.StartRegistryProxy(t, h.mirror.Host)
	h.host.Run("mkdir", "-p", "/var/lib/lxd")
	for i, ends := range [][2]string{
		{"unix:/var/lib/lxd/unix.socket", "unix:" + h.lxd.Socket()},
		{"tcp:127.0.0.1:5000", "tcp:" + h.upstream.Host},
		{"tcp:127.0.0.1:5001", "tcp:" + h.front.Host},
	} {
		h.host.LXD.LXC("config", "device", "add", h.host.Name, fmt.Sprint("way", i), "proxy", "bind=instance", "listen="+ends[0], "connect="+ends[1])
	}
	h.host.Push(testbed.Root(t)+"/examples/homelab", "/srv/homelab")
	h.host.Push(testbed.BusyboxImage(t, "1").Whole, "/srv/base.tar")
	h.host.Write("/srv/vars.yaml", "upstream: 127.0.0.1:5000\nmirror: 127.0.0.1:5001\nimage: {simplestreams: null, alias: null, file: /srv/base.tar}\n", 0o644)
	return h
}

// command runs trueup on the state, and leaves its process id in /run/trueup.pid.
func (h *homelab) command(args ...string) []string {
	return slices.Concat([]string{"MIRROR_PASSWORD=" + h.mirror.Password, "sh", "-c", `echo $$ > /run/trueup.pid; exec trueup "$@"`, "sh"},
		args, []string{"/srv/homelab/trueup.yaml", "--var-file=/srv/vars.yaml", "--report=json=/run/report.json"})
}

// expect requires a run to succeed with exactly these actions, each as ID=ACTION and in any order.
func (h *homelab) expect(actions string, args ...string) *report.Document {
	h.t.Helper()
	out, code := h.host.Try(h.command(args...)...)
	h.t.Logf("trueup %s\n%s", strings.Join(args, " "), out)
	if code != 0 {
		h.t.Fatalf("it exited with %d", code)
	}
	var doc report.Document
	testbed.Must(h.t, json.Unmarshal([]byte(h.host.Run("cat", "/run/report.json")), &doc))
	var got []string
	for _, r := range doc.Resources {
		if r.Status != report.Unchanged {
			got = append(got, r.ID+"="+r.Action)
		}
	}
	slices.Sort(got)
	h.equal("the actions", strings.Join(got, " "), strings.Join(slices.Sorted(strings.FieldsSeq(actions)), " "))
	return &doc
}

// killed requires an apply to die of SIGKILL.
func (h *homelab) killed() {
	h.t.Helper()
	if out, code := h.host.Try(h.command("apply")...); code != 128+9 {
		h.t.Fatalf("the apply was not killed, but exited with %d:\n%s", code, out)
	}
}

func (h *homelab) equal(what, got, want string) {
	h.t.Helper()
	if got = strings.TrimSpace(got); got != want {
		h.t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// tag addresses the stable tag of a repository.
func (h *homelab) tag(registry *testbed.Registry, repository string) (name.Reference, remote.Option) {
	ref, err := name.ParseReference(registry.Host + "/" + repository + ":stable")
	testbed.Must(h.t, err)
	return ref, remote.WithAuth(authn.FromConfig(authn.AuthConfig{Username: registry.Username, Password: registry.Password}))
}

// publish gives that tag to a new image, and returns its digest.
func (h *homelab) publish(registry *testbed.Registry, repository string) string {
	image, err := random.Image(4096, 2)
	testbed.Must(h.t, err)
	ref, login := h.tag(registry, repository)
	testbed.Must(h.t, remote.Write(ref, image, login))
	digest, err := image.Digest()
	testbed.Must(h.t, err)
	return digest.String()
}

func (h *homelab) mirrored() string {
	found, err := remote.Head(h.tag(h.mirror, "lab/app"))
	testbed.Must(h.t, err)
	return found.Digest.String()
}

func (h *homelab) inside(instance, script string) string {
	h.t.Helper()
	return h.lxd.LXC("exec", instance, "--", "sh", "-c", script)
}

func (h *homelab) served(site string) string {
	h.t.Helper()
	out, _ := h.host.Try("curl", "-s", "-H", "Host: "+site, "http://127.0.0.1/release")
	return out
}

// requireSettled checks the servers themselves, and then that trueup has nothing left to do.
func (h *homelab) requireSettled(digest, boots string) {
	h.t.Helper()
	h.equal("the mirror's digest", h.mirrored(), digest)
	h.equal("the config in web", h.inside("web", "cat /etc/app.env"), "IMAGE=127.0.0.1:5001/lab/app@"+digest)
	h.equal("the starts of web", h.inside("web", "wc -l < /boots"), boots)
	h.equal("what nginx serves", h.served("web.lab"), digest)
	h.equal("the instances", h.lxd.LXC("list", "--format=csv", "--columns=ns4"),
		"git,RUNNING,192.0.2.11 (eth0)\nweb,RUNNING,192.0.2.10 (eth0)\nwiki,RUNNING,192.0.2.12 (eth0)")
	h.equal("the motd of git", h.inside("git", "cat /etc/motd"), "This is git.lab.")
	h.equal("ada", h.host.Run("sh", "-c", "echo $(id -nG ada) $(getent passwd ada | cut -d: -f7)"), "ada operators /bin/bash")
	h.expect("", "plan", "--detailed-exitcode")
}

func TestRealHomelab(t *testing.T) {
	h := startHomelab(t)
	first := h.publish(h.upstream, "shop/app")

	t.Log("A bare host and a bare daemon get everything.")
	const (
		known = ` operators=create admin[ada]=create admin[lin]=create app=create pool=create bridge=create base=create
			size[small]=create size[large]=create instance[web]=create instance[git]=create instance[wiki]=create
			motd[web]=create motd[git]=create motd[wiki]=create app-config=create app-restart=run`
		everything = "packages=create site[web]=create site[git]=create site[wiki]=create nginx=update" + known
	)
	h.expect(everything, "plan")
	h.equal("the pools after a plan", h.lxd.LXC("storage", "list", "--format=csv"), "")
	h.equal("what a plan left on the host", h.host.Run("sh", "-c", "getent passwd ada; command -v nginx; true"), "")
	h.expect(everything, "apply")
	h.requireSettled(first, "2")

	t.Log("Five things break, and five are repaired.")
	h.host.Run("usermod", "--shell", "/bin/sh", "ada")
	h.host.Run("systemctl", "stop", "nginx")
	h.lxd.LXC("stop", "--force", "wiki")
	h.inside("git", "echo scribble > /etc/motd")
	h.publish(h.mirror, "lab/app")
	const repairs = "admin[ada]=update nginx=update instance[wiki]=update motd[git]=update app=update"
	h.expect(repairs, "plan")
	h.expect(repairs, "apply")
	h.requireSettled(first, "2")

	t.Log("An apply of a new release is killed in the middle of the copy.")
	second := h.publish(h.upstream, "shop/app")
	h.front.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPut {
			next.ServeHTTP(w, r)
			return
		}
		// Only the first of several uploads finds it alive.
		_ = testbed.Command(t.Context(), h.host.Argv("sh", "-c", "kill -KILL $(cat /run/trueup.pid)")...).Run()
	})
	h.killed()
	h.front.Inject(nil)
	h.equal("the mirror's digest", h.mirrored(), first)

	t.Log("The next is killed between nginx's new files and its restart, which stays owed.")
	h.host.Write("/usr/local/sbin/nginx", "#!/bin/sh\nrm \"$0\"\nkill -KILL $(cat /run/trueup.pid)\n", 0o755)
	h.killed()
	h.equal("the sites with the new digest", h.host.Run("sh", "-c", "grep -l "+second+" /etc/nginx/conf.d/* | wc -l"), "3")
	h.equal("what nginx serves", h.served("web.lab"), first)
	const owed = "nginx=run app-config=update app-restart=run"
	h.expect(owed, "plan")
	h.expect(owed, "apply")
	h.requireSettled(second, "3")

	t.Log("An instance and a size leave the files. The site and the profile are pruned. The instance is only named, and stays whole.")
	h.host.Run("sed", "-i", "-e", "/wiki:/d", "-e", "/large:/d", "-e", "s/size: large/size: small/", "/srv/homelab/trueup.yaml")
	const removals = "instance[web]=update size[large]=delete site[wiki]=delete nginx=run"
	notes := strings.Join(h.expect("instance[web]=update", "plan").Orphans, "\n")
	if strings.Count(notes, "--prune removes it") != 2 {
		t.Errorf("a prune takes a file and a profile, but the plan says:\n%s", notes)
	}
	h.expect(removals, "plan", "--prune")
	pruned := h.expect(removals, "apply", "--prune")
	if !slices.ContainsFunc(pruned.Resources, func(r report.Resource) bool {
		return r.ID == "instance[wiki]" && strings.Contains(r.Notice, "so it stays")
	}) {
		t.Error("the instance is not named")
	}
	h.equal("the sites", h.host.Run("ls", "/etc/nginx/conf.d"), "git.conf\nweb.conf")
	h.equal("nginx still serves the pruned site", fmt.Sprint(h.served("wiki.lab") == second), "false")
	h.equal("the motd of wiki", h.inside("wiki", "test -e /etc/motd && echo kept"), "kept")
	h.equal("the profiles", strings.Replace(h.lxd.LXC("profile", "list", "--format=csv"), "Incus", "LXD", 1), "default,Default LXD profile,0\nsmall,,3")
	h.requireSettled(second, "3")
}
