package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestMain puts this binary on the PATH as trueup.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"trueup": main})
}

func TestScripts(t *testing.T) { runScripts(t, "../../testdata/scripts") }

// buildPlugin builds one of the example plugins.
func buildPlugin(t *testing.T, name string) string {
	path := filepath.Join(t.TempDir(), name)
	testbed.Run(t, "go", "build", "-o", path, "../../examples/plugins/"+name)
	return path
}

// serve FOLDER serves a folder on loopback until the script ends, at $SERVER. It logs each request to requests.log.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	files, log := http.FileServer(http.Dir(ts.MkAbs(args[0]))), appender(ts.MkAbs("requests.log"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintln(log, r.URL.Path)
		files.ServeHTTP(w, r)
	}))
	ts.Defer(server.Close)
	ts.Setenv("SERVER", server.URL)
}

// publish FOLDER REPOSITORY TAG stores what `skopeo copy` has written to a folder, byte for byte, in a new registry at $REGISTRY.
func publish(t *testing.T, ts *testscript.TestScript, args []string) {
	host := testbed.StartMemoryRegistry(t, testbed.MemoryOptions{})
	send := func(method, path, mediaType, body string) {
		request := testbed.Sure(http.NewRequest(method, "http://"+host+"/v2/"+args[1]+path, strings.NewReader(body)))
		request.Header.Set("Content-Type", mediaType)
		response, err := http.DefaultClient.Do(request)
		ts.Check(err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusCreated {
			ts.Fatalf("%s %s: %s", method, path, response.Status)
		}
	}
	text := ts.ReadFile(args[0] + "/manifest.json")
	manifest, err := v1.ParseManifest(strings.NewReader(text))
	ts.Check(err)
	for _, blob := range append(manifest.Layers, manifest.Config) {
		send(http.MethodPost, "/blobs/uploads/?digest="+blob.Digest.String(), "application/octet-stream", ts.ReadFile(args[0]+"/"+blob.Digest.Hex))
	}
	send(http.MethodPut, "/manifests/"+args[2], string(manifest.MediaType), text)
	ts.Setenv("REGISTRY", host)
}

func runScripts(t *testing.T, dir string) {
	kv := buildPlugin(t, "kv")
	gitconfig := buildPlugin(t, "gitconfig")
	testscript.Run(t, testscript.Params{
		Dir: dir, UpdateScripts: *update, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			for name, dir := range map[string]string{"TRUEUP_STATE_DIR": ".state", "TRUEUP_CACHE_DIR": ".cache", "HOME": "home"} {
				env.Setenv(name, filepath.Join(env.WorkDir, dir))
			}
			env.Setenv("CHECKOUT", testbed.Root(t))
			env.Setenv("KV", kv)
			env.Setenv("GITCONFIG", gitconfig)
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return os.Geteuid() == 0, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":    exits,
			"reports":  reports,
			"mode":     mode,
			"holds":    holds,
			"sh":       shell,
			"serve":    serve,
			"publish":  func(ts *testscript.TestScript, _ bool, args []string) { publish(t, ts, args) },
			"sortkeys": sortKeys,
		},
	})
}

// exits CODE PROGRAM ARG... requires an exact exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, want %s", code, args[0])
	}
}

// shell runs `sh SCRIPT`, which must succeed, or with ! fail.
func shell(ts *testscript.TestScript, negated bool, args []string) {
	if err := ts.Exec("sh", "-ec", args[0]); (err != nil) != negated {
		ts.Fatalf("the script ended with %v", err)
	}
}

// reports 'COMMAND LINE' ID=OUTCOME... runs trueup, and requires exactly these resources in this order.
func reports(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("trueup", append(strings.Fields(args[0]), "--format", "json")...)
	var doc report.Document
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &doc))
	if got, want := outcomes(&doc), strings.Join(args[1:], " "); got != want || len(doc.Problems) > 0 || (err == nil) != doc.Succeeded() {
		ts.Fatalf("got  %s\nwant %s\nproblems %v, exit %v", got, want, doc.Problems, err)
	}
}

// outcomes gives ID=OUTCOME for each resource: its action, or failed or skipped; with ? if it is provisional.
func outcomes(doc *report.Document) string {
	var all []string
	for _, r := range doc.Resources {
		outcome := r.Action
		if r.Status == report.Failed || r.Status == report.Skipped {
			outcome = string(r.Status)
		}
		all = append(all, r.ID+"="+outcome+map[bool]string{true: "?"}[r.Provisional])
	}
	return strings.Join(all, " ")
}

// mode PATH OCTAL requires a mode.
func mode(ts *testscript.TestScript, _ bool, args []string) {
	var st syscall.Stat_t
	ts.Check(syscall.Stat(ts.MkAbs(args[0]), &st))
	if got := fmt.Sprintf("%04o", st.Mode&0o7777); got != args[1] {
		ts.Fatalf("the mode of %s is %s, want %s", args[0], got, args[1])
	}
}

// holds PATH TEXT requires a file's exact content, written with Go's escapes.
func holds(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Unquote(`"` + args[1] + `"`)
	if ts.Check(err); ts.ReadFile(args[0]) != want {
		ts.Fatalf("%s holds %q, want %q", args[0], ts.ReadFile(args[0]), want)
	}
}

// sortkeys prints the last standard output again, with the keys of each line of JSON in order.
func sortKeys(ts *testscript.TestScript, _ bool, _ []string) {
	for line := range strings.Lines(ts.ReadFile("stdout")) {
		sorted := jsontext.Value(line)
		ts.Check(sorted.Canonicalize())
		_, err := fmt.Fprintf(ts.Stdout(), "%s\n", []byte(sorted))
		ts.Check(err)
	}
}
