package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	var results []modules.Result
	failure := b.Items[0].Do(ctx, modules.ApplyLimit, func(ctx context.Context) error {
		if slices.ContainsFunc(b.Items, func(it *item) bool { return it.Step.Refresh }) {
			// The whole batch is planned again, since all of it was decided from the old index.
			progress.Report(ctx, "refreshing the package index")
			if err := k.Refresh(ctx, b.Env); err != nil {
				return modules.Untouched(fmt.Errorf("cannot refresh the package index: %w", err))
			}
			return &modules.Failure{Message: "the package index was refreshed", Stale: true, Untouched: true}
		}
		errs := map[*item]error{}
		moving := slices.DeleteFunc(slices.Clone(b.Items), func(it *item) bool { return it.Step.Targets == nil })
		for _, group := range byOptions(moving, func(it *item) Options { return it.Spec.options() }) {
			k.commit(ctx, b.Env, group, errs)
		}
		k.mark(ctx, b.Items, errs, true)
		k.mark(ctx, b.Items, errs, false)
		for _, it := range b.Items {
			results = append(results, modules.Result{Error: modules.AsFailure(errs[it])})
		}
		return nil
	})
	if failure != nil {
		return modules.FailResults(len(b.Items), failure)
	}
	return results
}

// commit makes one call for a group. If that fails, what is done counts as done, what the
// manager blames has failed, and the rest gets a call of its own.
func (k kind) commit(ctx context.Context, env modules.Env, group []*item, errs map[*item]error) {
	blamed, err := k.call(ctx, env, group)
	if err == nil {
		return
	}
	failure := modules.AsFailure(err)
	inv, readErr := k.Installed(context.WithoutCancel(ctx))
	for _, it := range group {
		own := slices.DeleteFunc(slices.Clone(blamed), func(name string) bool {
			return !slices.ContainsFunc(it.Step.Moves, func(m Move) bool { return m.Name == name })
		})
		switch {
		case failure.Untouched || readErr != nil:
			errs[it] = fmt.Errorf("cannot change %s: %w", names(it.Step.Targets), err)
		case len(own) == 0 && it.Step.done(inv):
		case len(own) > 0:
			errs[it] = fmt.Errorf("the package %s failed: %w", strings.Join(own, ", "), err)
		case len(group) > 1 && ctx.Err() == nil:
			k.commit(ctx, env, []*item{it}, errs)
		case blamed != nil:
			errs[it] = fmt.Errorf("cannot change %s, because the package %s failed: %w", names(it.Step.Targets), strings.Join(blamed, ", "), err)
		default:
			errs[it] = fmt.Errorf("cannot change %s: %w", names(it.Step.Targets), err)
		}
	}
}

// call has the manager do the work of a group, and remove nothing that the plans have not shown.
func (k kind) call(ctx context.Context, env modules.Env, group []*item) (blamed []string, err error) {
	request := Request{Options: group[0].Spec.options(), NoRemove: true}
	shown := map[string]bool{}
	for _, it := range group {
		request.Targets = append(request.Targets, it.Step.Targets...)
		for _, m := range it.Step.Moves {
			if m.To == "" {
				shown[m.Name], request.NoRemove = true, false
			}
		}
	}
	if !request.NoRemove {
		moves, err := k.Simulate(ctx, env, request)
		if err != nil {
			return nil, modules.Untouched(err)
		}
		if i := slices.IndexFunc(moves, func(m Move) bool { return m.To == "" && !shown[m.Name] }); i >= 0 {
			return nil, &modules.Failure{Message: "that would now also remove " + moves[i].Name, Stale: true, Untouched: true}
		}
	}
	return k.Commit(ctx, request)
}

func (s *step) done(inv *Inventory) bool {
	unpurged := slices.ContainsFunc(s.Targets, func(t Target) bool { return t.Purge && inv.Packages[t.Name].Residue })
	return !unpurged && !slices.ContainsFunc(s.Moves, func(m Move) bool {
		have := inv.Packages[m.Name]
		return have.Broken != "" || have.present() != (m.To != "") || m.To != "" && have.Version != m.To
	})
}

// mark holds or releases packages, for the resources that have not failed.
func (k kind) mark(ctx context.Context, items []*item, errs map[*item]error, hold bool) {
	var all []string
	var marking []*item
	for _, it := range items {
		own := it.Step.Release
		if hold {
			own = it.Step.Hold
		}
		if errs[it] == nil && own != nil {
			all, marking = append(all, own...), append(marking, it)
		}
	}
	if all != nil {
		err := k.Hold(ctx, all, hold)
		for _, it := range marking {
			errs[it] = err
		}
	}
}
