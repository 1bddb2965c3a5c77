package pki

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"strconv"
	"time"

	"github.com/trueup-dev/trueup/modules"
)

// planCertificate decides whether a certificate must be issued.
func (d *draft) planCertificate(ctx context.Context, it *certificateItem) error {
	s := &it.Spec
	if err := d.requireOnly(certificateBlock, certificateType); err != nil {
		return err
	}
	if s.State.Absent() {
		return d.files.Remove(ctx, d.place)
	}
	old, err := parseCertificate(d.text)
	if d.text != nil && err != nil {
		return modules.Fail("path", "%s cannot be read, so it is left alone: %v; move it away", s.Path, err)
	}
	wanted, err := d.subjectOf(ctx, s)
	if err != nil {
		return err
	}
	issuer := wanted
	if s.CA != "" {
		issuer, err = d.authorityOf(ctx, s, wanted)
		if err != nil {
			return err
		}
	}
	isForeign := old.Certificate != nil && !old.comesFrom(issuer)
	switch {
	case isForeign && s.IfForeign == keep:
		return d.grant(ctx, s.Access)
	case isForeign && s.IfForeign != replace:
		return modules.Fail("if_foreign", "%s was signed by another authority (%s), so it is left alone; declare `if_foreign: keep` or `if_foreign: replace`", s.Path, old.Issuer)
	}
	d.changes = append(wanted.changesFrom(old), s.signatureChanges(old, issuer)...)
	d.changes = append(d.changes, s.validityChanges(old)...)
	if s.CA != "" {
		if err := s.requireWithin(issuer, wanted); err != nil {
			return err
		}
		d.notice = s.lifetimeNotice(issuer, old, len(d.changes) > 0)
	}
	if len(d.changes) == 0 {
		return d.grant(ctx, s.Access)
	}
	return d.planIssue(ctx, it, wanted, old, issuer)
}

func (d *draft) planIssue(ctx context.Context, it *certificateItem, wanted, old, issuer holder) error {
	s := &it.Spec
	it.Step.Issue = newIssuance(wanted, old)
	if s.CA != "" {
		it.Step.Issue.Issuer = issuer.Raw
	}
	if old.Certificate != nil {
		d.changes = append(d.changes, droppedExtensions(old.Certificate, it.Step.Issue.Extensions)...)
	}
	chain := chainOf(d.text)
	if s.signatureChanges(old, issuer) == nil {
		it.Step.Issue.Chain = chain
	} else if chain != nil {
		d.changes = append(d.changes, modules.Removed("chain", "that of the old issuer"))
	}
	sample, err := sampleWithLimits(wanted, it.Step.Issue)
	if err != nil {
		return err
	}
	return d.write(ctx, s.Access, promise{Type: certificateType, Sample: sample, Public: wanted.public})
}

// newIssuance keeps the bytes by which other certificates name the old one as their issuer, wherever they are still true.
func newIssuance(wanted, old holder) *issuance {
	order := &issuance{IsCA: wanted.IsCA, Extensions: wanted.extensionsAfter(old), Public: wanted.public, Subject: wanted.RawSubject}
	if old.Certificate == nil {
		return order
	}
	if old.Subject.String() == wanted.Subject.String() {
		order.Subject = old.RawSubject
	}
	if bytes.Equal(old.public, wanted.public) {
		order.KeyID = old.SubjectKeyId
	}
	return order
}

// readHolder reads the request or the certificate in a field, as pending work leaves it.
func (d *draft) readHolder(ctx context.Context, field, path, fileType string, parse func([]byte) (holder, error)) (holder, error) {
	text, promised, err := d.input(ctx, field, path, fileType)
	if err != nil {
		return holder{}, err
	}
	if promised != nil {
		return promised.holder()
	}
	h, err := parse(text)
	if err != nil {
		return holder{}, modules.Fail(field, "%s is no valid %s: %v", path, fileType, err)
	}
	return h, nil
}

// requireKey fails unless the key in a field is the holder's, as far as a plan can tell.
func (d *draft) requireKey(ctx context.Context, field, keyPath string, h holder, holderPath string) error {
	public, err := d.publicKey(ctx, field, keyPath)
	if err == nil && !bytes.Equal(public, h.public) {
		return modules.Fail(field, "%s is not the key of %s; name the key that it was made with", keyPath, holderPath)
	}
	return err
}

