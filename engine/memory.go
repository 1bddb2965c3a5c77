package engine

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// This file is the run's dealings with the journal. A dry run has the same
// ones, with a journal that is never written.

// recorded is a trigger that this run was the first to record.
type recorded struct {
	watcher *node
	trigger journal.Trigger
}

// recordTriggers makes a node's watchers owe their reaction, selected or not, before the node changes.
func (r *run) recordTriggers(n *node) {
	for _, w := range n.watchers {
		t := journal.Trigger{State: r.doc.Name, Watcher: w.ID, File: r.realFile(w.node), Cause: n.ID, Action: w.action}
		if r.journal.Owe(w.key, t) {
			n.recorded = append(n.recorded, recorded{w.node, t})
			w.causes = append(w.causes, n.ID)
		}
	}
}

func (r *run) withdrawTriggers(n *node) {
	for _, entry := range n.recorded {
		r.journal.Settle(entry.watcher.key, entry.trigger)
	}
	n.recorded = nil
}

// succeed ends a node that is as declared, or in a dry run would be.
func (r *run) succeed(n *node, status report.Status) {
	n.failure = nil
	r.journal.Settle(n.key, n.triggers...)
	if c := &n.checked; c.Object == "" {
		r.rememberOutputs(n, status)
	} else {
		r.updateProtection(n)
	}
	r.markSecret(n)
	r.recordRemovals(n)
	r.finish(n, status)
}

// rememberOutputs keeps what a command printed for the runs in which it does
// not run, so that what uses it stays as it is. What is sensitive is kept sealed.
func (r *run) rememberOutputs(n *node, status report.Status) {
	if status == report.Unchanged && n.outcome.Outputs == nil {
		r.recallOutputs(n)
	}
	if status != report.Changed {
		return
	}
	plain, sensitive := modules.Outputs{}, modules.Outputs{}
	resource := n.resource()
	for name, value := range n.outcome.Outputs {
		switch {
		case !resource.Wants(name):
		case name != "exit_code" && r.isSensitiveOutput(n, name):
			sensitive[name] = value
		default:
			plain[name] = value
		}
	}
	r.journal.Remember(n.key, plain)
	if err := r.journal.RememberSealed(n.key, sensitive); err != nil {
		n.outcome.Notice = "its sensitive outputs cannot be kept for later runs: " + err.Error()
	}
}

func (r *run) recallOutputs(n *node) {
	n.outcome.Outputs = r.journal.Outputs(n.key)
	var sealed modules.Outputs
	sealed, n.lostOutputs = r.unseal(n)
	if len(sealed) == 0 {
		return
	}
	n.outcome.SecretOutputs = slices.AppendSeq(n.outcome.SecretOutputs, maps.Keys(sealed))
	maps.Copy(sealed, n.outcome.Outputs)
	n.outcome.Outputs = sealed
}

// unseal gives the sensitive outputs of a node's last run, and has them scrubbed from then on.
func (r *run) unseal(n *node) (modules.Outputs, error) {
	sealed, err := r.journal.SealedOutputs(n.key)
	for _, value := range sealed {
		var text string
		if json.Unmarshal(value, &text) == nil {
			r.secrets.Conceal(text)
		}
	}
	return sealed, err
}

// objects lists the names of a node's object.
func (n *node) objects() []string {
	if n.checked.Object == "" {
		return nil
	}
	return slices.Concat([]string{n.checked.Object}, n.checked.Also, n.aliases)
}

// updateProtection sets or lifts `protect`. Only the state that set it lifts it, and not from a resource that manages a part.
func (r *run) updateProtection(n *node) {
	if !n.Protect && !r.journal.ProtectsAny() {
		return
	}
	for _, key := range n.objects() {
		shared := slices.ContainsFunc(r.providers[key], func(other *node) bool { return other.Protect })
		if by, _ := r.journal.Protector(key); n.Protect || !shared && (by == r.doc.Name || !n.checked.Shared && n.Unprotect) {
			r.journal.Protect(key, r.doc.Name, n.Protect)
		}
	}
}

// checkProtection refuses a plan that deletes or replaces what is protected.
func (r *run) checkProtection(n *node, plan modules.Plan) *modules.Failure {
	var doomed []string
	if plan.Action == modules.Delete || plan.Action == modules.Replace {
		if n.Protect {
			return modules.Fail("", "it would be %sd, but has `protect: true`; apply it once with `protect: false` first", plan.Action)
		}
		doomed = n.objects()
	}
	for _, effect := range plan.Effects {
		if effect.Gone {
			doomed = append(doomed, effect.Key)
		}
	}
	for _, key := range doomed {
		if by, ok := r.journal.Protector(key); ok {
			return modules.Fail("", "%s is protected by the state %s; to lift that, apply it once as present, with `protect: false`", nameOf(key), by)
		}
	}
	return nil
}

// orphans reports the triggers of this state whose watcher is no longer in it, and drops those that it was told to.
func (r *run) orphans() []string {
	var notices []string
	for _, key := range r.journal.Watchers() {
		triggers := r.journal.Owed(key)
		t := triggers[0]
		members, known := r.doc.Members(t.Watcher)
		switch {
		case r.sameByAnotherName(t, members):
			// It is one state, named by its folder in one run and by its file in the next.
			r.journal.Settle(key, triggers...)
			for _, t := range triggers {
				t.State = r.doc.Name
				r.journal.Owe(r.nodes[members[0].Index].key, t)
			}
		case r.likeAnotherCheckout(t, members):
			notices = append(notices, fmt.Sprintf("%s of the state %s still owes its reaction to a change of %s. If this is another checkout of that state, "+
				"pass that path as --name; with a `name` of its own, a state is the same in every checkout", t.Watcher, t.State, t.Cause))
		case t.State != r.doc.Name || r.providers[key] != nil:
		case known && (len(members) == 0 || r.nodes[members[0].Index].key == key):
		case slices.Contains(r.Forget, t.Watcher):
			r.journal.Settle(key, triggers...)
		default:
			notices = append(notices, fmt.Sprintf("%s still owes its reaction to a change of %s, but is no longer declared; "+
				"declare it again, or drop that with `apply --forget-trigger '%s'`", t.Watcher, t.Cause, t.Watcher))
		}
	}
	return notices
}

func (r *run) sameByAnotherName(t journal.Trigger, members []*schema.Resource) bool {
	return t.State != r.doc.Name && !r.doc.Named && filepath.IsAbs(t.State) && len(members) == 1 && t.File != "" && t.File == r.realFile(r.nodes[members[0].Index])
}

// likeAnotherCheckout reports whether a command's trigger may be this state's, recorded when it was in another folder.
func (r *run) likeAnotherCheckout(t journal.Trigger, members []*schema.Resource) bool {
	if t.State == r.doc.Name || len(members) != 1 || t.File == "" {
		return false
	}
	n := r.nodes[members[0].Index]
	return n.checked.Object == "" && filepath.Base(t.File) == filepath.Base(r.realFile(n))
}

// realFile is the file that declares a node, if the state goes by its path.
func (r *run) realFile(n *node) string {
	if r.doc.Named || r.Transient {
		return ""
	}
	path := n.Path()
	if _, known := r.realFiles[path]; !known {
		r.realFiles[path], _ = filepath.EvalSymlinks(path) // standard input has none
	}
	return r.realFiles[path]
}
