package oci

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
)

var errNotKnown = errors.New("its digest is not known yet")

// planned is the value of an effect: what a tag or a digest will name.
type planned struct {
	// Manifest is nil for a tag whose image is not known yet.
	Manifest *v1.Descriptor `json:"manifest,omitzero"`
	// Raw is the manifest, and Origin a place that has its blobs now. Only a digest has them.
	Raw    []byte `json:"raw,omitzero"`
	Origin place  `json:"origin,omitempty"`
}

func effectKey(p place, target string) string { return "oci-name:" + string(p) + "/" + target }

// referrerKey is the key of a planned referrer; for "", what all those of a subject start with.
func referrerKey(p place, subject v1.Hash, referrer string) string {
	return "oci-referrer:" + string(p) + "/" + subject.String() + "/" + referrer
}

// planned gives what pending work makes of a tag or a digest, and reports whether it touches it.
func (v *view) planned(target string) (p planned, ok bool, err error) {
	effect, ok := v.session.Pending.Get(effectKey(v.place, target))
	if !ok || effect.Gone {
		return p, ok, nil
	}
	if err = json.Unmarshal(effect.Value, &p); err == nil && p.Manifest == nil {
		err = fmt.Errorf("%s is still to be written: %w", spell(v.place, target), errNotKnown)
	}
	return p, true, err
}

// plannedTags lists the tags that pending work writes or removes.
func plannedTags(pending *modules.Pending, p place) []string {
	var tags []string
	for _, key := range pending.Children(effectKey(p, "")) {
		target := strings.TrimPrefix(key, effectKey(p, ""))
		if !isDigest(target) {
			tags = append(tags, target)
		}
	}
	return tags
}

// changing reports whether pending work writes to the place.
func (v *view) changing(ctx context.Context) bool {
	is, _ := v.probe.Get(ctx, "pending", func() (bool, error) {
		return len(v.session.Pending.Children(effectKey(v.place, ""))) > 0, nil
	})
	return is
}

func (v *view) plannedReferrers(subject v1.Hash) ([]v1.Descriptor, error) {
	var all []v1.Descriptor
	for _, key := range v.session.Pending.Children(referrerKey(v.place, subject, "")) {
		var referrer v1.Descriptor
		effect, _ := v.session.Pending.Get(key)
		if err := json.Unmarshal(effect.Value, &referrer); err != nil {
			return nil, err
		}
		all = append(all, referrer)
	}
	return all, nil
}

// Reads notes in c that a resource of another family reads an image, or with whole its
// repository: what writes there comes first, and no purge takes the image.
func Reads(c *modules.Checked, image string, whole bool) {
	ref, err := parseReference(image, "")
	if err != nil {
		return
	}
	if whole {
		ref.place.reads(c, "")
		return
	}
	ref.place.reads(c, cmp.Or(ref.digest, ref.tag, "latest"))
}

// Changes reports whether pending work changes an image, or with whole any tag of its repository.
func Changes(pending *modules.Pending, image string, whole bool) bool {
	ref, err := parseReference(image, "")
	if err != nil {
		return false
	}
	if whole {
		return plannedTags(pending, ref.place) != nil
	}
	_, changes := pending.Get(effectKey(ref.place, cmp.Or(ref.digest, ref.tag, "latest")))
	return changes
}
