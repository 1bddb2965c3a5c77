package terraform_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

func driver(t *testing.T, kind string) moduletest.Driver {
	return moduletest.Driver{T: t, Family: terraform.Family(), Kind: kind, Dir: t.TempDir(), Env: modules.Env{CacheDir: t.TempDir(), StateDir: t.TempDir()}}
}

func requireFailure(t *testing.T, failure *modules.Failure, want string) {
	t.Helper()
	if failure == nil || !strings.Contains(failure.Message+failure.Output, want) {
		t.Fatalf("got %+v; want a failure with %q", failure, want)
	}
}

func TestProviderConforms(t *testing.T) {
	origin, d := registrytest.New(t), driver(t, "terraform.provider")
	archive := registrytest.Stub(t, "null", "1.0.0")
	origin.Publish("null", "1.0.0", archive)
	stored := fmt.Sprintf("%s/store/%x/content", d.Env.CacheDir, sha256.Sum256(archive))
	files := func(pattern string) []string {
		found, _ := filepath.Glob(d.Env.CacheDir + "/store/*/" + pattern)
		return found
	}
	spec := fmt.Sprintf(`{source: "%s/acme/null", version: 1.0.0, platforms: [%s, %s]`, origin.Host, cache.Native, registrytest.Foreign)
	native := []string{origin.Host + "/acme/null 1.0.0 " + cache.Native}
	moduletest.Run(moduletest.Scenario{
		Driver: d, Spec: spec + "}", Absent: spec + ", state: absent}",
		Observe: func() (text string) {
			for _, path := range append(files("content"), files("null_*/*")...) {
				text += path + testbed.Read(t, path)
			}
			return text
		},
		Verify: func() error {
			if data, _ := os.ReadFile(stored); string(data) != string(archive) || len(files("content")) != 2 || len(files("null_*/*")) != 1 {
				return errors.New("the store does not have two zips and one unpacked copy")
			}
			return nil
		},
		Drifts: map[string]moduletest.Drift{
			"platforms": {Do: func() { testbed.Must(t, os.Remove(stored)) }, Paths: native},
			"zip":       {Do: func() { testbed.Write(t, stored, "damaged", 0o600) }, Paths: native},
			"program":   {Do: func() { testbed.Write(t, files("null_*/*")[0], "damaged", 0o755) }, Paths: native},
		},
		Break: func() func() {
			config := os.Getenv("HOME") + "/.terraformrc"
			testbed.Write(t, config, "credentials {{", 0o600)
			return func() { testbed.Must(t, os.Remove(config)) }
		},
	})
	requests := origin.Count("/")
	if d.RequireEmpty(spec+"}", "when warm"); origin.Count("/") != requests {
		t.Error("a plan has asked the registry")
	}
}

func TestProviderFollowsALockFile(t *testing.T) {
	origin, d := registrytest.New(t), driver(t, "terraform.provider")
	archive := registrytest.Stub(t, "null", "1.0.0")
	origin.Publish("null", "1.0.0", archive)
	origin.Admit("s3cret")
	config := fmt.Sprintf("credentials %q { token = \"s3cret\" }\nprovider_installation {\n direct { exclude = [\"*/banned/*\"] }\n}", origin.Host)
	testbed.Write(t, os.Getenv("HOME")+"/.terraformrc", config, 0o600)
	lock := func(version string, zip []byte) {
		const entry = "provider \"%s/%s/null\" {\n  version = %q\n  hashes = [\"zh:%x\"]\n}\n"
		testbed.Write(t, d.Dir+"/lock", fmt.Sprintf(entry, origin.Host, "acme", version, sha256.Sum256(zip))+fmt.Sprintf(entry, origin.Host, "banned", version, sha256.Sum256(zip)), 0o644)
	}
	const spec = "{lock_file: lock}"
	requireFailure(t, d.Plan(spec).Error, "does not exist")
	lock("9.9.9", archive)
	requireFailure(t, d.Apply(spec, d.Plan(spec)).Error, "has no version 9.9.9")
	lock("1.0.0", []byte("another"))
	requireFailure(t, d.Apply(spec, d.Plan(spec)).Error, "matches no hash in the lock file")
	if plan := d.Plan(spec); !plan.Action.Works() {
		t.Error("a package that the lock file refuses counts as cached")
	}
	lock("1.0.0", archive)
	if plan := d.Converge(spec); !strings.Contains(plan.Notice, "banned/null") || origin.Count("banned") != 0 || origin.Downloads() != 1 {
		t.Errorf("notice %q, %d requests for what is excluded, %d downloads", plan.Notice, origin.Count("banned"), origin.Downloads())
	}
	requireFailure(t, d.Plan(`{source: "`+origin.Host+`/banned/null", version: 1.0.0}`).Error, "provider_installation")
}

func TestProviderReusesTheUsersZip(t *testing.T) {
	for content, downloads := range map[string]int{string(registrytest.Stub(t, "null", "1.0.0")): 0, "altered": 1} {
		origin, d := registrytest.New(t), driver(t, "terraform.provider")
		origin.Publish("null", "1.0.0", registrytest.Stub(t, "null", "1.0.0"))
		name := filepath.Base(registrytest.ZipPath("null", "1.0.0", cache.Native))
		testbed.Write(t, filepath.Join(os.Getenv("HOME"), ".terraform.d/plugins", origin.Host, "acme/null", name), content, 0o644)
		if d.Converge(`{source: "` + origin.Host + `/acme/null", version: [1.0.0]}`); origin.Downloads() != downloads {
			t.Errorf("%d downloads; want %d", origin.Downloads(), downloads)
		}
	}
}

func TestSpecsAreChecked(t *testing.T) {
	for _, c := range [][3]string{
		{"provider", "{source: hashicorp/aws}", "give `source` and `version`"},
		{"provider", `{source: hashicorp/aws, version: "~> 5.0"}`, "not an exact version"},
		{"provider", "{source: aws, version: 5.0.0}", "not a provider's address"},
		{"provider", "{lock_file: lock, platforms: [linux/amd64]}", "not a platform"},
		{"stack", "{path: a, init_only: true, state: absent}", "drop one"},
		{"stack", `{path: a, registries: ["https://a.example"]}`, "not a registry's host"},
	} {
		d := driver(t, "terraform."+c[0])
		if problems := d.Check(c[1]).Problems; len(problems) != 1 || !strings.Contains(problems[0].Message, c[2]) {
			t.Errorf("%s gives %v; want %q", c[1], problems, c[2])
		}
	}
}
