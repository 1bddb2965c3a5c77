package pki_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/pki"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

type host struct {
	*hosttest.Machine
	keys, requests, certificates *hosttest.Driver
}

const (
	authority = "{path: /ca.crt, key: /ca.key, common_name: Test CA, authority: true, days: 3650}"
	signed    = "path: /a.crt, ca: /ca.crt, ca_key: /ca.key"
)

// newHost has an authority, and the keys /a.key and /b.key.
func newHost(t *testing.T) *host {
	m := hosttest.New(t)
	h := &host{m, m.Driver(pki.Key(m.System)), m.Driver(pki.Request(m.System)), m.Driver(pki.Certificate(m.System))}
	for _, name := range []string{"ca", "a", "b"} {
		h.keys.Converge("{path: /" + name + ".key, type: ed25519}")
	}
	h.certificates.Converge(authority)
	return h
}

// conforms runs the suite on a file with random content. Only its mode can be compared, and whether the spec is settled.
func (h *host) conforms(d *hosttest.Driver, path, spec string, s moduletest.Scenario) {
	s.Driver = d.Driver
	s.Spec = spec
	s.Observe = func() string {
		if !h.Exists(path) {
			return ""
		}
		return fmt.Sprint(h.Mode(path), d.Plan(spec).Action)
	}
	s.Verify = func() error {
		if !strings.HasPrefix(h.Read(path), "-----BEGIN") {
			return errors.New("there is no PEM")
		}
		return nil
	}
	s.Drifts["mode"] = moduletest.Drift{Do: func() { h.Chmod(path, 0o400) }}
	s.Break = func() func() {
		text := h.Read(path)
		h.Remove(path)
		h.Mkdir(path)
		return func() {
			h.Remove(path)
			h.Write(path, text)
		}
	}
	moduletest.Run(s)
}

// redeclared is the drift of a spec that is applied with one word changed.
func redeclared(d *hosttest.Driver, spec, from, to string, paths ...string) moduletest.Drift {
	return moduletest.Drift{Do: func() { d.Converge(strings.Replace(spec, from, to, 1)) }, Paths: paths}
}

func TestKeyConforms(t *testing.T) {
	h := newHost(t)
	const spec = "{path: /ssh/id, parents: true, format: openssh, type: ecdsa, size: 384, comment: me, mode: '0600', if_different: replace}"
	h.conforms(h.keys, "/ssh/id", spec, moduletest.Scenario{
		Absent: "{path: /ssh/id, format: openssh, state: absent}",
		Drifts: map[string]moduletest.Drift{
			"type":    redeclared(h.keys, spec, "ecdsa, size: 384", "ed25519", "key"),
			"size":    redeclared(h.keys, spec, "384", "256", "key"),
			"comment": redeclared(h.keys, spec, "comment: me", "comment: you", "public key"),
		},
		Inert:  []string{"parents", "if_different"},
		Export: []string{"/ssh/id", "/a.key"},
	})
}

func TestRequestConforms(t *testing.T) {
	h := newHost(t)
	const spec = "{path: /a.csr, key: /a.key, common_name: one, names: [x.example, '2001:db8::1'], extended_key_usage: [serverAuth], mode: '0644'}"
	h.conforms(h.requests, "/a.csr", spec, moduletest.Scenario{
		Absent: "{path: /a.csr, state: absent}",
		Drifts: map[string]moduletest.Drift{
			"key":                redeclared(h.requests, spec, "a.key", "b.key"),
			"common_name":        redeclared(h.requests, spec, "one", "two", "subject"),
			"names":              redeclared(h.requests, spec, "x.", "y."),
			"extended_key_usage": redeclared(h.requests, spec, "server", "client"),
		},
	})
}

func TestCertificateConforms(t *testing.T) {
	h := newHost(t)
	const spec = "{" + signed + ", key: /a.key, names: [a.example, x.example], days: 90, mode: '0644'}"
	h.conforms(h.certificates, "/a.crt", spec, moduletest.Scenario{
		Absent: "{path: /a.crt, state: absent}",
		Drifts: map[string]moduletest.Drift{
			"key":   redeclared(h.certificates, spec, "/a.key", "/b.key"),
			"names": redeclared(h.certificates, spec, "x.", "y."),
			"days":  redeclared(h.certificates, spec, "90", "30"),
			"ca":    redeclared(h.certificates, authority, "Test", "Renamed", "issuer"),
			"ca_key": {Paths: []string{"signature"}, Do: func() {
				h.Remove("/ca.key")
				h.keys.Converge("{path: /ca.key, type: ed25519}")
				h.certificates.Converge(strings.Replace(authority, "Test", "Renamed", 1))
			}},
		},
	})
}

