package report

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file is what the formats say alike.

// IsNews reports whether a resource is worth showing by default.
func (r Resource) IsNews() bool { return r.Status != Unchanged || r.Notice != "" }

// Destroys reports whether a resource deletes or replaces anything, or would.
func (r Resource) Destroys() bool {
	if r.Status != Pending && r.Status != Changed {
		return false
	}
	return r.Action == "delete" || r.Action == "replace" || len(r.Removes) > 0
}

// urgency is how much it matters that a reader sees a resource.
type urgency int

const (
	routine urgency = iota
	destructive
	failing
)

func urgencyOf(r Resource) urgency {
	switch {
	case r.Status == Failed:
		return failing
	case r.Destroys():
		return destructive
	}
	return routine
}

// news lists the resources that are worth showing, the most urgent first.
func (d *Document) news() []Resource {
	news := slices.DeleteFunc(slices.Clone(d.Resources), func(r Resource) bool { return !r.IsNews() })
	slices.SortStableFunc(news, func(a, b Resource) int { return cmp.Compare(urgencyOf(b), urgencyOf(a)) })
	return news
}

// OnlyReacts reports whether all that a resource does is to react to a trigger.
func (r Resource) OnlyReacts() bool { return r.TriggeredBy != nil && r.Action == "run" }

// What is the kind, and the name of the object.
func (r Resource) What() string {
	_, name, ok := strings.Cut(r.Object, ":")
	if ok && name != "" {
		names := []string{name}
		for _, key := range r.Also {
			_, other, _ := strings.Cut(key, ":")
			names = append(names, other)
		}
		return r.Kind + " " + Listed(names, 4)
	}
	return r.Kind
}

// Outcome words what happened, as in "would create".
func (r Resource) Outcome() string { return variants{r}.outcome() }

func (r Resource) verb() string { return lookOf(r).verb + only(r.Provisional, " (provisional)") }

// Place splits Source. The file is empty for a resource that no file declares.
func (r Resource) Place() (file string, line int) {
	i := strings.LastIndexByte(r.Source, ':')
	line, _ = strconv.Atoi(r.Source[i+1:])
	if i < 0 || line == 0 {
		return "", 0
	}
	return r.Source[:i], line
}

// Details is the text report's body for a resource. Flat leaves out the indentation, so that it reads as a diff.
func Details(r Resource, flat bool) string { return variants{r}.details(flat) }

func (v variants) details(flat bool) string {
	var out strings.Builder
	p := printer{Writer: bufio.NewWriter(&out), flat: flat}
	p.bodies(v)
	_ = p.Flush() // A write to memory cannot fail.
	return out.String()
}

// Headline sums a run up in a few words, none of them a user's.
func (d *Document) Headline() string {
	switch {
	case d.Paused != "":
		return "paused"
	case d.Refused():
		return count(len(d.Problems), "problem")
	case d.Mode == testMode:
		return only(d.Interrupted, "interrupted; ") + d.imageCounts()
	case d.Hosts != nil:
		return only(d.Interrupted, "interrupted; ") + d.hostCounts()
	case d.Mode == "validate":
		return "valid"
	case d.hasNothingToChange():
		return "nothing to change"
	case d.Interrupted:
		return "interrupted; " + printer{}.counts(d)
	}
	return printer{}.counts(d)
}

// doubtful names the resources that have nothing to do now, but may have after the changes before them. Commands come first.
func (d *Document) doubtful() string {
	var commands, others []string
	// A resource is listed once for each way that it went on a fleet.
	named := map[string]bool{}
	for _, r := range d.Resources {
		if !r.Provisional || r.IsNews() || named[r.ID] {
			continue
		}
		named[r.ID] = true
		if r.Object == "" {
			commands = append(commands, r.ID)
		} else {
			others = append(others, r.ID)
		}
	}
	ids := append(commands, others...)
	if len(ids) == 0 {
		return ""
	}
	return "unchanged so far, but the changes before them may give them work: " + Listed(ids, 10)
}

// Listed names a few of many.
func Listed(names []string, shown int) string {
	if len(names) > shown+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// only is text if a condition holds, and otherwise nothing.
func only(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// ModeOf names a run that applies, or one that only plans.
func ModeOf(apply bool) string {
	if apply {
		return "apply"
	}
	return "plan"
}

// caveats are the notes on how far a plan can be believed.
func (d *Document) caveats() []string {
	var notes []string
	doubtful := d.doubtful()
	if doubtful != "" {
		notes = append(notes, doubtful)
	}
	rechecked := map[string]bool{}
	for _, r := range d.Resources {
		if r.Recheck {
			rechecked[r.ID] = true
		}
	}
	if len(rechecked) > 0 {
		notes = append(notes, "a command, an install script or a service may do more than it shows, so the apply checks the "+
			count(len(rechecked), "resource")+" after those again")
	}
	return notes
}
