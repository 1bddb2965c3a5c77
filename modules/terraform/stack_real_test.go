//go:build real

package terraform_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

func withBoth(t *testing.T, test func(t *testing.T, origin *registrytest.Registry, binary string)) {
	testbed.RequireIsolation(t)
	for _, binary := range []string{"tofu", "terraform"} {
		t.Run(binary, func(t *testing.T) {
			origin := registrytest.New(t)
			origin.Publish("null", "3.0.0", registrytest.Real(t, "null", "3.0.0"))
			t.Setenv("TRUEUP_CACHE_DIR", t.TempDir())
			t.Setenv("TRUEUP_STATE_DIR", t.TempDir())
			test(t, origin, binary)
		})
	}
}

// trueup runs the program, and requires an exit code and some texts in what it prints.
func trueup(t *testing.T, code int, args string, texts ...string) string {
	t.Helper()
	cmd := testbed.Command(t.Context(), append([]string{testbed.Trueup(t)}, strings.Fields(args)...)...)
	out, _ := cmd.CombinedOutput()
	for _, text := range append(texts, "") {
		if cmd.ProcessState.ExitCode() != code || !bytes.Contains(out, []byte(text)) {
			t.Fatalf("trueup %s exits with %d, and says\n%s\nwant %d and %q", args, cmd.ProcessState.ExitCode(), out, code, text)
		}
	}
	return string(out)
}

func TestRealStackConforms(t *testing.T) {
	withBoth(t, func(t *testing.T, origin *registrytest.Registry, binary string) {
		dir, state := origin.Stack(`
terraform {
  backend "local" {}
}
variable "zones" { type = list(string) }
variable "size" {}
variable "owner" {}
module "shared" { source = "../shared" }
resource "null_resource" "a" { triggers = { all = join(",", var.zones, [var.size, var.owner, module.shared.place]) } }`, "null"), t.TempDir()+"/state"
		testbed.Write(t, dir+"/../shared/main.tf", `output "place" { value = path.module }`, 0o644)
		testbed.Write(t, dir+"/big.tfvars", "size = \"big\"\nzones = []", 0o644)
		spec := fmt.Sprintf(`{path: %s, binary: %s, registries: ["%s"], vars: {zones: [a, "${b}"]}, var_files: [%[1]s/big.tfvars], env: {TF_VAR_owner: me}, backend_config: {path: %[4]s}`, dir, binary, origin.Host, state)
		triggers := func() string {
			text, _ := os.ReadFile(state)
			return regexp.MustCompile(`"all": *".*?"`).FindString(string(text))
		}
		moduletest.Run(moduletest.Scenario{
			Driver: driver(t, "terraform.stack"), Spec: spec + "}", Absent: spec + ", state: absent}",
			Observe: func() string { return testbed.Tree(t, filepath.Dir(dir)) + triggers() },
			Verify: func() error {
				if !strings.HasSuffix(triggers(), `"a,${b},big,me,../shared"`) {
					return errors.New("the state has " + triggers())
				}
				return nil
			},
			Drifts: map[string]moduletest.Drift{"vars": {
				Do:    func() { testbed.Must(t, os.Remove(state)) },
				Paths: []string{"null_resource.a", "null_resource.a.id", "null_resource.a.triggers.all"},
			}},
			Inert: []string{"binary", "registries", "var_files", "env", "backend_config"},
			Break: func() func() {
				good := testbed.Read(t, state)
				testbed.Write(t, state, "{damaged", 0o600)
				return func() { testbed.Write(t, state, good, 0o600) }
			},
		})
		if origin.Downloads() != 1 {
			t.Errorf("%d downloads; want 1", origin.Downloads())
		}
	})
}

