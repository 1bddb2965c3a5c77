package bundle

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// cosign keeps a digest's signatures in one of two places: as the layers of the tag sha256-HEX.sig, or each in a
// Sigstore bundle that refers to the digest. Both are read. The tag is written, since every cosign reads that.
const (
	payloadType          = "application/vnd.dev.cosign.simplesigning.v1+json"
	signatureAnnotation  = "dev.cosignproject.cosign/signature"
	sigstoreBundlePrefix = "application/vnd.dev.sigstore.bundle"

	// maxSignature is the size of the largest layer that is taken for a signature.
	maxSignature = 1 << 20
)

// referrersTag lists the referrers of a digest in a registry that keeps no such lists itself.
func referrersTag(digest v1.Hash) string { return digest.Algorithm + "-" + digest.Hex }

func signaturesTag(digest v1.Hash) string { return referrersTag(digest) + ".sig" }

// listing is the parts of a manifest, or of an index, that lead on.
type listing struct {
	Layers    []v1.Descriptor `json:"layers"`
	Manifests []v1.Descriptor `json:"manifests"`
}

// readListing gives an empty one for a tag or a digest that is not there, or holds something else.
func readListing(ctx context.Context, repository *registry.Repository, reference string) (listing, error) {
	found, err := repository.Resolve(ctx, reference)
	if found == nil || err != nil {
		return listing{}, err
	}
	data, err := repository.Manifest(ctx, found.Digest)
	if err != nil {
		return listing{}, err
	}
	var l listing
	isListing := json.Unmarshal(data, &l) == nil
	if !isListing {
		return listing{}, nil
	}
	return l, nil
}

// signatureSearch looks through a digest's signatures until it meets one that will do.
type signatureSearch struct {
	repository *registry.Repository
	digest     v1.Hash
	accept     func(signature) error

	found *signature
	// refusal is the most telling reason for which one has not been accepted.
	refusal error
}

// refusedError says that the registry has answered, and has no signature that will do.
type refusedError struct {
	digest v1.Hash
	reason error
}

func (e *refusedError) Error() string { return fmt.Sprintf("%s is refused: %v", e.digest, e.reason) }

// findSignature gives the first signature of a digest that accept takes. If there is none, the error is a *refusedError.
func findSignature(ctx context.Context, repository *registry.Repository, digest v1.Hash, accept func(signature) error) (*signature, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	search := signatureSearch{repository: repository, digest: digest, accept: accept, refusal: errUnsigned}
	err := search.inManifest(ctx, signaturesTag(digest))
	if err == nil && search.found == nil {
		err = search.inReferrers(ctx)
	}
	if err == nil && search.found == nil {
		err = &refusedError{digest: digest, reason: search.refusal}
	}
	return search.found, err
}

func (s *signatureSearch) inReferrers(ctx context.Context) error {
	referrers, kept, err := s.repository.Referrers(ctx, s.digest)
	if err != nil && !errors.Is(err, registry.ErrUnknownSubject) {
		return err
	}
	if !kept {
		index, err := readListing(ctx, s.repository, referrersTag(s.digest))
		if err != nil {
			return err
		}
		referrers = index.Manifests
	}
	// The artifact types in the list are no guide: cosign 3.0 writes that of the empty config there.
	for _, referrer := range referrers {
		err := s.inManifest(ctx, referrer.Digest.String())
		if err != nil || s.found != nil {
			return err
		}
	}
	return nil
}

func (s *signatureSearch) inManifest(ctx context.Context, reference string) error {
	manifest, err := readListing(ctx, s.repository, reference)
	if err != nil {
		return err
	}
	for _, layer := range manifest.Layers {
		candidates, err := readSignatures(ctx, s.repository, layer)
		if err != nil {
			return err
		}
		for _, candidate := range candidates {
			refusal := s.accept(candidate)
			if refusal == nil {
				s.found = &candidate
				return nil
			}
			if errors.Is(s.refusal, errUnsigned) || !errors.Is(refusal, errOtherKey) {
				s.refusal = refusal
			}
		}
	}
	return nil
}

