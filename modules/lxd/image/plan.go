package image

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type imageStep struct {
	Fingerprint string  `json:"fingerprint"`
	Import      *Import `json:"import,omitzero"`
	// Publish and PullOCI bring an image whose fingerprint only the server tells. PullOCI holds those that it may be.
	Publish bool     `json:"publish,omitzero"`
	PullOCI []string `json:"pull_oci,omitempty"`
	// SetFlags is set if `public` or `auto_update` must be written.
	SetFlags   bool        `json:"set_flags,omitzero"`
	SetAliases []aliasStep `json:"set_aliases,omitempty"`
	// DeleteAliases are removed from an image that stays.
	DeleteAliases []string `json:"delete_aliases,omitempty"`
	DeleteImages  []string `json:"delete_images,omitempty"`
}

type aliasStep struct {
	api.ImageAlias
	// ETag is that of an alias that exists.
	ETag string `json:"etag,omitempty"`
}

// imageDraft is the plan of one image while it is being made.
type imageDraft struct {
	client project.Client
	spec   *imageSpec
	step   *imageStep
	plan   modules.Plan
}

func planImage(ctx context.Context, client project.Client, spec *imageSpec, step *imageStep) (modules.Plan, error) {
	draft := &imageDraft{client: client, spec: spec, step: step}
	var err error
	if spec.State.Absent() {
		err = draft.planRemoval(ctx)
	} else {
		err = draft.planPresent(ctx)
	}
	return draft.plan, err
}

func (d *imageDraft) show(changes ...modules.Change) {
	d.plan.Changes = append(d.plan.Changes, changes...)
}

func (d *imageDraft) planPresent(ctx context.Context) error {
	aliased, err := d.findAliased(ctx)
	if err != nil {
		return err
	}
	current, err := d.planContent(ctx, aliased)
	unknown := errors.Is(err, content.ErrUnknown)
	switch {
	case unknown && aliased != nil:
		d.plan = modules.Plan{Action: modules.Deferred, Reason: "its source is not known yet"}
		return nil
	case unknown:
		d.step.Import = &Import{}
		d.showNewImage(nil, "")
		current = &api.Image{}
	case err != nil:
		return err
	}
	d.step.Fingerprint = current.Fingerprint
	if current.Fingerprint != "" {
		d.plan.Outputs = modules.Outputs{"fingerprint": modules.JSON(current.Fingerprint)}
	}

	want := *current
	want.Aliases = slices.Clone(current.Aliases)
	d.planFlags(&want)
	for _, alias := range d.spec.Aliases {
		if err := d.planAlias(ctx, alias, &want); err != nil {
			return err
		}
	}
	if d.plan.Changes == nil {
		return nil
	}
	d.plan.Action = cmp.Or(d.plan.Action, modules.Update)
	return d.addEffects(ctx, &want)
}

// planContent gives the image that the spec means, and plans to bring it if the server lacks it. Aliased may be nil.
// It fails with content.ErrUnknown if pending work decides which that is.
func (d *imageDraft) planContent(ctx context.Context, aliased *api.Image) (*api.Image, error) {
	sourceIsKnown := !d.client.Resource.Waits("source")
	switch {
	case sourceIsKnown && d.spec.publishes():
		return d.planPublication(ctx, aliased)
	case sourceIsKnown && d.spec.pullsOCI():
		return d.planOCI(ctx, aliased)
	}
	current, toImport, err := d.resolve(ctx)
	switch {
	case current != nil || err != nil:
		return current, err
	case toImport == nil:
		return nil, modules.Fail("source", "the image is not on the server; give it a `source`")
	}
	return &api.Image{Fingerprint: toImport.Fingerprint, Type: toImport.Type}, d.planImport(ctx, toImport, aliased)
}

