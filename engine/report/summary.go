package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// summary writes the last line of the text report.
func (p printer) summary(d *Document) {
	switch {
	case d.Paused != "":
		p.line(p.paint(bold+";"+yellow, "Nothing was done: "), Printable(d.Paused), ".")
	case d.Refused():
		p.line(p.paint(bold+";"+red, d.Headline()+"."), " Nothing was touched.")
	case d.Mode == testMode:
		p.line(p.paint(bold, "Test:"), " ", d.Headline(), took(d), ".")
	case d.Hosts != nil:
		p.line(p.paint(bold, capitalize(d.Mode)+":"), " ", d.Headline(), ". Resources: ", p.counts(d), took(d), ".")
		if d.Rollout != "" && d.Summary.Changed+d.Summary.Failed > 0 {
			p.line(p.paint(dim, "Rollout: "+d.Rollout))
		}
	case d.Mode == "validate":
		p.line(p.paint(bold+";"+green, "Valid."))
	case d.hasNothingToChange():
		p.line(p.paint(bold+";"+green, "Nothing to change."), " ", count(d.Summary.Unchanged, "resource"), " checked", took(d), ".")
	case d.Interrupted:
		p.line(p.paint(bold, "Interrupted:"), " ", p.counts(d), took(d), ".")
	default:
		p.line(p.paint(bold, capitalize(d.Mode)+":"), " ", p.counts(d), took(d), ".")
	}
}

func capitalize(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func (p printer) counts(d *Document) string {
	s := d.Summary
	var parts []string
	add := func(n int, style, words, more string) {
		if n > 0 {
			parts = append(parts, p.paint(style, fmt.Sprintf("%d %s", n, words))+more)
		}
	}
	add(s.Pending-s.Deferred, bold, "would change", " ("+p.actions(d)+")")
	add(s.Deferred, bold, "deferred", "")
	add(s.Changed, bold, "changed", " ("+p.actions(d)+")")
	add(s.Failed, bold+";"+red, "failed", "")
	add(s.Skipped, plain, "skipped", "")
	return strings.Join(append(parts, fmt.Sprintf("%d unchanged", s.Unchanged)), ", ")
}

func (p printer) actions(d *Document) string {
	counts := map[string]int{}
	removed := 0
	for _, r := range d.Resources {
		if r.Status == Pending || r.Status == Changed {
			counts[cmp.Or(r.Relocation, r.Action)] += max(1, len(r.Hosts))
			removed += max(1, len(r.Hosts)) * len(r.Removes)
		}
	}
	var parts []string
	for _, action := range []string{"create", "update", "rename", "move", "replace", "delete", "run"} {
		if counts[action] > 0 {
			look, isAction := actionLooks[action]
			if !isAction {
				look = actionLooks["update"]
			}
			parts = append(parts, p.paint(look.style, fmt.Sprintf("%d %s", counts[action], action)))
		}
	}
	return strings.Join(parts, ", ") + only(removed > 0, "; "+p.paint(red, "removing "+count(removed, "object")))
}

// took is left out of a plan, so that the same plan reads the same.
func took(d *Document) string {
	if d.Mode == "plan" {
		return ""
	}
	return " in " + max(time.Duration(d.DurationMS)*time.Millisecond, time.Millisecond).String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
