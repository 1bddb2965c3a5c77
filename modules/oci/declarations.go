package oci

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// declarations is what the other resources say about one repository.
type declarations struct {
	// owned holds the tags that they manage, and used those that they read.
	owned, used map[string]bool
	// absent lists the tags that they remove, and digests the manifests that they read.
	absent, digests []string
	selections      []selection
	keep            patterns
}

// mirrorMark is how an oci.repository tells the others what it selects.
type mirrorMark struct {
	ID   string        `json:"id"`
	Tags selector      `json:"tags"`
	Keep textlist.List `json:"keep,omitempty"`
}

func declarationsOf(r *modules.Resource, p place) (declarations, error) {
	all := declarations{owned: map[string]bool{}, used: map[string]bool{}}
	present := map[string]bool{}
	for _, d := range r.Declared {
		name := strings.TrimPrefix(d.Key, p.tagPrefix())
		used, uses := strings.CutPrefix(name, usesMark)
		raw, selects := strings.CutPrefix(name, selectsMark)
		switch {
		case uses && isDigest(used):
			all.digests = append(all.digests, used)
		case uses:
			all.used[used] = true
		case selects:
			var mark mirrorMark
			if err := json.Unmarshal([]byte(raw), &mark); err != nil {
				return all, fmt.Errorf("%s: %w", d.Key, err)
			}
			// The other resource reports its own faults, and then nothing runs.
			theirs, _ := mark.Tags.compile()
			keep, _ := compile("keep", mark.Keep)
			if mark.ID != r.ID {
				all.selections = append(all.selections, theirs)
				all.keep = append(all.keep, keep...)
			}
		default:
			all.owned[name] = true
			if d.Absent {
				all.absent = append(all.absent, name)
			} else {
				present[name] = true
			}
		}
	}
	// Conditional resources may declare one tag both ways, and a prune leaves a tag that is wanted.
	all.absent = slices.DeleteFunc(all.absent, func(tag string) bool {
		keptFromPrune := r.Pruned && all.wants(tag)
		return present[tag] || keptFromPrune
	})
	return all, nil
}

// spares reports whether a purge must leave a tag alone.
func (d declarations) spares(tag string) bool { return d.owned[tag] || d.wants(tag) }

// wants reports whether another resource reads, selects or keeps a tag.
func (d declarations) wants(tag string) bool {
	return d.used[tag] || d.keep.hit(tag) || slices.ContainsFunc(d.selections, func(s selection) bool { return s.admits(tag) })
}
