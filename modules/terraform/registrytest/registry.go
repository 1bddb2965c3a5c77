// Package registrytest is a signed provider registry on loopback, for tests and benchmarks.
package registrytest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

// Foreign is the other platform that every release has.
const Foreign = "plan9_386"

var signer = sync.OnceValues(func() (*openpgp.Entity, error) {
	return openpgp.NewEntity("Test registry", "", "test@example.com", nil)
})

// Registry serves providers in the namespace "acme", and the module acme/greeting/null.
type Registry struct {
	// Host is its name in a provider's address.
	Host string
	// CertFile and KeyFile hold its certificate for 127.0.0.1, which is the same for every Registry.
	CertFile, KeyFile string

	t        testing.TB
	mu       sync.Mutex
	files    map[string][]byte
	versions map[string][]string
	tokens   []string
	requests []string
	hook     func(http.ResponseWriter, *http.Request) bool
}

// New starts a registry. It gives the test an empty home folder, and has this process and its children trust the certificate.
func New(t testing.TB) *Registry {
	t.Helper()
	dir := t.TempDir()
	const services = `{"providers.v1": "/p/", "modules.v1": "/m/", ` +
		`"login.v1": {"client": "cli", "authz": "/authz", "token": "/token", "ports": [10000, 10010]}}`
	files := map[string][]byte{
		"/.well-known/terraform.json":          []byte(services),
		"/m/acme/greeting/null/versions":       []byte(`{"modules": [{"versions": [{"version": "1.0.0"}]}]}`),
		"/m/acme/greeting/null/1.0.0/download": nil,
		"/files/greeting.zip":                  Zip(t, "main.tf", []byte(`output "text" { value = "hello" }`)),
	}
	r := &Registry{t: t, CertFile: dir + "/cert.pem", KeyFile: dir + "/key.pem", versions: map[string][]string{}, files: files}
	server := httptest.NewTLSServer(r)
	t.Cleanup(server.Close)
	r.Host = server.Listener.Addr().String()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testbed.Must(t, err)
	testbed.Write(t, r.KeyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600)
	testbed.Write(t, r.CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), 0o644)
	for name, value := range map[string]string{
		"SSL_CERT_FILE":       r.CertFile,
		"HOME":                t.TempDir(),
		"CHECKPOINT_DISABLE":  "1",
		"TF_CLI_CONFIG_FILE":  "",
		"TF_PLUGIN_CACHE_DIR": "",
		"TF_DATA_DIR":         "",
		"XDG_CONFIG_HOME":     "",
		"XDG_DATA_HOME":       "",
	} {
		t.Setenv(name, value)
	}
	return r
}

// Zip packs one executable file.
func Zip(t testing.TB, name string, content []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(0o755)
	w, err := archive.CreateHeader(header)
	testbed.Must(t, err)
	_, err = w.Write(content)
	testbed.Must(t, errors.Join(err, archive.Close()))
	return out.Bytes()
}

// Stub is the zip of a provider that can be installed but not run.
func Stub(t testing.TB, name, version string) []byte {
	return Zip(t, "terraform-provider-"+name+"_v"+version, []byte("#!/bin/false\n"+name+version))
}

// Real is the zip of a provider that .ci/install has installed, as a version of the test's choice.
func Real(t testing.TB, name, version string) []byte {
	t.Helper()
	tools := filepath.Join(testbed.Root(t), ".tools")
	kept := filepath.Join(tools, "providers", name+"_"+version+".zip")
	if _, err := os.Stat(kept); err != nil {
		found, _ := filepath.Glob(tools + "/conda/terraform-provider-" + name + "/plugins/*/*/*/*/*/terraform-provider-*")
		if found == nil {
			t.Fatalf("terraform-provider-%s is not installed; run .ci/install", name)
		}
		program := []byte(testbed.Read(t, found[0]))
		testbed.Write(t, kept+".new", string(Zip(t, "terraform-provider-"+name+"_v"+version, program)), 0o644)
		testbed.Must(t, os.Rename(kept+".new", kept))
	}
	return []byte(testbed.Read(t, kept))
}

// ZipPath is where a package's zip is served.
func ZipPath(name, version, platform string) string {
	return fmt.Sprintf("/files/terraform-provider-%s_%s_%s.zip", name, version, platform)
}

