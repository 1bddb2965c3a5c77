package main

import (
	"encoding/json/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// puller is a host, a state's sources and a registry between them.
type puller struct {
	*testing.T
	*testbed.RegistryProxy
	dir, ref string
	env      []string
}

func newPuller(t *testing.T) *puller {
	t.Parallel()
	p := &puller{T: t, RegistryProxy: testbed.StartRegistryProxy(t, testbed.StartMemoryRegistry(t, testbed.MemoryOptions{})), dir: t.TempDir()}
	p.ref = "oci://" + p.Host + "/states/site:prod"
	p.env = []string{"TRUEUP_STATE_DIR=" + p.dir + "/state", "TRUEUP_CACHE_DIR=" + p.dir + "/cache", "HOME=" + p.dir, "OUT=" + p.dir + "/out"}
	return p
}

// run requires an exit code, and gives the standard output and the standard error.
func (p *puller) run(code int, args ...string) (string, string) {
	p.Helper()
	var stderr strings.Builder
	cmd := testbed.Command(p.Context(), slices.Concat(p.env, []string{"trueup"}, args)...)
	cmd.Dir, cmd.Stderr = p.dir, &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		p.Fatalf("trueup %v ended with %v, want %d\n%s%s", args, err, code, out, &stderr)
	}
	return strings.TrimSpace(string(out)), stderr.String()
}

func (p *puller) refuses(code int, want string, args ...string) {
	p.Helper()
	if out, complaint := p.run(code, args...); !strings.Contains(out+complaint, want) {
		p.Fatalf("trueup %v does not say %q:\n%s%s", args, want, out, complaint)
	}
}

func (p *puller) report(args ...string) (doc report.Document) {
	p.Helper()
	out, _ := p.run(0, append(args, "--format=json")...)
	testbed.Must(p, json.Unmarshal([]byte(out), &doc))
	return doc
}

func (p *puller) write(name, text string) { testbed.Write(p, filepath.Join(p.dir, name), text, 0o644) }

// publish pushes a state that copies text to the file out, and has more resources. It gives the reference by digest.
func (p *puller) publish(text, more string, flags ...string) string {
	p.Helper()
	p.write("site/files/text", text)
	p.write("site/trueup.yaml", "resources:\n  out: {file: {path: '${{ env.OUT }}', source: files/text}}\n"+more)
	pinned, _ := p.run(0, append([]string{"bundle", "push", "site", p.ref}, flags...)...)
	return pinned
}

func (p *puller) holds(name, want string) {
	p.Helper()
	if got := testbed.Read(p, filepath.Join(p.dir, name)); got != want {
		p.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func (p *puller) answer(status int) {
	p.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(status) })
}

func TestBundleHoldsEveryBranchAndNothingElse(t *testing.T) {
	p := newPuller(t)
	p.write("site/trueup.yaml", `
vars: {role: web, banners: {web: banner-web, db: banner-db}, chosen: null, etc: /etc}
secrets:
  token: {file: token}
  other: {command: [./show, ./other-token]}
include:
  - {path: off.yaml, when: false}
  - roles/${{ vars.role }}.yaml
resources:
  os: {when: false, file: {path: /os, source: "files/${{ facts.os.id }}.conf"}}
  banner: {file: {path: /banner, source: "${{ vars.banners[vars.role] }}"}}
  either: {file: {path: /either, source: '${{ vars.role == "README.md" ? "one" : "two" }}'}}
  listed: {for_each: [a], when: false, file: {path: /listed, source: "list/${{ each.value }}"}}
  read: {when: false, file: {path: /read, content: '${{ readFile("keys/" + vars.role + ".pub") }}'}}
  unknown: {when: false, file: {path: /unknown, source: "${{ vars.chosen }}"}}
  own: {when: false, file: {path: /own, source: "${{ vars.etc }}/notes.txt"}}
  made: {when: false, file: {path: made, content: x}}
  copy: {when: false, file: {path: /copy, source: made}}
`)
	p.write("site/off.yaml", "plugins: {kv: {path: kv}}\nresources: {t: {file: {path: /t, template: t.tmpl}}, c: {command: {run: ./fix now, creates: done}}}")
	p.write("site/t.tmpl", `{{ readFile "part" }}`)
	p.write("site/roles/db.yaml", "resources: {d: {directory: {path: /d, source: ../tree}}}")
	p.write("site/tree/leaf", "")
	want := "banner-db banner-web files/alpine.conf files/debian.conf fix keys/db.pub kv list/a off.yaml one part roles/db.yaml roles/web.yaml show t.tmpl tree tree/leaf trueup.lock trueup.yaml two"
	for _, name := range strings.Fields(want + " token other-token README.md .env done made list/b keys/db files/notes.txt files/.old.conf roles/web.yaml~ vars.json") {
		if _, err := os.Stat(p.dir + "/site/" + name); err != nil {
			p.write("site/"+name, "{}")
		}
	}
	out, warnings := p.run(0, "bundle", "push", "site/trueup.yaml", p.ref, "--list", "--var-file", "site/vars.json")
	if got := strings.Join(strings.Fields(out), " "); got != want || strings.Count(warnings, "\n") != 1 || !strings.Contains(warnings, "trueup.yaml:15:") {
		t.Errorf("got  %s\nwant %s\n%s", got, want, warnings)
	}
}

