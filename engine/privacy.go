package engine

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
)

// This file decides how private a resource is. The loader has judged what went into its spec; the run adds what the journal remembers.

const heldSecret = "it has held a secret"

func (r *run) privacyOf(n *node) privacy.Mark {
	mark := n.values.Privacy
	switch {
	case mark.Level >= privacy.Private:
	case n.Hidden():
		return privacy.Mark{Level: privacy.Private, Reason: "it has `sensitive: true`"}
	case !r.journal.HasSecrets():
	case slices.ContainsFunc(n.Objects(), r.journal.HeldSecret):
		return privacy.Mark{Level: privacy.Private, Reason: heldSecret}
	case r.readsHeldSecret(n):
		return privacy.Mark{Level: privacy.Private, Reason: "it is made from a file that has held a secret"}
	}
	return mark
}

func (r *run) readsHeldSecret(n *node) bool {
	// A copied tree judges each of its files by itself. One file that is made of a whole folder cannot.
	isOneFile := modules.IsPath(n.Checked.Object) && !n.Checked.Tree
	keyHeld := func(key string) bool {
		folder, isTree := strings.CutSuffix(key, "/")
		heldBelow := isTree && isOneFile && r.journal.HeldSecretBelow(folder)
		return modules.IsPath(key) && (heldBelow || r.journal.HeldSecret(folder))
	}
	pathHeld := func(path string) bool { return keyHeld(modules.PathKey(path)) }
	return slices.ContainsFunc(n.Checked.Needs, keyHeld) ||
		slices.ContainsFunc(n.Via, keyHeld) ||
		slices.ContainsFunc(n.values.Inputs, pathHeld)
}

// holdsSecret reports whether a node's values and outputs are hidden in every report.
func (r *run) holdsSecret(n *node) bool { return r.privacyOf(n).Level >= privacy.Private }

// markSecret has the journal remember that a node's object holds a secret. The
// mark is never taken back: no edit can show that the last trace is gone.
func (r *run) markSecret(n *node) {
	if !r.holdsSecret(n) {
		return
	}
	for _, key := range n.Objects() {
		r.journal.MarkSecret(key)
	}
}

func (r *run) isSensitiveOutput(n *node, name string) bool {
	if r.holdsSecret(n) || slices.Contains(n.outcome.SecretOutputs, name) {
		return true
	}
	r.secrets.LearnUnread(r.state.Narrowed && n.Checked.RunsPrograms())
	return r.secrets.FoundIn(n.outcome.Outputs[name])
}
