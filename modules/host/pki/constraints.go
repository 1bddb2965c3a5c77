package pki

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	"github.com/trueup-dev/trueup/modules"
)

// requireWithin fails for a certificate that the limits of its authority would have clients refuse.
func (s *certificateSpec) requireWithin(ca, wanted holder) error {
	if wanted.IsCA && ca.MaxPathLenZero {
		return modules.Fail("authority", "the authority %s has a path length of 0, so clients refuse what another below it signs", s.CA)
	}
	constraints := extensionsAmong(ca.Extensions, []string{nameConstraints})
	if len(constraints) == 0 {
		return nil
	}
	err := verifyNames(constraints, extensionsAmong(wanted.Extensions, []string{alternativeNames}))
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	if isInvalid && invalid.Reason == x509.CANotAuthorizedForThisName {
		return modules.Fail("names", "the authority %s may not sign for every name, so clients would refuse the certificate: %s", s.CA, invalid.Detail)
	}
	return nil
}

// verifyNames judges names as a client does. A plan signs nothing with the real key, so it makes a chain that has only those extensions.
func verifyNames(constraints, names []pkix.Extension) error {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	end := time.Now().Add(day)
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "root"}, NotAfter: end, IsCA: true, BasicConstraintsValid: true, ExtraExtensions: constraints}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "leaf"}, NotAfter: end, ExtraExtensions: names}
	var chain []*x509.Certificate
	for _, template := range []*x509.Certificate{leaf, root} {
		der, err := x509.CreateCertificate(rand.Reader, template, root, key.Public(), key)
		if err != nil {
			return err
		}
		made, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		// A constraint of a sort that Go does not know must not hide those that it does.
		made.UnhandledCriticalExtensions = nil
		chain = append(chain, made)
	}
	roots := x509.NewCertPool()
	roots.AddCert(chain[1])
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots})
	return err
}

// lifetimeNotice tells of an authority that ends before its certificate is renewed. For one that stays, it
// waits for the authority's last month, by which a declared authority has been renewed.
func (s *certificateSpec) lifetimeNotice(ca, old holder, isIssued bool) string {
	start := time.Now()
	end := start.Add(time.Duration(s.newDays()) * day)
	if !isIssued {
		start = old.NotBefore
		end = old.NotAfter
	}
	renewal := end.Add(-s.renewalMargin(end.Sub(start)))
	// The sample of one that is still to be issued has no dates.
	endsFirst := !ca.NotAfter.IsZero() && ca.NotAfter.Before(renewal)
	endsSoon := time.Until(ca.NotAfter) < defaultMargin(ca.NotAfter.Sub(ca.NotBefore))
	isNews := isIssued || endsSoon
	if !endsFirst || !isNews {
		return ""
	}
	return fmt.Sprintf("the authority %s expires on %s, and clients refuse this certificate from then on unless the authority is renewed",
		s.CA, ca.NotAfter.Format(time.DateOnly))
}

// sampleWithLimits stands for a new certificate in the plans that follow, with the limits that it inherits.
func sampleWithLimits(wanted holder, order *issuance) ([]byte, error) {
	if !wanted.IsCA {
		return wanted.Raw, nil
	}
	sample, err := sampleOf(&x509.Certificate{RawSubject: wanted.RawSubject, ExtraExtensions: order.Extensions})
	if err != nil {
		return nil, err
	}
	return sample.Raw, nil
}