func TestRealStackAppliesOnlyWhatWasChecked(t *testing.T) {
	withBoth(t, func(t *testing.T, origin *registrytest.Registry, binary string) {
		const kept = "variable \"v\" {}\nresource \"terraform_data\" \"a\" { triggers_replace = var.v }\n"
		d, dir := driver(t, "terraform.stack"), origin.Stack(kept)
		spec := func(more string) string {
			return fmt.Sprintf("{path: %s, binary: %s, workspace: blue, %s}", dir, binary, more)
		}
		before := testbed.Tree(t, dir)
		if d.Plan(spec("vars: {v: 1}")); testbed.Tree(t, dir) != before {
			t.Errorf("the plan of a new workspace has left\n%s", testbed.Tree(t, dir))
		}
		d.Converge(spec("vars: {v: 1}"))
		state := dir + "/terraform.tfstate.d/blue/terraform.tfstate"
		applied := testbed.Read(t, state)
		requireFailure(t, d.Plan(spec("vars: {v: 2}")).Error, "it would replace terraform_data.a; set `allow_destroy: true`")
		requireFailure(t, d.Plan(spec("vars: {v: 1, typo: 1}")).Error, `declares no variable "typo"`)

		testbed.Write(t, dir+"/main.tf", kept+`resource "terraform_data" "b" {}`, 0o644)
		checked := d.Plan(spec("vars: {v: 1}"))
		testbed.Write(t, dir+"/main.tf", "variable \"v\" {}\nresource \"terraform_data\" \"b\" {}", 0o644)
		if failure := d.Apply(spec("vars: {v: 1}"), checked).Error; failure == nil || !failure.Stale || !failure.Untouched || testbed.Read(t, state) != applied {
			t.Fatalf("an apply that would now delete gives %+v", failure)
		}
		requireFailure(t, d.Plan(spec("vars: {v: 1}")).Error, "it would delete terraform_data.a")
		if plan := d.Converge(spec("vars: {v: 1}, allow_destroy: true")); plan.Action != modules.Replace {
			t.Errorf("a plan that deletes is a %s, which `protect` would let through", plan.Action)
		}
	})
}

func TestRealStackOutputsAndSecrets(t *testing.T) {
	withBoth(t, func(t *testing.T, _ *registrytest.Registry, binary string) {
		dir := t.TempDir()
		testbed.Write(t, dir+"/spy", fmt.Sprintf("#!/bin/sh\necho \"$@\" >>%s/arguments\nexec %s \"$@\"\n", dir, binary), 0o755)
		testbed.Write(t, dir+"/main.tf.in", `
variable "password" { sensitive = true }
variable "session" { ephemeral = true }
variable "unseen" { default = 1 }
resource "terraform_data" "a" { input = "made" }
output "name" { value = terraform_data.a.output }
output "password" {
  value     = "${var.password}!"
  sensitive = true
}`, 0o644)
		testbed.Write(t, dir+"/trueup.yaml", `
resources:
  name:
    file: {path: stack/out/name, parents: true, content: "${{ resources.stack.name }}"}
  password:
    file: {path: password, content: "${{ resources.stack.password }}"}
  stack:
    terraform.stack: {path: stack, binary: ./spy, vars: {password: hunter2, session: hunter2}}
  source:
    file: {path: stack/main.tf, source: main.tf.in, parents: true}
`, 0o644)
		out := trueup(t, 0, "plan "+dir, "is still to be written")
		trueup(t, 0, "apply --only source "+dir)
		trueup(t, 0, "plan --no-exec "+dir, "it was not run")
		if _, err := os.Stat(dir + "/arguments"); err == nil {
			t.Error("the binary ran before its input was there, or under --no-exec")
		}
		out += trueup(t, 0, "plan --out "+dir+"/saved "+dir, "terraform_data.a", "(computed)", "(known after apply)")
		testbed.Write(t, dir+"/stack/terraform.tfvars", "unseen = 2", 0o644)
		out += trueup(t, 1, "apply --plan "+dir+"/saved "+dir, "its changes differ")
		testbed.Must(t, os.Remove(dir+"/stack/terraform.tfvars"))
		out += trueup(t, 0, "apply --format json --plan "+dir+"/saved "+dir, `"name": "made"`)
		out += trueup(t, 0, "plan --detailed-exitcode --format json "+dir)
		info, err := os.Stat(dir + "/password")
		testbed.Must(t, err)
		if got := fmt.Sprint(testbed.Read(t, dir+"/stack/out/name"), testbed.Read(t, dir+"/password"), info.Mode()); got != "madehunter2!-rw-------" {
			t.Errorf("the files made from the outputs: %s", got)
		}
		for what, text := range map[string]string{
			"the reports": out, "the arguments": testbed.Read(t, dir+"/arguments"), "the saved plan": testbed.Read(t, dir+"/saved"),
			"the journal": testbed.Tree(t, os.Getenv("TRUEUP_STATE_DIR")), "the cache": testbed.Tree(t, os.Getenv("TRUEUP_CACHE_DIR")),
		} {
			if strings.Contains(text, "hunter2") {
				t.Errorf("the password is in %s:\n%s", what, text)
			}
		}
	})
}

