package engine

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// describe fills in the report. This is the one place where values leave the
// engine, and it runs last, when every secret of the run is known.
func (r *run) describe(doc *report.Document) {
	doc.Resources = make([]report.Resource, 0, r.total)
	if slices.ContainsFunc(r.nodes, func(n *node) bool { return n.failure != nil && n.failure.Output != "" }) {
		r.secrets.learnFiles()
	}
	for _, n := range r.nodes {
		if n.standsIn() {
			n.first.quiet = true
		}
	}
	for _, n := range r.sequence {
		if n.selected && !n.values.LeftOut && !n.quiet {
			doc.Add(r.describeNode(n))
		}
	}
}

func (r *run) describeNode(n *node) report.Resource {
	scrub, place := r.secrets.Scrub, n.Position()
	out := report.Resource{
		ID: n.label(), Kind: n.Kind, Source: strings.TrimSuffix(fmt.Sprintf("%s:%d", place.File, place.Line), ":0"), Object: scrub(n.checked.Object),
		Action: string(cmp.Or(n.outcome.Action, modules.None)), Status: n.status, Provisional: n.outcome.Provisional,
		Also: n.checked.Also, Notice: scrub(n.outcome.Notice), Removes: n.removes, DurationMS: n.elapsed.Milliseconds(),
	}
	out.TriggeredBy, out.Reason = n.explain()
	out.Reason = scrub(out.Reason)
	show := n.Sensitive != nil && !*n.Sensitive
	hide := !show && r.holdsSecret(n)
	n.hidden = hide
	for _, change := range n.outcome.Changes {
		whole := hide || !show && (change.Private || r.journal.HeldSecret(change.Object))
		whole = whole && (n.outcome.Action != modules.Deferred || !n.Identifies(change.Path))
		n.hidden = n.hidden || whole
		out.Changes = append(out.Changes, r.redact(change, whole, !show && change.PrivateFrom))
	}
	for name, value := range n.outcome.Outputs {
		if out.Outputs == nil {
			out.Outputs = map[string]jsontext.Value{}
		}
		if out.Outputs[name] = r.secrets.scrubJSON(value); hide && name != "exit_code" || slices.Contains(n.outcome.SecretOutputs, name) {
			out.Outputs[name] = modules.JSON(report.Hidden)
		}
	}
	if n.status == report.Failed {
		out.Error, out.Log = scrub(r.wordFailure(n)), lastLines(scrub(n.failure.Output))
		if r.Apply && n.checked.Object != "" && out.Changes != nil {
			out.Reason = strings.TrimPrefix(out.Reason+"; "+n.extent(), "; ")
		}
		// A program that judged a private file may well quote it.
		private := !show && slices.ContainsFunc(n.outcome.Changes, func(c modules.Change) bool { return c.Private })
		if (hide || private || n.failure.Mixed && r.pluginHoldsSecret(n)) && out.Log != "" {
			out.Log = "(what it printed is hidden, since it may hold a secret; `sensitive: false` shows it)"
		}
	}
	return out
}

// extent says how far a change that has failed got.
func (n *node) extent() string {
	if n.touched {
		return "some or all of this may have been done; a plan shows what is left"
	}
	return "none of this was done"
}

// pluginHoldsSecret reports whether any resource of a node's plugin is sensitive.
func (r *run) pluginHoldsSecret(n *node) bool {
	name, _, _ := strings.Cut(n.Kind, ".")
	if _, known := r.secretPlugins[name]; !known {
		r.secretPlugins[name] = slices.ContainsFunc(r.nodes, func(other *node) bool { return strings.HasPrefix(other.Kind, name+".") && r.holdsSecret(other) })
	}
	return r.secretPlugins[name]
}

func (r *run) redact(change modules.Change, whole, from bool) report.Change {
	value := func(v *string, hidden bool) *string {
		switch {
		case v == nil || *v == modules.KnownAfterApply:
			return v
		case hidden:
			return new(report.Hidden)
		}
		return new(r.secrets.Scrub(*v))
	}
	out := report.Change{Path: r.secrets.Scrub(change.Path), From: value(change.From, whole || from), To: value(change.To, whole)}
	if !whole && !from {
		// The sizes and checksums of a text that holds a secret would let guesses be tested.
		if out.Diff, out.Digest = r.secrets.Scrub(change.Diff), change.Digest; out.Diff != change.Diff {
			out.From, out.To, out.Digest = value(change.From, true), value(change.To, true), ""
		}
	}
	return out
}

// explain gives the causes that triggered a node, and the reason for its action.
func (n *node) explain() (causes []string, reason string) {
	if len(n.triggers) == 0 || n.status == report.Skipped {
		return nil, n.outcome.Reason
	}
	var now, earlier []string
	recent := make(map[string]bool, len(n.causes))
	for _, cause := range n.causes {
		recent[cause] = true
	}
	for i, t := range n.triggers {
		if i > 0 && t.Cause == n.triggers[i-1].Cause {
			continue
		}
		if causes = append(causes, t.Cause); recent[t.Cause] {
			now = append(now, t.Cause)
		} else {
			earlier = append(earlier, t.Cause)
		}
	}
	var parts []string
	if now != nil {
		parts = append(parts, "triggered by "+listed(now))
	}
	if earlier != nil {
		parts = append(parts, "owed since an earlier run changed "+listed(earlier))
	}
	return causes, strings.TrimSuffix(strings.Join(append(parts, n.outcome.Reason), "; "), "; ")
}

// wordFailure gives a failure its place in the files, and for a missing prerequisite the likely name.
func (r *run) wordFailure(n *node) string {
	message := n.failure.Message
	if space, name, ok := strings.Cut(n.failure.Missing, ":"); ok && r.hints < 100 {
		r.hints++
		var names []string
		for key := range r.providers {
			if other, ok := strings.CutPrefix(key, space+":"); ok && key != n.checked.Object {
				names = append(names, other)
			}
		}
		if r.providers[n.failure.Missing] != nil && n.failure.Missing != n.checked.Object {
			message = strings.Replace(message, " and nothing declares it", " at this point of the run", 1)
		} else if space != "path" {
			message += schema.DidYouMean(name, names)
		}
	}
	if n.attempts > 1 {
		message += fmt.Sprintf(" (after %d attempts)", n.attempts)
	}
	if n.unresolvable {
		return message // the loader has placed it
	}
	return n.Problem(n.failure.Field, message).Error()
}

func lastLines(text string) string {
	const most, longest = 30, 4096
	lines := strings.Split(text, "\n")
	if len(lines) > most {
		lines = append([]string{fmt.Sprintf("… %d earlier lines", len(lines)-most)}, lines[len(lines)-most:]...)
	}
	for i, line := range lines {
		if len(line) > longest {
			lines[i] = line[:longest] + "…"
		}
	}
	return strings.Join(lines, "\n")
}

// declared lists a node's fields, for a plan that can say no more.
func (n *node) declared() []modules.Change {
	var fields map[string]jsontext.Value
	_ = json.Unmarshal(n.values.Spec, &fields) // the loader wrote it
	var changes []modules.Change
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text := string(fields[name])
		_ = json.Unmarshal(fields[name], &text) // what is not text is shown as JSON
		if n.Private(name) && (n.Sensitive == nil || *n.Sensitive) {
			text = "(as declared)"
		}
		changes = append(changes, modules.Added(name, text))
	}
	for _, name := range n.values.Unknown {
		changes = append(changes, modules.Added(name, modules.KnownAfterApply))
	}
	return changes
}
