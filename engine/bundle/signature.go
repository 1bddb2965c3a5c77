package bundle

import (
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// cosign signs one of two payloads. A simple signing payload names a digest and its repository. An in-toto
// statement, the default from cosign 3 on, names only the digest, so the repository must be among its annotations.
const (
	simpleSigningType = "cosign container image signature"
	statementType     = "application/vnd.in-toto+json"
	// signingPredicate tells a signature from an attestation, such as a scanner's findings, by the same key.
	signingPredicate = "https://sigstore.dev/cosign/sign/v1"
)

// signature is all that is needed to verify a bundle, with no registry.
type signature struct {
	// PayloadType is that of the DSSE envelope, if the payload has come in one.
	PayloadType string `json:"payload_type,omitempty"`
	Payload     []byte `json:"payload"`
	Value       []byte `json:"value"`
}

type simpleSigning struct {
	Critical struct {
		Identity struct {
			Reference string `json:"docker-reference"`
		} `json:"identity"`
		Image struct {
			Digest string `json:"docker-manifest-digest"`
		} `json:"image"`
		Type string `json:"type"`
	} `json:"critical"`
	Optional *struct{} `json:"optional"`
}

type statement struct {
	PredicateType string `json:"predicateType"`
	Subject       []struct {
		Digest      map[string]string `json:"digest"`
		Annotations struct {
			Repository string `json:"repository"`
		} `json:"annotations"`
	} `json:"subject"`
}

// The reasons for which a bundle is refused. Any other says more than these.
var (
	errUnsigned = errors.New("it is not signed; push it with --sign")
	errOtherKey = errors.New("no trusted key has signed it; push it with --sign and such a key, or see `trueup bundle trust`")
)

// message is the bytes that were signed.
func (s signature) message() []byte {
	if s.PayloadType == "" {
		return s.Payload
	}
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(s.PayloadType), s.PayloadType, len(s.Payload), s.Payload)
}

// verify fails unless one of the keys has signed just this digest for this repository.
func (s signature) verify(keys Keys, repository name.Repository, digest v1.Hash) error {
	if !keys.signed(s.message(), s.Value) {
		return errOtherKey
	}
	return s.covers(repository, digest)
}

// covers fails unless the payload is about a digest in a repository, whoever has signed it.
func (s signature) covers(repository name.Repository, digest v1.Hash) error {
	claimed, isSigning := s.repositoryOf(digest)
	if !isSigning {
		return errors.New("what is signed is not this bundle; push it with --sign")
	}
	if claimed == "" {
		return fmt.Errorf("its signature names no repository; give `cosign sign` the flag -a repository=%s, or --new-bundle-format=false", repository.Name())
	}
	ref, err := name.ParseReference(claimed)
	if err != nil || ref.Context().Name() != repository.Name() {
		return fmt.Errorf("it is signed for the repository %q; push it to this one with --sign", claimed)
	}
	return nil
}

// repositoryOf gives the repository for which the payload signs a digest, and reports whether it signs that at all.
func (s signature) repositoryOf(digest v1.Hash) (repository string, isSigning bool) {
	if s.PayloadType == "" {
		var payload simpleSigning
		err := json.Unmarshal(s.Payload, &payload)
		claims := payload.Critical
		return claims.Identity.Reference, err == nil && claims.Type == simpleSigningType && claims.Image.Digest == digest.String()
	}
	var payload statement
	err := json.Unmarshal(s.Payload, &payload)
	if err != nil || s.PayloadType != statementType || payload.PredicateType != signingPredicate {
		return "", false
	}
	for _, subject := range payload.Subject {
		if subject.Digest[digest.Algorithm] == digest.Hex {
			return subject.Annotations.Repository, true
		}
	}
	return "", false
}