func TestBundleRefusesSecretsAndFilesBeyondItsRoot(t *testing.T) {
	p := newPuller(t)
	p.write("site/files/token", "hunter2")
	p.write("site/off.yaml", "secrets: {token: {file: files/token}}")
	p.write("shared", "x")
	for state, want := range map[string]string{
		"include: [{path: off.yaml, when: false}]\nresources: {d: {directory: {path: /d, source: files}}}": "a secret's file",
		"connections: {r: {registry: {host: r.example, cert: /c, key: files/token}}}":                      "a secret's file",
		"resources: {f: {file: {path: /f, mode: wrong}}}":                                                  "not a mode",
		"resources: {f: {file: {path: /f, source: ../shared}}}":                                            "--root " + p.dir,
	} {
		p.write("site/trueup.yaml", state)
		p.refuses(exitInvalid, want, "bundle", "push", "site/trueup.yaml", p.ref)
	}
	if sent := p.Requests(); sent != nil {
		t.Errorf("it sent %v", sent)
	}
	testbed.Must(t, os.Remove(p.dir+"/site/off.yaml"))
	p.publish("1", "  f: {file: {path: '${{ env.OUT }}2', source: ../shared}}", "--root", ".")
	p.run(0, "apply", p.ref)
	p.holds("out2", "x")
}

func TestBundleHoldsAStackWithoutItsState(t *testing.T) {
	p := newPuller(t)
	for _, name := range []string{"main.tf", ".terraform.lock.hcl", "terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.d/a/b", ".terraform/c"} {
		p.write("site/stack/"+name, "x")
	}
	p.write("site/trueup.yaml", "resources: {s: {terraform.stack: {path: stack}}}")
	const want = "stack\nstack/.terraform.lock.hcl\nstack/main.tf\ntrueup.yaml"
	if got, _ := p.run(0, "bundle", "push", "--list", "site/trueup.yaml", p.ref); strings.TrimSpace(got) != want {
		t.Errorf("it holds\n%s\nwant\n%s", got, want)
	}
}

