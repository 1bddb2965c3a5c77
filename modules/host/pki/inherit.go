package pki

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// The identifiers of extensions.
const (
	subjectKeyID      = "2.5.29.14"
	keyUsage          = "2.5.29.15"
	alternativeNames  = "2.5.29.17"
	basicConstraints  = "2.5.29.19"
	nameConstraints   = "2.5.29.30"
	authorityKeyID    = "2.5.29.35"
	policyConstraints = "2.5.29.36"
	extendedKeyUsage  = "2.5.29.37"
	inhibitAnyPolicy  = "2.5.29.54"
)

// profileIDs are the extensions that a spec or a request decides.
var profileIDs = []string{keyUsage, alternativeNames, basicConstraints, extendedKeyUsage}

// limitsOf gives the extensions that narrow what an authority may sign. No spec can declare them, so its next certificate inherits them.
func limitsOf(authority *x509.Certificate) []pkix.Extension {
	ids := []string{nameConstraints, policyConstraints, inhibitAnyPolicy}
	if authority.MaxPathLen > 0 || authority.MaxPathLenZero {
		ids = append(ids, basicConstraints)
	}
	return extensionsAmong(authority.Extensions, ids)
}

func extensionsAmong(all []pkix.Extension, ids []string) []pkix.Extension {
	return slices.DeleteFunc(slices.Clone(all), func(e pkix.Extension) bool { return !slices.Contains(ids, e.Id.String()) })
}

// extensionsAfter gives the extensions of a new certificate: those of its profile, and the limits of the authority that it replaces.
func (h holder) extensionsAfter(old holder) []pkix.Extension {
	all := extensionsAmong(h.Extensions, profileIDs)
	if old.Certificate == nil || !h.IsCA {
		return all
	}
	for _, limit := range limitsOf(old.Certificate) {
		all = slices.DeleteFunc(all, func(e pkix.Extension) bool { return e.Id.Equal(limit.Id) })
		all = append(all, limit)
	}
	return all
}

// droppedExtensions lists those of an old certificate that its successor lacks, and that no other change explains.
func droppedExtensions(old *x509.Certificate, kept []pkix.Extension) []modules.Change {
	explained := append([]string{subjectKeyID, authorityKeyID}, profileIDs...)
	for _, e := range kept {
		explained = append(explained, e.Id.String())
	}
	var changes []modules.Change
	for _, e := range old.Extensions {
		if !slices.Contains(explained, e.Id.String()) {
			changes = append(changes, modules.Removed("extension", e.Id.String()))
		}
	}
	return changes
}

// chainOf gives what follows the first block of a file, such as the certificates of its issuers.
func chainOf(text []byte) []byte {
	_, rest := pem.Decode(text)
	if len(bytes.TrimSpace(rest)) == 0 {
		return nil
	}
	return rest
}
