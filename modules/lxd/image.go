package lxd

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
)

type imageSpec struct {
	where
	State       modules.State `json:"state,omitempty"`
	Aliases     []alias       `json:"aliases,omitempty"`
	Fingerprint string        `json:"fingerprint,omitempty"`
	Public      *bool         `json:"public,omitzero"`
	AutoUpdate  *bool         `json:"auto_update,omitzero"`
	Source      *imageSource  `json:"source,omitzero"`
}

type alias struct {
	Name        string  `json:"name"`
	Description *string `json:"description,omitzero"`
}

// UnmarshalJSON also reads a bare name.
func (a *alias) UnmarshalJSON(data []byte) error {
	type plain alias
	if jsontext.Value(data).Kind() == '"' {
		return json.Unmarshal(data, &a.Name)
	}
	return json.Unmarshal(data, (*plain)(a))
}

type imageStep struct {
	Fingerprint string `json:"fingerprint"`
	Import      *offer `json:"import,omitzero"`
	// Flags is set if `public` or `auto_update` must be written.
	Flags   bool        `json:"flags,omitzero"`
	Aliases []aliasStep `json:"aliases,omitempty"`
	// Unalias are the aliases to remove from an image that stays.
	Unalias []string `json:"unalias,omitempty"`
	Delete  []string `json:"delete,omitempty"`
}

type aliasStep struct {
	api.ImageAlias
	// ETag is that of an alias that exists.
	ETag string `json:"etag,omitempty"`
}

func imageKind() kind[imageSpec, imageStep] {
	return kind[imageSpec, imageStep]{name: images.kind, prune: modules.PruneDeletes, check: checkImage, plan: planImage, apply: applyImage, export: exportImages}
}

func checkImage(at site, spec *imageSpec) modules.Checked {
	c := modules.Checked{Absent: spec.State.Absent()}
	images.order(at, &c)
	for _, a := range spec.Aliases {
		if key := at.key(images, a.Name); key == c.Object || slices.Contains(c.Claims, key) {
			c.Refuse("aliases", "the alias %s is listed twice", a.Name)
		} else if c.Object == "" {
			c.Object = key
		} else {
			c.Claims = append(c.Claims, key)
		}
	}
	switch key := at.key(images, short(spec.Fingerprint)); {
	case c.Object != "" && spec.Fingerprint != "":
		c.Provides = append(c.Provides, key)
	case c.Object != "":
	case spec.Fingerprint != "":
		c.Object = key
	case spec.Source != nil || at.Waits("source") || at.Pruned:
		c.Object = at.key(images, "of "+at.ID)
	default:
		c.Refuse("", "say which image is meant, with `aliases`, `fingerprint` or `source`")
	}
	if spec.Source != nil && !c.Absent {
		spec.Source.check(at, spec, &c)
	}
	return c
}

// named gives the image that has the first of the spec's aliases that exists.
func (s *imageSpec) named(ctx context.Context, at site) (*api.Image, error) {
	for _, a := range s.Aliases {
		if image, err := at.findImage(ctx, a.Name); image != nil || err != nil {
			return image, err
		}
	}
	return nil, nil
}

// resolve finds the image that the spec means: on the server, or else on offer from its source.
func (s *imageSpec) resolve(ctx context.Context, at site) (live *api.Image, offered *offer, err error) {
	if at.Waits("source") {
		return nil, nil, content.ErrUnknown
	}
	if s.Fingerprint != "" {
		live, err = at.findImage(ctx, s.Fingerprint)
	} else if s.Source == nil {
		live, err = s.named(ctx, at)
	}
	if live != nil || err != nil || s.Source == nil {
		return live, nil, err
	}
	if offered, err = s.Source.resolve(ctx, at, s); err != nil {
		return nil, nil, err
	}
	if !strings.HasPrefix(offered.Fingerprint, s.Fingerprint) {
		return nil, nil, modules.Fail("fingerprint", "the source holds the image %s, not the declared %s", offered.Fingerprint, s.Fingerprint)
	}
	if live, err = at.findImage(ctx, offered.Fingerprint); live != nil {
		return live, nil, err
	}
	return nil, offered, err
}

