//go:build real

package kubernetes

import (
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealObjects tells all its stories to one server.
func TestRealObjects(t *testing.T) {
	k := testbed.StartKubernetes(t)
	testbed.Eventually(t, time.Minute, "the default namespace", func() bool {
		status, _ := k.Call(t, http.MethodGet, "/api/v1/namespaces/default", "")
		return status == http.StatusOK
	})
	for name, story := range map[string]func(*bed){
		"Conforms": (*bed).conforms, "Manual": followManual, "Definitions": defineAndUse,
		"Secrets": hideSecrets, "Removal": purgeAndPrune, "TwoStates": shareTheNameOfASet,
		"Refusals": refuse, "Wait": waitForARollout,
	} {
		t.Run(name, func(t *testing.T) {
			b := &bed{t: t, kubeconfig: t.TempDir() + "/config", token: k.AdminToken}
			b.cluster = fmt.Sprintf("{server: %q, certificate-authority: %q}", k.URL, k.Authority.File)
			b.call = func(method, path, body string) string {
				_, answer := k.Call(t, method, path, body)
				return answer
			}
			b.logIn(b.token)
			story(b)
		})
	}
}

func (b *bed) exists(path string) bool {
	return b.get(path, "metadata", "uid") != "null" && b.get(path, "metadata", "deletionTimestamp") == "null"
}

func (b *bed) says(text string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		testbed.Equal(b.t, text+"\nhas "+part, strings.Contains(text, part), true)
	}
}

// converge requires that the plan of some resources is want, that the apply does the same, and that nothing is left. It gives the reports.
func (b *bed) converge(dir, resources, want string, flags ...string) (reports string) {
	b.t.Helper()
	command := testbed.State(b.t, dir, "name: test\nresources:"+strings.ReplaceAll(resources, "\n", "\n  "), "KUBECONFIG="+b.kubeconfig)
	var diffs []string
	for i, verb := range []string{"plan", "apply", "plan"} {
		out := testbed.Run(b.t, command(append([]string{verb, "--format=json"}, flags...)...)...)
		var report struct {
			Resources []struct {
				ID, Action, Status string
				Changes            []struct{ Path, Diff string }
			}
		}
		testbed.Must(b.t, json.Unmarshal([]byte(out), &report, json.MatchCaseInsensitiveNames(true)))
		var actions []string
		diffs = append(diffs, "")
		for _, r := range report.Resources {
			if r.Status != "unchanged" {
				actions = append(actions, r.ID+"="+r.Action)
				diffs[i] += fmt.Sprint(r.Changes)
			}
		}
		testbed.Equal(b.t, out+verb, strings.Join(actions, " "), []string{want, want, ""}[i])
		reports += out
	}
	testbed.Equal(b.t, "what the apply did", diffs[1], diffs[0])
	return reports
}

func followManual(b *bed) {
	page, dir := testbed.Manual(b.t, "docs/kubernetes.md"), b.t.TempDir()
	page.WriteFiles(dir)
	testbed.ApplyState(b.t, dir, page.Take("resources:"), "KUBECONFIG="+b.kubeconfig, "SHOP_PASSWORD=hunter2")
	testbed.Equal(b.t, "the password", b.get("/api/v1/namespaces/shop/secrets/login", "data", "password"), `"aHVudGVyMg=="`)
	testbed.ApplyState(b.t, b.t.TempDir(), testbed.Manual(b.t, "docs/kinds/kubernetes/kubernetes.object.md").Take("ConfigMap"), "KUBECONFIG="+b.kubeconfig)

	exported := testbed.Run(b.t, "KUBECONFIG="+b.kubeconfig, "TRUEUP_STATE_DIR="+b.t.TempDir(), testbed.Trueup(b.t), "export", "--sensitive", "kubernetes.object",
		"shop/services/*", "shop/secret/login", "namespace/shop", "clusterrole/view", "configmap/settings")
	b.says(exported, "shop-service-web:", "currency: EUR", "aHVudGVyMg")
	refusal, _ := testbed.Command(b.t.Context(), "KUBECONFIG="+b.kubeconfig, "TRUEUP_STATE_DIR="+b.t.TempDir(), testbed.Trueup(b.t), "export", "kubernetes.object", "shop/secret/login").CombinedOutput()
	b.says(string(refusal), "may hold a secret")
	testbed.Run(b.t, testbed.State(b.t, b.t.TempDir(), exported, "KUBECONFIG="+b.kubeconfig)("plan", "--detailed-exitcode")...)
}

func definition(plural, kind, properties string) string {
	return fmt.Sprintf("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.tea.example}, spec: {group: tea.example, scope: Namespaced,"+
		" names: {plural: %[1]s, kind: %s}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}]}}", plural, kind, properties)
}

