package openshift

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
	"github.com/trueup-dev/trueup/modules/oci"
)

func plan(ctx context.Context, p project, sources *sources, it *item, pending *modules.Pending) (modules.Plan, error) {
	live, err := p.read(ctx, it.Spec.Name)
	switch {
	case err != nil:
		return modules.Plan{}, err
	case it.Spec.State.Absent() && !live.exists():
		return modules.Plan{}, nil
	case it.Spec.State.Absent():
		it.Step.Delete = live.Metadata.UID
		return modules.Plan{Action: modules.Delete, Changes: modules.DiffFields("tags.", live.digests(), map[string]string{})}, nil
	case len(it.Unknown) > 0 && live.exists():
		return modules.Plan{Action: modules.Deferred}, nil
	case len(it.Unknown) > 0:
		return modules.Plan{Action: modules.Create}, nil
	}
	d := &draft{
		project: p,
		sources: sources,
		spec:    &it.Spec,
		pending: pending,
		live:    live,
		tags:    live.specTags(),
		digests: live.digests(),
		goals:   map[string]*goal{},
		needed:  map[string]bool{},
	}
	for _, pattern := range it.Spec.Exclude {
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return modules.Plan{}, err
		}
		d.exclude = append(d.exclude, compiled)
	}
	if err := d.choose(ctx); err != nil {
		return cluster.DeferOrFail(err)
	}
	if err := d.checkSources(); err != nil {
		return modules.Plan{}, err
	}
	if err := d.lookUp(ctx); err != nil {
		return modules.Plan{}, err
	}
	return d.finish(&it.Step)
}

func (d *draft) sortedGoals() []string { return slices.Sorted(maps.Keys(d.goals)) }

// checkSources refuses to take a tag from its source. An alias may be pointed at another tag.
func (d *draft) checkSources() error {
	var refused []error
	for _, tag := range d.sortedGoals() {
		now := d.tags[tag]
		to := d.goals[tag].From
		sameSource := now.From == to && !now.Unimported
		staysAlias := d.hop(now) != "" && to.Kind == alias
		if now.From.Name == "" || sameSource || staysAlias || d.spec.AllowSourceChange {
			continue
		}
		wanted := tagRef{settings: settings{From: to}}
		refused = append(refused, fmt.Errorf("the tag %s comes from %s, not %s; set `allow_source_change: true` to change that",
			tag, describe(now), describe(wanted)))
	}
	return oci.Summary(refused)
}

func describe(t tagRef) string {
	switch {
	case t.Unimported:
		return "a reference to " + t.From.Name
	case t.From.Kind == alias && t.From.Namespace != "":
		return "the tag " + t.From.Namespace + "/" + t.From.Name
	case t.From.Kind == alias:
		return "the tag " + t.From.Name
	}
	return t.From.Name
}

// outcome gives the digest of each tag after the imports, which is "" where it is not known.
func (d *draft) outcome() map[string]string {
	digests := maps.Clone(d.digests)
	maps.DeleteFunc(digests, func(_, digest string) bool { return digest == "" })
	for tag, g := range d.goals {
		if g.From.Kind == external {
			digests[tag] = g.digest
		}
	}
	direct := maps.Clone(digests)
	// An alias that is not declared moves with its target all the same.
	for tag, now := range d.tags {
		target := d.hop(now)
		targetImported := d.goals[target] != nil && d.goals[target].From.Kind == external
		if d.goals[tag] == nil && targetImported && direct[target] != d.digests[target] {
			digests[tag] = direct[target]
		}
	}
	for tag, g := range d.goals {
		if digest, has := direct[d.hop(tagRef{settings: g.settings})]; has {
			digests[tag] = digest
		}
	}
	return digests
}