// readSignatures gives those in a layer. One that is malformed or of another type has none, so it cannot hide the others.
func readSignatures(ctx context.Context, repository *registry.Repository, layer v1.Descriptor) ([]signature, error) {
	isEnvelope := strings.HasPrefix(string(layer.MediaType), sigstoreBundlePrefix)
	isSignature := isEnvelope || layer.MediaType == payloadType
	if !isSignature || layer.Size > maxSignature {
		return nil, nil
	}
	body, err := repository.OpenBlob(ctx, layer)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if isEnvelope {
		return signaturesInEnvelope(data), nil
	}
	value, _ := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation]) // What is cut short does not verify.
	return []signature{{Payload: data, Value: value}}, nil
}

func signaturesInEnvelope(sigstoreBundle []byte) []signature {
	var outer struct {
		Envelope struct {
			PayloadType string `json:"payloadType"`
			Payload     []byte `json:"payload"`
			Signatures  []struct {
				Value []byte `json:"sig"`
			} `json:"signatures"`
		} `json:"dsseEnvelope"`
	}
	_ = json.Unmarshal(sigstoreBundle, &outer) // What is cut short does not verify.
	var all []signature
	for _, entry := range outer.Envelope.Signatures {
		all = append(all, signature{PayloadType: outer.Envelope.PayloadType, Payload: outer.Envelope.Payload, Value: entry.Value})
	}
	return all
}

// sign adds a key's signature to those in the digest's tag, unless it is there.
func (r *Remote) sign(ctx context.Context, repository *registry.Repository, digest v1.Hash, key *ecdsa.PrivateKey) error {
	var claims simpleSigning
	claims.Critical.Identity.Reference = r.ref.Context().Name()
	claims.Critical.Image.Digest = digest.String()
	claims.Critical.Type = simpleSigningType
	payload := modules.JSON(claims)
	layer := registry.Describe(payloadType, payload)
	existing, err := readListing(ctx, repository, signaturesTag(digest))
	if err != nil {
		return err
	}
	for _, other := range existing.Layers {
		value, _ := base64.StdEncoding.DecodeString(other.Annotations[signatureAnnotation]) // What is cut short does not verify.
		if other.Digest == layer.Digest && (Keys{{public: &key.PublicKey}}).signed(payload, value) {
			return nil
		}
	}
	sum := sha256.Sum256(payload)
	value, err := ecdsa.SignASN1(rand.Reader, key, sum[:])
	if err != nil {
		return err
	}
	layer.Annotations = map[string]string{signatureAnnotation: base64.StdEncoding.EncodeToString(value)}
	if err := repository.PutBlob(ctx, registry.Bytes(layer, payload)); err != nil {
		return err
	}
	return putSignatures(ctx, repository, signaturesTag(digest), append(existing.Layers, layer))
}

// putSignatures writes the image whose layers are signatures.
func putSignatures(ctx context.Context, repository *registry.Repository, tag string, layers []v1.Descriptor) error {
	var digests []string
	for _, layer := range layers {
		digests = append(digests, layer.Digest.String())
	}
	settings := fmt.Appendf(nil, `{"architecture":"","os":"","config":{},"rootfs":{"type":"layers","diff_ids":%s}}`, modules.JSON(digests))
	config := registry.Describe(types.OCIConfigJSON, settings)
	if err := repository.PutBlob(ctx, registry.Bytes(config, settings)); err != nil {
		return err
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config, Layers: layers}
	return putManifest(ctx, repository, tag, modules.JSON(manifest))
}

// putManifest stores one under a tag, or under its digest if that is empty.
func putManifest(ctx context.Context, repository *registry.Repository, tag string, data jsontext.Value) error {
	return repository.PutManifest(ctx, tag, registry.Describe(registry.KindOf(data), data), data)
}
