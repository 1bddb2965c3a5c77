package openshift

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
	"github.com/trueup-dev/trueup/modules/oci"
)

// goal is what one tag is to be.
type goal struct {
	settings
	// pinned is set if an image from the same source stays.
	pinned bool
	// digest is the image that the tag will have; "" if that is not known.
	digest string
}

// draft is a stream's plan while it is worked out.
type draft struct {
	project
	sources *sources
	spec    *spec
	pending *modules.Pending
	live    *stream
	// tags and digests are the stream's spec and status.
	tags    map[string]tagRef
	digests map[string]string
	exclude []*regexp.Regexp

	goals map[string]*goal
	// needed holds the tags that aliases lead through.
	needed map[string]bool
	// unchecked is set if the account may not ask the cluster about sources, and unlisted if a repository's tags are then unknown.
	unchecked, unlisted bool
}

func (d *draft) excluded(tag string) bool {
	return slices.ContainsFunc(d.exclude, func(p *regexp.Regexp) bool { return p.MatchString(tag) })
}

// sameImage reports whether two references differ only in spelling.
func sameImage(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := name.ParseReference(a)
	y, errY := name.ParseReference(b)
	return errX == nil && errY == nil && x.Name() == y.Name()
}

// importing is the goal of a tag that comes from a source.
func (d *draft) importing(tag, source string, own policy) *goal {
	p := own.over(d.spec.policy)
	now := d.tags[tag]
	g := &goal{settings: now.settings, pinned: p.Update == "never"}
	if !now.imported() || !sameImage(now.From.Name, source) {
		g.From = origin{Kind: external, Name: source}
	}
	if p.Scheduled != nil {
		g.Import.Scheduled = *p.Scheduled
	}
	g.Import.Insecure = p.Insecure != nil && *p.Insecure
	g.Import.Mode = cmp.Or(modes[p.ImportMode], g.Import.Mode)
	g.Reference.Type = cmp.Or(references[p.ReferencePolicy], g.Reference.Type)
	return g
}

// choose finds the goal of every tag that the spec selects. Each later source of goals wins over the earlier.
func (d *draft) choose(ctx context.Context) error {
	legacy := d.live.Spec.Repository
	if d.spec.RefreshExisting && legacy != "" {
		hasOwnSource := func(tag string) bool { return d.tags[tag].From.Name != "" }
		if err := d.expand(ctx, "refresh_existing", legacy, hasOwnSource); err != nil {
			return err
		}
	}
	for tag, now := range d.tags {
		if d.spec.RefreshExisting && now.imported() && !d.excluded(tag) {
			d.goals[tag] = d.importing(tag, now.From.Name, policy{})
		}
	}
	if d.spec.Repository != "" {
		if err := d.expand(ctx, "repository", d.spec.Repository, func(string) bool { return false }); err != nil {
			return err
		}
	}
	return d.chooseDeclared()
}

// chooseDeclared finds the goals of the tags under `tags`. Aliases come last, since their goals depend on the others.
func (d *draft) chooseDeclared() error {
	declared := slices.Sorted(maps.Keys(d.spec.Tags))
	for _, tag := range declared {
		own := d.spec.Tags[tag]
		if own.Source != "" {
			d.goals[tag] = d.importing(tag, own.Source, own.policy)
		}
	}
	for _, tag := range declared {
		own := d.spec.Tags[tag]
		if own.Source == "" && own.PointsTo == "" {
			if err := d.reimport(tag, own.policy); err != nil {
				return modules.Fail("tags."+tag, "the tag %s cannot be imported again: %v", tag, err)
			}
		}
	}
	for _, tag := range declared {
		own := d.spec.Tags[tag]
		if own.PointsTo != "" {
			if err := d.point(tag, own.policy); err != nil {
				return modules.Fail("tags."+tag+".points_to", "the tag %s: %v", tag, err)
			}
		}
	}
	return nil
}

// expand gives a goal to each tag of a repository, but those that it is to skip.
func (d *draft) expand(ctx context.Context, field, repository string, skip func(string) bool) error {
	if oci.Changes(d.pending, repository, true) {
		return &cluster.Deferral{Reason: "the tags of " + repository + " are still to change"}
	}
	asked := d.importing("", repository, policy{}).settings
	if d.expandDirectly(ctx, asked, skip) {
		return nil
	}
	reply, err := d.submit(ctx, metadata{Name: d.spec.Name}, importSpec{Repository: &asked})
	if cluster.HasCode(err, http.StatusForbidden) {
		d.unchecked = true
		d.unlisted = true
		for tag, now := range d.tags {
			if now.imported() && sameImage(now.From.Name, repository+":"+tag) && !d.excluded(tag) {
				d.goals[tag] = d.importing(tag, now.From.Name, policy{})
			}
		}
		return nil
	}
	listing := reply.Repository
	if err == nil && listing.Status.Status != "Success" && len(listing.Images) == 0 {
		err = &listing.Status
	}
	lacking, ok := errors.AsType[*modules.Failure](err)
	if ok {
		return lacking
	}
	if err != nil {
		return modules.Fail(field, "cannot list the tags of %s: %v", repository, err)
	}
	found := map[string]string{}
	for _, tag := range listing.AdditionalTags {
		found[tag] = ""
	}
	for _, image := range listing.Images {
		digest, err := image.digest()
		if image.Tag == "" {
			return modules.Fail(field, "a tag of %s cannot be imported: %v", repository, cmp.Or(err, errors.New("the server does not name it")))
		}
		// A tag that failed has no digest, so it is asked about again unless it is left out.
		found[image.Tag] = digest
	}
	for tag, digest := range found {
		if !d.selects(tag) || skip(tag) {
			continue
		}
		g := d.importing(tag, repository+":"+tag, policy{})
		// A tag's own mode, or annotations that prefer a platform, may choose another image.
		if g.Import.Mode == asked.Import.Mode && len(d.tags[tag].Annotations) == 0 {
			g.digest = digest
		}
		d.goals[tag] = g
	}
	return nil
}

// selects reports whether a tag of a repository is to be imported.
func (d *draft) selects(tag string) bool {
	return oci.IsTag(tag) && !oci.IsAttachment(tag) && !d.excluded(tag)
}

// expandDirectly is expand by the registry's own listing; the cluster would pull the first 50 tags for its one. It reports
// false unless a listed tag has the stream's image, which shows that the name means the same repository here as in the cluster.
func (d *draft) expandDirectly(ctx context.Context, repository settings, skip func(string) bool) bool {
	if len(d.digests) == 0 {
		return false
	}
	goals := map[string]*goal{}
	for _, tag := range d.sources.tags(ctx, repository) {
		if d.selects(tag) && !skip(tag) {
			goals[tag] = d.importing(tag, repository.From.Name+":"+tag, policy{})
		}
	}
	if d.unchanged(ctx, slices.Collect(maps.Keys(goals)), goals) == nil {
		return false
	}
	maps.Copy(d.goals, goals)
	return true
}