func TestTheFirstPushCreatesTheRepository(t *testing.T) {
	p := newPuller(t)
	var created atomic.Bool
	p.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if created.CompareAndSwap(false, r.Method == http.MethodPost); created.Load() || r.URL.Path == "/v2/" {
			next.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	p.run(0, "apply", p.publish("1", ""))
	p.holds("out", "1")
}

func TestBundleIsReproducible(t *testing.T) {
	p := newPuller(t)
	first := p.publish("1", "")
	p.refuses(exitInvalid, "holds other files", "bundle", "pull", p.ref, "site")
	p.run(0, "bundle", "pull", p.ref, "copy")
	testbed.Must(t, os.Chmod(p.dir+"/copy/files/text", 0o664))
	testbed.Must(t, os.Chtimes(p.dir+"/copy/files/text", time.Time{}, time.Unix(1e9, 0)))
	if again, _ := p.run(0, "bundle", "push", "copy", p.ref+"2"); again != first || p.publish("2", "") == first {
		t.Errorf("the copy is %s, and the original %s", again, first)
	}
}

func TestUnchangedBundleCostsOneRequest(t *testing.T) {
	p := newPuller(t)
	pinned := p.publish("1", "")
	p.run(0, "apply", p.ref)
	p.Requests()
	if p.run(0, "apply", p.ref); !slices.Equal(p.Requests(), []string{"HEAD /v2/states/site/manifests/prod"}) {
		t.Error("a tag takes other than one HEAD")
	}
	if p.run(0, "apply", pinned); p.Requests() != nil {
		t.Error("a cached digest takes a request")
	}
}

func TestBundleKeepsItsNameAndFolder(t *testing.T) {
	p := newPuller(t)
	const once = "  once: {command: {run: touch done, creates: done}}\n"
	pinned := p.publish("1", once)
	first := p.report("apply", pinned)
	p.publish("2", once)
	second := p.report("apply", p.ref)
	if want := strings.TrimSuffix(p.ref, ":prod"); first.Name != want || second.Name != want || outcomes(&second) != "out=update once=none" {
		t.Errorf("the names are %s and %s, and the second run gives %s", first.Name, second.Name, outcomes(&second))
	}
	source, _ := second.Resources[0].Place()
	testbed.Write(t, filepath.Dir(source)+"/files/text", "X", 0o644)
	p.run(0, "apply", p.ref)
	p.holds("out", "2")
}

func TestLastGoodBundle(t *testing.T) {
	p := newPuller(t)
	pinned := p.publish("good", "")
	p.answer(http.StatusServiceUnavailable)
	p.refuses(exitFailed, "no last good bundle", "apply", p.ref)
	p.Inject(nil)
	p.run(0, "apply", p.ref)
	// This version is valid only where it is pushed.
	p.publish("bad", "  bad: {file: {path: /bad, mode: '${{ vars.mode }}'}}\nvars: {mode: wrong}", "--var", "mode=0644")
	p.refuses(exitInvalid, "not a mode", "apply", p.ref)
	p.run(0, "cache", "clean", "--older-than", "0s")
	hangUp := func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }
	for _, outage := range []func(){func() { p.answer(http.StatusBadGateway) }, func() { p.Inject(hangUp) }} {
		outage()
		p.write("out", "drift")
		doc := p.report("apply", p.ref, "--report", "prometheus=metrics", "--scheduled", "site")
		p.holds("out", "good")
		metrics := testbed.Read(t, p.dir+"/metrics")
		if !doc.Bundle.Stale || !strings.HasSuffix(pinned, doc.Bundle.Digest) || len(doc.Notices) != 1 || !strings.Contains(metrics, `trueup_bundle_stale{state="`+doc.Name+`",mode="apply"} 1`) {
			t.Errorf("the report has %+v and %q, and the metrics are\n%s", doc.Bundle, doc.Notices, metrics)
		}
	}
	p.refuses(exitFailed, "cannot look up", "validate", p.ref)
	for status, want := range map[int]string{401: "log in", 403: "permission", 404: "no such tag"} {
		p.Inject(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			if r.URL.Path != "/v2/" {
				w.WriteHeader(status)
			}
		})
		p.refuses(exitFailed, want, "apply", p.ref)
	}
}

func TestRunsDoNotChangeTheFolderUnderEachOther(t *testing.T) {
	p := newPuller(t)
	const slow = `  slow: {command: {run: 'touch "$OUT.started"; until [ -e "$OUT.go" ]; do sleep 0.05; done; cp files/text "$OUT.seen"', env: {OUT: '${{ env.OUT }}'}, creates: '${{ env.OUT }}.seen'}}`
	old := p.publish("1", slow)
	first := testbed.Command(t.Context(), append(slices.Clone(p.env), "trueup", "apply", p.ref)...)
	testbed.Must(t, first.Start())
	testbed.Eventually(t, time.Minute, "the first run", func() bool { return durable.PreviousOutput(p.dir+"/out.started") != nil })
	p.publish("2", slow)
	p.run(0, "plan", old)
	p.refuses(exitLocked, "another version", "plan", p.ref)
	if out, complaint := p.run(exitLocked, "apply", p.ref, "--scheduled", "site"); out+complaint != "" {
		t.Errorf("a scheduled run says %s%s", out, complaint)
	}
	time.AfterFunc(1500*time.Millisecond, func() { p.write("out.go", "") })
	p.run(0, "apply", p.ref, "--lock-wait", "1m")
	testbed.Must(t, first.Wait())
	p.holds("out.seen", "1")
	p.holds("out", "2")
}