func TestAKeyIsNeverReplacedUnasked(t *testing.T) {
	h := newHost(t)
	h.Write("/notes", "not a key")
	before := h.Tree()
	h.keys.PlanFails("{path: /a.key, type: rsa}", "is ed25519, not rsa 4096", "if_different")
	h.keys.Plans("{path: /a.key, type: rsa, if_different: keep}", "none")
	h.keys.Plans("{path: /a.key}", "none")
	h.keys.Plans("{path: /a.key, type: rsa, if_different: replace}", "replace: key ed25519 -> rsa 4096")
	h.keys.PlanFails("{path: /notes, if_different: replace}", "left alone")
	h.keys.PlanFails("{path: /notes, state: absent}", "left alone")
	h.requests.PlanFails("{path: /b.key, key: /a.key, common_name: a}", "left alone")
	h.certificates.PlanFails("{path: /b.key, state: absent}", "left alone")
	testbed.Equal(t, "the files", h.Tree(), before)
	testbed.Equal(t, "the mode of a new key", h.Mode("/a.key"), 0o600)

	h.Link("/link", "/a.key")
	h.keys.Converge("{path: /link, state: absent}")
	testbed.Equal(t, "the files once a link to a key is absent", h.Tree(), before)

	h.Write("/both.pem", h.Read("/ca.crt")+h.Read("/ca.key"))
	h.certificates.PlanFails("{path: /both.pem, key: /a.key, common_name: a}", "left alone")
	h.keys.PlanFails("{path: /both.pem, state: absent}", "more than a key")
	h.keys.PlanFails("{path: /both.pem, type: ecdsa, if_different: replace}", "more than a key")
}

func TestAnotherAuthoritysCertificateStays(t *testing.T) {
	h := newHost(t)
	h.certificates.Converge("{" + signed + ", key: /a.key, common_name: a}")
	const standIn = "{path: /a.crt, key: /a.key, common_name: a"
	h.certificates.PlanFails(standIn+"}", "another authority (CN=Test CA)")
	h.certificates.Plans(standIn+", if_foreign: keep}", "none")
	h.certificates.Applies(standIn+", if_foreign: replace}", "update: issuer CN=Test CA -> CN=a")
}

func TestRenewal(t *testing.T) {
	// The clock in here starts in 2000, and moves only by sleeping.
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		const spec = "{" + signed + ", key: /a.key, common_name: a, days: 100"
		h := newHost(t)
		h.certificates.Converge(spec + "}")
		time.Sleep(69 * day)
		h.certificates.Plans(spec+"}", "none")
		h.certificates.Plans(spec+", renew_days: 40}", "update: expires 2000-04-09 -> in 100 days")
		time.Sleep(2 * day)
		h.certificates.Applies(spec+"}", "update: expires 2000-04-09 -> in 100 days")
		time.Sleep(3650 * day)
		h.certificates.PlanFails(spec+"}", "the authority /ca.crt expired")
	})
}

func TestAPlanSeesThroughPendingFiles(t *testing.T) {
	h := newHost(t)
	const request = "{path: /a.csr, key: /a.key, common_name: a}"
	const spec = "{" + signed + ", request: /a.csr}"
	h.requests.Converge(request)
	h.certificates.Converge(spec)
	h.certificates.After(h.certificates.Plan(strings.Replace(authority, "3650", "7300", 1)).Effects...)
	h.certificates.Plans(spec, "none")
	h.requests.After(h.keys.Plan("{path: /a.key, type: ecdsa, if_different: replace}").Effects...)
	h.certificates.After(h.requests.Plans(request, "update: key another -> the declared one").Effects...)
	h.certificates.Plans(spec, "update: key another -> the declared one")
}

func TestRefusals(t *testing.T) {
	h := newHost(t)
	h.keys.Checks([]hosttest.CheckCase{
		{Spec: "{path: /k, size: 1024}", Field: "size"},
		{Spec: "{path: /k, type: ecdsa, size: 4096}", Field: "size"},
		{Spec: "{path: /k, comment: me}", Field: "comment"},
	})
	h.certificates.Checks([]hosttest.CheckCase{
		{Spec: "{path: /c, common_name: a}", Field: "key"},
		{Spec: "{path: /c, key: /k}", Field: "common_name"},
		{Spec: "{path: /c, key: /c, common_name: a}", Field: "path"},
		{Spec: "{path: /c, key: /k, names: 'a, b'}", Field: "names"},
		{Spec: "{path: /c, key: /k, names: a, ca: /ca}", Field: "ca"},
		{Spec: "{path: /c, key: /k, names: a, request: /r}", Field: "request"},
		{Spec: "{path: /c, key: /k, names: a, days: 7, renew_days: 7}", Field: "renew_days"},
	})
	h.requests.Converge("{path: /a.csr, key: /a.key, common_name: a, authority: true}")
	h.certificates.PlanFails("{"+signed+", request: /a.csr}", "asks for the right to sign")
	h.certificates.PlanFails("{path: /a.crt, request: /a.csr, key: /b.key}", "not the key of /a.csr")
	h.certificates.PlanFails("{path: /a.crt, key: /a.key, names: a, ca: /ca.crt, ca_key: /b.key}", "not the key of /ca.crt")
	h.certificates.Converge("{path: /b.crt, key: /b.key, names: b}")
	h.certificates.PlanFails("{path: /a.crt, key: /a.key, names: a, ca: /b.crt, ca_key: /b.key}", "may not sign")
}
