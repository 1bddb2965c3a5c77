package oci_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

var purges = map[string]story{
	"what is spared":                   purgeSpares,
	"nothing selected":                 purgeRefuses,
	"a tag that moved is not removed":  purgeGoesStale,
	"an interrupted purge is finished": purgeFinishes,
}

func purgeSpares(t *testing.T, from, to *site) {
	current, old := newImage(), indexOf(newImage())
	from.push("app:v2.0", current)
	to.push("app:v1.0", old)
	to.push("app:"+signatureTag(old), newImage())
	to.push("app:"+signatureTag(current), newImage())
	to.refer("app", old)
	spared := []string{"1.1", "v1.2-debug", "v1.3", "v1.4", "v1.5", "vnext"}
	for _, tag := range spared {
		to.push("app:"+tag, newImage())
	}
	d := driver(t, "oci.repository")
	d.Adjust = func(r *modules.Resource) {
		r.Declared = []modules.Declaration{{Key: "oci-tag:" + to.at("app:v1.4")}, {Key: "oci-tag:" + to.at("app:?uses v1.5")}}
	}
	plan := d.Converge(copySpec(from.at("app"), to.at("app"), `tags: {match: ^v, exclude: debug, semver: ">=2"}, keep: ['^v1\.3$'], purge: true`))
	testbed.Same(t, "the changes", moduletest.Paths(plan), "tags."+strings.TrimSuffix(signatureTag(old), ".sig"), "tags."+signatureTag(old), "tags.v1.0", "tags.v2.0")
	testbed.Same(t, "the tags", to.tags("app"), slices.Sorted(slices.Values(append(spared, "v2.0", signatureTag(current))))...)
}

func purgeRefuses(t *testing.T, from, to *site) {
	from.push("app:1", newImage())
	to.push("app:2", newImage())
	d := driver(t, "oci.repository")
	moduletest.Fails(t, d.Plan(copySpec(from.at("app"), to.at("app"), "tags: {semver: '>5'}, purge: true")).Error, "none of the 1 tags")
	moduletest.Fails(t, d.Plan(copySpec(from.at("app"), to.at("app"), "platforms: linux/arm64, purge: true")).Error, "none of the 1 tags")
	d.Adjust = func(r *modules.Resource) { r.Incomplete = true }
	testbed.Equal(t, "the action while a name is unknown", d.Plan(copySpec(from.at("app"), to.at("app"), "purge: true")).Action, modules.Deferred)
}

func purgeGoesStale(t *testing.T, from, to *site) {
	from.push("app:2", newImage())
	to.push("app:1", newImage())
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "purge: true")
	plan := d.Plan(spec)
	moved := to.push("app:1", newImage())
	failure := d.Apply(spec, plan).Error
	moduletest.Fails(t, failure, "has moved")
	testbed.Equal(t, "the failure asks for a new plan", failure.Stale, true)
	testbed.Equal(t, "the tag", to.digest("app:1"), moved)
}

func purgeFinishes(t *testing.T, from, to *site) {
	from.push("app:2", newImage())
	to.push("app:"+signatureTag(newImage()), newImage())
	driver(t, "oci.repository").Converge(copySpec(from.at("app"), to.at("app"), "purge: true"))
	testbed.Same(t, "the tags", to.tags("app"), "2")
}

func TestASharedTagGoesWhereTheRegistryDeletesTags(t *testing.T) {
	from, to, image := inMemory(false)(t), inMemory(false)(t), newImage()
	digest := from.push("app:2", image)
	to.push("app:1", image)
	to.push("app:"+signatureTag(image), newImage())
	driver(t, "oci.repository").Converge(copySpec(from.at("app"), to.at("app"), "purge: true"))
	testbed.Same(t, "the tags", to.tags("app"), "2", signatureTag(image))
	testbed.Must(t, to.whole("app:2", digest))
}

func TestTagsArePutBackIfARegistryTakesTheWholeImage(t *testing.T) {
	from, to, image := inMemory(false)(t), inMemory(false)(t), newImage()
	digest := from.push("app:2", image)
	to.push("app:1", image)
	to.proxy.Inject(on("DELETE", "/manifests/1", func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for _, rest := range []string{"app:1", "app:2", "app@" + digest} {
			testbed.Must(t, remote.Delete(to.ref(rest)))
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "purge: true")
	moduletest.Fails(t, d.Apply(spec, d.Plan(spec)).Error, "put back")
	testbed.Same(t, "the tags", to.tags("app"), "1", "2")
}
