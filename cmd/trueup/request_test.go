package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// notebook is a server that keeps what is put at a path, and notes each call that is no GET.
type notebook struct {
	mu    sync.Mutex
	pages map[string]string
	calls []string
}

func (n *notebook) serve(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	body := string(testbed.Sure(io.ReadAll(r.Body)))
	if r.Method != http.MethodGet {
		n.calls = append(n.calls, strings.TrimSpace(fmt.Sprintln(r.Method, r.URL.Path, r.Header.Get("Content-Type"), body)))
	}
	page, exists := n.pages[r.URL.Path]
	switch {
	case r.URL.Path == "/locked" && r.Header.Get("Authorization") != "Bearer hunter2&":
		http.Error(w, "who is "+body, http.StatusUnauthorized)
	case r.URL.Path == "/moved":
		http.Redirect(w, r, "/", http.StatusFound)
	case r.Method == http.MethodDelete:
		delete(n.pages, r.URL.Path)
	case r.Method != http.MethodGet:
		n.pages[r.URL.Path] = `{"id": 7, "logs": ` + body + "}"
		_, _ = io.WriteString(w, n.pages[r.URL.Path])
	case !exists:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = io.WriteString(w, page)
	}
}

// caller runs states against a notebook, whose address URL stands for.
type caller struct {
	*puller
	notebook
	address string
}

func newCaller(t *testing.T) *caller {
	c := &caller{puller: newPuller(t), pages: map[string]string{}}
	c.address = serveHTTP(t, c.serve)
	c.write("token", "hunter2&\n")
	return c
}

func (c *caller) declare(resources string) {
	c.write("trueup.yaml", "secrets: {token: {file: token}}\nresources: {"+strings.ReplaceAll(resources, "URL", c.address)+"}")
}

