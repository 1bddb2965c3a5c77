package packages

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// applier carries out the steps of one batch, with as few calls of the manager as it can.
type applier struct {
	manager Manager
	env     modules.Env
	// errs holds the failure of each resource that has one.
	errs map[*item]error
}

func (k *kind) apply(ctx context.Context, b batch) []modules.Result {
	a := &applier{env: b.Env, errs: map[*item]error{}}
	failure := b.Items[0].Do(ctx, modules.ApplyLimit, func(ctx context.Context) error {
		manager, err := k.manager(ctx)
		if err != nil {
			return modules.Untouched(err)
		}
		a.manager = manager
		return a.apply(ctx, b.Items)
	})
	if failure != nil {
		return modules.FailResults(len(b.Items), failure)
	}
	results := make([]modules.Result, len(b.Items))
	for i, it := range b.Items {
		results[i].Error = modules.AsFailure(a.errs[it])
	}
	return results
}

// apply returns only a failure of the whole batch.
func (a *applier) apply(ctx context.Context, items []*item) error {
	if slices.ContainsFunc(items, refreshes) {
		return a.refresh(ctx)
	}
	withTargets := slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.Step.Targets == nil })
	optionsOf := func(it *item) Options { return it.Spec.options() }
	for _, group := range groupByOptions(withTargets, optionsOf) {
		a.commitGroup(ctx, group)
	}
	a.mark(ctx, items, true)
	a.mark(ctx, items, false)
	a.markManual(ctx, items)
	return nil
}

// refresh refreshes the index and has the whole batch planned again, since all of it was decided from the old one.
func (a *applier) refresh(ctx context.Context) error {
	progress.Report(ctx, "refreshing the package index")
	if err := a.manager.Refresh(ctx, a.env); err != nil {
		return modules.Untouched(fmt.Errorf("cannot refresh the package index: %w", err))
	}
	return &modules.Failure{Message: "the package index was refreshed", Stale: true, Untouched: true}
}

// commitGroup makes one transaction for a group. If that fails, what the manager blames has failed,
// what is done counts as done, and each of the rest gets a transaction of its own.
func (a *applier) commitGroup(ctx context.Context, group []*item) {
	blamed, err := a.commit(ctx, group)
	if err == nil {
		return
	}
	untouched := modules.AsFailure(err).Untouched
	inventory, readErr := a.manager.Installed(context.WithoutCancel(ctx))
	for _, it := range group {
		targets := targetNames(it.Step.Targets)
		own := it.Step.among(blamed)
		switch {
		case untouched || readErr != nil:
			a.errs[it] = fmt.Errorf("cannot change %s: %w", targets, err)
		case len(own) > 0:
			a.errs[it] = fmt.Errorf("the package %s failed: %w", strings.Join(own, ", "), err)
		case it.Step.isDone(inventory):
		case len(group) > 1 && ctx.Err() == nil:
			a.commitGroup(ctx, []*item{it})
		case blamed != nil:
			a.errs[it] = fmt.Errorf("cannot change %s, because the package %s failed: %w",
				targets, strings.Join(blamed, ", "), err)
		default:
			a.errs[it] = fmt.Errorf("cannot change %s: %w", targets, err)
		}
	}
}

// commit has the manager do the work of a group, and remove nothing that the plans have not shown.
func (a *applier) commit(ctx context.Context, group []*item) (blamed []string, err error) {
	request := Request{Options: group[0].Spec.options()}
	shownRemovals := map[string]bool{}
	var operations []Operation
	for _, it := range group {
		request.Targets = append(request.Targets, it.Step.Targets...)
		operations = append(operations, it.Step.Operations...)
		for _, op := range it.Step.Operations {
			if op.removes() {
				shownRemovals[op.Name] = true
			}
		}
	}
	if len(shownRemovals) == 0 {
		request.NoRemove = true
	} else if err := a.checkRemovals(ctx, request, shownRemovals); err != nil {
		return nil, modules.Untouched(err)
	}
	_ = a.manager.Reuse(ctx, a.env, operations) // What it cannot hand over is fetched again.
	return a.manager.Commit(ctx, a.env, request)
}

// checkRemovals fails if a request would by now remove more than was shown.
func (a *applier) checkRemovals(ctx context.Context, request Request, shown map[string]bool) error {
	operations, err := a.manager.Simulate(ctx, a.env, request)
	if err != nil {
		return err
	}
	for _, op := range operations {
		if op.removes() && !shown[op.Name] {
			return &modules.Failure{Message: "that would now also remove " + op.Name, Stale: true}
		}
	}
	return nil
}

// among gives those of some packages that the step changes.
func (s *step) among(names []string) []string {
	var own []string
	for _, name := range names {
		if slices.ContainsFunc(s.Operations, func(op Operation) bool { return op.Name == name }) {
			own = append(own, name)
		}
	}
	return own
}

// isDone reports whether the system is as the step would leave it, holds aside.
func (s *step) isDone(inventory *Inventory) bool {
	for _, target := range s.Targets {
		if target.Purge && inventory.Packages[target.Name].ConfigOnly {
			return false
		}
	}
	for _, op := range s.Operations {
		if !op.isDone(inventory.Packages[op.Name]) {
			return false
		}
	}
	return true
}

func (op Operation) isDone(have Package) bool {
	if op.removes() {
		return !have.present() && have.Broken == ""
	}
	return have.present() && have.hasSameVersions(op.result())
}

// mark sets or lifts holds with one call, for the resources that have not failed.
func (a *applier) mark(ctx context.Context, items []*item, hold bool) {
	var names []string
	var served []*item
	for _, it := range items {
		own := it.Step.Unhold
		if hold {
			own = it.Step.Hold
		}
		if a.errs[it] == nil && own != nil {
			names = append(names, own...)
			served = append(served, it)
		}
	}
	if names == nil {
		return
	}
	err := a.manager.Hold(ctx, a.env, names, hold)
	for _, it := range served {
		a.errs[it] = err
	}
}
