package oci_test

import (
	"crypto/sha512"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func layoutTags(dir string) map[string]string {
	tags := map[string]string{}
	if index, err := layout.ImageIndexFromPath(dir); err == nil {
		for _, entry := range testbed.Sure(index.IndexManifest()).Manifests {
			tags[entry.Annotations["org.opencontainers.image.ref.name"]] = entry.Digest.String()
		}
	}
	return tags
}

func TestLayoutConformance(t *testing.T) {
	from, dir := inMemory(false)(t), t.TempDir()+"/images"
	digest := from.push("app:1", indexOf(newImage()))
	from.push("app:2", newImage())
	target, index := "layout:"+dir+":1", dir+"/index.json"
	moduletest.Run(moduletest.Scenario{
		Driver: *driver(t, "oci.image"), Spec: copySpec(from.at("app:1"), target), Absent: fmt.Sprintf("{target: %q, state: absent}", target),
		Observe: func() string { return fmt.Sprint(layoutTags(dir)) }, Export: []string{"layout:" + dir},
		Verify: func() error {
			if layoutTags(dir)["1"] != digest {
				return os.ErrNotExist
			}
			return validate.Index(testbed.Sure(layout.ImageIndexFromPath(dir)))
		},
		Drifts: map[string]moduletest.Drift{"source": {Paths: []string{"digest"}, Do: func() { driver(t, "oci.image").Converge(copySpec(from.at("app:2"), target)) }}},
		Break: func() func() {
			text := testbed.Read(t, index)
			testbed.Write(t, index, text[:20], 0o644)
			return func() { testbed.Write(t, index, text, 0o644) }
		},
	})
	testbed.Equal(t, "the folder's mode", testbed.Sure(os.Stat(dir)).Mode().Perm(), 0o700)
}

func TestAcrossAnAirGap(t *testing.T) {
	from, to := inMemory(true)(t), inMemory(true)(t)
	base := newImage()
	old, index := grown(base, 64), indexOf(base, imageFor("linux/arm64", 1, 64))
	from.push("app:1", old)
	from.push("app:2", index)
	signature, referrer := from.push("app:"+signatureTag(index), newImage()), from.refer("app", index)
	d := driver(t, "oci.repository")
	d.Converge(copySpec(from.at("app"), "layout:disk"))
	blobs := func() int { return len(testbed.Sure(os.ReadDir(d.Dir + "/disk/blobs/sha256"))) }
	before := blobs()
	d.Converge(copySpec(from.at("app"), "layout:disk", "tags: {latest: 1}, purge: true"))
	testbed.Equal(t, "blobs freed: a manifest, a configuration and a layer", before-blobs(), 3)

	d.Converge(copySpec("layout:disk", to.at("app")))
	testbed.Must(t, to.whole("app:2", digestOf(index)))
	testbed.Must(t, to.whole("app:"+signatureTag(index), signature))
	testbed.Same(t, "the referrers", to.referrers("app", digestOf(index)), digestOf(referrer))
}

func TestALayoutOfAnotherProgram(t *testing.T) {
	to, dir, image := inMemory(false)(t), t.TempDir(), newImage()
	folder := testbed.Sure(layout.Write(dir, empty.Index))
	testbed.Must(t, folder.AppendImage(image))
	d := driver(t, "oci.image")
	d.Converge(copySpec("layout:"+dir, to.at("app:1")))
	testbed.Must(t, to.whole("app:1", digestOf(image)))

	referrer := mutate.Subject(newImage(), *testbed.Sure(partial.Descriptor(image))).(v1.Image)
	testbed.Must(t, folder.AppendImage(referrer))
	d.Converge(copySpec("layout:"+dir+"@"+digestOf(image), to.at("app:1")))
	testbed.Same(t, "the referrers", to.referrers("app", digestOf(image)), digestOf(referrer))

	d.Converge(copySpec(to.at("app:1"), "layout:"+dir+":named", "referrers: false"))
	testbed.Equal(t, "entries", len(testbed.Sure(testbed.Sure(folder.ImageIndex()).IndexManifest()).Manifests), 3)
}

func TestADamagedLayoutIsNotPushed(t *testing.T) {
	to, dir, image := inMemory(false)(t), t.TempDir(), newImage()
	testbed.Must(t, testbed.Sure(layout.Write(dir, empty.Index)).AppendImage(image))
	layer := filepath.Join(dir, "blobs/sha256", testbed.Sure(image.Manifest()).Layers[0].Digest.Hex)
	testbed.Write(t, layer, strings.Repeat("x", len(testbed.Read(t, layer))), 0o644)
	d, spec := driver(t, "oci.image"), copySpec("layout:"+dir, to.at("app:1"))
	moduletest.Fails(t, d.Apply(spec, d.Plan(spec)).Error, "corrupt")
	testbed.Same(t, "the tags", to.tags("app"))
}

func TestWritersOfALayoutTakeTurns(t *testing.T) {
	from, dir := inMemory(false)(t), t.TempDir()
	from.push("app:1", newImage())
	leftover := dir + "/blobs/sha256/.abc.trueup~"
	testbed.Write(t, leftover, "half", 0o644)
	var group sync.WaitGroup
	for i := range 6 {
		d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), fmt.Sprint("layout:", dir, ":", i))
		plan := d.Plan(spec)
		group.Go(func() { d.Apply(spec, plan) })
	}
	group.Wait()
	testbed.Equal(t, "tags", len(layoutTags(dir)), 6)
	testbed.Equal(t, "a killed writer's file is left", strings.Contains(testbed.Tree(t, dir), "trueup~"), false)
}