func defineAndUse(b *bed) {
	dir := b.t.TempDir()
	testbed.Write(b.t, dir+"/cups.j2", "apiVersion: tea.example/v1\nkind: Cup\nmetadata: {name: mine}\nsize: {{ size }}\n---\n"+definition("cups", "Cup", "size: {type: integer}")+
		"\n---\n{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: maker, containers: [{name: c, image: i}]}}"+
		"\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: maker}}\n", 0o644)
	state := `
pot: {kubernetes.object: {api_version: tea.example/v1, kind: Pot, name: big, namespace: tea}}
cups: {kubernetes.object: {source: ` + dir + `/cups.yaml, namespace: tea}}
written: {file: {path: cups.yaml, template: cups.j2, vars: {size: SIZE}}}
pots: {kubernetes.object: {manifest: ` + definition("pots", "Pot", "") + `}}
room: {kubernetes.object: {kind: Namespace, name: tea}}`
	b.converge(dir, strings.Replace(state, "SIZE", "1", 1), "pots=create room=create pot=create written=create cups=create")
	b.says(b.converge(dir, strings.Replace(state, "SIZE", "2", 1), "written=update cups=update"), "Cup tea/mine", `-size: 1\n+size: 2`)

	// The server cannot try a field that only the new definition has.
	testbed.Write(b.t, dir+"/pots.j2", "---\n"+definition("pots", "Pot", "lid: {type: string}")+"\n---\napiVersion: tea.example/v1\nkind: Pot\nmetadata: {name: big}\nlid: {{ lid }}\n", 0o644)
	b.says(b.converge(dir, "\npots: {kubernetes.object: {template: pots.j2, vars: {lid: tin}, namespace: tea}}", "pots=update"), "+lid: tin")
}

func hideSecrets(b *bed) {
	dir := b.t.TempDir()
	const path = "/api/v1/namespaces/default/secrets/login"
	b.call(http.MethodPost, "/api/v1/namespaces/default/secrets", `{"metadata": {"name": "login", "annotations":
		{"kubectl.kubernetes.io/last-applied-configuration": "hunter0"}}, "stringData": {"password": "hunter0", "theirs": "hunter9"}}`)
	secret := func(values string) string {
		return "\nit: {kubernetes.object: {kind: Secret, name: login, fields: {metadata: {labels: {a: b}}, stringData: {" + values + "}}}}"
	}
	reports := b.converge(dir, secret("password: hunter1, old: hunter2"), "it=update") + b.converge(dir, secret("password: hunter3"), "it=update")
	b.says(reports, "Secret default/login data.password", "data.old")
	for _, shown := range []string{"hunter", base64.StdEncoding.EncodeToString([]byte("hunter"))} {
		testbed.Equal(b.t, reports+"shows a value", strings.Contains(reports, shown), false)
	}
	const late = `name: test
secrets: {pin: {env: PIN}}
resources:
  it: {kubernetes.object: {set: late, purge: true, manifest: {apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {pin: "${{ secrets.pin }}"}}}}`
	testbed.ApplyState(b.t, b.t.TempDir(), late, "KUBECONFIG="+b.kubeconfig, "PIN=123456")
	testbed.Equal(b.t, "the data", b.get(path, "data"), `{"password":"aHVudGVyMw==","theirs":"aHVudGVyOQ=="}`)
}

func purgeAndPrune(b *bed) {
	dir := b.t.TempDir()
	const maps, claim = "/api/v1/namespaces/yard/configmaps/", "/api/v1/namespaces/yard/persistentvolumeclaims/data"
	const yard = "\nyard: {kubernetes.object: {kind: Namespace, name: yard}}"
	set := func(names ...string) string {
		all := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
		for _, name := range names {
			all += ", {apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {a: b}}"
		}
		return "\nset: {kubernetes.object: {set: tools, namespace: yard, purge: true, manifest: [" + all + "]}}"
	}
	single := func(name string) string {
		return fmt.Sprintf("\n%s: {kubernetes.object: {kind: ConfigMap, name: %[1]s, namespace: yard}}", name)
	}
	b.converge(dir, yard+single("alone")+single("joins"), "yard=create alone=create joins=create")
	b.call(http.MethodPost, maps, `{"metadata": {"name": "adopted"}}`)
	b.converge(dir, yard+set("kept", "dropped", "leaves", "joins", "adopted"), "set=create alone=delete", "--prune")
	b.call(http.MethodPost, maps, `{"metadata": {"name": "copy", "labels": `+b.get(maps+"kept", "metadata", "labels")+`}}`)
	b.converge(dir, yard+set("kept", "joins")+single("leaves"), "set=update leaves=update")
	remaining := func() string {
		var names []string
		for name := range strings.FieldsSeq("alone joins kept dropped leaves adopted copy") {
			if b.exists(maps + name) {
				names = append(names, name)
			}
		}
		return strings.Join(names, " ")
	}
	testbed.Equal(b.t, "after the purge", remaining(), "joins kept leaves adopted copy")
	b.refusesPruneElsewhere(dir)
	b.says(b.converge(dir, single("leaves"), "set=delete", "--prune"), "PersistentVolumeClaim yard/data is no longer declared, and may hold data")
	testbed.Equal(b.t, "after the prune", remaining(), "leaves adopted copy")
	testbed.Equal(b.t, "the data stay", b.exists(claim) && b.exists("/api/v1/namespaces/yard"), true)
	b.converge(dir, "\nset: {kubernetes.object: {set: tools, namespace: yard, state: absent}}", "set=delete")
	testbed.Equal(b.t, "the claim stays", b.exists(claim), false)
}

