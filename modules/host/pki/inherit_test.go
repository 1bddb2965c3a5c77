package pki_test

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trueup-dev/trueup/modules/host/pki"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func (h *host) block(path string) []byte {
	block, _ := pem.Decode([]byte(h.Read(path)))
	return block.Bytes
}

func (h *host) signer(path string) crypto.Signer {
	return testbed.Sure(x509.ParsePKCS8PrivateKey(h.block(path))).(crypto.Signer)
}

func (h *host) writeBlock(path, blockType string, der []byte) {
	h.Write(path, string(pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der})))
}

func TestARenewedAuthorityMaySignNoMoreThanBefore(t *testing.T) {
	h := newHost(t)
	old := testbed.Sure(x509.ParseCertificate(h.block("/ca.crt")))
	old.NotAfter = old.NotBefore.Add(100 * 24 * time.Hour)
	old.MaxPathLen = 0
	old.MaxPathLenZero = true
	old.PermittedDNSDomains = []string{"corp.example"}
	old.CRLDistributionPoints = []string{"http://corp.example/crl"}
	key := h.signer("/ca.key")
	h.writeBlock("/ca.crt", "CERTIFICATE", testbed.Sure(x509.CreateCertificate(rand.Reader, old, old, key.Public(), key)))

	changes := h.certificates.Plan(authority).Changes
	testbed.Equal(t, "the extension that is dropped", *changes[len(changes)-1].From, "2.5.29.31")
	const outside = "{" + signed + ", key: /a.key, names: [a.corp.example, shop.example]}"
	behind := h.Driver(pki.Certificate(h.System))
	behind.After(h.certificates.Plan(authority).Effects...)
	behind.PlanFails(outside, "may not sign for every name", "shop.example")
	h.certificates.Converge(authority)
	h.certificates.PlanFails(outside, "may not sign for every name", "shop.example")
	h.certificates.PlanFails("{"+signed+", key: /a.key, common_name: sub, authority: true}", "path length of 0")
	h.certificates.Converge("{" + signed + ", key: /a.key, names: [a.corp.example, 192.0.2.7]}")
	renewed := testbed.Sure(x509.ParseCertificate(h.block("/ca.crt")))
	testbed.Equal(t, "whether it may make no authorities", renewed.MaxPathLenZero, true)
	testbed.Same(t, "its domains", renewed.PermittedDNSDomains, "corp.example")
}

func TestAnAuthorityThatEndsFirstIsToldOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t)
		isTold := func(spec string) bool {
			return strings.Contains(h.certificates.Plan(spec).Notice, "/ca.crt expires on")
		}
		const long = "{" + signed + ", key: /a.key, common_name: a, days: 5000}"
		testbed.Equal(t, "within the authority's life", isTold("{"+signed+", key: /a.key, common_name: a, days: 3650}"), false)
		testbed.Equal(t, "at its issue", isTold(long), true)
		h.certificates.Converge(long)
		testbed.Equal(t, "afterwards", isTold(long), false)
		time.Sleep(3630 * 24 * time.Hour)
		testbed.Equal(t, "in the authority's last month", isTold(long), true)
	})
}

func TestAChainStaysWhileItsIssuerDoes(t *testing.T) {
	h := newHost(t)
	h.certificates.Converge("{" + signed + ", key: /a.key, common_name: a}")
	h.Write("/a.crt", h.Read("/a.crt")+h.Read("/ca.crt"))
	h.certificates.Converge("{" + signed + ", key: /a.key, common_name: b}")
	testbed.Equal(t, "whether it has the chain", strings.HasSuffix(h.Read("/a.crt"), h.Read("/ca.crt")), true)

	const selfSigned = "{path: /a.crt, key: /a.key, common_name: b, if_foreign: replace}"
	changes := h.certificates.Plan(selfSigned).Changes
	testbed.Equal(t, "the last change", changes[len(changes)-1].Path, "chain")
}

func TestAPlanShowsEveryNameOfARequest(t *testing.T) {
	h := newHost(t)
	login := asn1.RawValue{Class: asn1.ClassContextSpecific, IsCompound: true, Bytes: []byte("\x0c\x0aadmin@corp")}
	names := pkix.Extension{Id: asn1.ObjectIdentifier{2, 5, 29, 17}, Value: testbed.Sure(asn1.Marshal([]asn1.RawValue{login}))}
	request := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "a"}, ExtraExtensions: []pkix.Extension{names}}
	h.writeBlock("/a.csr", "CERTIFICATE REQUEST", testbed.Sure(x509.CreateCertificateRequest(rand.Reader, request, h.signer("/a.key"))))

	var shown string
	for _, change := range h.certificates.Plan("{" + signed + ", request: /a.csr}").Changes {
		shown += *change.To
	}
	testbed.Equal(t, "whether the login is shown", strings.Contains(shown, "admin@corp"), true)
}
