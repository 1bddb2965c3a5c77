package oci

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// removeAll removes images first and attachments after them, so that no image that stays loses a signature.
func (c *copier) removeAll(ctx context.Context) error {
	// The copies, and anybody else, may have put more tags on the images since the plan.
	live := &view{place: c.target.place, store: c.target.store, session: c.target.session}
	all, err := indexTags(ctx, live)
	if err != nil {
		return err
	}
	left := slices.DeleteFunc(slices.Clone(c.work.Removals), func(r removal) bool { return all[r.Tag].Digest.Hex == "" })
	for _, r := range left {
		now := all[r.Tag].Digest
		if now != r.Manifest.Digest {
			return &modules.Failure{Stale: true, Message: fmt.Sprintf("%s has moved to %s since it was read", spell(live.place, r.Tag), now)}
		}
	}
	refused, err := c.removeInRounds(ctx, live, all, left)
	return errors.Join(Summary(refused), err, c.commit(ctx))
}

// removeInRounds goes on until no removal that is left can be made. It gives the reason for each tag that it tried in vain.
func (c *copier) removeInRounds(ctx context.Context, live *view, all tagIndex, left []removal) (refused []error, err error) {
	for {
		round, later, err := c.nextRound(ctx, live, all, left)
		if err != nil || len(round) == 0 {
			return refused, err
		}
		reasons, err := c.removeRound(ctx, live, all, round)
		refused = append(refused, reasons...)
		if err != nil {
			return refused, err
		}
		left = later
	}
}

// nextRound splits removals into those that can be made now, and the attachments whose image is still there.
func (c *copier) nextRound(ctx context.Context, live *view, all tagIndex, left []removal) (now, later []removal, err error) {
	_, held, err := c.staying(ctx, live, live.outline, all, nil)
	if err != nil {
		return nil, nil, err
	}
	// The images are listed before the attachments.
	imagesLeft := len(left) > 0 && !left[0].Follows
	for _, r := range left {
		subject, _ := subjectOf(r.Tag)
		if r.Follows && (imagesLeft || held[subject] != "") {
			later = append(later, r)
		} else {
			now = append(now, r)
		}
	}
	return now, later, nil
}

// removeRound removes tags, and takes those that went out of the tag index. It gives the reason for each that stays.
func (c *copier) removeRound(ctx context.Context, live *view, all tagIndex, round []removal) (refused []error, err error) {
	rest, held, err := c.staying(ctx, live, live.outline, all, round)
	if err != nil {
		return nil, err
	}
	outcomes := make([]error, len(round))
	err = each(ctx, len(round), func(ctx context.Context, i int) error {
		outcomes[i] = c.remove(ctx, live, round[i], rest, held)
		return nil
	})
	for i, r := range round {
		if outcomes[i] != nil {
			refused = append(refused, outcomes[i])
		} else {
			delete(all, r.Tag)
		}
	}
	return refused, err
}

// remove removes one tag, and never a manifest that is held.
func (c *copier) remove(ctx context.Context, live *view, r removal, rest tagIndex, held map[v1.Hash]string) error {
	// Harbor has deleted a signature with its image by now.
	m, err := live.outline(ctx, r.Manifest)
	if err != nil {
		return err
	}
	holder := held[r.Manifest.Digest]
	if holder == "" && m.Subject != nil {
		holder = held[m.Subject.Digest]
	}
	// Harbor also deletes those platforms of an index that no tag leads to.
	pinned := slices.IndexFunc(m.Manifests, func(child v1.Descriptor) bool { return isDigest(held[child.Digest]) })
	gone, err := live.store.Untag(ctx, r.Tag)
	switch {
	case err != nil:
	case gone && m.raw == nil:
		// The manifest could not be read before, so there is nothing to put back.
	case gone && holder != "":
		err = restore(ctx, live, r, m, rest)
	case holder != "":
		return fmt.Errorf("%s stays: the registry deletes only by digest, and %s belongs to %s too, which stays; add the tag to `keep`, or remove both",
			spell(live.place, r.Tag), r.Manifest.Digest, holder)
	case !gone && pinned >= 0:
		return fmt.Errorf("%s stays: the registry deletes only by digest, and may take the platform %s with it, which a resource reads; "+
			"add the tag to `keep`, or tag that platform",
			spell(live.place, r.Tag), m.Manifests[pinned].Digest)
	case !gone:
		err = c.once(ctx, "delete "+r.Manifest.Digest.String(), func() error { return live.store.Delete(ctx, r.Manifest.Digest) })
	}
	// Only a refusal is sure to have changed nothing.
	status := registry.Status(err)
	refused := status >= http.StatusBadRequest && status < http.StatusInternalServerError
	if gone || !refused {
		c.touched.Store(true)
	}
	return err
}

// restore undoes the removal of a tag if the registry took the whole manifest with it.
func restore(ctx context.Context, live *view, r removal, m *manifest, rest tagIndex) error {
	// An interruption must not leave the other tags lost.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	there, err := live.store.Resolve(ctx, r.Manifest.Digest.String())
	if err != nil || there != nil {
		return err
	}
	stays := fmt.Errorf("%s stays: the registry deleted its whole image, which is still in use, so that is put back; add the tag to `keep`",
		spell(live.place, r.Tag))
	failures := []error{stays}
	for _, tag := range append(slices.Collect(maps.Keys(rest)), r.Tag) {
		if !isDigest(tag) && (tag == r.Tag || rest[tag].Digest == r.Manifest.Digest) {
			failures = append(failures, live.store.PutManifest(ctx, tag, r.Manifest, m.raw))
		}
	}
	return errors.Join(failures...)
}
