//go:build real

package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealCertificates has openssl and ssh-keygen judge the files. It writes only in folders of its own, so needs no host.
func TestRealCertificates(t *testing.T) {
	t.Setenv("PATH", testbed.Root(t)+"/bin:/usr/bin:/bin")
	t.Run("Manual", testCertificateManual)
	t.Run("KeyTypes", testKeyTypes)
	t.Run("Adoption", testCertificateAdoption)
}

func testCertificateManual(t *testing.T) {
	s := newState(t, "")
	in := func(script string) string { return sh(t, "cd "+s.dir+"; "+script) }
	take := func(page *testbed.Page, holding string) *state {
		testbed.Write(t, s.dir+"/trueup.yaml", page.Take(holding, "/etc/", s.dir+"/"), 0o644)
		return s
	}
	take(testbed.Manual(t, "docs/certificates.md"), "authority").converge("ca-key=create ca=create web-key=create web=create")
	in(`openssl verify -x509_strict -purpose sslserver -verify_hostname www.example.com -verify_ip 192.0.2.7 -CAfile ca/ca.crt web/tls.crt
		test "$(openssl x509 -pubkey -noout -in web/tls.crt)" = "$(openssl pkey -pubout -in web/tls.key)"; cp web/tls.crt first.crt; rm ca/ca.key`)
	s.converge("ca-key=create ca=update web=update")
	in("openssl verify -CAfile ca/ca.crt web/tls.crt; TRUEUP_STATE_DIR=state trueup undo; cmp first.crt web/tls.crt")

	take(testbed.Manual(t, "docs/kinds/host/certificate.md"), "certificate:").converge("intranet-key=create intranet=create")
	in("openssl verify -verify_hostname intranet.example.com -CAfile intranet/tls.crt intranet/tls.crt")
	take(testbed.Manual(t, "docs/kinds/host/certificate_request.md"), "certificate_request:").converge("shop-key=create shop-request=create")
	contains(t, in("openssl req -verify -text -noout -in shop/tls.csr 2>&1"), "verify OK", "DNS:shop.example.com")
	take(testbed.Manual(t, "docs/kinds/host/private_key.md"), "private_key:").converge("deploy-key=create")
	equal(t, in("ssh-keygen -yf deploy/id_ed25519"), in("cat deploy/id_ed25519.pub"))
}

func testKeyTypes(t *testing.T) {
	for _, shape := range []string{"type: rsa, size: 2048", "type: ecdsa, size: 521", "type: ed25519"} {
		s := newState(t, fmt.Sprintf(`
tls: {private_key: {path: tls, %s}}
ssh: {private_key: {path: ssh, format: openssh, %[1]s}}
copy: {file: {path: copy, content: "${{ resources.ssh.public_key }}"}}
self: {certificate: {path: crt, key: tls, common_name: a.example}}`, shape))
		report := s.run("apply", "tls=create ssh=create copy=create self=create")
		testbed.Equal(t, "the report holds a key", strings.Contains(report.raw, "PRIVATE KEY"), false)
		s.run("plan", "")
		sh(t, "cd "+s.dir+`; openssl pkey -check -noout -in tls; openssl verify -check_ss_sig -CAfile crt crt
			test "$(ssh-keygen -yf ssh)" = "$(cat ssh.pub)"; test "$(cat copy)" = "$(cat ssh.pub)"`)
	}
}

func testCertificateAdoption(t *testing.T) {
	const resources = `
ca-key: {private_key: {path: ca.key, type: ecdsa}}
old-key: {private_key: {path: a.key, size: 2048}}
locked: {private_key: {path: id, format: openssh, type: ed25519}}
ca: {certificate: {path: ca.crt, key: ca.key, common_name: Old CA, authority: true, days: 100}}
request: {certificate_request: {path: a.csr, key: a.key, common_name: a.example, country: US}}
leaf: {certificate: {path: a.crt, request: a.csr, ca: ca.crt, ca_key: ca.key}}`
	s := newState(t, resources)
	sh(t, "cd "+s.dir+`; exec 2>&1; openssl ecparam -genkey -name prime256v1 -out ca.key; openssl genrsa -traditional -out a.key 2048
		ssh-keygen -q -t ed25519 -N passphrase -f id
		openssl req -x509 -key ca.key -subj '/CN=Old CA' -days 100 -addext keyUsage=digitalSignature,keyCertSign,cRLSign -out ca.crt
		openssl req -new -key a.key -subj /CN=a.example/C=US -addext subjectAltName=DNS:a.example -out a.csr
		openssl x509 -req -in a.csr -copy_extensions copy -CA ca.crt -CAkey ca.key -days 50 -out a.crt`)
	s.run("plan", "")
	s.set(strings.Replace(resources, "days: 100", "days: 200", 1)).converge("ca=update")
	sh(t, "cd "+s.dir+"; openssl verify -CAfile ca.crt a.crt; rm a.crt")
	s.converge("leaf=create")
	sh(t, "cd "+s.dir+"; openssl verify -verify_hostname a.example -CAfile ca.crt a.crt")
}
