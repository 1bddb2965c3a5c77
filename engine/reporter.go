package engine

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema/source"
)

// reporter fills in the report. This is the one place where values leave the
// engine, and it runs last, when every secret of the run is known.
type reporter struct {
	*run
	// secretPlugins holds, for a plugin, whether any of its resources holds a secret.
	secretPlugins map[string]bool
	hints         int
}

func newReporter(r *run) *reporter { return &reporter{run: r, secretPlugins: map[string]bool{}} }

func (r *reporter) describe(doc *report.Document) {
	r.learnSecrets()
	for _, notes := range [][]string{doc.Notices, doc.Orphans} {
		for i, note := range notes {
			notes[i] = r.secrets.Scrub(note)
		}
	}
	for n := range r.each(r.state.Nodes) {
		if r.standsIn(n) {
			r.own(n.Rerun.Of).outcome.quiet = true
		}
	}
	var shown []*node
	for n := range r.each(r.state.Sequence) {
		switch {
		case !n.isReported():
		case r.onlyNews && n.outcome.hasNothingToTell():
			doc.Summary.Unchanged++
		default:
			shown = append(shown, n)
		}
	}
	doc.Resources = make([]report.Resource, 0, len(shown))
	for _, n := range shown {
		doc.Add(r.describeNode(n))
	}
}

func (o *outcome) hasNothingToTell() bool {
	return o.status == report.Unchanged && o.Notice == "" && !o.Provisional && !o.recheck
}

func (n *node) isReported() bool { return n.Selected && !n.values.LeftOut && !n.outcome.quiet }

// outcomes pairs each node with its part of the run's report.
func (r *run) outcomes(doc *report.Document) []planfile.Outcome {
	var all []planfile.Outcome
	rest := doc.Resources
	for n := range r.each(r.state.Sequence) {
		outcome := planfile.Outcome{Node: n.Node, Label: r.label(n), Spec: n.values.Spec, Hidden: n.outcome.hidden}
		// A run that has been refused reports none.
		if n.isReported() && len(rest) > 0 {
			outcome.Reported = &rest[0]
			rest = rest[1:]
		}
		all = append(all, outcome)
	}
	return all
}

// learnSecrets reads those that no selected resource has, if the report is to show text that may hold one.
func (r *reporter) learnSecrets() {
	showsOldText := func(c modules.Change) bool { return c.From != nil && c.Diff != "" }
	for n := range r.each(r.state.Nodes) {
		o := &n.outcome
		logged := o.failure != nil && o.failure.Output != ""
		printed := logged || (n.Checked.RunsPrograms() && o.Outputs != nil)
		if !printed && o.Changes == nil && o.Outputs == nil {
			continue
		}
		foreignText := printed || slices.ContainsFunc(o.Changes, showsOldText)
		r.secrets.LearnUnread(r.state.Narrowed && foreignText)
	}
}

func (r *reporter) describeNode(n *node) report.Resource {
	o := &n.outcome
	redactor := r.redactorOf(n)
	causes, reason := n.explain()
	out := report.Resource{
		ID:          r.showID(r.label(n)),
		Kind:        n.Kind,
		Source:      sourceOf(n.Position()),
		Object:      redactor.text(n.Checked.Object),
		Also:        redactor.texts(n.Checked.Also),
		Removes:     redactor.texts(o.removes),
		Action:      string(cmp.Or(o.Action, modules.None)),
		Relocation:  string(o.Relocation),
		Status:      o.status,
		Provisional: o.Provisional,
		Recheck:     o.recheck,
		Reason:      redactor.text(reason),
		Notice:      redactor.text(o.Notice),
		Outputs:     r.describeOutputs(n, redactor),
		DurationMS:  o.elapsed.Milliseconds(),
	}
	if o.doubtedFor != nil {
		out.ProvisionalOn = r.showID(o.doubtedFor.ID)
	}
	for _, cause := range causes {
		out.TriggeredBy = append(out.TriggeredBy, r.showID(cause))
	}
	r.describeChanges(n, redactor, &out)
	if o.status == report.Failed {
		r.describeFailure(n, redactor, &out)
	}
	return out
}

func sourceOf(place source.Position) string {
	if place.Line == 0 {
		return place.File
	}
	return place.File + ":" + strconv.Itoa(place.Line)
}

// showID scrubs an id for a plan that is to be posted. Any other report needs it whole, to be of use with --only.
func (r *reporter) showID(id string) string {
	if !r.job.NoSecrets {
		return id
	}
	return r.secrets.Scrub(id)
}