func TestALinkDoesNotLeadOutOfALayout(t *testing.T) {
	from, dir, outside := inMemory(false)(t), t.TempDir(), t.TempDir()
	from.push("app:1", newImage())
	testbed.Must(t, os.Symlink(outside, dir+"/blobs"))
	d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), "layout:"+dir)
	moduletest.Fails(t, d.Apply(spec, d.Plan(spec)).Error, "escapes")
	testbed.Equal(t, "the other folder", testbed.Tree(t, outside), "")
}

func TestWhatIsDeletedFromALayoutComesBack(t *testing.T) {
	from, image := inMemory(true)(t), newImage()
	from.push("app:1", indexOf(image))
	from.push("app:"+signatureTag(image), newImage())
	from.refer("app", image)
	for kind, spec := range map[string]string{
		"oci.repository": copySpec(from.at("app"), "layout:disk"), "oci.image": copySpec(from.at("app:1"), "layout:disk:1"),
	} {
		d := driver(t, kind)
		d.Converge(spec)
		blobs := d.Dir + "/disk/blobs/sha256/"
		whole := testbed.Tree(t, blobs)
		for _, file := range testbed.Sure(os.ReadDir(blobs)) {
			testbed.Must(t, os.Remove(blobs+file.Name()))
			d.Converge(spec)
			testbed.Equal(t, kind+" has put back "+file.Name(), testbed.Tree(t, blobs) == whole, true)
		}
	}
}

func TestUpdateNeverMendsALayoutOnlyWithTheSameImage(t *testing.T) {
	from, image := inMemory(false)(t), newImage()
	digest, layer := from.push("app:1", image), testbed.Sure(image.Manifest()).Layers[0]
	d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), "layout:disk:1", "update: never")
	d.Converge(spec)
	file := d.Dir + "/disk/blobs/sha256/" + layer.Digest.Hex
	testbed.Must(t, os.Truncate(file, 1))
	plan := d.Converge(spec)
	testbed.Equal(t, "the change", *plan.Changes[0].From+" "+*plan.Changes[0].To, digest+" (incomplete) "+digest)
	testbed.Equal(t, "the reason", plan.Reason, progress.Bytes(layer.Size)+" to send")

	testbed.Must(t, os.Remove(file))
	from.push("app:1", newImage())
	moduletest.Fails(t, d.Plan(spec).Error, "lacks part of its image")
	testbed.Must(t, os.Remove(d.Dir+"/disk/blobs/sha256/"+strings.TrimPrefix(digest, "sha256:")))
	d.Converge(`{target: "layout:disk:1", state: absent}`)
}