func planImage(ctx context.Context, at site, spec *imageSpec, step *imageStep) (modules.Plan, error) {
	if spec.State.Absent() {
		return planImageRemoval(ctx, at, spec, step)
	}
	old, err := spec.named(ctx, at)
	if err != nil {
		return modules.Plan{}, err
	}
	live, offered, err := spec.resolve(ctx, at)
	unknown := errors.Is(err, content.ErrUnknown)
	switch {
	case unknown && old != nil:
		return modules.Plan{Action: modules.Deferred, Reason: "its source is not known yet"}, nil
	case unknown:
		offered = &offer{}
	case err != nil:
		return modules.Plan{}, err
	case live == nil && offered == nil:
		return modules.Plan{}, modules.Fail("source", "the image is not on the server; give it a `source`")
	}
	plan, now := modules.Plan{}, live
	if live == nil {
		if err := offered.requireArchive(ctx, at); err != nil {
			return plan, err
		}
		follows := spec.AutoUpdate != nil && *spec.AutoUpdate
		offered, plan.Reason, err = offered.routed(ctx, at, follows)
		if err != nil {
			return plan, err
		}
		now, step.Import = &api.Image{Fingerprint: offered.Fingerprint, Type: offered.Type}, offered
		if plan.Action = modules.Create; old == nil {
			plan.Changes = append(plan.Changes, modules.Added("fingerprint", cmp.Or(now.Fingerprint, modules.KnownAfterApply)))
		} else {
			plan.Action, plan.Changes = modules.Update, append(plan.Changes, modules.Changed("fingerprint", old.Fingerprint, now.Fingerprint))
		}
	}
	want := *now
	spec.setFlags(&want)
	flags := func(i *api.Image) keys {
		return keys{"public": strconv.FormatBool(i.Public), "auto_update": strconv.FormatBool(i.AutoUpdate)}
	}
	changes := keyDifferences("", flags(now), flags(&want))
	step.Fingerprint, step.Flags, plan.Changes = want.Fingerprint, changes != nil, append(plan.Changes, changes...)
	if !unknown {
		plan.Outputs = modules.Outputs{"fingerprint": modules.JSON(want.Fingerprint)}
	}
	if changes, err = planAliases(ctx, at, spec, &want, step); err != nil || len(plan.Changes)+len(changes) == 0 {
		return plan, err
	}
	plan.Action, plan.Changes = cmp.Or(plan.Action, modules.Update), append(plan.Changes, changes...)
	holder, _, err := at.holder(ctx, images)
	plan.Effects = []modules.Effect{{Key: images.kept(at)}, {Key: holder.key(images, short(want.Fingerprint)), Value: modules.JSON(want)}}
	for _, a := range spec.Aliases {
		plan.Effects = append(plan.Effects, modules.Effect{Key: holder.key(images, a.Name), Value: plan.Effects[1].Value})
	}
	return plan, err
}

func (s *imageSpec) setFlags(image *api.Image) {
	image.Public, image.AutoUpdate = *cmp.Or(s.Public, &image.Public), *cmp.Or(s.AutoUpdate, &image.AutoUpdate)
}

// planAliases points the spec's aliases at an image, and adds them to it.
func planAliases(ctx context.Context, at site, spec *imageSpec, want *api.Image, step *imageStep) (changes []modules.Change, err error) {
	want.Aliases = slices.Clone(want.Aliases)
	for _, a := range spec.Aliases {
		bearer, err := at.findImage(ctx, a.Name)
		if err != nil {
			return nil, err
		}
		path, from, to := "aliases."+a.Name, api.ImageAlias{}, aliasStep{ImageAlias: api.ImageAlias{Name: a.Name}}
		if bearer != nil {
			from = *cmp.Or(aliasOf(bearer, a.Name), &from)
		}
		to.Description = *cmp.Or(a.Description, &from.Description)
		before := len(changes)
		if from.Name == "" {
			changes = append(changes, modules.Added(path, cmp.Or(short(want.Fingerprint), modules.KnownAfterApply)))
		} else if bearer.Fingerprint != want.Fingerprint {
			changes = append(changes, modules.Changed(path, short(bearer.Fingerprint), short(want.Fingerprint)))
		}
		if from.Description != to.Description {
			changes = append(changes, modules.Changed(path+".description", from.Description, to.Description))
		}
		if len(changes) == before {
			continue
		}
		if from.Name != "" {
			if to.ETag, err = at.get(ctx, aliasPath(a.Name), &api.ImageAliasesEntry{}); err != nil {
				return nil, err
			}
		}
		step.Aliases, want.Aliases = append(step.Aliases, to), append(want.Aliases, to.ImageAlias)
	}
	return changes, nil
}

// planImageRemoval deletes the images that the spec names. One that is named only by aliases, and has others too, just loses those.
func planImageRemoval(ctx context.Context, at site, spec *imageSpec, step *imageStep) (plan modules.Plan, err error) {
	if gone, err := at.projectGone(ctx); gone || err != nil {
		return plan, err
	}
	holder, _, err := at.holder(ctx, images)
	if err != nil {
		return plan, err
	}
	var names []string
	for _, a := range spec.Aliases {
		names = append(names, a.Name)
	}
	if at.Pruned && names == nil {
		return at.spare("", "an image is pruned only by its aliases, and this one was declared with none")
	}
	if !at.Pruned && (names == nil || spec.Fingerprint != "") {
		live, _, err := (&imageSpec{Fingerprint: spec.Fingerprint, Source: spec.Source}).resolve(ctx, at)
		if live == nil {
			return plan, err
		}
		names = []string{live.Fingerprint}
	}
	for _, name := range names {
		image, err := at.findImage(ctx, name)
		if err != nil {
			return plan, err
		}
		if image == nil || slices.Contains(step.Delete, image.Fingerprint) {
			continue
		}
		plan.Action = modules.Delete
		if name != image.Fingerprint && slices.ContainsFunc(image.Aliases, func(a api.ImageAlias) bool { return !slices.Contains(names, a.Name) }) {
			step.Unalias, plan.Reason = append(step.Unalias, name), "the image stays, since it has other aliases"
			plan.Changes = append(plan.Changes, modules.Removed("aliases."+name, short(image.Fingerprint)))
			plan.Effects = append(plan.Effects, effect(holder.key(images, name), nil))
			continue
		}
		step.Delete, plan.Changes = append(step.Delete, image.Fingerprint), append(plan.Changes, modules.Removed("fingerprint", image.Fingerprint))
		for _, name := range []string{image.Fingerprint, short(image.Fingerprint)} {
			plan.Effects = append(plan.Effects, effect(holder.key(images, name), nil))
		}
		for _, a := range image.Aliases {
			plan.Effects = append(plan.Effects, effect(holder.key(images, a.Name), nil))
		}
	}
	return plan, nil
}