func (r *reporter) describeChanges(n *node, redactor redactor, out *report.Resource) {
	n.outcome.hidden = redactor.whyAllHidden != ""
	for _, change := range n.outcome.Changes {
		why := r.whyHidden(n, redactor, change)
		n.outcome.hidden = n.outcome.hidden || why != ""
		out.Changes = append(out.Changes, redactor.change(change, why != ""))
		if change.PrivateFrom && change.From != nil && !redactor.lifted {
			why = cmp.Or(why, notForAll)
		}
		out.HiddenSince = cmp.Or(out.HiddenSince, why)
	}
}

func (r *reporter) describeOutputs(n *node, redactor redactor) map[string]jsontext.Value {
	if len(n.outcome.Outputs) == 0 {
		return nil
	}
	cannotBeScrubbed := r.secrets.Blind() && !redactor.lifted && n.Checked.Object == ""
	hidesAll := redactor.whyAllHidden != "" || cannotBeScrubbed
	outputs := make(map[string]jsontext.Value, len(n.outcome.Outputs))
	for name, output := range n.outcome.Outputs {
		switch {
		case hidesAll && name != modules.ExitCode, slices.Contains(n.outcome.SecretOutputs, name):
			outputs[name] = modules.JSON(report.Hidden)
		case r.secrets.Empty():
			outputs[name] = output
		default:
			outputs[name] = secrets.ScrubJSON(output, redactor.scrub)
		}
	}
	return outputs
}

// explain gives the causes that triggered a node, and the reason for its action.
func (n *node) explain() (causes []string, reason string) {
	if len(n.triggers.owed) == 0 || n.outcome.status == report.Skipped {
		return nil, n.outcome.Reason
	}
	for _, t := range n.triggers.owed {
		causes = append(causes, t.Cause)
	}
	causes = slices.Compact(causes)
	inThisRun := make(map[string]bool, len(n.triggers.causes))
	for _, cause := range n.triggers.causes {
		inThisRun[cause] = true
	}
	var now, earlier []string
	for _, cause := range causes {
		if inThisRun[cause] {
			now = append(now, cause)
		} else {
			earlier = append(earlier, cause)
		}
	}
	return causes, joinParts("; ", phrase("triggered by ", now), phrase("owed since an earlier run changed ", earlier), n.outcome.Reason)
}

// phrase is a start and some ids, or nothing if there are none.
func phrase(start string, ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	return start + listed(ids)
}

func (r *reporter) describeFailure(n *node, redactor redactor, out *report.Resource) {
	failure := n.outcome.failure
	out.Error = redactor.text(r.wordFailure(n))
	out.Denied = failure.Code == modules.Denied
	out.Log = lastLines(redactor.scrub(failure.Output))
	if out.Log != "" && r.hidesLog(n, redactor) {
		out.Log = "(what it printed is hidden, since it may hold a secret; `sensitive: false` shows it)"
	}
	if !r.job.Apply || n.Checked.Object == "" || out.Changes == nil {
		return
	}
	extent := "none of this was done"
	if n.attempts.touched {
		extent = "some or all of this may have been done; a plan shows what is left"
	}
	out.Reason = joinParts("; ", out.Reason, extent)
}

// wordFailure gives a failure its place in the files, and what the run can add to it.
func (r *reporter) wordFailure(n *node) string {
	failure := n.outcome.failure
	message := failure.Message
	if failure.Missing != "" {
		message = r.wordMissing(n, failure)
	}
	if failure.Code == modules.Exposes {
		message += n.whyPrivate()
	}
	if n.attempts.failed > 1 {
		message += fmt.Sprintf(" (after %d attempts)", n.attempts.failed)
	}
	if n.outcome.placed {
		return message
	}
	return n.Problem(failure.Field, message).Error()
}

// wordMissing says of a missing prerequisite that it is declared too late, or which declared name is near to it.
func (r *reporter) wordMissing(n *node, failure *modules.Failure) string {
	const mostHints = 100 // each takes a pass over all keys
	key := failure.Missing
	if r.state.Provides(key) && key != n.Checked.Object {
		return failure.DeclaredTooLate()
	}
	space, name, isKey := strings.Cut(key, ":")
	if !isKey || modules.IsPath(key) || r.hints == mostHints {
		return failure.Message
	}
	r.hints++
	var names []string
	for _, other := range r.state.Keys() {
		otherName, inSpace := strings.CutPrefix(other, space+":")
		if inSpace && other != n.Checked.Object {
			names = append(names, otherName)
		}
	}
	return failure.Message + source.DidYouMean(name, names)
}

func lastLines(text string) string {
	const most, longest = 30, 4096
	lines := strings.Split(text, "\n")
	omitted := len(lines) - most
	if omitted > 0 {
		lines = append([]string{fmt.Sprintf("… %d earlier lines", omitted)}, lines[omitted:]...)
	}
	for i, line := range lines {
		if len(line) > longest {
			lines[i] = line[:longest] + "…"
		}
	}
	return strings.Join(lines, "\n")
}