// surplus lists the tags that a purge removes.
func (d *draft) surplus() ([]string, error) {
	if !d.spec.Purge || d.unlisted {
		return nil, nil
	}
	if len(d.goals) == 0 {
		return nil, modules.Fail("purge", "no tag is selected, and a purge would take all; to remove the stream use `state: absent`")
	}
	all := slices.Collect(maps.Keys(d.tags))
	all = slices.AppendSeq(all, maps.Keys(d.digests))
	slices.Sort(all)
	all = slices.Compact(all)
	for _, tag := range all {
		if !d.excluded(tag) {
			continue
		}
		// What a spared alias leads to stays with it, as far as the chain can be followed.
		for link := tag; link != "" && !d.needed[link]; link = d.hop(d.tags[link]) {
			d.needed[link] = true
		}
	}
	return slices.DeleteFunc(all, func(tag string) bool { return d.goals[tag] != nil || d.needed[tag] }), nil
}

// moves reports whether a tag that is to have a digest may get another image by that. An unknown digest is "".
func (d *draft) moves(tag, digest string) bool { return digest == "" || digest != d.digests[tag] }

// visible gives a tag's settings as the fields of a spec.
func visible(t tagRef) map[string]string {
	all := map[string]string{"reference_policy": specWord(references, t.Reference.Type)}
	if t.From.Kind == alias {
		all["points_to"] = t.From.Name
	} else if t.From.Name != "" {
		all["source"] = describe(t)
		all["import_mode"] = specWord(modes, t.Import.Mode)
		all["scheduled"] = strconv.FormatBool(t.Import.Scheduled)
		all["insecure"] = strconv.FormatBool(t.Import.Insecure)
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

// finish gives the plan, and fills in its step.
func (d *draft) finish(s *step) (modules.Plan, error) {
	removals, err := d.surplus()
	if err != nil {
		return modules.Plan{}, err
	}
	p := modules.Plan{Action: modules.None}
	digests := d.outcome()
	for _, tag := range removals {
		delete(digests, tag)
		p.Changes = append(p.Changes, modules.Removed("tags."+tag, cmp.Or(d.digests[tag], describe(d.tags[tag]))))
		s.Removals = append(s.Removals, removal{Tag: tag, Was: d.tags[tag].From, Digest: d.digests[tag]})
	}
	known := true
	for tag, digest := range digests {
		known = known && digest != ""
		if !d.moves(tag, digest) {
			continue
		}
		change := modules.Added("tags."+tag, cmp.Or(digest, modules.KnownAfterApply))
		if d.digests[tag] != "" {
			change.From = new(d.digests[tag])
		}
		p.Changes = append(p.Changes, change)
	}
	for _, tag := range d.sortedGoals() {
		g := d.goals[tag]
		now := d.tags[tag]
		digest, has := digests[tag]
		edit := edit{Tag: tag, Was: now.From, To: g.settings, Moves: has && d.moves(tag, digest)}
		differences := modules.DiffFields("tags."+tag+".", visible(now), visible(tagRef{settings: g.settings}))
		// A new tag's flags are news only when they are on.
		differences = slices.DeleteFunc(differences, func(c modules.Change) bool { return c.From == nil && *c.To == "false" })
		p.Changes = append(p.Changes, differences...)
		if edit.Moves || len(differences) > 0 {
			s.Edits = append(s.Edits, edit)
		}
	}
	slices.SortFunc(p.Changes, func(a, b modules.Change) int { return cmp.Compare(a.Path, b.Path) })
	s.Create = !d.live.exists()
	if s.Create {
		p.Action = modules.Create
		p.Changes = slices.Insert(p.Changes, 0, modules.Added("name", d.Namespace+"/"+d.spec.Name))
	} else if len(p.Changes) > 0 {
		p.Action = modules.Update
	}
	if d.unchecked {
		p.Notice = "the sources are unchecked: this account may not create imagestreamimports, so only the stream's own settings were compared"
	}
	if known {
		p.Outputs = modules.Outputs{"digests": modules.JSON(digests)}
	}
	p.Provisional = p.Action.Works() && (d.unchecked || !known)
	return p, nil
}
