package firewall

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// transaction is the one change that a batch makes.
type transaction struct {
	view    *tool.View
	backend backend
	items   []*item
	// entries and plans go with the items.
	entries []*entry
	plans   []modules.Plan

	before, after ruleset
	// drifted is set if the live rules or the files are not those of before.
	drifted bool
}

func (k *kind) plan(ctx context.Context, b batch) []modules.Plan {
	ctx, cancel := b.Limit(ctx, modules.ReadLimit)
	defer cancel()
	t, err := k.planTransaction(ctx, b)
	if err != nil {
		return modules.FailPlans(len(b.Items), err)
	}
	return t.plans
}

func (k *kind) planTransaction(ctx context.Context, b batch) (*transaction, error) {
	t := &transaction{view: k.system.View(b.Env), items: b.Items}
	if err := t.read(ctx); err != nil {
		return nil, err
	}
	t.after = t.before.with(t.entries)
	for _, e := range t.entries {
		t.plans = append(t.plans, t.planEntry(e))
	}
	if err := t.planRepair(ctx); err != nil {
		return nil, err
	}
	if err := t.checkResult(ctx); err != nil {
		return nil, err
	}
	if err := t.guardSSH(ctx); err != nil {
		return nil, err
	}
	t.standTogether()
	return t, nil
}

func (t *transaction) read(ctx context.Context) (err error) {
	for _, it := range t.items {
		e, err := it.Spec.parse()
		if err != nil {
			return err
		}
		t.entries = append(t.entries, e)
	}
	t.before, err = readRuleset(ctx, t.view)
	if err != nil {
		return err
	}
	t.backend, err = openBackend(ctx, t.view)
	return err
}

func (t *transaction) hasWork() bool {
	return slices.ContainsFunc(t.plans, func(plan modules.Plan) bool { return plan.Action.Works() })
}

func (t *transaction) planEntry(e *entry) modules.Plan {
	old := t.before.entries[e.key]
	var plan modules.Plan
	switch {
	case e.State.Absent() && old != nil && e.removes(old.Action):
		plan = modules.Plan{Action: modules.Delete, Changes: modules.DiffFields("", old.fields(), map[string]string{})}
	case e.State.Absent() && t.backend.hasOwn(e):
		plan = modules.Plan{Action: modules.Delete, Changes: []modules.Change{modules.Removed("rule", e.match())}}
	case e.State.Absent():
		return plan
	default:
		plan = t.planPresent(e, old)
	}
	if plan.Action.Works() {
		plan.Notice = t.backend.notice(e)
	}
	return plan
}

func (t *transaction) planPresent(e, old *entry) modules.Plan {
	if err := t.backend.check(e); err != nil {
		return modules.Plan{Error: modules.AsFailure(err)}
	}
	if old == nil {
		plan := modules.Plan{Action: modules.Create, Changes: modules.DiffFields("", map[string]string{}, e.fields())}
		// What the state has not created, --prune must not remove.
		if t.backend.hasOwn(e) {
			plan.Action = modules.Update
			plan.Reason = "it takes the place of a rule that was added by other means"
		}
		return plan
	}
	changes := modules.DiffFields("", old.fields(), e.fields())
	if len(changes) == 0 {
		return modules.Plan{}
	}
	return modules.Plan{Action: modules.Update, Changes: changes}
}

// checkResult fails if the work could not be loaded or written. Rules from the time of another backend may be beyond this one.
func (t *transaction) checkResult(ctx context.Context) error {
	if !t.hasWork() || t.firstFailure() >= 0 {
		return nil
	}
	for _, key := range lists.SortedKeys(t.after.entries) {
		if err := t.backend.check(t.after.entries[key]); err != nil {
			failure := modules.AsFailure(fmt.Errorf("the earlier rule %q cannot be loaded: %w", strings.TrimPrefix(key, keySpace), err))
			failure.Field = ""
			failure.Advise("`state: absent` removes that rule")
			return failure
		}
	}
	_, err := planFiles(ctx, t.view, t.backend, t.after)
	return err
}

// firstFailure is -1 if no plan has failed.
func (t *transaction) firstFailure() int {
	return slices.IndexFunc(t.plans, func(plan modules.Plan) bool { return plan.Error != nil })
}

// planRepair lists the drift. Any change repairs all of it, so there is none behind one that is pending.
func (t *transaction) planRepair(ctx context.Context) error {
	if t.view.Pending.Children(effectSpace) != nil {
		return nil
	}
	step, err := planFiles(ctx, t.view, t.backend, t.before)
	if err != nil {
		return err
	}
	live := t.backend.liveLines()
	wanted := t.backend.lines(t.before)
	liveDiffers := !slices.Equal(live, textsOf(wanted))
	t.drifted = liveDiffers || step.Ops != nil
	if t.before.isEmpty() && t.hasWork() {
		return nil // Nothing of trueup's is there to have drifted.
	}
	if liveDiffers {
		t.showLiveDrift(live, wanted)
	}
	if step.Ops != nil {
		t.show(0, modules.Changed("at boot", "other rules", "the declared rules"))
	}
	return nil
}

// showLiveDrift gives a change to each resource whose rules are missing. Any other difference goes to the first.
func (t *transaction) showLiveDrift(live []string, wanted []line) {
	isLive := map[string]bool{}
	for _, text := range live {
		isLive[text] = true
	}
	isMissing := map[string]bool{}
	for _, l := range wanted {
		if !isLive[l.text] {
			isMissing[l.owner] = true
		}
	}
	shown := false
	for i, e := range t.entries {
		if isMissing[e.key] && !e.State.Absent() {
			t.show(i, modules.Changed("live", "missing", "loaded"))
			shown = true
		}
	}
	if !shown {
		t.show(0, modules.ContentChange("live", bodyOf(live), bodyOf(textsOf(wanted))))
	}
}

func (t *transaction) show(i int, change modules.Change) {
	plan := &t.plans[i]
	plan.Action = cmp.Or(plan.Action, modules.Update)
	plan.Changes = append(plan.Changes, change)
}

// standTogether fails all the work of a batch if one resource has failed. Otherwise it tells later plans of that work.
func (t *transaction) standTogether() {
	failed := t.firstFailure()
	var fellow modules.Failure
	if failed >= 0 {
		fellow.Message = fmt.Sprintf("the firewall's resources change together, and %s fails: %v", t.items[failed].ID, t.plans[failed].Error)
		fellow.Missing = t.plans[failed].Error.Missing
	}
	for i, plan := range t.plans {
		switch {
		case plan.Error != nil:
			t.plans[i] = modules.Plan{Error: plan.Error}
		case !plan.Action.Works():
		case failed >= 0:
			t.plans[i] = modules.Plan{Error: new(fellow)}
		default:
			t.plans[i].Effects = []modules.Effect{t.entries[i].effect()}
		}
	}
}

func textsOf(lines []line) []string {
	texts := make([]string, len(lines))
	for i, l := range lines {
		texts[i] = l.text
	}
	return texts
}

func bodyOf(lines []string) *modules.Body {
	return modules.BodyOf([]byte(strings.Join(lines, "\n") + "\n"))
}
