package engine

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
)

// redactor is what the report does to the values of one resource.
type redactor struct {
	// lifted is set by `sensitive: false`.
	lifted bool
	// whyAllHidden is empty unless they are.
	whyAllHidden string
	scrub        func(string) string
}

func (r *reporter) redactorOf(n *node) redactor {
	if n.Shown() {
		return redactor{lifted: true, scrub: r.secrets.ScrubSecrets}
	}
	own := redactor{scrub: r.secrets.Scrub}
	mark := r.privacyOf(n)
	if mark.Level >= privacy.HiddenFrom(r.job.NoSecrets) {
		own.whyAllHidden = mark.Reason
	}
	return own
}

func (r redactor) text(text string) string { return r.scrub(lossless.Readable(text)) }

func (r redactor) texts(texts []string) []string {
	var shown []string
	for _, text := range texts {
		shown = append(shown, r.text(text))
	}
	return shown
}

// side gives one side of a change.
func (r redactor) side(text *string, hidden bool) *string {
	switch {
	case text == nil || *text == modules.KnownAfterApply:
		return text
	case hidden:
		return new(report.Hidden)
	}
	return new(r.text(*text))
}

// change gives a change as the report shows it.
func (r redactor) change(change modules.Change, hidden bool) report.Change {
	hidesFrom := hidden || (change.PrivateFrom && !r.lifted)
	out := report.Change{Path: r.text(change.Path), From: r.side(change.From, hidesFrom), To: r.side(change.To, hidden)}
	if hidesFrom {
		return out
	}
	out.Diff = r.scrub(change.Diff)
	if out.Diff == change.Diff {
		out.Digest = change.Digest
		return out
	}
	// The sizes and checksums of a text that holds a secret would let guesses be tested.
	out.From = r.side(change.From, true)
	out.To = r.side(change.To, true)
	return out
}

const notForAll = "not everyone on the system may read it"

// whyHidden gives the reason to hide both sides of a change, or nothing.
func (r *reporter) whyHidden(n *node, own redactor, change modules.Change) string {
	isName := n.outcome.Action == modules.Deferred && n.Identifies(change.Path)
	switch {
	case own.lifted || isName:
		return ""
	case own.whyAllHidden != "":
		return own.whyAllHidden
	case change.Private:
		return notForAll
	case r.journal.HeldSecret(change.Object):
		return heldSecret
	}
	return ""
}

// hidesLog reports whether what a node's program has printed may hold something private that cannot be scrubbed.
func (r *reporter) hidesLog(n *node, own redactor) bool {
	if n.outcome.failure.Mixed && r.pluginHoldsSecret(n) {
		return true
	}
	// A program that judged a private file may well quote it.
	judgedPrivate := slices.ContainsFunc(n.outcome.Changes, func(c modules.Change) bool { return c.Private })
	return !own.lifted && (own.whyAllHidden != "" || judgedPrivate || r.secrets.Blind())
}

// pluginHoldsSecret reports whether any resource of a node's plugin is sensitive.
func (r *reporter) pluginHoldsSecret(n *node) bool {
	name, _, _ := strings.Cut(n.Kind, ".")
	holds, known := r.secretPlugins[name]
	if known {
		return holds
	}
	for other := range r.each(r.state.Nodes) {
		if strings.HasPrefix(other.Kind, name+".") && r.holdsSecret(other) {
			holds = true
			break
		}
	}
	r.secretPlugins[name] = holds
	return holds
}

// whyPrivate completes the failure of a node that would expose its content.
func (n *node) whyPrivate() string {
	const remedy = "; if that is no secret, open it and its folders with chmod o+rX"
	mark := n.values.Privacy
	switch {
	case mark.Level == privacy.Secret:
		return " (" + mark.Reason + ")"
	case mark.Level == privacy.Private:
		return " (" + mark.Reason + remedy + ")"
	case n.Fields().Get("source") != nil:
		return " (others cannot read its source" + remedy + ")"
	}
	// The kind itself makes a secret, such as a key.
	return ""
}
