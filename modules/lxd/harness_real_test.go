//go:build real

package lxd

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// user runs the trueup binary in a folder, with a daemon as the local one.
type user struct {
	*testing.T
	*testbed.LXD
	dir string
}

func newUser(t *testing.T, local *testbed.LXD) user { return user{t, local, t.TempDir()} }

type reported struct {
	ID          string `json:"id"`
	Action      string `json:"action"`
	Status      string `json:"status"`
	Provisional bool   `json:"provisional"`
	Reason      string `json:"reason"`
	Notice      string `json:"notice"`
	Error       string `json:"error"`
	Changes     []struct {
		Path string `json:"path"`
	} `json:"changes"`
	Outputs map[string]any `json:"outputs"`
}

type report struct {
	Resources []reported `json:"resources"`
	raw       string
}

func (r report) of(id string) reported {
	return r.Resources[slices.IndexFunc(r.Resources, func(r reported) bool { return r.ID == id })]
}

// actions lists "id:action" for what is not unchanged, sorted; a failure or a skip shows as that.
func (r report) actions() string {
	var all []string
	for _, resource := range r.Resources {
		switch resource.Status {
		case "failed", "skipped":
			all = append(all, resource.ID+":"+resource.Status)
		case "pending", "changed":
			all = append(all, resource.ID+":"+resource.Action)
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (u user) argv(args ...string) []string {
	return slices.Concat(u.Env(), []string{"TRUEUP_STATE_DIR=" + u.dir + "/state", "TRUEUP_CACHE_DIR=" + u.dir + "/cache", testbed.Trueup(u.T)}, args)
}

func (u user) command(verb, state string) *exec.Cmd {
	testbed.Write(u.T, u.dir+"/trueup.yaml", state, 0o644)
	return testbed.Command(u.Context(), u.argv(verb, u.dir+"/trueup.yaml", "--format", "json")...)
}

// run requires that a plan or an apply has exactly these actions.
func (u user) run(verb, state, want string) report {
	u.Helper()
	var stderr bytes.Buffer
	cmd := u.command(verb, state)
	cmd.Stderr = &stderr
	out, exit := cmd.Output()
	r := report{raw: string(out)}
	if err := json.Unmarshal(out, &r); err != nil || len(r.Resources) == 0 || want != "*" && r.actions() != want {
		u.Fatalf("%s (%v) gives %q; want %q\n%s\n%s\n%s", verb, exit, r.actions(), want, state, regexp.MustCompile(`"(error|message)": ".+"`).FindAllString(r.raw, -1), &stderr)
	}
	return r
}

// converge requires that the plan and the apply agree, and that nothing is left to do.
func (u user) converge(state, want string) report {
	u.Helper()
	plan := u.run("plan", state, want)
	u.run("apply", state, want)
	u.run("plan", state, "")
	return plan
}

// refused requires that the plan and the apply of a single resource both fail, with a message.
func (u user) refused(state, message string) {
	u.Helper()
	for _, verb := range []string{"plan", "apply"} {
		r := u.run(verb, state, "*")
		u.contains(r.Resources[len(r.Resources)-1].Error, message)
	}
}

func (u user) contains(text, part string) {
	u.Helper()
	if !strings.Contains(text, part) {
		u.Fatalf("%q lacks %q", text, part)
	}
}

func (u user) equal(got, want string) {
	u.Helper()
	if got != want {
		u.Fatalf("got %q; want %q", got, want)
	}
}

func (u user) server() *api.Server { return query[api.Server](u.T, u.LXD, "") }

func (u user) sh(instance, script string) string {
	u.Helper()
	return strings.TrimSpace(u.LXC("exec", instance, "--", "sh", "-c", script))
}

// one is a state of one resource, x.
func one(kind, spec string, args ...any) string {
	return "resources:\n  x:\n    lxd." + kind + ": " + fmt.Sprintf(spec, args...) + "\n"
}
