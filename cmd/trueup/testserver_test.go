package main

import (
	"bytes"
	"encoding/json/v2"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// workbench is a folder in which trueup is run, with a LXD server of the test's own as its local one.
type workbench struct {
	t       *testing.T
	dir     string
	program string
	socket  string
	env     []string
}

func newWorkbench(t *testing.T, program, socket string) *workbench {
	dir := t.TempDir()
	prefix := strings.ToUpper(testbed.DefaultProduct())
	env := []string{prefix + "_SOCKET=" + socket, prefix + "_CONF=" + dir + "/lxc", "TRUEUP_STATE_DIR=" + dir + "/state", "TRUEUP_CACHE_DIR=" + dir + "/cache"}
	return &workbench{t: t, dir: dir, program: program, socket: socket, env: env}
}

// fakeWorkbench has a fake server with a pool, a root disk and the image `one`. What is pushed to its instances runs on this
// machine, each time with a new journal, so the states must keep to the workbench's folder.
func fakeWorkbench(t *testing.T) (*workbench, *fakelxd.Server) {
	server := fakelxd.Start(t, fakelxd.Options{})
	w := newWorkbench(t, "trueup", server.Socket())
	inside := t.TempDir()
	server.SetProgram("sh", func(p *fakelxd.Process) int {
		if !strings.Contains(p.Command[2], "trueup-host") {
			return 0
		}
		cmd := exec.Command("/bin/sh", p.Command[1:]...)
		cmd.Env = append(os.Environ(), "TRUEUP_CACHE_DIR="+inside+"/cache", "TRUEUP_STATE_DIR="+testbed.Sure(os.MkdirTemp(inside, "state"))) //nolint:usetesting // it is below one
		cmd.Stdout = p.Stdout
		cmd.Stderr = p.Stderr
		stdin := testbed.Sure(cmd.StdinPipe())
		go func() {
			_, _ = io.Copy(stdin, p.Stdin) // either end may hang up
			_ = stdin.Close()
		}()
		_ = cmd.Run() // the exit code tells
		return cmd.ProcessState.ExitCode()
	})
	w.declare(`
  pool: {lxd.storage_pool: {name: default, driver: dir}}
  root: {lxd.profile: {name: default, devices: {root: {type: disk, path: /, pool: default}}}}
  image: {lxd.image: {aliases: [one], source: {file: ` + fakelxd.Image(t, "1").Whole + `}}}`)
	return w, server
}

func (w *workbench) write(name, text string) {
	testbed.Write(w.t, w.dir+"/"+name, strings.ReplaceAll(text, "$DIR", w.dir), 0o644)
}

// declare applies some resources to the server.
func (w *workbench) declare(resources string) {
	w.t.Helper()
	w.write("server.yaml", "resources:"+resources)
	w.run(0, "apply", "server.yaml")
}

// running is a trueup that has been started.
type running struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

func (w *workbench) start(args ...string) *running {
	r := &running{Cmd: exec.CommandContext(w.t.Context(), w.program, args...), t: w.t}
	r.Dir = w.dir
	r.Env = append(os.Environ(), w.env...)
	r.Stdout = &r.stdout
	r.Stderr = &r.stderr
	testbed.Must(w.t, r.Start())
	return r
}

// ends requires an exit code, which is -1 after a kill.
func (r *running) ends(code int) *running {
	r.t.Helper()
	_ = r.Wait() // the code tells
	if r.ProcessState.ExitCode() != code {
		r.t.Fatalf("%v exits with %d, want %d:\n%s%s", r.Args, r.ProcessState.ExitCode(), code, &r.stdout, &r.stderr)
	}
	return r
}

func (w *workbench) run(code int, args ...string) *running {
	w.t.Helper()
	return w.start(args...).ends(code)
}

func (r *running) says(parts ...string) *running {
	r.t.Helper()
	requireParts(r.t, r.stdout.String()+r.stderr.String(), parts...)
	return r
}

func (r *running) omits(parts ...string) *running {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(r.stdout.String()+r.stderr.String(), part) {
			r.t.Fatalf("%v says %q:\n%s%s", r.Args, part, &r.stdout, &r.stderr)
		}
	}
	return r
}

func requireParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("there is no %q in:\n%s", part, text)
		}
	}
}

func (r *running) report() *report.Document {
	r.t.Helper()
	var doc report.Document
	testbed.Must(r.t, json.Unmarshal(r.stdout.Bytes(), &doc))
	return &doc
}

// notPassed requires exactly these stages of a test to have failed or been skipped, as ID=STATUS.
func (r *running) notPassed(want string) *running {
	r.t.Helper()
	var got []string
	for _, stage := range r.report().Resources {
		if stage.Status != report.Unchanged {
			got = append(got, stage.ID+"="+string(stage.Status))
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("got  %s\nwant %s\n%s", strings.Join(got, " "), want, &r.stdout)
	}
	return r
}

// liveInstance is one that the server lists.
type liveInstance struct {
	Name     string            `json:"name"`
	Project  string            `json:"project"`
	Profiles []string          `json:"profiles"`
	Config   map[string]string `json:"config"`
}

func (w *workbench) instances() (all []liveInstance) {
	server := testbed.Sure(lxdconn.Connect(w.t.Context(), lxdconn.Spec{Socket: w.socket}))
	defer server.Close()
	testbed.Sure(server.In("").Get(w.t.Context(), "instances?recursion=1&all-projects=true", &all))
	return all
}
