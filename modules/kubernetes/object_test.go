package kubernetes

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// bed is a server, real or not, and a kubeconfig that leads to its namespace "default".
type bed struct {
	t          *testing.T
	kubeconfig string
	cluster    string
	token      string
	call       func(method, path, body string) string
}

func (b *bed) logIn(token string) {
	testbed.Write(b.t, b.kubeconfig, fmt.Sprintf("current-context: main\nclusters: [{name: c, cluster: %s}]\nusers: [{name: u, user: {token: %s}}]\n"+
		"contexts: [{name: main, context: {cluster: c, user: u}}]\n", b.cluster, token), 0o600)
}

func (b *bed) driver() *moduletest.Driver {
	return &moduletest.Driver{T: b.t, Family: Family(), Kind: "kubernetes.object", Preamble: "connections: {c: {default: true, kubernetes: {kubeconfig: " + b.kubeconfig + "}}}"}
}

// get gives the JSON of a field of the object at a path.
func (b *bed) get(path string, field ...string) string {
	var o map[string]any
	testbed.Must(b.t, json.Unmarshal([]byte(b.call(http.MethodGet, path, "")), &o))
	return string(modules.JSON(object(o).at(field...)))
}

func (b *bed) conforms() {
	const path = "/api/v1/namespaces/default/configmaps/it"
	drift := moduletest.Drift{Paths: []string{"ConfigMap default/it"}, Do: func() {
		b.call(http.MethodPut, path, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "it", "namespace": "default"}, "data": {"a": "2"}}`)
	}}
	for field, specs := range map[string][2]string{
		"fields":  {"{kind: ConfigMap, name: it, fields: {data: {a: '1'}}}", "{kind: ConfigMap, name: it, state: absent}"},
		"content": {`{content: "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: it}\ndata: {a: '1'}\n---\n# no more"}`, "{manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: it}}, state: absent}"},
	} {
		moduletest.Run(moduletest.Scenario{
			Driver: *b.driver(), Spec: specs[0], Absent: specs[1],
			Observe: func() string { return b.get(path, "data") },
			Verify: func() error {
				if b.get(path, "data") != `{"a":"1"}` {
					return errors.New("the data differ")
				}
				return nil
			},
			Drifts: map[string]moduletest.Drift{field: drift},
			Break: func() func() {
				b.logIn("wrong")
				return func() { b.logIn(b.token) }
			},
			Export: []string{"configmap/it"},
		})
		b.call(http.MethodDelete, path, "")
	}
}

// standIn serves only ConfigMaps. Its apply replaces the whole object.
type standIn struct {
	mu      sync.Mutex
	objects map[string][]byte
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body := testbed.Sure(io.ReadAll(r.Body))
	switch {
	case r.Header.Get("Authorization") != "Bearer right":
		w.WriteHeader(http.StatusUnauthorized)
	case r.Method == http.MethodDelete:
		delete(s.objects, r.URL.Path)
	case r.URL.Query().Has("dryRun"):
	case r.Method != http.MethodGet:
		s.objects[r.URL.Path] = body
	case s.objects[r.URL.Path] == nil:
		w.WriteHeader(http.StatusNotFound)
		body = []byte("{}")
	default:
		body = s.objects[r.URL.Path]
	}
	_, _ = w.Write(body)
}

func standInBed(t *testing.T) *bed {
	s := &standIn{objects: map[string][]byte{
		"/apis":   []byte("{}"),
		"/api/v1": []byte(`{"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": true, "verbs": ["list", "patch"]}]}`),
	}}
	server := httptest.NewTLSServer(s)
	t.Cleanup(server.Close)
	b := &bed{t: t, kubeconfig: t.TempDir() + "/config", token: "right", cluster: fmt.Sprintf("{server: %q, insecure-skip-tls-verify: true}", server.URL)}
	b.call = func(method, path, body string) string {
		request, answer := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer right")
		s.ServeHTTP(answer, request)
		return answer.Body.String()
	}
	b.logIn(b.token)
	return b
}

func TestObjectsConform(t *testing.T) { standInBed(t).conforms() }

func TestWhatCannotBeMeantIsRefused(t *testing.T) {
	d := standInBed(t).driver()
	for spec, want := range map[string]string{
		"{}":                             "needs one of",
		"{set: a}":                       "needs one of",
		"{kind: Pod}":                    "needs a `name`",
		"{name: a, content: ''}":         "go with `kind`",
		"{content: '', purge: true}":     "needs a `set`",
		"{kind: Pod, name: ../a}":        "cannot be the name",
		"{manifest: [{kind: Pod}]}":      "manifest 1: it needs",
		"{content: just words}":          "manifest 1: it needs",
		"{source: 'https://a.example/'}": "needs `sha256`",
		`{content: "a: 1\n---\nb: 1\nc: hunter2: x"}`:                   "document 2 is neither YAML nor JSON, at its line 2",
		"{kind: Pod, name: a, fields: {metadata: {name: b}}}":           "may not say",
		"{kind: Secret, name: a, fields: {stringData: {pin: 1234}}}":    "stringData.pin must be text",
		"{kind: Secret, name: a, fields: {data: {password: hunter2!}}}": "not base64",
	} {
		problems := d.Check(spec).Problems
		if len(problems) != 1 || !strings.Contains(problems[0].Message, want) || strings.Contains(problems[0].Message, "hunter2") {
			t.Errorf("%s: %v; want %q", spec, problems, want)
		}
	}
}

func TestUnquotedWordsMeanWhatTheyDoForKubectl(t *testing.T) {
	plan := standInBed(t).driver().Plan("{kind: ConfigMap, name: a, fields: {mode: 0644, flag: yes, text: '0644', big: 9007199254740993}}")
	for _, line := range []string{"+mode: 420\n", "+flag: true\n", "+text: \"0644\"\n", "+big: 9007199254740993\n"} {
		testbed.Equal(t, plan.Changes[0].Diff+" has "+line, strings.Contains(plan.Changes[0].Diff, line), true)
	}
}

func TestReadinessFollowsTheController(t *testing.T) {
	cases := map[string]bool{
		"apps/v1, kind: Deployment, status: {observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2}": true,
		"apps/v1, kind: Deployment, status: {observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2}": false,
		"apps/v1, kind: Deployment, status: {observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2}": false,
		"apps/v1, kind: StatefulSet, status: {observedGeneration: 2, updatedReplicas: 1, readyReplicas: 2}":                 false,
		"apps/v1, kind: DaemonSet, status: {observedGeneration: 2, desiredNumberScheduled: 0}":                              true,
		"batch/v1, kind: Job, status: {}": false,
		"a.example/v1, kind: Thing, status: {conditions: [{type: Ready, status: 'False'}]}": false,
		"v1, kind: Service": true,
	}
	for _, fields := range slices.Sorted(maps.Keys(cases)) {
		var o map[string]any
		testbed.Must(t, kubeyaml.Unmarshal([]byte("{metadata: {generation: 2}, spec: {replicas: 2}, apiVersion: "+fields+"}"), &o))
		testbed.Equal(t, fields, object(o).isReady(), cases[fields])
	}
}
