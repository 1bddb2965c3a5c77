package planfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

func (p *Plan) byID() map[string]*Entry {
	entries := map[string]*Entry{}
	for i := range p.Entries {
		entries[p.Entries[i].ID] = &p.Entries[i]
	}
	return entries
}

// Differences says how a plan made now departs from the saved one.
func (p *Plan) Differences(now *Plan) []string {
	var all []string
	before := p.byID()
	for _, e := range now.Entries {
		difference := before[e.ID].difference(&e, p.Partial)
		if difference != "" {
			all = append(all, e.ID+": "+difference)
		}
	}
	after := now.byID()
	for _, was := range p.Entries {
		guessed := was.isOpen() || (was.Provisional && p.Partial)
		if after[was.ID] == nil && was.Action != modules.None && !guessed {
			all = append(all, fmt.Sprintf("%s: the saved plan's action is %s, and now there is nothing to do", was.ID, was.Action))
		}
	}
	return all
}

// difference compares a saved entry, which is nil if there is none, with one that was made now.
func (e *Entry) difference(now *Entry, partial bool) string {
	if e == nil {
		if now.Action == modules.None {
			return ""
		}
		return fmt.Sprintf("the saved plan leaves it alone, and now its action is %s%s", now.Action, showDiffering(nil, now.Changes))
	}
	couldNotTell := partial && (e.Provisional || e.hidesSomething())
	before, after := e.comparable(now)
	switch {
	case before.Sources != after.Sources:
		return "a source has changed since the plan was saved"
	case before.Spec != after.Spec && e.showsLess():
		return "its declaration or a variable has changed since the plan was saved" + showDiffering(e.Changes, now.Changes)
	case before.Given != "" && before.Given != after.Given && e.showsLess():
		return "the environment or a --var gives it another value than when the plan was saved; a value that may change must be declared as a secret"
	case e.isOpen() || couldNotTell:
		return e.unlisted(now.Action, now.Removes)
	case e.Action != now.Action:
		return fmt.Sprintf("the saved plan's action is %s, and now it is %s%s", e.Action, now.Action, showDiffering(e.Changes, now.Changes))
	case e.What != now.What:
		return fmt.Sprintf("it was %s, and now it is %s", e.What, now.What)
	case string(modules.JSON(e.Changes)) != string(modules.JSON(now.Changes)):
		return "its changes differ" + showDiffering(e.Changes, now.Changes)
	}
	return ""
}

// showDiffering shows the changes that only one side has.
func showDiffering(saved, now []report.Change) string {
	return showOwn("saved:", saved, now) + showOwn("now:", now, saved)
}

func showOwn(heading string, side, other []report.Change) string {
	shared := map[string]bool{}
	for _, c := range other {
		shared[string(modules.JSON(c))] = true
	}
	own := slices.DeleteFunc(slices.Clone(side), func(c report.Change) bool { return shared[string(modules.JSON(c))] })
	if len(own) == 0 {
		return ""
	}
	details := strings.TrimSuffix(report.Details(report.Resource{Changes: own}, false), "\n")
	return "\n  " + heading + strings.ReplaceAll("\n"+details, "\n", "\n    ")
}

// unlisted words a deletion or a replacement that the saved plan did not list.
func (e *Entry) unlisted(action modules.Action, removes []string) string {
	if action != e.Action && action.Destroys() {
		return fmt.Sprintf("it turns out to be a %s, which the saved plan does not list; plan again", action)
	}
	listed := map[string]bool{}
	for _, key := range e.Removes {
		listed[key] = true
	}
	for _, key := range removes {
		if !listed[key] {
			return fmt.Sprintf("it turns out to remove %s, which the saved plan does not list; plan again", modules.NameOf(key))
		}
	}
	return ""
}

// Guard holds an apply to a saved plan, resource by resource.
type Guard struct {
	entries map[string]*Entry
	spell   portable
}

// Guard makes one for the state in a folder.
func (p *Plan) Guard(dir string) *Guard { return &Guard{entries: p.byID(), spell: portable{dir: dir}} }

// Check refuses work that the saved plan does not cover. removes holds the keys of what goes beside the resource's own object.
func (g *Guard) Check(label string, action modules.Action, removes []string) *modules.Failure {
	e := g.entries[label]
	covered := e != nil && (e.Action == action || e.isOpen() || e.Provisional)
	if !covered {
		return modules.Fail("", "it now needs to %s, which the saved plan does not list; plan again", action)
	}
	spelled := make([]string, len(removes))
	for i, key := range removes {
		spelled[i] = g.spell.text(lossless.Readable(key))
	}
	message := e.unlisted(action, spelled)
	if message == "" {
		return nil
	}
	return &modules.Failure{Message: message}
}
