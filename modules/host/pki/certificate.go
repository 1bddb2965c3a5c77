package pki

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Certificate is the certificate kind. A prune only names one, since another authority's may have taken its place.
func Certificate(system *tool.System) modules.Kind {
	k := certificateKind{system}
	return modules.Define(modules.Definition[certificateSpec, certificateStep]{
		Info: modules.Info{
			Name:    "certificate",
			Schema:  schemas.Of("certificate"),
			Aliases: []string{"x509_certificate", "openssl_certificate"},
			Prune:   modules.PruneNames,
		},
		Check: checkCertificate,
		Plan:  k.plan,
		Apply: k.apply,
	})
}

type certificateKind struct{ system *tool.System }

type certificateSpec struct {
	location
	profile
	Key       string `json:"key,omitempty"`
	Request   string `json:"request,omitempty"`
	CA        string `json:"ca,omitempty"`
	CAKey     string `json:"ca_key,omitempty"`
	Days      int    `json:"days,omitzero"`
	RenewDays *int   `json:"renew_days,omitzero"`
	IfForeign string `json:"if_foreign,omitempty"`
}

const (
	certificateBlock = "CERTIFICATE"
	day              = 24 * time.Hour
	// clockSkew is how long before its making a certificate is valid, for clients whose clocks are behind.
	clockSkew = 5 * time.Minute
)

// newDays is how long a new certificate lasts.
func (s *certificateSpec) newDays() int { return cmp.Or(s.Days, 365) }

type certificateStep struct {
	Files fileplan.Step `json:"files"`
	// Issue is nil if the certificate stays.
	Issue *issuance `json:"issue,omitzero"`
}

// issuance is a certificate that lacks only its dates and its signature.
type issuance struct {
	IsCA       bool             `json:"is_ca,omitzero"`
	Extensions []pkix.Extension `json:"extensions"`
	Public     []byte           `json:"public"`
	Subject    []byte           `json:"subject"`
	KeyID      []byte           `json:"key_id,omitempty"`
	// Issuer is the authority's certificate. A self-signed one has none.
	Issuer []byte `json:"issuer,omitempty"`
	// Chain follows it in its file.
	Chain []byte `json:"chain,omitempty"`
}

type certificateItem = modules.Item[certificateSpec, certificateStep]

func checkCertificate(it *certificateItem) modules.Checked {
	s := &it.Spec
	c := s.location.check(s.Key, s.Request, s.CA, s.CAKey)
	needsKey := s.CA == "" || s.Request == ""
	switch {
	case c.Absent || len(it.Unknown) > 0:
	case (s.CA == "") != (s.CAKey == ""):
		c.Refuse("ca", "`ca` and `ca_key` go together; without both the certificate is self-signed")
	case needsKey && s.Key == "":
		c.Refuse("key", "name the certificate's private key in `key`; only a `request` that a `ca` signs does without")
	case s.RenewDays != nil && *s.RenewDays >= s.newDays():
		c.Refuse("renew_days", "a certificate of %d days would be renewed in every run; make `renew_days` less than `days`", s.newDays())
	case s.Request == "":
		s.profile.check(&c)
	case s.isDeclared():
		c.Refuse("request", "the request gives the subject, the names and the usages; leave out either it or those fields")
	}
	return c
}

func parseCertificate(text []byte) (holder, error) {
	block := firstBlock(text, certificateBlock)
	if block == nil {
		return holder{}, errors.New("it has no certificate in PEM")
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return holder{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(certificate.PublicKey)
	return holder{certificate, public}, err
}

func (k certificateKind) plan(ctx context.Context, b modules.Batch[certificateSpec, certificateStep]) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *certificateItem) (modules.Plan, error) {
		return planFile(ctx, view, it.Resource, &it.Spec.location, &it.Step.Files, func(d *draft) error { return d.planCertificate(ctx, it) })
	})
}

func (k certificateKind) apply(ctx context.Context, b modules.Batch[certificateSpec, certificateStep]) []modules.Result {
	return b.ApplyEach(ctx, func(ctx context.Context, it *certificateItem) (modules.Outputs, error) {
		text, err := k.issue(&it.Spec, it.Step.Issue)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		return nil, applyFiles(ctx, b.Env, it.Resource, it.Step.Files, text)
	})
}

// issue gives the new certificate, or nil if the old one stays.
func (k certificateKind) issue(s *certificateSpec, order *issuance) ([]byte, error) {
	if order == nil {
		return nil, nil
	}
	public, err := x509.ParsePKIXPublicKey(order.Public)
	if err != nil {
		return nil, err
	}
	start := time.Now().Add(-clockSkew)
	template := &x509.Certificate{
		RawSubject:      order.Subject,
		SubjectKeyId:    order.KeyID,
		IsCA:            order.IsCA,
		ExtraExtensions: order.Extensions,
		NotBefore:       start,
		NotAfter:        start.Add(time.Duration(s.newDays()) * day),
	}
	issuer := template
	if order.Issuer != nil {
		issuer, err = x509.ParseCertificate(order.Issuer)
		if err != nil {
			return nil, err
		}
	}
	signer, err := readSigner(k.system, cmp.Or(s.CAKey, s.Key))
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, public, signer)
	text := pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: der})
	return append(text, order.Chain...), err
}
