package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// makeKeys writes NAME.key and NAME.pub for each name, as an editor on Windows would save them.
func (p *puller) makeKeys(names ...string) {
	save := func(file, kind string, der []byte) {
		text := string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
		p.write(file, "\ufeff"+strings.ReplaceAll(strings.TrimSpace(text), "\n", "\r\n"))
	}
	for _, name := range names {
		key := testbed.Sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		save(name+".key", "PRIVATE KEY", testbed.Sure(x509.MarshalPKCS8PrivateKey(key)))
		save(name+".pub", "PUBLIC KEY", testbed.Sure(x509.MarshalPKIXPublicKey(&key.PublicKey)))
	}
}

func digestOf(pinned string) string { return pinned[strings.Index(pinned, "@")+1:] }

func signaturesOf(pinned string) string {
	return strings.TrimPrefix(strings.Replace(pinned, "@sha256:", ":sha256-", 1), "oci://") + ".sig"
}

// copyInRegistry copies a manifest to a tag, as a user's other tools do.
func (p *puller) copyInRegistry(from, to string) {
	p.Helper()
	image := testbed.Sure(remote.Image(inRegistry(from)))
	testbed.Must(p, remote.Write(inRegistry(to), image))
}

func inRegistry(reference string) name.Reference {
	return testbed.Sure(name.ParseReference(strings.TrimPrefix(reference, "oci://")))
}

func TestAKeyIsRememberedAndRefusesWhatItHasNotSigned(t *testing.T) {
	p := newPuller(t)
	p.makeKeys("ours", "other")
	unsigned := p.publish("1", "")
	p.Requests()
	p.refuses(exitFailed, "it is not signed", "apply", p.ref, "--verify-key", "ours.pub")
	unpacked := testbed.Sure(filepath.Glob(p.dir + "/cache/bundles/*/files"))
	if sent := strings.Join(p.Requests(), "\n"); unpacked != nil || strings.Contains(sent, "/blobs/") {
		t.Errorf("it has unpacked %v, after\n%s", unpacked, sent)
	}
	testbed.Must(t, os.RemoveAll(p.dir+"/cache"))
	for _, command := range [][]string{{"apply", p.ref}, {"plan", unsigned}, {"validate", p.ref}, {"bundle", "pull", p.ref, "copy"}} {
		p.refuses(exitFailed, "it is not signed", command...)
	}
	p.publish("1", "", "--sign", "other.key")
	p.refuses(exitFailed, "no trusted key has signed it", "apply", p.ref)
	testbed.Equal(t, "the digest with a signature", p.publish("1", "", "--sign", "ours.key"), unsigned)
	testbed.Equal(t, "verified", p.report("apply", p.ref).Bundle.Verified, true)
	p.holds("out", "1")

	p.run(0, "cache", "clean", "--older-than", "0s")
	p.Requests()
	p.run(0, "apply", p.ref, "--verify-key", "ours.pub")
	p.run(0, "apply", unsigned)
	testbed.Same(t, "the requests with nothing new", p.Requests(), "HEAD /v2/states/site/manifests/prod")
	p.publish("1", "", "--sign", "ours.key")
	if sent := strings.Join(p.Requests(), "\n"); strings.Contains(sent, "PUT") {
		t.Errorf("the same push again has sent\n%s", sent)
	}

	p.publish("new", "", "--sign", "ours.key")
	p.Requests()
	p.run(0, "apply", p.ref)
	testbed.Equal(t, "the requests for a new version", len(p.Requests()), 6)

	p.publish("2", "")
	testbed.Write(t, testbed.Sure(filepath.Glob(p.dir + "/state/bundles/*/keys.pem"))[0], "", 0o600)
	p.refuses(exitFailed, "keys.pem is damaged", "apply", p.ref)
	p.refuses(0, "has no key", "bundle", "trust", p.ref, "--forget")
	p.run(0, "apply", p.ref)
	p.holds("out", "2")
}

func TestASignatureBindsItsRepositoryAndDigest(t *testing.T) {
	p := newPuller(t)
	p.makeKeys("ours")
	production := p.ref
	p.ref = strings.Replace(p.ref, "site", "staging", 1)
	staged := p.publish("1", "", "--sign", "ours.key")
	p.run(0, "plan", p.ref, "--verify-key", "ours.pub")
	p.copyInRegistry(staged, production)
	p.copyInRegistry(signaturesOf(staged), strings.Replace(signaturesOf(staged), "staging", "site", 1))
	p.refuses(exitFailed, `signed for the repository "`+p.Host+`/states/staging"`, "apply", production, "--verify-key", "ours.pub")
	p.copyInRegistry(signaturesOf(staged), signaturesOf(p.publish("2", "")))
	p.refuses(exitFailed, "what is signed is not this bundle", "apply", p.ref)
	p.ref = production
	p.publish("1", "", "--sign", "ours.key")
	p.run(0, "apply", production)
}

