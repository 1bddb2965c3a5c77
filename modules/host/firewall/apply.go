package firewall

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
)

// apply makes one change for the whole batch, so all its resources share one result.
func (k *kind) apply(ctx context.Context, b batch) []modules.Result {
	k.applying.Lock()
	defer k.applying.Unlock()
	failure := b.Items[0].Do(ctx, modules.ApplyLimit, func(ctx context.Context) error { return k.commit(ctx, b) })
	if failure != nil {
		return modules.FailResults(len(b.Items), failure)
	}
	return make([]modules.Result, len(b.Items))
}

// commit plans the batch again, since it may lack a rule that was planned beside it, such as the one that lets ssh in.
func (k *kind) commit(ctx context.Context, b batch) error {
	t, err := k.planTransaction(ctx, b)
	if err != nil {
		return modules.Untouched(err)
	}
	for _, plan := range t.plans {
		if plan.Error != nil {
			return &modules.Failure{Message: plan.Error.Message, Stale: true, Untouched: true}
		}
	}
	files, err := planFiles(ctx, t.view, t.backend, t.after)
	if err != nil {
		return modules.Untouched(err)
	}
	_, usesTable := t.backend.(*nftables)
	leavesTable := !usesTable && k.system.IsFile(tableFile)
	save := func() error {
		// The table of the time before this backend was active would go on filtering beside it.
		if leavesTable {
			if err := dropTable(ctx, k.system); err != nil {
				return err
			}
		}
		return saveFiles(ctx, b, files)
	}
	return t.backend.load(ctx, t.after, save)
}

func saveFiles(ctx context.Context, b batch, files fileplan.Step) error {
	failure := fileplan.Apply(ctx, b.Env, []*modules.Resource{b.Items[0].Resource}, []fileplan.Step{files})[0].Error
	if failure == nil {
		return nil
	}
	failure.Untouched = false // The live rules may have changed already.
	return failure
}