func TestRealStoppedStackSavesItsState(t *testing.T) {
	withBoth(t, func(t *testing.T, origin *registrytest.Registry, binary string) {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
			dir := origin.Stack(`
resource "null_resource" "done" {}
resource "null_resource" "slow" {
  depends_on = [null_resource.done]
  provisioner "local-exec" { command = "touch started; exec sleep 60" }
}`, "null")
			cmd := testbed.Command(t.Context(), testbed.Trueup(t), "ensure", "terraform.stack", "path="+dir, "binary="+binary, `registries=["`+origin.Host+`"]`)
			testbed.Must(t, cmd.Start())
			testbed.Eventually(t, time.Minute, "the provisioner", func() bool { _, err := os.Stat(dir + "/started"); return err == nil })
			testbed.Must(t, cmd.Process.Signal(signal))
			if _ = cmd.Wait(); signal != syscall.SIGKILL && cmd.ProcessState.ExitCode() != 1 {
				t.Errorf("after %v, trueup ends with %v", signal, cmd.ProcessState)
			}
			testbed.Eventually(t, 30*time.Second, fmt.Sprint("a state that is saved and unlocked after ", signal), func() bool {
				state, _ := os.ReadFile(dir + "/terraform.tfstate")
				_, locked := os.Stat(dir + "/.terraform.tfstate.lock.info")
				return locked != nil && bytes.Contains(state, []byte(`"done"`)) && bytes.Contains(state, []byte(`"tainted"`))
			})
		}
	})
}

func TestRealInitOnly(t *testing.T) {
	withBoth(t, func(t *testing.T, origin *registrytest.Registry, binary string) {
		dir := origin.Stack("module \"m\" { source = \"./m\" }\nresource \"null_resource\" \"a\" {}", "null")
		testbed.Write(t, dir+"/m/main.tf", "", 0o644)
		d, spec := driver(t, "terraform.stack"), fmt.Sprintf(`{path: %s, binary: %s, registries: ["%s"], init_only: true}`, dir, binary, origin.Host)
		before := testbed.Tree(t, dir)
		if plan := d.Plan(spec); plan.Action != modules.Create || testbed.Tree(t, dir) != before {
			t.Errorf("the first plan is %s, %v, and leaves\n%s", plan.Action, plan.Error, testbed.Tree(t, dir))
		}
		d.Converge(spec)
		for what, change := range map[string]func(){
			"its providers have gone": func() { testbed.Must(t, os.RemoveAll(dir+"/.terraform/providers")) },
			"a module has changed": func() {
				testbed.Write(t, dir+"/m/main.tf", `module "n" { source = "`+origin.Host+`/acme/greeting/null" }`, 0o644)
			},
		} {
			change()
			if plan := d.Converge(spec); plan.Action != modules.Update {
				t.Errorf("after %s, the plan is %s", what, plan.Action)
			}
			testbed.Run(t, binary, "-chdir="+dir, "validate")
		}
		if _, err := os.Stat(dir + "/terraform.tfstate"); err == nil {
			t.Error("it has been applied")
		}
		testbed.Must(t, os.Symlink("loop.tf", dir+"/loop.tf"))
		requireFailure(t, d.Plan(spec).Error, "loop.tf")
	})
}

func TestRealWarmedCacheServesAStackOffline(t *testing.T) {
	withBoth(t, func(t *testing.T, origin *registrytest.Registry, binary string) {
		trueup(t, 0, "ensure terraform.provider version=3.0.0 source="+origin.Host+"/acme/null")
		origin.Down()
		dir := origin.Stack(`module "m" { source = "./m" }
resource "null_resource" "a" { triggers = { place = module.m.place } }`, "null")
		testbed.Write(t, dir+"/m/main.tf", `output "place" { value = path.module }`, 0o644)
		testbed.Write(t, dir+"/trueup.yaml", fmt.Sprintf(`resources: {a: {terraform.stack: {path: ., binary: %s, registries: ["%s"]}}}`, binary, origin.Host), 0o644)
		trueup(t, 0, "apply "+dir, "null_resource.a", cache.LockFile)

		// A lock file from another platform lacks this one's h1 hash. Planning around that must not move path.module.
		lock := filepath.Join(dir, cache.LockFile)
		whole := testbed.Read(t, lock)
		testbed.Write(t, lock, regexp.MustCompile(` +"h1:.*\n`).ReplaceAllString(whole, ""), 0o644)
		before := testbed.Tree(t, dir)
		if trueup(t, 2, "plan --detailed-exitcode "+dir, `"h1:`); testbed.Tree(t, dir) != before {
			t.Error("the plan has written in the folder")
		}
		if trueup(t, 0, "apply "+dir); testbed.Read(t, lock) != whole {
			t.Error("the apply has not completed the lock file")
		}
	})
}