// makes runs a command, and requires its exit code, some words, and exactly some calls.
func (c *caller) makes(command string, code int, words string, calls ...string) {
	c.Helper()
	out, complaint := c.run(code, strings.Fields(command)...)
	if !strings.Contains(out+complaint, words) || strings.Contains(out+complaint, "hunter2") {
		c.Errorf("%s does not say %q, or shows the secret:\n%s%s", command, words, out, complaint)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	testbed.Same(c.T, "the calls", c.calls, calls...)
	c.calls = nil
}

func TestARequestIsMadeUntilItsGuardPasses(t *testing.T) {
	c := newCaller(t)
	example := testbed.Manual(t, "docs/kinds/command/request.md").Take("request:", "http://localhost:9200", c.address)
	const call = `PUT /_ilm/policy/logs application/json {"policy":{"phases":{"delete":{"min_age":"30d"}}}}`
	c.write("trueup.yaml", example)
	c.makes("plan", 0, "`unless` was answered with 404")
	c.makes("plan --no-exec", 0, "its guard was not asked")
	c.makes("apply", 0, "min_age", call)
	c.makes("apply --detailed-exitcode", 0, "")
	c.write("trueup.yaml", strings.ReplaceAll(example, "30d", "7d"))
	c.makes("apply", 0, "does not match", strings.ReplaceAll(call, "30d", "7d"))
	c.declare("it: {request: {url: 'URL/_ilm/policy/logs', method: DELETE, only_if: {}}}")
	c.makes("apply", 0, "", "DELETE /_ilm/policy/logs")
	c.makes("apply --detailed-exitcode", 0, "")
}

func TestAGuardIsNotPassedByARedirect(t *testing.T) {
	c := newCaller(t)
	c.pages["/"] = "Please log in."
	c.declare("it: {request: {url: 'URL/a', unless: {url: /moved}}}")
	c.makes("apply", 1, "follows no redirect")
}

func TestARequestHasOutputsWhetherOrNotItIsMade(t *testing.T) {
	c := newCaller(t)
	c.declare(`it: {request: {url: 'URL/a/b', json: [{n: 1, m: 2}, {n: 3}], unless: {url: b, json: {logs: [{n: 3}, {m: 2.0}], gone: null}}}},
  id: {file: {path: id, content: "id ${{ resources.it.json.id }}, ${{ resources.it.status }}"}}`)
	c.makes("apply", 0, "id 7, 200", `POST /a/b application/json [{"m":2,"n":1},{"n":3}]`)
	c.makes("apply --detailed-exitcode", 0, "")
}

func TestAnAnswerThatTookCredentialsIsPrivate(t *testing.T) {
	const state = `resources:
  it: {request: {method: GET, always: true, %s}}
  copy: {file: {path: copy, content: "${{ resources.it.json.token }}"}}`
	for name, fields := range map[string]string{
		"basic":  "url: 'URL/issue', username: me, password: open",
		"bearer": "url: 'URL/issue', headers: {authorization: Bearer open}",
		"header": "url: 'URL/issue', headers: {X-Vault-Token: open}",
		"query":  "url: 'URL/issue?api_key=open'",
		"body":   "url: 'URL/issue', json: {user: me, Password: open}",
		"guard":  "url: 'URL/other', username: me, unless: {url: /issue}",
	} {
		t.Run(name, func(t *testing.T) {
			c := newCaller(t)
			c.pages["/issue"] = `{"token": "hunter2-issued"}`
			c.write("trueup.yaml", strings.ReplaceAll(fmt.Sprintf(state, fields), "URL", c.address))
			c.makes("apply --format=json", 0, "(sensitive)")
			kept := testbed.Run(t, "grep", "-rl", "hunter2-issued", c.dir)
			testbed.Equal(t, "the files that hold the token", kept, c.dir+"/copy\n")
			testbed.Equal(t, "the mode of the copy", testbed.Run(t, "stat", "--printf=%a", c.dir+"/copy"), "600")
		})
	}
}

func TestARequestFollowsATriggerAndKeepsItsSecrets(t *testing.T) {
	c := newCaller(t)
	const state = `conf: {file: {path: conf, content: a}},
  it: {watch: conf, request: {url: 'URL/locked?key=${{ secrets.token }}', form: {pin: '${{ secrets.token }}', tag: [1, b c]}, headers: {Authorization: 'Bearer TOKEN'}}}`
	const call = "POST /locked application/x-www-form-urlencoded pin=hunter2%26&tag=1&tag=b+c"
	c.declare(state)
	c.makes("apply", 1, "401 Unauthorized", call)
	c.declare(strings.Replace(state, "TOKEN", "${{ secrets.token }}", 1))
	c.makes("apply --format=json", 0, "", call)
	c.makes("apply --detailed-exitcode", 0, "")
}

func TestARequestSaysWhyItFails(t *testing.T) {
	c := newCaller(t)
	for _, fault := range []struct {
		fields, want string
		code         int
	}{
		{"url: 'URL/locked', unless: {}", "the guard `unless` gave no answer", 1},
		{"url: 'URL/', always: true, ca: /no/such/authority", "does not exist", 1},
		{"url: 'URL/'", "must say when", 3},
		{"url: 'URL/', unless: {url: '" + serveHTTP(t, c.serve) + "'}", "must ask the server", 3},
		{"url: 'URL/flush', method: GET, unless: {}", "would make the request itself", 3},
		{"url: /path, always: true", "not an address", 3},
	} {
		c.declare("it: {request: {" + fault.fields + "}}")
		c.makes("apply", fault.code, fault.want)
	}
	c.declare("it: {request: {url: 'URL/moved', always: true}}")
	c.makes("apply", 1, "follows no redirect", "POST /moved")
	c.declare("it: {request: {url: 'URL/locked', body: me, always: true}}")
	c.makes("apply", 1, "who is me", "POST /locked  me")
	c.declare("it: {request: {url: 'URL/locked', status: [401], always: true}}")
	c.makes("apply", 0, "", "POST /locked")

	down := "it: {request: {url: 'http://" + testbed.FreeAddress(t) + "/', unless: {}}}"
	c.declare(down)
	c.makes("plan", 1, "connection refused")
	c.declare("start: {command: {run: 'true', always: true}}, " + down)
	c.makes("plan", 0, "deferred")
}
