package pki

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// profile holds the fields that say whom a certificate is for, and what it may do.
type profile struct {
	CommonName         string        `json:"common_name,omitempty"`
	Names              textlist.List `json:"names,omitzero"`
	Organization       string        `json:"organization,omitempty"`
	OrganizationalUnit string        `json:"organizational_unit,omitempty"`
	Locality           string        `json:"locality,omitempty"`
	Province           string        `json:"province,omitempty"`
	Country            string        `json:"country,omitempty"`
	Authority          bool          `json:"authority,omitzero"`
	KeyUsage           []string      `json:"key_usage,omitempty"`
	ExtendedKeyUsage   []string      `json:"extended_key_usage,omitempty"`
}

// keyUsages are in the order of their bits.
var keyUsages = []string{
	"digitalSignature", "nonRepudiation", "keyEncipherment", "dataEncipherment", "keyAgreement", "keyCertSign", "cRLSign", "encipherOnly", "decipherOnly",
}

// extendedUsages are in the order of the constants of x509.ExtKeyUsage.
var extendedUsages = []string{
	"any", "serverAuth", "clientAuth", "codeSigning", "emailProtection", "ipsecEndSystem", "ipsecTunnel", "ipsecUser", "timeStamping", "OCSPSigning",
}

var hostPattern = tool.Pattern(`^(\*\.)?\w[\w-]*(\.\w[\w-]*)*$`)

func (p *profile) subject() pkix.Name {
	list := func(value string) []string {
		return slices.DeleteFunc([]string{value}, func(v string) bool { return v == "" })
	}
	return pkix.Name{
		CommonName:         p.CommonName,
		Organization:       list(p.Organization),
		OrganizationalUnit: list(p.OrganizationalUnit),
		Locality:           list(p.Locality),
		Province:           list(p.Province),
		Country:            list(p.Country),
	}
}

// isDeclared reports whether it has any field but `authority`.
func (p *profile) isDeclared() bool {
	return p.subject().String() != "" || len(p.Names)+len(p.KeyUsage)+len(p.ExtendedKeyUsage) > 0
}

func (p *profile) template() (*x509.Certificate, error) {
	t := &x509.Certificate{Subject: p.subject(), IsCA: p.Authority, BasicConstraintsValid: true}
	names := p.Names
	isHost := hostPattern().MatchString(p.CommonName) || net.ParseIP(p.CommonName) != nil
	if names == nil && isHost && !p.Authority {
		names = []string{p.CommonName}
	}
	for _, name := range names {
		if err := addName(t, name); err != nil {
			return nil, err
		}
	}
	if t.Subject.String() == "" {
		if len(t.DNSNames) == 0 || p.Authority {
			return nil, modules.Fail("common_name", "it has no subject; declare a `common_name`")
		}
		// The issuer of a self-signed certificate is its subject, and clients refuse an empty one.
		const longestCommonName = 64
		t.Subject.CommonName = t.DNSNames[0][:min(len(t.DNSNames[0]), longestCommonName)]
	}
	for _, usage := range p.KeyUsage {
		t.KeyUsage |= 1 << slices.Index(keyUsages, usage)
	}
	if p.Authority && t.KeyUsage == 0 {
		t.KeyUsage = x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	}
	for _, usage := range p.ExtendedKeyUsage {
		t.ExtKeyUsage = append(t.ExtKeyUsage, x509.ExtKeyUsage(slices.Index(extendedUsages, usage)))
	}
	return t, nil
}

// splitName tells the sort of an alternative name from its prefix, or else from its form.
func splitName(name string) (sort, value string) {
	prefix, rest, hasPrefix := strings.Cut(name, ":")
	switch {
	case hasPrefix && slices.Contains([]string{"DNS", "IP", "email", "URI"}, prefix):
		return prefix, rest
	case net.ParseIP(name) != nil:
		return "IP", name
	case strings.Contains(name, "://"):
		return "URI", name
	case strings.Contains(name, "@"):
		return "email", name
	}
	return "DNS", name
}

func addName(t *x509.Certificate, name string) error {
	sort, value := splitName(name)
	address := net.ParseIP(value)
	uri, err := url.Parse(value)
	isPlain := !strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' })
	switch {
	case sort == "DNS" && hostPattern().MatchString(value):
		t.DNSNames = append(t.DNSNames, value)
	case sort == "IP" && address != nil:
		t.IPAddresses = append(t.IPAddresses, address)
	case sort == "email" && isPlain && strings.Contains(value, "@"):
		t.EmailAddresses = append(t.EmailAddresses, value)
	case sort == "URI" && isPlain && err == nil && uri.IsAbs():
		t.URIs = append(t.URIs, uri)
	default:
		return modules.Fail("names", "%q is not a host, an IP address, a mail address or a URI; give each as an item of its own, and a host in ASCII", name)
	}
	return nil
}

// sampleOf makes a certificate that says what a template does, with a key that everyone knows. It is never written.
// Specs, requests and certificates are all compared in this one form, and x509 does all the encoding.
func sampleOf(template *x509.Certificate) (*x509.Certificate, error) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func (p *profile) sample() (*x509.Certificate, error) {
	template, err := p.template()
	if err != nil {
		return nil, err
	}
	return sampleOf(template)
}

// check refuses a profile that no certificate can have.
func (p *profile) check(c *modules.Checked) {
	if _, err := p.template(); err != nil {
		c.Problems = append(c.Problems, *modules.AsFailure(err))
	}
}

// otherNames lists the alternative names of the sorts that x509 passes over, such as a login for Windows.
func otherNames(c *x509.Certificate) []string {
	const mailTag, hostTag, uriTag, addressTag = 1, 2, 6, 7
	var others []string
	for _, e := range extensionsAmong(c.Extensions, []string{alternativeNames}) {
		var names []asn1.RawValue
		_, _ = asn1.Unmarshal(e.Value, &names) // x509 has read it.
		for _, name := range names {
			if !slices.Contains([]int{mailTag, hostTag, uriTag, addressTag}, name.Tag) {
				others = append(others, fmt.Sprintf("other name %+q", name.Bytes))
			}
		}
	}
	return others
}

// describe gives the profile of a certificate, in a spelling that does not depend on the order of its lists.
func describe(c *x509.Certificate) map[string]string {
	fields := map[string]string{}
	set := func(field string, values ...string) {
		text := strings.Join(tool.SortedSet(values), ", ")
		if text != "" {
			fields[field] = text
		}
	}
	set("subject", c.Subject.String())
	names := slices.Concat(c.DNSNames, c.EmailAddresses, otherNames(c))
	for _, address := range c.IPAddresses {
		names = append(names, address.String())
	}
	for _, uri := range c.URIs {
		names = append(names, uri.String())
	}
	set("names", names...)
	if c.IsCA {
		set("authority", "true")
	}
	var usages, extended []string
	for bit, usage := range keyUsages {
		if c.KeyUsage&(1<<bit) != 0 {
			usages = append(usages, usage)
		}
	}
	set("key_usage", usages...)
	for _, usage := range c.ExtKeyUsage {
		extended = append(extended, fmt.Sprint(usage))
	}
	for _, id := range c.UnknownExtKeyUsage {
		extended = append(extended, id.String())
	}
	set("extended_key_usage", extended...)
	return fields
}