func shareTheNameOfASet(b *bed) {
	const maps = "/api/v1/namespaces/default/configmaps/"
	const set = `
resources:
  app: {kubernetes.object: {set: app, purge: true, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}}}`
	env := "KUBECONFIG=" + b.kubeconfig
	blog := b.t.TempDir()
	wiki := b.t.TempDir()
	testbed.ApplyState(b.t, blog, "name: blog"+fmt.Sprintf(set, "blog-1"), env)
	testbed.ApplyState(b.t, wiki, "name: wiki"+fmt.Sprintf(set, "wiki-1"), env)
	testbed.ApplyState(b.t, wiki, "name: wiki"+fmt.Sprintf(set, "wiki-2"), env)
	testbed.Equal(b.t, "the other state's object stays", b.exists(maps+"blog-1"), true)
	testbed.Equal(b.t, "the state's own former object stays", b.exists(maps+"wiki-1"), false)

	const removal = "name: wiki\nresources: {app: {kubernetes.object: {set: app, state: absent}}}"
	testbed.ApplyState(b.t, wiki, removal, env)
	testbed.Equal(b.t, "the other state's object outlasts the set", b.exists(maps+"blog-1"), true)
	testbed.Equal(b.t, "the state's own object outlasts the set", b.exists(maps+"wiki-2"), false)

	nameless := testbed.State(b.t, b.t.TempDir(), fmt.Sprintf(set, "other"), env)
	refusal, _ := testbed.Command(b.t.Context(), nameless("plan")...).CombinedOutput()
	b.says(string(refusal), "needs the state to have a `name`")
}

// refusesPruneElsewhere has the current context lead to the same server under another address.
func (b *bed) refusesPruneElsewhere(dir string) {
	elsewhere := *b
	elsewhere.kubeconfig = b.t.TempDir() + "/config"
	elsewhere.cluster = strings.Replace(b.cluster, "127.0.0.1", "localhost", 1)
	elsewhere.logIn(b.token)
	command := testbed.State(b.t, dir, "name: test\nresources: {hosts: {file: {path: /etc/hosts}}}", "KUBECONFIG="+elsewhere.kubeconfig)
	out, _ := testbed.Command(b.t.Context(), command("plan", "--prune")...).CombinedOutput()
	b.says(string(out), "it was made on another server")
}

func refuse(b *bed) {
	d := b.driver()
	d.Converge("{kind: ConfigMap, name: fixed, fields: {immutable: true, data: {a: b}}}")
	const twice = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	for spec, want := range map[string]string{
		"{kind: ConfigMap, name: fixed, fields: {immutable: true, data: {a: c}}}": "immutable",
		"{kind: ConfigMap, name: a, fields: {dta: {a: c}}}":                       "dta",
		"{kind: ConfigMap, name: a, namespace: nowhere}":                          "the namespace nowhere does not exist",
		"{kind: Kettle, name: a, api_version: tea.example/v1}":                    "the kind Kettle of tea.example/v1 does not exist",
		"{kind: CronJob, name: a, api_version: batch/v1beta1}":                    "serves that kind in batch/v1,",
		"{manifest: [" + twice + ", " + twice + "]}":                              "declared twice",
		"{content: '', set: all, purge: true}":                                    "a purge would take all",
	} {
		moduletest.Fails(b.t, d.Plan(spec).Error, want)
	}
	d.RequireEmpty("{kind: Kettle, name: a, api_version: tea.example/v1, state: absent}", "with no such kind")
}

func waitForARollout(b *bed) {
	const path = "/apis/apps/v1/namespaces/default/deployments/web"
	spec := func(name string) string {
		return "{api_version: apps/v1, kind: Deployment, name: " + name + ", wait: true, fields: {spec: {selector: {matchLabels: {a: b}}," +
			" template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}}}"
	}
	d := b.driver()
	plan := d.Plan(spec("web"))
	done := make(chan modules.Result, 1)
	go func() { done <- d.Apply(spec("web"), plan) }()
	testbed.Eventually(b.t, time.Minute, "the deployment", func() bool { return b.exists(path) })
	testbed.Equal(b.t, "the apply is over", len(done), 0)
	b.call(http.MethodPut, path+"/status", `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
		"status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`)
	testbed.Equal(b.t, "the failure", (<-done).Error, nil)

	plan = d.Plan(spec("stuck"))
	d.Adjust = func(r *modules.Resource) { r.Timeout = modules.Duration(300 * time.Millisecond) }
	moduletest.Fails(b.t, d.Apply(spec("stuck"), plan).Error, "timed out")
}