func TestKeysAreRotatedAndAnOutageSparesNoVerification(t *testing.T) {
	p := newPuller(t)
	p.makeKeys("old", "new")
	p.publish("1", "", "--sign", "old.key")
	p.run(0, "apply", p.ref)
	p.answer(http.StatusServiceUnavailable)
	p.refuses(exitFailed, "has not been verified with the keys", "apply", p.ref, "--verify-key", "old.pub")
	p.Inject(nil)
	p.refuses(exitFailed, "no trusted key", "apply", p.ref, "--verify-key", "new.pub")
	p.run(0, "apply", p.ref)
	p.refuses(0, "have replaced those", "apply", p.ref, "--verify-key", "old.pub", "--verify-key", "new.pub")

	p.publish("2", "", "--sign", "new.key")
	p.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".sig") {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		next.ServeHTTP(w, r)
	})
	p.refuses(0, "the registry is down", "apply", p.ref)
	p.holds("out", "1")
	p.run(0, "bundle", "trust", p.ref, "new.pub")
	p.refuses(exitFailed, "has not been verified with the keys", "apply", p.ref)
	p.Inject(nil)
	p.run(0, "apply", p.ref)
	p.holds("out", "2")
	p.refuses(exitFailed, "no trusted key", "bundle", "rollback", p.ref, "--verify-key", "new.pub")
}

func TestWrongKeysAreExplained(t *testing.T) {
	p := newPuller(t)
	p.makeKeys("ours", "site/files/packed")
	p.publish("1", "")
	larger := testbed.Sure(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	p.write("larger.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: testbed.Sure(x509.MarshalECPrivateKey(larger))})))
	p.Requests()
	for key, want := range map[string]string{
		"ours.pub":              "name the private one",
		"larger.key":            "not an ECDSA P-256 key",
		"site/trueup.yaml":      "holds no private key",
		"":                      "no such file",
		"env://UNSET":           "is not set",
		"awskms://key":          "sign with cosign",
		"site/files/packed.key": "the key would be packed",
	} {
		p.refuses(exitInvalid, want, "bundle", "push", "site", p.ref, "--add", "site/files", "--sign", key)
	}
	for key, want := range map[string]string{"ours.key": "name the public key", os.DevNull: "holds no public key", "": "no such file"} {
		p.refuses(exitInvalid, want, "apply", p.ref, "--verify-key", key)
	}
	p.refuses(exitInvalid, "goes with a bundle", "apply", "site", "--verify-key", "ours.pub")
	testbed.Same(t, "the requests", p.Requests())
}

// cutAfter has the registry store n manifests, and tell of the last one that it has failed.
func (p *puller) cutAfter(n int64) {
	var written atomic.Int64
	p.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		isWrite := r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/")
		if !isWrite || written.Add(1) < n {
			next.ServeHTTP(w, r)
			return
		}
		if written.Load() == n {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.WriteHeader(http.StatusForbidden)
	})
}

func TestAPushThatIsCutShortLeavesASignedBundleAndIsFinished(t *testing.T) {
	t.Parallel()
	// The writes are the bundle, its signature, the log, the tag and the log again.
	for write := int64(1); write <= 5; write++ {
		t.Run("", func(t *testing.T) {
			p := newPuller(t)
			p.makeKeys("ours")
			first := p.publish("1", "", "--sign", "ours.key")
			p.write("site/files/text", "2")
			p.cutAfter(write)
			p.run(exitFailed, "bundle", "push", "site", p.ref, "--sign", "ours.key")
			p.Inject(nil)
			p.run(0, "apply", p.ref, "--verify-key", "ours.pub")
			second := p.publish("2", "", "--sign", "ours.key")
			p.logs("push "+second, "push "+first)
		})
	}
}

func TestSchedulePassesTheKeyOn(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can plan a unit in /etc")
	}
	p := newPuller(t)
	p.makeKeys("ours")
	p.publish("1", "", "--sign", "ours.key")
	install := testbed.Command(t.Context(), slices.Concat(p.env, []string{"trueup", "schedule", "install", p.ref, "--plan", "--backend=systemd", "--verify-key=ours.pub"})...)
	install.Dir = p.dir
	// The plan fails where there is no systemd, but still shows the unit.
	out, _ := install.CombinedOutput()
	if !strings.Contains(string(out), "--verify-key="+p.dir+"/ours.pub") {
		t.Errorf("the key is not in\n%s", out)
	}
	p.write("trueup.yaml", "resources: {s: {schedule: {name: s, paths: site, verify_keys: ours.pub}}}")
	p.refuses(exitInvalid, "only a bundle has a signature", "validate")
}
