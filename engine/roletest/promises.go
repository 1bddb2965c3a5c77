package roletest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// finding is one reason why a stage fails.
type finding struct {
	// source is the place of the resource, if it is about one.
	source string
	// message names the resource and what it did. details are its changes, or what it has printed.
	message, details string
}

// findings are the error of a stage that has looked at a run's resources.
type findings []finding

func (f findings) Error() string {
	messages := make([]string, len(f))
	for i, one := range f {
		messages[i] = one.message
	}
	return strings.Join(messages, "\n")
}

func (f findings) orNil() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

// describeFailure fills in the entry of a stage that has failed. It gets the place of the first resource at fault.
func describeFailure(entry *report.Resource, err error) {
	entry.Status = report.Failed
	entry.Error = err.Error()
	all, _ := errors.AsType[findings](err)
	var details []string
	for _, one := range all {
		entry.Source = cmp.Or(entry.Source, one.source)
		if one.details != "" {
			details = append(details, strings.TrimSuffix(one.details, "\n"))
		}
	}
	entry.Log = strings.Join(details, "\n")
}

// broken is the finding that a resource has not kept a promise.
func broken(r report.Resource, message, details string) finding {
	message = r.ID + ": " + message
	if r.Source != "" {
		message = r.Source + ": " + message
	}
	return finding{source: r.Source, message: message, details: details}
}

// isFirm reports whether a plan has said, without doubt, what a resource will do. As in a saved plan, a value that
// is known only after the apply leaves the entry open.
func isFirm(r report.Resource) bool {
	isUnknown := func(c report.Change) bool { return c.To != nil && *c.To == modules.KnownAfterApply }
	return r.Action != string(modules.Deferred) && !r.Provisional && !slices.ContainsFunc(r.Changes, isUnknown)
}

// departures lists where an apply has done other than its plan firmly said. A resource that a report lacks does nothing in it.
func departures(plan, apply *report.Document) findings {
	done := map[string]report.Resource{}
	for _, r := range apply.Resources {
		done[r.ID] = r
	}
	var all findings
	for _, said := range plan.Resources {
		did := done[said.ID]
		delete(done, said.ID)
		if isFirm(said) {
			all = append(all, compareEntries(said, did)...)
		}
	}
	for _, did := range apply.Resources {
		if _, isUnplanned := done[did.ID]; isUnplanned {
			all = append(all, compareEntries(report.Resource{ID: did.ID, Source: did.Source}, did)...)
		}
	}
	return all
}

// compareEntries gives at most one finding.
func compareEntries(said, did report.Resource) findings {
	var message string
	switch {
	case actionOf(said) != actionOf(did):
		message = fmt.Sprintf("the plan said that it would %s, but the apply had it %s", actionOf(said), actionOf(did))
	case !slices.Equal(modules.JSON(said.Changes), modules.JSON(did.Changes)):
		message = "the apply made other changes than the plan said"
	case !slices.Equal(said.Removes, did.Removes):
		message = "the apply removed other objects than the plan said"
	default:
		return nil
	}
	return findings{broken(said, message, changesOf(said.ID+", in the plan:", said)+changesOf(said.ID+", in the apply:", did))}
}

// actionOf words an action so that it can follow "would".
func actionOf(r report.Resource) string {
	if r.Action == "" || r.Action == string(modules.None) {
		return "do nothing"
	}
	return r.Action
}

// changesOf shows what a resource changes and why, below a heading. It is empty if there is nothing to show.
func changesOf(heading string, r report.Resource) string {
	shown := report.Details(report.Resource{Reason: r.Reason, Changes: r.Changes, HiddenSince: r.HiddenSince}, false)
	if shown == "" {
		return ""
	}
	for line := range strings.Lines(shown) {
		heading += "\n  " + strings.TrimSuffix(line, "\n")
	}
	return heading + "\n"
}

// leftovers lists what a plan that follows the apply still has to do. What merely follows from that comes last.
func leftovers(again *report.Document) findings {
	var causes, effects findings
	for _, r := range again.Resources {
		if r.Status != report.Pending {
			continue
		}
		details := changesOf(r.ID+", in the second plan:", r)
		switch {
		case r.Action == string(modules.Deferred):
			effects = append(effects, broken(r, "a second plan still defers it", details))
		case r.OnlyReacts():
			effects = append(effects, broken(r, "a second apply would trigger it again", details))
		default:
			causes = append(causes, broken(r, "it is not idempotent: a second apply would have it "+r.Action, details))
		}
	}
	return append(causes, effects...)
}
