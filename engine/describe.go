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
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema"
)

// describe fills in the report. This is the one place where values leave the
// engine, and it runs last, when every secret of the run is known.
func (r *run) describe(doc *report.Document) {
	doc.Resources = make([]report.Resource, 0, r.total)
	r.learnForReport()
	for _, notes := range [][]string{doc.Notices, doc.Strays} {
		for i, note := range notes {
			notes[i] = r.secrets.Scrub(note)
		}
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
	v, place := r.veilOf(n), n.Position()
	show := func(text string) string { return v.scrub(lossless.Readable(text)) }
	showAll := func(texts []string) (shown []string) {
		for _, text := range texts {
			shown = append(shown, show(text))
		}
		return shown
	}
	n.shownID = r.showID(n.label())
	causes, reason := n.explain()
	out := report.Resource{
		ID: n.shownID, Kind: n.Kind, Source: strings.TrimSuffix(fmt.Sprintf("%s:%d", place.File, place.Line), ":0"),
		Object: show(n.checked.Object), Also: showAll(n.checked.Also), Removes: showAll(n.removes),
		Action: string(cmp.Or(n.outcome.Action, modules.None)), Status: n.status, Provisional: n.outcome.Provisional,
		Reason: show(reason), Notice: show(n.outcome.Notice), DurationMS: n.elapsed.Milliseconds(),
	}
	for _, cause := range causes {
		out.TriggeredBy = append(out.TriggeredBy, r.showID(cause))
	}
	n.hidden = v.whole != ""
	for _, change := range n.outcome.Changes {
		why := r.whyHidden(n, v, change)
		n.hidden = n.hidden || why != ""
		out.Changes = append(out.Changes, v.change(change, why != ""))
		if change.PrivateFrom && change.From != nil && !v.lifted {
			why = cmp.Or(why, notForAll)
		}
		out.HiddenSince = cmp.Or(out.HiddenSince, why)
	}
	out.Outputs = r.describeOutputs(n, v)
	if n.status == report.Failed {
		out.Error, out.Log = show(r.wordFailure(n)), lastLines(v.scrub(n.failure.Output))
		if r.Apply && n.checked.Object != "" && out.Changes != nil {
			out.Reason = strings.TrimPrefix(out.Reason+"; "+n.extent(), "; ")
		}
		if out.Log != "" && r.hidesLog(n, v) {
			out.Log = "(what it printed is hidden, since it may hold a secret; `sensitive: false` shows it)"
		}
	}
	return out
}

// showID scrubs an id for a plan that is to be posted. Any other report needs it whole, to be of use with --only.
func (r *run) showID(id string) string {
	if !r.NoSecrets {
		return id
	}
	return r.secrets.Scrub(id)
}

func (r *run) describeOutputs(n *node, v veil) map[string]jsontext.Value {
	if len(n.outcome.Outputs) == 0 {
		return nil
	}
	outputs := make(map[string]jsontext.Value, len(n.outcome.Outputs))
	for name, value := range n.outcome.Outputs {
		printedUnscrubbed := r.secrets.blind() && !v.lifted && n.checked.Object == ""
		switch {
		case name != "exit_code" && (v.whole != "" || printedUnscrubbed), slices.Contains(n.outcome.SecretOutputs, name):
			outputs[name] = modules.JSON(report.Hidden)
		case r.secrets.empty():
			outputs[name] = value
		default:
			outputs[name] = scrubJSON(value, v.scrub)
		}
	}
	return outputs
}

// extent says how far a change that has failed got.
func (n *node) extent() string {
	if n.touched {
		return "some or all of this may have been done; a plan shows what is left"
	}
	return "none of this was done"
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
	if n.failure.Exposes {
		message += n.whyPrivate()
	}
	if n.attempts > 1 {
		message += fmt.Sprintf(" (after %d attempts)", n.attempts)
	}
	if n.unresolvable {
		return message // the loader has placed it
	}
	return n.Problem(n.failure.Field, message).Error()
}

// whyPrivate completes the failure of a node that would expose its content.
func (n *node) whyPrivate() string {
	const remedy = "; if that is no secret, open it and its folders with chmod o+rX"
	switch mark := n.values.Privacy; mark.Level {
	case privacy.Secret:
		return " (" + mark.Reason + ")"
	case privacy.Private:
		return " (" + mark.Reason + remedy + ")"
	}
	return " (others cannot read its source" + remedy + ")"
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
