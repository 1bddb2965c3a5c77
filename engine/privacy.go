package engine

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
)

// This file decides how private a resource is. The loader has judged what went into its spec; the run adds what the journal remembers.

func (r *run) privacyOf(n *node) privacy.Mark {
	mark := n.values.Privacy
	switch {
	case mark.Level >= privacy.Private:
	case n.Sensitive != nil && *n.Sensitive:
		return privacy.Mark{Level: privacy.Private, Reason: "it has `sensitive: true`"}
	case !r.journal.HasSecrets():
	case slices.ContainsFunc(n.objects(), r.journal.HeldSecret):
		return privacy.Mark{Level: privacy.Private, Reason: "it has held a secret"}
	case r.readsHeldSecret(n):
		return privacy.Mark{Level: privacy.Private, Reason: "it is made from a file that has held a secret"}
	}
	return mark
}

func (r *run) readsHeldSecret(n *node) bool {
	heldKey := func(key string) bool {
		return strings.HasPrefix(key, pathSpace) && r.journal.HeldSecret(strings.TrimSuffix(key, "/"))
	}
	heldPath := func(path string) bool { return heldKey(pathSpace + path) }
	return slices.ContainsFunc(n.checked.Needs, heldKey) || slices.ContainsFunc(n.via, heldKey) || slices.ContainsFunc(n.values.Inputs, heldPath)
}

// holdsSecret reports whether a node's values and outputs are hidden in every report.
func (r *run) holdsSecret(n *node) bool { return r.privacyOf(n).Level >= privacy.Private }

// markSecret has the journal remember that a node's object holds a secret. The
// mark is never taken back: no edit can show that the last trace is gone.
func (r *run) markSecret(n *node) {
	if r.holdsSecret(n) {
		for _, key := range n.objects() {
			r.journal.MarkSecret(key)
		}
	}
}

// markSecretFiles marks the files of the declared secrets, so that a change to one, or a copy of it, is hidden whatever its mode.
func (r *run) markSecretFiles() {
	for _, path := range r.secretFiles() {
		r.journal.MarkSecret(pathSpace + path)
	}
}

func (r *run) isSensitiveOutput(n *node, name string) bool {
	if r.holdsSecret(n) || slices.Contains(n.outcome.SecretOutputs, name) {
		return true
	}
	r.secrets.learnUnread(r.narrowed && n.checked.Barrier != "")
	return r.secrets.foundIn(n.outcome.Outputs[name])
}

// learnForReport reads the secrets that no selected resource has, if the report is to show text that may hold one.
func (r *run) learnForReport() {
	for _, n := range r.nodes {
		printed := n.failure != nil && n.failure.Output != "" || n.checked.Barrier != "" && n.outcome.Outputs != nil
		showsOld := slices.ContainsFunc(n.outcome.Changes, func(c modules.Change) bool { return c.From != nil && c.Diff != "" })
		if printed || n.outcome.Changes != nil || n.outcome.Outputs != nil {
			r.secrets.learnUnread(r.narrowed && (printed || showsOld))
		}
	}
}

// pluginHoldsSecret reports whether any resource of a node's plugin is sensitive.
func (r *run) pluginHoldsSecret(n *node) bool {
	name, _, _ := strings.Cut(n.Kind, ".")
	holds, known := r.secretPlugins[name]
	if !known {
		holds = slices.ContainsFunc(r.nodes, func(other *node) bool { return strings.HasPrefix(other.Kind, name+".") && r.holdsSecret(other) })
		r.secretPlugins[name] = holds
	}
	return holds
}

// veil is what the report does to the values of one resource.
type veil struct {
	// lifted is set by `sensitive: false`.
	lifted bool
	// whole is why all its values are hidden, if they are.
	whole string
	scrub func(string) string
}

func (r *run) veilOf(n *node) veil {
	if n.Sensitive != nil && !*n.Sensitive {
		return veil{lifted: true, scrub: r.secrets.known.Scrub}
	}
	v := veil{scrub: r.secrets.Scrub}
	mark := r.privacyOf(n)
	if mark.Level >= privacy.HiddenFrom(r.NoSecrets) {
		v.whole = mark.Reason
	}
	return v
}

// whyHidden gives the reason to hide both sides of a change, or nothing.
func (r *run) whyHidden(n *node, v veil, change modules.Change) string {
	switch {
	case v.lifted, n.outcome.Action == modules.Deferred && n.Identifies(change.Path):
		return ""
	case v.whole != "":
		return v.whole
	case change.Private:
		return notForAll
	case r.journal.HeldSecret(change.Object):
		return "it has held a secret"
	}
	return ""
}

const notForAll = "not everyone on the system may read it"

// hidesLog reports whether what a node's program has printed may hold something private that cannot be scrubbed.
func (r *run) hidesLog(n *node, v veil) bool {
	if n.failure.Mixed && r.pluginHoldsSecret(n) {
		return true
	}
	// A program that judged a private file may well quote it.
	judgedPrivate := slices.ContainsFunc(n.outcome.Changes, func(c modules.Change) bool { return c.Private })
	return !v.lifted && (v.whole != "" || judgedPrivate || r.secrets.blind())
}

func (v veil) value(text *string, hidden bool) *string {
	switch {
	case text == nil || *text == modules.KnownAfterApply:
		return text
	case hidden:
		return new(report.Hidden)
	}
	return new(v.scrub(lossless.Readable(*text)))
}

// change gives a change as the report shows it.
func (v veil) change(change modules.Change, hidden bool) report.Change {
	hidesFrom := hidden || change.PrivateFrom && !v.lifted
	out := report.Change{Path: v.scrub(lossless.Readable(change.Path)), From: v.value(change.From, hidesFrom), To: v.value(change.To, hidden)}
	if hidesFrom {
		return out
	}
	out.Diff, out.Digest = v.scrub(change.Diff), change.Digest
	// The sizes and checksums of a text that holds a secret would let guesses be tested.
	if out.Diff != change.Diff {
		out.From, out.To, out.Digest = v.value(change.From, true), v.value(change.To, true), ""
	}
	return out
}
