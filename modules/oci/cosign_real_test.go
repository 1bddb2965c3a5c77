//go:build real

package oci_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// Cosign keeps a signature under a tag of its own or, as a bundle, in a referrer.
const asTag, asReferrer = "--new-bundle-format=false", "--new-bundle-format=true"

// signer is cosign with a key, and with no use of Sigstore's services.
type signer struct {
	t   *testing.T
	dir string
}

func newSigner(t *testing.T) signer {
	s := signer{t, t.TempDir()}
	s.run("generate-key-pair", "--output-key-prefix", s.dir+"/cosign")
	return s
}

func (s signer) run(args ...string) string {
	s.t.Helper()
	return testbed.Run(s.t, slices.Concat([]string{"HOME=" + s.dir, "COSIGN_PASSWORD=", "cosign"}, args)...)
}

func (s signer) sign(args ...string) {
	s.t.Helper()
	s.run(append(args, "--yes", "--key", s.dir+"/cosign.key", "--tlog-upload=false", "--use-signing-config=false")...)
}

func (s signer) verify(args ...string) string {
	s.t.Helper()
	return s.run(append(args, "--key", s.dir+"/cosign.pub", "--insecure-ignore-tlog")...)
}

func TestRealCosignVerifiesTheCopies(t *testing.T) {
	from, listing, to, platform := distribution(t), inMemory(true)(t), distribution(t), newImage()
	digest, vendor := from.push("app:1", indexOf(platform, imageFor("linux/arm64", 1, 64))), newSigner(t)
	testbed.Write(t, vendor.dir+"/predicate", `{"built": true}`, 0o644)
	vendor.sign("sign", asTag, "--recursive", from.at("app@"+digest))
	vendor.sign("attest", asTag, "--predicate", vendor.dir+"/predicate", from.at("app@"+digest))
	vendor.sign("sign", asReferrer, from.at("app@"+digest))

	// From the fallback tag to the referrers API, through a folder, and back to the tag.
	d, way := driver(t, "oci.repository"), []string{from.at("app"), listing.at("app"), "layout:disk", to.at("app")}
	mirror := func() {
		for i := range len(way) - 1 {
			d.Converge(copySpec(way[i], way[i+1]))
		}
	}
	mirror()
	for _, s := range []*site{listing, to} {
		vendor.verify("verify", asTag, s.at("app:1"))
		vendor.verify("verify-attestation", asTag, s.at("app:1"))
		testbed.Equal(t, "a bundle was verified", strings.Contains(vendor.verify("verify", asReferrer, s.at("app:1")), "cosign/sign/v1"), true)
	}

	// Signatures that each side adds later all hold.
	ours, later := newSigner(t), newSigner(t)
	for _, format := range []string{asTag, asReferrer} {
		ours.sign("sign", format, to.at("app@"+digest))
		later.sign("sign", format, from.at("app@"+digest))
	}
	mirror()
	for _, s := range []signer{vendor, ours, later} {
		s.verify("verify", asTag, to.at("app:1"))
		s.verify("verify", asReferrer, to.at("app:1"))
	}

	d.Converge(copySpec(from.at("app"), to.at("small"), "platforms: linux/amd64"))
	vendor.verify("verify", asTag, to.at("small@"+digestOf(platform)))
}
