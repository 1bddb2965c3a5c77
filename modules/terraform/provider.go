package terraform

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
)

type providerSpec struct {
	Source    string        `json:"source"`
	Versions  textlist.List `json:"version"`
	LockFile  string        `json:"lock_file"`
	Platforms []string      `json:"platforms"`
	State     modules.State `json:"state"`
}

// providerStep is the packages to fetch, or to drop.
type providerStep struct {
	Packages []wanted `json:"packages"`
}

type wanted struct {
	Lock     cache.Locked `json:"lock"`
	Platform string       `json:"platform"`
}

type (
	providerItem  = modules.Item[providerSpec, providerStep]
	providerBatch = modules.Batch[providerSpec, providerStep]
)

func checkProvider(it *providerItem) modules.Checked {
	spec := &it.Spec
	c := modules.Checked{Shared: true, Absent: spec.State.Absent()}
	refuse := func(field string, err error) {
		if err != nil {
			c.Refuse(field, "%v", err)
		}
	}
	switch {
	case spec.LockFile != "":
		c.Object = "terraform-lock:" + spec.LockFile
		c.Needs = []string{fileplan.Key(spec.LockFile)}
	case spec.Source == "" || spec.Versions == nil:
		c.Refuse("", "give `source` and `version`, or `lock_file`")
	default:
		_, err := cache.ParseProvider(spec.Source, cache.OpenTofuRegistry)
		refuse("source", err)
		c.Object = "terraform-provider:" + strings.ToLower(spec.Source) + "@" + strings.Join(spec.Versions, ",")
	}
	for _, version := range spec.Versions {
		refuse("version", cache.CheckVersion(version))
	}
	for _, platform := range spec.Platforms {
		refuse("platforms", cache.CheckPlatform(platform))
	}
	return c
}

// userCache opens the cache with the CLI configuration that the user's own binary would read in a folder.
func userCache(env modules.Env, dir string) (*cache.Cache, error) {
	settings, err := cache.LoadSettings(cache.DefaultBinary(), dir, os.Environ())
	if err != nil {
		return nil, err
	}
	return cache.New(env.CacheDir, settings, nil), nil
}

// locks gives the versions that a spec names.
func (spec *providerSpec) locks(ctx context.Context, env modules.Env) (locks []cache.Locked, err error) {
	if spec.LockFile == "" {
		provider, err := cache.ParseProvider(spec.Source, cache.DefaultRegistry(cache.DefaultBinary()))
		if err != nil {
			return nil, err
		}
		for _, version := range slices.Compact(slices.Sorted(slices.Values(spec.Versions))) {
			locks = append(locks, cache.Locked{Provider: provider, Version: version})
		}
		return locks, nil
	}
	place, err := fileplan.New(env).Existing("lock_file", spec.LockFile, hostfs.File)
	if err != nil {
		return nil, err
	}
	opener := content.Opener{CacheDir: env.CacheDir}
	defer opener.Close()
	source, err := opener.ReadAll(ctx, place.Node.Content)
	if err != nil {
		return nil, err
	}
	locks, err = cache.ParseLock(source)
	if err != nil {
		return nil, modules.Fail("lock_file", "%s is not a lock file: %v", spec.LockFile, err)
	}
	return locks, nil
}

func planProviders(ctx context.Context, b providerBatch) []modules.Plan {
	return b.PlanEach(ctx, func(ctx context.Context, it *providerItem) (plan modules.Plan, err error) {
		locks, err := it.Spec.locks(ctx, b.Env)
		if errors.Is(err, content.ErrUnknown) || len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred, Reason: "what it names is not known yet"}, nil
		}
		if err != nil {
			return plan, err
		}
		store, err := userCache(b.Env, it.Dir)
		if err != nil {
			return plan, err
		}
		platforms := slices.Compact(slices.Sorted(slices.Values(it.Spec.Platforms)))
		if platforms == nil {
			platforms = []string{cache.Native}
		}
		var excluded []string
		plan.Action = modules.Create
		for _, l := range locks {
			if !store.Settings.Allows(l.Provider) && !it.Spec.State.Absent() {
				excluded = append(excluded, l.String())
				continue
			}
			for _, platform := range platforms {
				planPackage(it, &plan, store, wanted{l, platform})
			}
		}
		if excluded != nil {
			plan.Notice = "the CLI configuration does not let " + strings.Join(slices.Compact(excluded), ", ") + " come from its registry"
			if it.Spec.LockFile == "" {
				return plan, modules.Fail("source", "%s; see its provider_installation block", plan.Notice)
			}
		}
		if plan.Changes == nil {
			plan.Action = modules.None
		}
		return plan, nil
	})
}

// planPackage adds to a plan what one package needs. If the store has any of it already, the plan is no longer a creation.
func planPackage(it *providerItem, plan *modules.Plan, store *cache.Cache, w wanted) {
	name := w.Lock.For(w.Platform).String()
	archive, all := store.Holds(w.Lock, w.Platform)
	absent := it.Spec.State.Absent()
	switch {
	case absent && archive:
		plan.Action = modules.Delete
		plan.Changes = append(plan.Changes, modules.Removed(name, "cached"))
	case absent:
		return
	case all:
		plan.Action = modules.Update
		return
	case archive:
		plan.Action = modules.Update
		plan.Changes = append(plan.Changes, modules.Changed(name, "incomplete or unverified", "cached"))
	default:
		plan.Changes = append(plan.Changes, modules.Added(name, "cached"))
	}
	it.Step.Packages = append(it.Step.Packages, w)
}

func applyProviders(ctx context.Context, b providerBatch) []modules.Result {
	return b.ApplyEach(ctx, func(ctx context.Context, it *providerItem) (modules.Outputs, error) {
		store, err := userCache(b.Env, it.Dir)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		errs := make([]error, len(it.Step.Packages))
		parallel.Each(len(errs), b.Jobs, func(i int) {
			w := it.Step.Packages[i]
			if it.Spec.State.Absent() {
				errs[i] = store.Drop(ctx, w.Lock.For(w.Platform))
			} else {
				errs[i] = store.Warm(ctx, w.Lock, w.Platform)
			}
		})
		return nil, errors.Join(errs...)
	})
}
