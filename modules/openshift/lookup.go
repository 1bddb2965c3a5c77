package openshift

import (
	"context"
	"fmt"
	"net/http"

	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/oci"
)

// settled reports whether a tag has an image from the source, and in the mode, of its goal.
func (d *draft) settled(tag string, g *goal) bool {
	now := d.tags[tag]
	return d.digests[tag] != "" && now.From == g.From && now.Import.Mode == g.Import.Mode
}

// unchanged gives those of the tags whose goal, by the word of the source's registry itself, is the image that they have.
func (d *draft) unchanged(ctx context.Context, tags []string, goals map[string]*goal) []string {
	holds := make([]bool, len(tags))
	parallel.Each(len(tags), registry.DefaultConcurrency, func(i int) {
		tag := tags[i]
		g := goals[tags[i]]
		// Only the cluster can tell whether it trusts a source that it has not had to verify.
		sameTrust := d.tags[tag].Import.Insecure == g.Import.Insecure
		holds[i] = d.settled(tag, g) && sameTrust && d.sources.stillGives(ctx, d.tags[tag], d.digests[tag])
	})
	var found []string
	for i, tag := range tags {
		if holds[i] {
			found = append(found, tag)
		}
	}
	return found
}

func entry(tag string, s settings) imageImport {
	e := imageImport{settings: s}
	e.To.Name = tag
	return e
}

func importFailure(e imageImport, err error) error {
	return fmt.Errorf("the tag %s cannot be imported from %s: %w", e.To.Name, e.From.Name, err)
}

// lookUp finds which image each source would give. The cluster is asked about those that are not plainly unchanged.
func (d *draft) lookUp(ctx context.Context) error {
	var open []string
	for tag, g := range d.goals {
		if !g.pinned && d.canLookUp(g) {
			open = append(open, tag)
		}
	}
	for _, tag := range d.unchanged(ctx, open, d.goals) {
		d.goals[tag].digest = d.digests[tag]
	}
	var asks []imageImport
	for _, tag := range d.sortedGoals() {
		g := d.goals[tag]
		keepsImage := g.From.Kind == external && g.pinned && d.settled(tag, g)
		if keepsImage {
			g.digest = d.digests[tag]
		} else if d.canLookUp(g) {
			asks = append(asks, entry(tag, g.settings))
		}
	}
	return d.askCluster(ctx, asks)
}

// canLookUp reports whether a goal lacks its digest, and has a source that pending work leaves as it is.
func (d *draft) canLookUp(g *goal) bool {
	return g.From.Kind == external && g.digest == "" && !oci.Changes(d.pending, g.From.Name, false)
}

// askCluster gives goals the digests that their imports would bring. It stores nothing.
func (d *draft) askCluster(ctx context.Context, asks []imageImport) error {
	batches := groups(asks)
	replies := make([]importStatus, len(batches))
	errs := make([]error, len(batches))
	parallel.Each(len(batches), 4, func(i int) {
		replies[i], errs[i] = d.submit(ctx, metadata{Name: d.spec.Name}, importSpec{Images: batches[i]})
	})
	var failures []error
	for i, batch := range batches {
		if cluster.HasCode(errs[i], http.StatusForbidden) {
			d.assumeUnchanged(batch)
			continue
		}
		if errs[i] != nil {
			return fmt.Errorf("cannot look up the sources: %w", errs[i])
		}
		for j, e := range batch {
			digest, err := replies[i].Images[j].digest()
			if err != nil {
				failures = append(failures, importFailure(e, err))
				continue
			}
			d.goals[e.To.Name].digest = digest
		}
	}
	return oci.Summary(failures)
}

// assumeUnchanged lets settled tags keep their images, for an account that may not ask about their sources.
func (d *draft) assumeUnchanged(asks []imageImport) {
	d.unchecked = true
	for _, e := range asks {
		tag := e.To.Name
		if d.settled(tag, d.goals[tag]) {
			d.goals[tag].digest = d.digests[tag]
		}
	}
}