// subjectOf gives whom the certificate is to be for.
func (d *draft) subjectOf(ctx context.Context, s *certificateSpec) (holder, error) {
	if s.Request == "" {
		return d.declaredHolder(ctx, &s.profile, s.Key)
	}
	wanted, err := d.readHolder(ctx, "request", s.Request, requestType, parseRequest)
	switch {
	case err != nil:
		return holder{}, err
	case wanted.IsCA && s.CA != "" && !s.Authority:
		return holder{}, modules.Fail("authority", "%s asks for the right to sign certificates; if that is meant, declare `authority: true`", s.Request)
	case !wanted.IsCA && s.Authority:
		return holder{}, modules.Fail("authority", "%s does not ask to be an authority; declare `authority: true` on the request", s.Request)
	case s.Key == "":
		return wanted, nil
	}
	return wanted, d.requireKey(ctx, "key", s.Key, wanted, s.Request)
}

// authorityOf gives the certificate of `ca`, having made sure that clients would take what it signs.
func (d *draft) authorityOf(ctx context.Context, s *certificateSpec, wanted holder) (holder, error) {
	ca, err := d.readHolder(ctx, "ca", s.CA, certificateType, parseCertificate)
	if err != nil {
		return holder{}, err
	}
	maySign := ca.KeyUsage == 0 || ca.KeyUsage&x509.KeyUsageCertSign != 0
	// The sample of one that is still to be issued has no dates.
	hasExpired := !ca.NotAfter.IsZero() && time.Now().After(ca.NotAfter)
	switch {
	case !ca.IsCA || !maySign:
		return holder{}, modules.Fail("ca", "%s may not sign certificates; an authority has `authority: true`, and keyCertSign among its usages", s.CA)
	case hasExpired:
		return holder{}, modules.Fail("ca", "the authority %s expired on %s; renew it first", s.CA, ca.NotAfter.Format(time.DateOnly))
	case ca.Subject.String() == wanted.Subject.String():
		return holder{}, modules.Fail("common_name", "the subject is that of the authority, so clients would take it for self-signed; give it another")
	}
	return ca, d.requireKey(ctx, "ca_key", s.CAKey, ca, s.CA)
}

func (h holder) isSignedBy(issuer holder) bool {
	public, err := x509.ParsePKIXPublicKey(issuer.public)
	if err != nil {
		return false
	}
	signer := &x509.Certificate{PublicKey: public}
	return signer.CheckSignature(h.SignatureAlgorithm, h.RawTBSCertificate, h.Signature) == nil
}

// comesFrom reports whether a certificate is self-signed, or has the name or the signature of an issuer.
func (h holder) comesFrom(issuer holder) bool {
	name := h.Issuer.String()
	return name == h.Subject.String() || name == issuer.Subject.String() || h.isSignedBy(issuer)
}

func (s *certificateSpec) signatureChanges(old, issuer holder) []modules.Change {
	name := issuer.Subject.String()
	switch {
	case old.Certificate == nil:
		return []modules.Change{modules.Added("issuer", name)}
	case old.Issuer.String() != name:
		return []modules.Change{modules.Changed("issuer", old.Issuer.String(), name)}
	case !old.isSignedBy(issuer):
		return []modules.Change{modules.Changed("signature", "by another key", "by the issuer's key")}
	}
	return nil
}

func (s *certificateSpec) validityChanges(old holder) []modules.Change {
	days := strconv.Itoa(s.newDays())
	if old.Certificate == nil {
		return []modules.Change{modules.Added("days", days)}
	}
	life := old.NotAfter.Sub(old.NotBefore)
	oldDays := int(life.Round(day) / day)
	margin := s.renewalMargin(life)
	switch {
	case s.Days != 0 && s.Days != oldDays:
		return []modules.Change{modules.Changed("days", strconv.Itoa(oldDays), days)}
	case time.Until(old.NotAfter) < margin:
		return []modules.Change{modules.Changed("expires", old.NotAfter.Format(time.DateOnly), fmt.Sprintf("in %s days", days))}
	case time.Now().Before(old.NotBefore):
		return []modules.Change{modules.Changed("valid from", old.NotBefore.Format(time.DateOnly), "now")}
	}
	return nil
}

// renewalMargin is how long before its end a certificate of some lifetime is renewed.
func (s *certificateSpec) renewalMargin(life time.Duration) time.Duration {
	if s.RenewDays != nil {
		return time.Duration(*s.RenewDays) * day
	}
	return defaultMargin(life)
}

func defaultMargin(life time.Duration) time.Duration { return min(30*day, life/3) }
