//go:build real

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// cosign runs the real one, and reports whether it has succeeded.
func (p *puller) cosign(args ...string) bool {
	cmd := testbed.Command(p.Context(), slices.Concat(p.env, []string{"cosign"}, args)...)
	cmd.Dir = p.dir
	out, err := cmd.CombinedOutput()
	p.Logf("cosign %v: %v\n%s", args, err, out)
	return err == nil
}

func (p *puller) mustCosign(args ...string) {
	p.Helper()
	if !p.cosign(args...) {
		p.FailNow()
	}
}

func TestRealCosignAndTrueupAcceptEachOthersSignatures(t *testing.T) {
	testbed.RequireIsolation(t)
	for title, host := range map[string]string{
		"a registry that lists no referrers": testbed.StartRegistry(t, testbed.RegistryOptions{}).Host,
		"one that does":                      testbed.StartMemoryRegistry(t, testbed.MemoryOptions{Referrers: true}),
	} {
		t.Run(title, func(t *testing.T) {
			p := newPuller(t)
			p.ref = "oci://" + host + "/states/site:prod"
			image := strings.TrimPrefix(p.ref, "oci://")
			annotation := "--annotations=repository=" + host + "/states/site"
			p.env = append(p.env, "COSIGN_PASSWORD=sesame")
			p.mustCosign("generate-key-pair")
			p.makeKeys("plain")
			verifies := func(key string, flags ...string) bool {
				return p.cosign(append([]string{"verify", "--insecure-ignore-tlog", "--key", key, image}, flags...)...)
			}
			offline := []string{"--key=cosign.key", "--use-signing-config=false", "--tlog-upload=false", image}
			sign := func(flags ...string) { p.mustCosign(slices.Concat([]string{"sign"}, offline, flags)...) }
			// cosign reads no byte order mark.
			p.write("plain.pub", strings.TrimPrefix(testbed.Read(t, p.dir+"/plain.pub"), "\ufeff"))

			p.publish("ours", "", "--sign", "cosign.key")
			testbed.Equal(t, "cosign accepts ours", verifies("cosign.pub"), true)
			testbed.Equal(t, "with another key", verifies("plain.pub"), false)

			// Each adds its signature to the other's.
			p.publish("both", "")
			sign("--new-bundle-format=false")
			p.publish("both", "", "--sign", "plain.key")
			testbed.Equal(t, "cosign accepts both", verifies("cosign.pub") && verifies("plain.pub"), true)
			p.run(0, "apply", p.ref, "--verify-key", "cosign.pub")
			p.holds("out", "both")

			p.publish("referrer", "")
			p.write("predicate.json", "{}")
			p.mustCosign(slices.Concat([]string{"attest", "--predicate=predicate.json"}, offline)...)
			p.refuses(exitFailed, "what is signed is not this bundle", "apply", p.ref)
			p.publish("unbound", "")
			sign()
			p.refuses(exitFailed, "-a repository="+host+"/states/site", "apply", p.ref)
			sign(annotation + "-staging")
			p.run(exitFailed, "apply", p.ref)
			sign(annotation)
			p.refuses(exitFailed, "no trusted key", "apply", p.ref, "--verify-key", "plain.pub")
			p.run(0, "apply", p.ref)
			p.holds("out", "unbound")
			p.publish("unbound", "", "--sign", "plain.key")
			testbed.Equal(t, "cosign sees ours beside a referrer", verifies("plain.pub"), false)
			testbed.Equal(t, "and when it is told the form", verifies("plain.pub", "--new-bundle-format=false"), true)

			p.env = append(p.env, "COSIGN_PASSWORD=wrong", "KEY="+testbed.Read(t, p.dir+"/cosign.key"))
			p.refuses(exitInvalid, "the password does not open it", "bundle", "push", "site", p.ref, "--sign", "env://KEY")
		})
	}
}