func TestEntriesThatTheLayoutFormatAllows(t *testing.T) {
	to, dir, image := inMemory(false)(t), t.TempDir(), newImage()
	folder := testbed.Sure(layout.Write(dir, empty.Index))
	named := layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": "1"})
	testbed.Must(t, folder.AppendImage(image, named))
	testbed.Must(t, folder.AppendDescriptor(registry.Describe("application/xml", []byte("<elsewhere/>"))))
	d := driver(t, "oci.image")
	d.Converge(copySpec("layout:"+dir, to.at("app:1")))
	testbed.Must(t, to.whole("app:1", digestOf(image)))

	testbed.Must(t, folder.AppendImage(imageFor("linux/arm64", 1, 64), named))
	moduletest.Fails(t, d.Plan(copySpec("layout:"+dir+":1", to.at("app:1"))).Error, "several images")
}

func TestReferrersOfASHA512Digest(t *testing.T) {
	dir, raw := t.TempDir(), []byte(`{"schemaVersion": 2, "manifests": []}`)
	subject := v1.Descriptor{MediaType: types.OCIImageIndex, Size: int64(len(raw)), Digest: v1.Hash{Algorithm: "sha512", Hex: fmt.Sprintf("%x", sha512.Sum512(raw))}}
	folder := testbed.Sure(layout.Write(dir, empty.Index))
	testbed.Write(t, dir+"/blobs/sha512/"+subject.Digest.Hex, string(raw), 0o644)
	testbed.Must(t, folder.AppendImage(mutate.Subject(newImage(), subject).(v1.Image)))
	subject.Annotations = map[string]string{"org.opencontainers.image.ref.name": "1"}
	testbed.Must(t, folder.AppendDescriptor(subject))
	d := driver(t, "oci.repository")
	for _, spec := range []string{copySpec("layout:"+dir, "layout:a", "purge: true"), copySpec("layout:a", "layout:b", "purge: true")} {
		plan := d.Converge(spec)
		testbed.Same(t, "the changes of tags", moduletest.Paths(plan)[1:], "tags.1", "tags.sha512-"+subject.Digest.Hex[:64])
		testbed.Equal(t, "the selected tags", string(plan.Outputs["digests"]), `{"1":"`+subject.Digest.String()+`"}`)
	}
}

func TestAFIFOInALayoutHoldsNothingUp(t *testing.T) {
	s, image := inMemory(false)(t), newImage()
	s.push("app:1", image)
	manifest := "blobs/sha256/" + testbed.Sure(image.Digest()).Hex
	layer := "blobs/sha256/" + testbed.Sure(image.Manifest()).Layers[0].Digest.Hex
	d := driver(t, "oci.image")
	// spoiled makes a layout of the image, with a FIFO at a path.
	spoiled := func(path string) string {
		dir := t.TempDir()
		d.Converge(copySpec(s.at("app:1"), "layout:"+dir+":1"))
		testbed.Must(t, os.RemoveAll(dir+"/"+path))
		testbed.Must(t, syscall.Mkfifo(dir+"/"+path, 0o600))
		return "layout:" + dir
	}
	for _, path := range []string{"index.json", manifest, layer} {
		spec := copySpec(spoiled(path)+":1", "layout:"+t.TempDir()+":1")
		plan := d.Plan(spec)
		failure := plan.Error
		if failure == nil {
			failure = d.Apply(spec, plan).Error
		}
		moduletest.Fails(t, failure, path, "not a regular file")
	}
	// In a target, one is replaced or passed over.
	for _, path := range []string{layer, "blobs/other", "oci-layout"} {
		d.Converge(copySpec(s.at("app:1"), spoiled(path)+":2"))
	}
}
