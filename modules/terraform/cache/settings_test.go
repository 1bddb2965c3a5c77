package cache

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func settingsOf(t *testing.T, binary string, files map[string]string, env ...string) *Settings {
	t.Helper()
	home := t.TempDir()
	for name, text := range files {
		testbed.Write(t, filepath.Join(home, name), text, 0o600)
	}
	for i := range env {
		env[i] = strings.ReplaceAll(env[i], "~", home)
	}
	s, err := LoadSettings(binary, home, append(env, "HOME="+home))
	testbed.Must(t, err)
	return s
}

func TestEachBinaryFindsItsOwnCredentials(t *testing.T) {
	token := func(text string) string { return `credentials "My-Host.example" { token = "` + text + `" }` }
	const login = `{"credentials": {"my-host.example": {"token": "login"}, "other.example": {"token": "other"}}}`
	both := map[string]string{".terraformrc": token("legacy"), ".tofurc": token("own")}
	for _, c := range []struct {
		binary string
		files  map[string]string
		env    []string
		want   string
	}{
		{"tofu", both, nil, "own"},
		{"terraform", both, nil, "legacy"},
		{"tofu", map[string]string{".terraformrc": token("legacy")}, nil, "legacy"},
		{"tofu", map[string]string{"xdg/opentofu/tofurc": token("xdg")}, []string{"XDG_CONFIG_HOME=~/xdg"}, "xdg"},
		{"tofu", map[string]string{"xdg/opentofu/credentials.tfrc.json": login}, []string{"XDG_CONFIG_HOME=~/xdg"}, "login"},
		{"terraform", map[string]string{".terraformrc": token("legacy"), ".terraform.d/credentials.tfrc.json": login}, nil, "login"},
		{"terraform", map[string]string{"named": token("named"), ".terraform.d/credentials.tfrc.json": login}, []string{"TF_CLI_CONFIG_FILE=named"}, "named"},
		{"tofu", both, []string{"TF_TOKEN_my__host_example=variable"}, "variable"},
	} {
		if got, err := settingsOf(t, c.binary, c.files, c.env...).authorization(t.Context(), "my-host.example"); err != nil || got != "Bearer "+c.want {
			t.Errorf("%v gives %q, %v", c, got, err)
		}
	}
}

func TestMergedConfigurationKeepsTextAsText(t *testing.T) {
	s := settingsOf(t, "tofu", map[string]string{
		".tofurc":                  "disable_checkpoint = true\nplugin_cache_dir = \"/shared\"\ncredentials \"b.example\" {\n token = <<END\nline\nEND\n}",
		".terraform.d/a.tfrc.json": `{"credentials": {"a.example": {"token": "a\"}\n\u0024{x\\ é"}}}`,
	})
	var got struct {
		Quiet       bool                      `hcl:"disable_checkpoint"`
		Plugins     string                    `hcl:"plugin_cache_dir"`
		Credentials map[string]map[string]any `hcl:"credentials"`
	}
	testbed.Must(t, hcl.Decode(&got, s.fronted(nil)))
	if !got.Quiet || got.Plugins != "" || got.Credentials["a.example"]["token"] != "a\"}\n${x\\ é" || got.Credentials["b.example"]["token"] != "line\n" {
		t.Errorf("%s\nreads as %+v", s.fronted(nil), got)
	}
}

func TestInstallationMethods(t *testing.T) {
	s := settingsOf(t, "tofu", map[string]string{"mirror/a.example/acme/held/x": "", ".tofurc": `provider_installation {
		filesystem_mirror { path = "mirror" }
		network_mirror {
			url = "https://mirror.example/"
			include = ["a.example/mirrored/*"]
		}
		direct {
			include = ["a.example/*/*", "hashicorp/aws"]
			exclude = ["a.example/banned/*"]
		}
	}`})
	for source, want := range map[string][3]bool{
		"a.example/acme/x": {true, true, true}, "a.example/acme/held": {true, true, false}, "a.example/mirrored/x": {true, true, false},
		"a.example/banned/x": {true, false, false}, "b.example/acme/x": {}, "hashicorp/aws": {true, true, true}, "hashicorp/null": {true, false, false},
	} {
		p, err := ParseProvider(source, OpenTofuRegistry)
		if got := [3]bool{s.allowsHost(p.Host), s.Allows(p), s.direct(p)}; err != nil || got != want {
			t.Errorf("%s: host allowed, allowed and direct are %v, %v; want %v", source, got, err, want)
		}
	}
}

func TestPublicRegistriesAreFrontedWithoutBeingAsked(t *testing.T) {
	c := New(t.TempDir(), settingsOf(t, "tofu", nil), nil)
	ended, cancel := context.WithCancel(t.Context())
	cancel() // so that nothing could be sent
	for _, host := range []string{OpenTofuRegistry, TerraformRegistry} {
		services, err := c.front(ended, host, "http://proxy", "")
		if got := (block{body: services}).child(providersService).text(); err != nil || got != "http://proxy/"+host+"/providers/" || len(services) != 2 {
			t.Errorf("%s gets %v, %v", host, services, err)
		}
	}
}

func TestLockFilesCannotNameOtherPlaces(t *testing.T) {
	for _, text := range []string{`provider "../a/b" { version = "1.0.0" }`, `provider "h/a/.." { version = "1.0.0" }`, `provider "h/a/b" { version = "../1.0.0" }`, `provider "\x`} {
		if locks, err := ParseLock([]byte(text)); err == nil {
			t.Errorf("%s reads as %v", text, locks)
		}
	}
}

func TestTheNewestHelperIsAsked(t *testing.T) {
	s := settingsOf(t, "terraform", map[string]string{".terraformrc": `credentials_helper "h" {}`})
	for _, suffix := range []string{"", "_v1.10.0_x4", "_v1.9.0", "andy_v2.0.0"} {
		testbed.Write(t, s.home+"/.terraform.d/plugins/terraform-credentials-h"+suffix, `#!/bin/sh`+"\n"+`echo '{"token": "h`+suffix+`"}'`, 0o755)
	}
	if got, err := s.authorization(t.Context(), "a.example"); err != nil || got != "Bearer h_v1.10.0_x4" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestProtocolSettingsOfTwoFilesMakeOneBlock(t *testing.T) {
	merged := settingsOf(t, "tofu", map[string]string{
		".tofurc":             "registry_protocols { retry_count = 1 }",
		".terraform.d/a.tfrc": "registry_protocols {\n retry_count = 2\n request_timeout_seconds = 20\n}",
	}).fronted(nil)
	if want := "registry_protocols {\n  request_timeout_seconds = 20\n  retry_count = 1\n}\n"; merged != want {
		t.Errorf("got\n%swant\n%s", merged, want)
	}
}
