// Package oci holds the kinds that copy, tag and remove images in registries and in OCI layout folders.
package oci

import (
	"context"
	_ "embed"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Family lists the kinds. They reach registries through the pool.
func Family(pool *registry.Pool) modules.Family {
	f := &family{pool: pool}
	return modules.Family{
		Name: "oci",
		Kinds: []modules.Kind{
			define(f, "oci.image", modules.PruneDeletes, checkImage, planImage, exportImage),
			define(f, "oci.repository", modules.PruneNames, checkRepository, planRepository, nil),
			define(f, "oci.tag", modules.PruneDeletes, checkTag, planTag, exportTag),
		},
		Connections: map[string]func() jsontext.Value{"registry": schemas.Of("registry")},
	}
}

// targeted is a spec, which names the place that it writes.
type targeted interface {
	// target is "" if the spec names none that is valid.
	target(dir string) place
}

// define makes a kind. The kinds differ only in how they arrive at their work.
func define[Spec targeted](
	f *family, name string, prune modules.Pruning,
	check func(*modules.Item[Spec, work]) modules.Checked,
	plan func(context.Context, opener, *modules.Item[Spec, work]) (modules.Plan, error),
	describe func(tag reference, digest string) Spec,
) modules.Kind {
	d := modules.Definition[Spec, work]{Info: modules.Info{Name: name, Schema: schemas.Of(name), Prune: prune}, Check: check}
	d.Plan = func(ctx context.Context, b modules.Batch[Spec, work]) []modules.Plan {
		f.pool.Reconsider(ctx)
		s := &session{family: f, Env: b.Env, targets: map[place]bool{}}
		for _, it := range b.Items {
			s.targets[it.Spec.target(it.Dir)] = true
		}
		return b.PlanEach(ctx, func(ctx context.Context, it *modules.Item[Spec, work]) (modules.Plan, error) {
			open := s.recalling(it.Resource)
			p, err := plan(ctx, open, it)
			s.remember(it.ID, open, &it.Step)
			switch {
			case errors.Is(err, registry.ErrNoExec):
				return modules.Plan{Action: modules.Deferred, Guarded: true, Reason: registry.ErrNoExec.Error()}, nil
			case errors.Is(err, errNotKnown):
				return modules.Plan{Action: modules.Deferred, Reason: err.Error()}, nil
			}
			return p, err
		})
	}
	d.Apply = func(ctx context.Context, b modules.Batch[Spec, work]) []modules.Result {
		s := &session{family: f, Env: b.Env, targets: map[place]bool{}}
		for _, it := range b.Items {
			s.targets[it.Step.Target] = true
		}
		return b.ApplyEach(ctx, func(ctx context.Context, it *modules.Item[Spec, work]) (modules.Outputs, error) {
			err := s.apply(ctx, s.opener(&modules.Resource{Connections: it.Connections}), &it.Step)
			if err == nil {
				s.done(it.ID)
			}
			return nil, err
		})
	}
	if describe != nil {
		d.Export = func(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
			s := &session{family: f, Env: env}
			open := s.opener(&modules.Resource{Connections: request.Connections})
			return export(ctx, open, request.Names, describe)
		}
	}
	return modules.Define(d)
}

// export describes the tags that are named. A repository's name stands for all its tags.
func export[Spec any](ctx context.Context, open opener, names []string, describe func(reference, string) Spec) ([]modules.Exported, error) {
	if len(names) == 0 {
		return nil, modules.ErrNoNames
	}
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	var all []modules.Exported
	for _, name := range names {
		ref, err := parseReference(name, "")
		if err != nil {
			return nil, err
		}
		v, err := open(ref.place)
		if err != nil {
			return nil, err
		}
		tags := []string{ref.tag}
		if ref.tag == "" {
			tags, err = v.tags(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", ref.place, err)
			}
			tags = slices.DeleteFunc(slices.Clone(tags), IsAttachment)
		}
		found := make([]modules.Exported, len(tags))
		err = each(ctx, len(tags), func(ctx context.Context, i int) error {
			manifest, err := v.require(ctx, "", tags[i])
			if err != nil {
				return err
			}
			tag := reference{place: ref.place, tag: tags[i]}
			found[i] = modules.Exported{
				ID:     tag.place.base() + "-" + tag.tag,
				Object: tag.key(),
				Spec:   modules.JSON(describe(tag, manifest.Digest.String())),
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
