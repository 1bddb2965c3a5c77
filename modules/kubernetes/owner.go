package kubernetes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// ownerLabel is on the objects that trueup has created, and names the set that they are in. Neither a prune nor a
// purge removes an object without it.
const ownerLabel = "trueup.dev/owner"

// alone is the owner of an object that a resource declares by `kind` and `name`. That of a set always has a dot.
const alone = "itself"

func (o object) owner() string { return o.text("metadata", "labels", ownerLabel) }

// owner is the label's value for the resource's objects. Manifests that are no set have none.
// That of a set ends in a checksum, which keeps it apart from another state's set of the same name, and within a label's 63 letters.
func (p *planner) owner() string {
	switch {
	case p.Spec.Kind != "":
		return alone
	case p.Spec.Set == "":
		return ""
	}
	set := p.Spec.Set + "." + p.api.Namespace
	sum := sha256.Sum256([]byte(set + " " + p.stateName))
	return fmt.Sprintf("%.46s.%.8x", set, sum)
}

// label gives a manifest its owner, unless the object was there before trueup, and counts it.
func (p *planner) label(o, live object) object {
	if live == nil {
		p.created++
	} else {
		p.existing++
	}
	if p.owns(live) {
		p.owned++
	}
	isAdopted := live != nil && live.owner() == ""
	if isAdopted || p.owner() == "" || o.owner() != "" {
		return o
	}
	return o.with(p.owner(), "metadata", "labels", ownerLabel)
}

// owns reports whether an object will still be the resource's once pending work is done.
func (p *planner) owns(live object) bool {
	key := p.keys.object(live.ref())
	result, isPending := p.outcomeAt(key)
	if !isPending {
		result.Owner = live.owner()
	}
	// Controllers copy labels, as from a Service to its endpoints.
	isApplied := slices.ContainsFunc(live.list("metadata", "managedFields"), func(entry object) bool { return entry.text("manager") == fieldManager })
	return isApplied && result.Owner == p.owner() && !p.isGone(key)
}

// members finds the objects of the resource's set, in the whole cluster.
func (p *planner) members(ctx context.Context) ([]object, error) {
	kinds, down, err := p.api.everyKind(ctx)
	if err != nil {
		return nil, err
	}
	if down != nil {
		p.notify("the objects of %s were not looked at, since their server is down", strings.Join(down, ", "))
	}
	var all []object
	for i := range kinds {
		labelled, err := p.api.list(ctx, &kinds[i], "", ownerLabel+"="+p.owner())
		if err != nil {
			return nil, err
		}
		all = append(all, labelled...)
	}
	return slices.DeleteFunc(all, func(live object) bool { return !p.owns(live) }), nil
}
