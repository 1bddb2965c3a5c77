package pki

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Request is the certificate_request kind.
func Request(system *tool.System) modules.Kind {
	k := requestKind{system}
	return modules.Define(modules.Definition[requestSpec, requestStep]{
		Info: modules.Info{
			Name:    "certificate_request",
			Schema:  schemas.Of("certificate_request"),
			Aliases: []string{"openssl_csr"},
			Prune:   modules.PruneDeletes,
		},
		Check: checkRequest,
		Plan:  k.plan,
		Apply: k.apply,
	})
}

type requestKind struct{ system *tool.System }

type requestSpec struct {
	location
	profile
	Key string `json:"key,omitempty"`
}

type requestStep struct {
	Files fileplan.Step `json:"files"`
	// Sample is set if a new request is to be written.
	Sample []byte `json:"sample,omitempty"`
}

type requestItem = modules.Item[requestSpec, requestStep]

const requestBlock = "CERTIFICATE REQUEST"

func checkRequest(it *requestItem) modules.Checked {
	s := &it.Spec
	c := s.location.check(s.Key)
	if c.Absent || len(it.Unknown) > 0 {
		return c
	}
	if s.Key == "" {
		c.Refuse("key", "a request is signed with its private key; name that file in `key`")
	}
	s.profile.check(&c)
	return c
}

// holder is a profile with the public key that it is about, which is nil if the key is still to be made.
type holder struct {
	*x509.Certificate
	public []byte
}

func (p *promise) holder() (holder, error) {
	sample, err := x509.ParseCertificate(p.Sample)
	return holder{sample, p.Public}, err
}

// changesFrom lists how it differs from what a file holds, which has no Certificate if there is none.
func (h holder) changesFrom(old holder) []modules.Change {
	if old.Certificate == nil {
		return modules.DiffFields("", map[string]string{}, describe(h.Certificate))
	}
	changes := modules.DiffFields("", describe(old.Certificate), describe(h.Certificate))
	if !bytes.Equal(old.public, h.public) {
		changes = append(changes, modules.Changed("key", "another", "the declared one"))
	}
	return changes
}

// parseRequest also makes sure that the request comes from the holder of its key.
func parseRequest(text []byte) (holder, error) {
	block := firstBlock(text, requestBlock)
	if block == nil {
		return holder{}, errors.New("it has no request in PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return holder{}, err
	}
	if err := request.CheckSignature(); err != nil {
		return holder{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(request.PublicKey)
	if err != nil {
		return holder{}, err
	}
	sample, err := sampleOf(&x509.Certificate{
		RawSubject:            request.RawSubject,
		ExtraExtensions:       extensionsAmong(request.Extensions, profileIDs),
		BasicConstraintsValid: true,
	})
	return holder{sample, public}, err
}

func (k requestKind) plan(ctx context.Context, b modules.Batch[requestSpec, requestStep]) []modules.Plan {
	view := k.system.View(b.Env)
	return b.PlanEach(ctx, func(ctx context.Context, it *requestItem) (modules.Plan, error) {
		return planFile(ctx, view, it.Resource, &it.Spec.location, &it.Step.Files, func(d *draft) error { return d.planRequest(ctx, it) })
	})
}

func (d *draft) planRequest(ctx context.Context, it *requestItem) error {
	s := &it.Spec
	if err := d.requireOnly(requestBlock, requestType); err != nil {
		return err
	}
	if s.State.Absent() {
		return d.files.Remove(ctx, d.place)
	}
	wanted, err := d.declaredHolder(ctx, &s.profile, s.Key)
	if err != nil {
		return err
	}
	old, _ := parseRequest(d.text) // One that is damaged counts as none.
	d.changes = wanted.changesFrom(old)
	if len(d.changes) == 0 {
		return d.grant(ctx, s.Access)
	}
	it.Step.Sample = wanted.Raw
	return d.write(ctx, s.Access, promise{Type: requestType, Sample: wanted.Raw, Public: wanted.public})
}

func (d *draft) declaredHolder(ctx context.Context, p *profile, keyPath string) (holder, error) {
	public, err := d.publicKey(ctx, "key", keyPath)
	if err != nil {
		return holder{}, err
	}
	sample, err := p.sample()
	return holder{sample, public}, err
}

func (k requestKind) apply(ctx context.Context, b modules.Batch[requestSpec, requestStep]) []modules.Result {
	return b.ApplyEach(ctx, func(ctx context.Context, it *requestItem) (modules.Outputs, error) {
		text, err := k.sign(it)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		return nil, applyFiles(ctx, b.Env, it.Resource, it.Step.Files, text)
	})
}

// sign gives the new request, or nil if the old one stays.
func (k requestKind) sign(it *requestItem) ([]byte, error) {
	if it.Step.Sample == nil {
		return nil, nil
	}
	sample, err := x509.ParseCertificate(it.Step.Sample)
	if err != nil {
		return nil, err
	}
	signer, err := readSigner(k.system, it.Spec.Key)
	if err != nil {
		return nil, err
	}
	template := &x509.CertificateRequest{RawSubject: sample.RawSubject, ExtraExtensions: extensionsAmong(sample.Extensions, profileIDs)}
	der, err := x509.CreateCertificateRequest(rand.Reader, template, signer)
	return pem.EncodeToMemory(&pem.Block{Type: requestBlock, Bytes: der}), err
}