// Publish adds a signed release, with a zip for this platform and a stub for Foreign.
func (r *Registry) Publish(name, version string, native []byte) {
	r.t.Helper()
	entity, err := signer()
	testbed.Must(r.t, err)
	var sums, signature, key bytes.Buffer
	armored, err := armor.Encode(&key, openpgp.PublicKeyType, nil)
	testbed.Must(r.t, errors.Join(err, entity.Serialize(armored), armored.Close()))
	type object = map[string]any
	encode := func(value object) []byte {
		data, err := json.Marshal(value)
		testbed.Must(r.t, err)
		return data
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	sumsPath := "/files/" + name + "_" + version + "_SHA256SUMS"
	var platforms, versions []object
	zips := map[string][]byte{cache.Native: native, Foreign: Stub(r.t, name, version+"-foreign")}
	for _, platform := range slices.Sorted(maps.Keys(zips)) {
		system, arch, _ := strings.Cut(platform, "_")
		path := ZipPath(name, version, platform)
		sum := fmt.Sprintf("%x", sha256.Sum256(zips[platform]))
		fmt.Fprintf(&sums, "%s  %s\n", sum, filepath.Base(path))
		platforms = append(platforms, object{"os": system, "arch": arch})
		r.files[path] = zips[platform]
		r.files["/p/acme/"+name+"/"+version+"/download/"+system+"/"+arch] = encode(object{
			"protocols":             []string{"5.0"},
			"os":                    system,
			"arch":                  arch,
			"filename":              filepath.Base(path),
			"shasum":                sum,
			"download_url":          "https://" + r.Host + path,
			"shasums_url":           sumsPath,
			"shasums_signature_url": sumsPath + ".sig",
			"signing_keys":          object{"gpg_public_keys": []object{{"key_id": entity.PrimaryKey.KeyIdString(), "ascii_armor": key.String()}}},
			"future":                "kept",
		})
	}
	testbed.Must(r.t, openpgp.DetachSign(&signature, entity, bytes.NewReader(sums.Bytes()), nil))
	r.files[sumsPath] = sums.Bytes()
	r.files[sumsPath+".sig"] = signature.Bytes()
	r.versions[name] = append(r.versions[name], version)
	for _, version := range r.versions[name] {
		versions = append(versions, object{"version": version, "protocols": []string{"5.0"}, "platforms": platforms})
	}
	r.files["/p/acme/"+name+"/versions"] = encode(object{"versions": versions})
}

// Replace serves other bytes at a path, and gives those that it served before.
func (r *Registry) Replace(path string, content []byte) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.files[path]
	r.files[path] = content
	return old
}

// Admit makes providers and modules private to some tokens.
func (r *Registry) Admit(tokens ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tokens = tokens
}

// Hook sets what sees each request first, and reports whether it has answered. Nil removes it.
func (r *Registry) Hook(hook func(http.ResponseWriter, *http.Request) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hook = hook
}

// Down drops every connection, until Hook(nil).
func (r *Registry) Down() {
	r.Hook(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
}

// Count is how many requests have had a text in their path.
func (r *Registry) Count(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(r.requests), func(path string) bool { return !strings.Contains(path, text) }))
}

// Downloads is how many requests there have been for providers' zips.
func (r *Registry) Downloads() int { return r.Count("/files/terraform-provider-") }

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	path := request.URL.Path
	auth := request.Header.Get("Authorization")
	r.mu.Lock()
	r.requests = append(r.requests, path)
	content, found := r.files[path]
	hook := r.hook
	tokens := r.tokens
	r.mu.Unlock()
	if hook != nil && hook(w, request) {
		return
	}
	isFile := strings.HasPrefix(path, "/files/")
	private := tokens != nil && !isFile && !strings.HasPrefix(path, "/.well-known/")
	switch {
	case isFile && auth != "" && !strings.Contains(path, "greeting"):
		r.t.Errorf("credentials were sent for %s", path)
	case private && !slices.Contains(tokens, strings.TrimPrefix(auth, "Bearer ")):
		http.Error(w, "who are you?", http.StatusUnauthorized)
	case !found:
		http.NotFound(w, request)
	case content == nil:
		w.Header().Set("X-Terraform-Get", "https://"+r.Host+"/files/greeting.zip")
		w.WriteHeader(http.StatusNoContent)
	default:
		if !isFile {
			w.Header().Set("Content-Type", "application/json")
		}
		http.ServeContent(w, request, path, time.Time{}, bytes.NewReader(content))
	}
}

// Stack writes a root module that requires providers, each as NAME or "NAME CONSTRAINT", and gives its folder.
func (r *Registry) Stack(body string, providers ...string) string {
	r.t.Helper()
	dir := filepath.Join(r.t.TempDir(), "stack")
	text := "terraform {\n  required_providers {\n"
	for _, provider := range providers {
		name, constraint, limited := strings.Cut(provider, " ")
		text += fmt.Sprintf("    %s = { source = \"%s/acme/%[1]s\"", name, r.Host)
		if limited {
			text += fmt.Sprintf(", version = %q", constraint)
		}
		text += " }\n"
	}
	testbed.Write(r.t, dir+"/main.tf", text+"  }\n}\n"+body+"\n", 0o644)
	return dir
}