func TestBundleWithASavedPlan(t *testing.T) {
	p := newPuller(t)
	p.publish("1", "")
	p.run(0, "plan", p.ref, "--out", "saved")
	p.publish("2", "")
	p.refuses(exitFailed, "no longer holds", "apply", "--plan", "saved")
	p.publish("1", "")
	p.run(0, "apply", "--plan", "saved")
	p.holds("out", "1")
}

// fakeSSH installs an ssh that runs the remote command here, with folders of its own.
func (p *puller) fakeSSH() {
	testbed.Write(p, p.dir+"/bin/ssh", "#!/bin/sh\nfor last; do :; done\nTRUEUP_CACHE_DIR=$HOME/far/cache TRUEUP_STATE_DIR=$HOME/far/state exec sh -c \"$last\"\n", 0o755)
	p.env = append(p.env, "PATH="+p.dir+"/bin:"+os.Getenv("PATH"))
}

func TestACopyOfTheStatesOwnFolderIsTheSameOnAnotherHost(t *testing.T) {
	p := newPuller(t)
	p.fakeSSH()
	p.write("site/trueup.yaml", "resources: {copy: {directory: {path: '${{ env.OUT }}', source: .}}}")
	testbed.Must(t, os.Chmod(p.dir+"/site", 0o750))
	p.run(0, "apply", "site", "--host", "far.invalid")
	copied, err := os.ReadDir(p.dir + "/out")
	testbed.Must(t, err)
	testbed.Equal(t, "the number of files", len(copied), 1)
	info, err := os.Stat(p.dir + "/out")
	testbed.Must(t, err)
	testbed.Equal(t, "the mode", info.Mode().Perm(), 0o750)
}

func TestBundleOnOtherHosts(t *testing.T) {
	p := newPuller(t)
	p.fakeSSH()
	p.write("inventory.yaml", "all: {hosts: {db1.invalid: {role: db}}}")
	p.write("site/files/db.conf", "db")
	p.write("site/files/web.conf", "web")
	p.publish("1", "  role: {file: {path: '${{ env.OUT }}.role', source: 'files/${{ vars.role }}.conf'}}\nvars: {role: web}")
	p.run(0, "apply", p.ref, "--inventory", "inventory.yaml")
	p.holds("out.role", "db")
	p.answer(http.StatusInternalServerError)
	if doc := p.report("plan", p.ref, "--inventory", "inventory.yaml"); !doc.Bundle.Stale || doc.Summary.Unchanged != 2 {
		t.Errorf("the report has %+v and %+v", doc.Bundle, doc.Summary)
	}
}

func TestScheduleKeepsTheReference(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can plan a unit in /etc")
	}
	p := newPuller(t)
	p.publish("1", "")
	// The plan fails where there is no systemd, but still shows the unit.
	out, _ := testbed.Command(t.Context(), append(p.env, "trueup", "schedule", "install", p.ref, "--plan", "--backend", "systemd")...).CombinedOutput()
	for _, want := range []string{p.ref, "--scheduled=site", "env.HOME:"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("%s is not in\n%s", want, out)
		}
	}
}

func TestMetricsNameAStateThatNeverLoaded(t *testing.T) {
	p := newPuller(t)
	p.answer(http.StatusServiceUnavailable)
	p.write("broken.yaml", "resources: [")
	for want, c := range map[string]struct {
		code int
		args []string
	}{
		strings.TrimSuffix(p.ref, ":prod"): {exitFailed, []string{p.ref}},
		p.dir + "/broken.yaml":             {exitInvalid, []string{"broken.yaml"}},
		p.dir + "/trueup.yaml":             {exitInvalid, nil},
		"given":                            {exitInvalid, []string{"missing.yaml", "--name", "given"}},
	} {
		metrics, _ := p.run(c.code, append([]string{"apply", "--format=prometheus"}, c.args...)...)
		if !strings.Contains(metrics, `trueup_last_run_success{state="`+want+`",mode="apply"} 0`) {
			t.Errorf("the metrics do not name %s:\n%s", want, metrics)
		}
	}
}
