package openshift

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/oci"
)

// next gives the tag that a tag will point to, or "".
func (d *draft) next(tag string) (string, error) {
	from := d.tags[tag].From
	switch {
	case d.spec.Tags[tag].PointsTo != "":
		return localTag(d.spec.Name, d.spec.Tags[tag].PointsTo)
	case d.goals[tag] != nil || from.Kind != alias:
		return "", nil
	case from.Namespace != "" && from.Namespace != d.Namespace:
		return "", fmt.Errorf("%s is a tag of another stream, in the namespace %s, which the cluster copies once and never follows", from.Name, from.Namespace)
	}
	return localTag(d.spec.Name, from.Name)
}

// chainEnd gives the tag at the end of a chain of aliases, and keeps the chain from a purge.
func (d *draft) chainEnd(tag string) (string, error) {
	chain, err := follow(tag, d.next)
	if err != nil {
		return "", err
	}
	for _, link := range chain {
		d.needed[link] = true
	}
	last := chain[len(chain)-1]
	_, inSpec := d.tags[last]
	missing := !inSpec && d.digests[last] == "" && d.goals[last] == nil
	if len(chain) > 1 && missing && !d.unlisted {
		aliases := strings.Join(chain[:len(chain)-1], " -> ")
		return "", fmt.Errorf("%s leads to the tag %s, which the stream does not have and nothing declares", aliases, last)
	}
	return last, nil
}

// reimport makes the goal of importing a tag, or what it points to, from where it came.
func (d *draft) reimport(tag string, own policy) error {
	last, err := d.chainEnd(tag)
	if err != nil {
		return err
	}
	now, inSpec := d.tags[last]
	repository := cmp.Or(d.spec.Repository, d.live.Spec.Repository)
	switch {
	case last != tag && d.spec.Tags[last].Source != "":
		// The end of the chain is declared with a source, and keeps its own goal.
	case d.goals[last] != nil:
		d.goals[last] = d.importing(last, d.goals[last].From.Name, own)
	case now.imported():
		d.goals[last] = d.importing(last, now.From.Name, own)
	case !inSpec && repository != "":
		d.goals[last] = d.importing(last, repository+":"+last, own)
	default:
		return fmt.Errorf("the stream has no registry that %s is imported from; give it a `source`", last)
	}
	return nil
}

// point makes the goal of an alias. It names the end of its chain, since the cluster is sure to follow only one hop.
func (d *draft) point(tag string, own policy) error {
	last, err := d.chainEnd(tag)
	if err != nil {
		return err
	}
	now := d.tags[tag]
	g := &goal{settings: now.settings}
	if d.hop(now) != last {
		g.From = origin{Kind: alias, Name: last}
	}
	g.Import.Scheduled = false
	g.Reference.Type = cmp.Or(references[own.over(d.spec.policy).ReferencePolicy], g.Reference.Type)
	d.goals[tag] = g
	return nil
}

// hop gives the tag of this stream that a tag points to, or "".
func (d *draft) hop(t tagRef) string {
	elsewhere := t.From.Namespace != "" && t.From.Namespace != d.Namespace
	if t.From.Kind != alias || elsewhere {
		return ""
	}
	target, _ := localTag(d.spec.Name, t.From.Name)
	return target
}

// localTag gives the tag that TAG or STREAM:TAG names, if that is in the stream.
func localTag(stream, target string) (string, error) {
	named, tag, qualified := strings.Cut(target, ":")
	if qualified && named != stream {
		return "", fmt.Errorf("%s is a tag of another stream, which the cluster copies once and never follows; give the image as `source`", target)
	}
	if qualified {
		target = tag
	}
	if !oci.IsTag(target) {
		return "", fmt.Errorf("%q is not the name of a tag", target)
	}
	return target, nil
}

// follow gives the chain of aliases from a tag to its end. For a tag that is no alias, next gives "".
func follow(tag string, next func(string) (string, error)) ([]string, error) {
	chain := []string{tag}
	for {
		target, err := next(chain[len(chain)-1])
		if err != nil || target == "" {
			return chain, err
		}
		if slices.Contains(chain, target) {
			return nil, fmt.Errorf("the tags point to each other in a cycle: %s -> %s", strings.Join(chain, " -> "), target)
		}
		chain = append(chain, target)
	}
}