// findAliased gives the image that has the first of the spec's aliases that exists, or nil.
func (d *imageDraft) findAliased(ctx context.Context) (*api.Image, error) {
	for _, alias := range d.spec.Aliases {
		found, err := Find(ctx, d.client, alias.Name)
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// resolve finds the image that the spec means: on the server, or else at its source. At most one result is set.
func (d *imageDraft) resolve(ctx context.Context) (live *api.Image, toImport *Import, err error) {
	if d.spec.Fingerprint == "" && d.spec.Source == nil && !d.client.Resource.Waits("source") {
		live, err = d.findAliased(ctx)
		return live, nil, err
	}
	return d.spec.resolveByContent(ctx, d.client)
}

// resolveByContent is resolve by `fingerprint` and `source` alone. While the server has the image with the declared
// fingerprint, the source is not asked.
func (s *imageSpec) resolveByContent(ctx context.Context, client project.Client) (live *api.Image, toImport *Import, err error) {
	if client.Resource.Waits("source") {
		return nil, nil, content.ErrUnknown
	}
	if s.Fingerprint != "" {
		live, err = Find(ctx, client, s.Fingerprint)
		if live != nil || err != nil {
			return live, nil, err
		}
	}
	if s.Source == nil {
		return nil, nil, nil
	}
	toImport, err = s.resolveSource(ctx, client)
	if err != nil {
		return nil, nil, err
	}
	if !strings.HasPrefix(toImport.Fingerprint, s.Fingerprint) {
		return nil, nil, modules.Fail("fingerprint", "the source holds the image %s, not the declared %s", toImport.Fingerprint, s.Fingerprint)
	}
	live, err = Find(ctx, client, toImport.Fingerprint)
	if live != nil || err != nil {
		return live, nil, err
	}
	return nil, toImport, nil
}

// planImport brings a new image, which takes the aliases over from an old one if that is not nil.
func (d *imageDraft) planImport(ctx context.Context, toImport *Import, old *api.Image) error {
	if err := toImport.requireArchive(ctx, d.client); err != nil {
		return err
	}
	if toImport.Pull != nil {
		if err := d.planRoute(ctx, toImport); err != nil {
			return err
		}
	}
	d.step.Import = toImport
	d.showNewImage(old, toImport.Fingerprint)
	return nil
}

// showNewImage shows an image that comes in place of an old one, which may be nil. Its fingerprint may not be known yet.
func (d *imageDraft) showNewImage(old *api.Image, fingerprint string) {
	fingerprint = cmp.Or(fingerprint, modules.KnownAfterApply)
	if old == nil {
		d.plan.Action = modules.Create
		d.show(modules.Added("fingerprint", fingerprint))
	} else {
		d.plan.Action = modules.Update
		d.show(modules.Changed("fingerprint", old.Fingerprint, fingerprint))
	}
}

// planRoute decides how an image of a public server gets here. One that LXD is to update must be pulled.
func (d *imageDraft) planRoute(ctx context.Context, toImport *Import) error {
	route, err := FindRoute(ctx, d.client, "source", toImport.Pull.From)
	if err != nil {
		return err
	}
	if route.ThroughHost && d.spec.autoUpdates() {
		return modules.Fail("auto_update", "%s, so it cannot update the image; %s, or leave `auto_update` out", route.Obstacle(), route.Remedy())
	}
	if route.ThroughHost {
		d.plan.Reason = ThroughHostReason(route.Obstacle())
	}
	toImport.Pull.Registry = route.Registry
	toImport.Pull.ThroughHost = route.ThroughHost
	return nil
}

func (d *imageDraft) planFlags(want *api.Image) {
	before := flagsOf(want)
	d.spec.setFlags(want)
	changes := project.DiffKeys("", before, flagsOf(want))
	d.step.SetFlags = changes != nil
	d.show(changes...)
}

func flagsOf(image *api.Image) map[string]string {
	return map[string]string{
		"public":      strconv.FormatBool(image.Public),
		"auto_update": strconv.FormatBool(image.AutoUpdate),
	}
}

// planAlias points an alias at the wanted image, and adds it to that.
func (d *imageDraft) planAlias(ctx context.Context, declared aliasSpec, want *api.Image) error {
	target, err := Find(ctx, d.client, declared.Name)
	if err != nil {
		return err
	}
	live := aliasOf(target, declared.Name)
	path := "aliases." + declared.Name
	wantedTarget := cmp.Or(project.ShortFingerprint(want.Fingerprint), modules.KnownAfterApply)
	alias := api.ImageAlias{Name: declared.Name}
	var changes []modules.Change
	if live == nil {
		changes = append(changes, modules.Added(path, wantedTarget))
	} else {
		alias = *live
		if target.Fingerprint != want.Fingerprint {
			changes = append(changes, modules.Changed(path, project.ShortFingerprint(target.Fingerprint), wantedTarget))
		}
	}
	if declared.Description != nil && *declared.Description != alias.Description {
		changes = append(changes, modules.Changed(path+".description", alias.Description, *declared.Description))
		alias.Description = *declared.Description
	}
	if changes == nil {
		return nil
	}
	step := aliasStep{ImageAlias: alias}
	if live != nil {
		err := d.client.Read(ctx, func(lxd lxdconn.API) (err error) {
			_, step.ETag, err = lxd.GetImageAlias(alias.Name)
			return err
		})
		if err != nil {
			return err
		}
	}
	d.show(changes...)
	d.step.SetAliases = append(d.step.SetAliases, step)
	want.Aliases = append(want.Aliases, alias)
	return nil
}

// addEffects lets later plans find the image by its fingerprint and by each declared alias.
func (d *imageDraft) addEffects(ctx context.Context, want *api.Image) error {
	owner, err := d.client.Owner(ctx, project.Images)
	if err != nil {
		return err
	}
	value := modules.JSON(want)
	d.plan.Effects = []modules.Effect{
		{Key: d.client.KeptKey(project.Images)},
		{Key: owner.Key(project.Images, project.ShortFingerprint(want.Fingerprint)), Value: value},
	}
	for _, alias := range d.spec.Aliases {
		d.plan.Effects = append(d.plan.Effects, modules.Effect{Key: owner.Key(project.Images, alias.Name), Value: value})
	}
	return nil
}
