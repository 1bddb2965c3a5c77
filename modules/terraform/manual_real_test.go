//go:build real

package terraform_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

// site is a folder to run the docs' examples in, with a registry that has acme/null.
type site struct {
	*testing.T
	origin *registrytest.Registry
	dir    string
}

func newSite(t *testing.T, provider func(testing.TB, string, string) []byte) *site {
	testbed.RequireIsolation(t)
	s := &site{t, registrytest.New(t), t.TempDir()}
	s.origin.Publish("null", "3.0.0", provider(t, "null", "3.0.0"))
	t.Setenv("TRUEUP_CACHE_DIR", t.TempDir())
	t.Setenv("TRUEUP_STATE_DIR", t.TempDir())
	t.Setenv("PATH", filepath.Dir(testbed.Trueup(t))+":"+os.Getenv("PATH"))
	return s
}

// checkOut writes a stack as version control would have it, with the lock file of a binary if one is named.
func (s *site) checkOut(name, binary, body string) {
	model := s.origin.Stack(body, "null")
	if binary != "" {
		testbed.Run(s.T, binary, "-chdir="+model, "init", "-backend=false")
		testbed.Must(s.T, os.RemoveAll(model+"/.terraform"))
	}
	testbed.Must(s.T, os.CopyFS(filepath.Join(s.dir, name), os.DirFS(model)))
}

func (s *site) converge(state string) string {
	s.Helper()
	testbed.Write(s.T, s.dir+"/trueup.yaml", state, 0o644)
	out := trueup(s.T, 2, "apply --detailed-exitcode "+s.dir)
	trueup(s.T, 0, "plan --detailed-exitcode "+s.dir)
	return out
}

func (s *site) sh(script string) { testbed.Run(s.T, "sh", "-ec", "cd \"$0\"\n"+script, s.dir) }

func TestRealManualOfStacks(t *testing.T) {
	s, page, backend := newSite(t, registrytest.Real), testbed.Manual(t, "docs/terraform.md"), startBackend(t)
	s.checkOut("database", "tofu", remote+`
variable "size" {}
variable "password" {}
resource "null_resource" "db" {}
output "url" { value = "db://${var.size}" }`)
	t.Setenv("DB_PASSWORD", "hunter2")
	out := s.converge(page.Take("terraform.stack", "key: prod", "address: "+backend.url+"/prod", "/etc/app", s.dir))
	if got := testbed.Read(t, s.dir+"/db.conf"); got != "url = db://small" || strings.Contains(out, "hunter2") || !bytes.Contains(backend.now().state, []byte("null_resource")) {
		t.Errorf("the file holds %q, the state %s, and the report\n%s", got, backend.now().state, out)
	}
}

func TestRealManualOfTerraformKinds(t *testing.T) {
	s, page, backend := newSite(t, registrytest.Real), testbed.Manual(t, "docs/kinds/terraform/*.md"), startBackend(t)
	s.origin.Publish("aws", "5.31.0", registrytest.Stub(t, "aws", "5.31.0"))
	s.checkOut("network", "tofu", remote+`
variable "zones" { type = set(string) }
resource "null_resource" "net" { for_each = var.zones }`)
	s.converge(page.Take("terraform.provider", "hashicorp/", s.origin.Host+"/acme/", "linux_amd64", cache.Native, "darwin_arm64", registrytest.Foreign))
	trueup(t, 0, "cache list", "aws 5.31.0 "+cache.Native, "aws 5.31.0 "+registrytest.Foreign, "null 3.0.0 "+cache.Native)
	s.origin.Down()
	s.converge(page.Take("terraform.stack", "key: prod", "address: "+backend.url+"/prod"))
	if state := backend.now().state; bytes.Count(state, []byte("index_key")) != 2 {
		t.Errorf("the state is %s", state)
	}
}

func TestRealManualOfTheProviderCache(t *testing.T) {
	s, page := newSite(t, registrytest.Stub), testbed.Manual(t, "docs/provider-cache.md")
	s.checkOut(".", "tofu", "")
	s.checkOut("prod", "terraform", "")
	for _, name := range []string{"a", "b", "first", "second"} {
		s.checkOut(name, "", "")
	}
	testbed.Write(t, s.dir+"/init-all.sh", "#!/bin/sh -e\ntofu -chdir=a init\ncd b\nterraform init\n", 0o755)
	before := s.origin.Downloads()
	s.sh(page.Take("cache run", "registry.example.com", s.origin.Host))
	for _, name := range []string{".", "prod", "a", "b"} {
		target, err := os.Readlink(filepath.Join(s.dir, name, ".terraform/providers", s.origin.Host, "acme/null/3.0.0", cache.Native))
		if !strings.HasPrefix(target, os.Getenv("TRUEUP_CACHE_DIR")) || s.origin.Downloads() != before+1 {
			t.Errorf("%s links to %q, %v, after %d downloads", name, target, err, s.origin.Downloads()-before)
		}
	}

	t.Setenv("TRUEUP_CACHE_DIR", t.TempDir())
	inBackground := s.origin.KeyFile + " --registry " + s.origin.Host + ` &
trap "kill $!; wait" EXIT
until trueup cache config https://127.0.0.1:7443 >/dev/null; do kill -0 $!; sleep 0.05; done`
	s.sh(page.Take("cache serve", "cache.crt", s.origin.CertFile, "cache.key", inBackground, "cache.example.com", "127.0.0.1") +
		"tofu -chdir=first init\nterraform -chdir=second init")
	if got := s.origin.Downloads() - before; got != 2 {
		t.Errorf("two plain inits behind a server took %d downloads; want 1", got-1)
	}
}

func TestRealExampleStack(t *testing.T) {
	s := newSite(t, registrytest.Stub)
	example := testbed.Root(t) + "/examples/terraform"
	testbed.Write(t, s.dir+"/stack/main.tf", testbed.Read(t, example+"/stack/main.tf"), 0o644)
	if s.converge(testbed.Read(t, example+"/trueup.yaml")); testbed.Read(t, s.dir+"/out/ports.txt") != "blog 8080\nshop 8081\n" {
		t.Errorf("it has written\n%s", testbed.Tree(t, s.dir+"/out"))
	}
}
