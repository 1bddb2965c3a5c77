package report

import (
	"bufio"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// Run is an apply that changed something or failed, as the history keeps it.
type Run struct {
	Format int       `json:"trueup_run"`
	Time   time.Time `json:"time"`
	// Repeats counts the earlier runs that failed in just the same way, and that this one stands for.
	Repeats int `json:"repeats,omitzero"`
	// Backup is the checksum of the lists in the run's backup, as they were when it ended.
	Backup string `json:"backup,omitempty"`
	// Folders held the state's files. An undo needs them to tell what is private as the run did.
	Folders []string `json:"folders,omitempty"`
	// Report leaves out the unchanged resources.
	Report *Document `json:"report"`
}

// Only is the run with just the resource that has an id, or its members. An empty id leaves it whole.
func (r *Run) Only(id string) *Run {
	if id == "" {
		return r
	}
	run := *r
	doc := *r.Report
	doc.Resources = slices.DeleteFunc(slices.Clone(doc.Resources), func(r Resource) bool { return !r.belongsTo(id) })
	run.Report = &doc
	return &run
}

// belongsTo reports whether a resource has an id, or is a member of the resource or the include that has it.
func (r Resource) belongsTo(id string) bool {
	return r.ID == id || strings.HasPrefix(r.ID, id+"[") || strings.HasPrefix(r.ID, id+"/")
}

// line sums a run up, for a listing.
func (r *Run) line() string {
	d := r.Report
	state := d.Name
	if d.Bundle != nil {
		state += fmt.Sprintf(" at %.19s", d.Bundle.Digest) + only(d.Bundle.Stale, " (stale)")
	}
	headline := d.Headline()
	if d.Interrupted && len(d.Resources) == 0 {
		headline = "killed, or still going"
	}
	if r.Repeats > 0 {
		headline += fmt.Sprintf(" (%d times)", r.Repeats+1)
	}
	id := fmt.Sprintf("%4d", d.Run)
	switch {
	case d.Hosts != nil && d.Rollout != "":
		id = d.Rollout
	case d.Hosts != nil:
		id = fmt.Sprintf("%s, run %d", d.Hosts[0].Name, d.Hosts[0].Run)
	case d.Rollout != "":
		headline += "; rollout " + d.Rollout
	}
	return fmt.Sprintf("%s  %s  %-5s  %s: %s", Printable(id), r.Time.Local().Format(time.DateTime), Printable(d.Mode), Printable(state), Printable(headline))
}

// History lists runs, newest first: in a line each, or with the changes of one resource.
func History(w io.Writer, runs []*Run, resource string, asJSON bool) error {
	notices := repairedAgain(runs)
	if asJSON {
		listing := struct {
			Runs    []*Run   `json:"runs"`
			Notices []string `json:"notices"`
		}{runs, notices}
		return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), listing, json.Deterministic(true))
	}
	p := printer{Writer: bufio.NewWriter(w), margin: indent}
	for _, run := range runs {
		p.line(run.line())
		if resource == "" {
			continue
		}
		for _, v := range byResource(run.Report.Resources) {
			p.resource(v)
		}
	}
	if len(runs) == 0 {
		p.line("No run has changed anything or failed", only(resource != "", " in "+Printable(resource)), ".")
	}
	for _, notice := range notices {
		p.line("note: ", Printable(notice))
	}
	return p.Flush()
}

// resourceKey names a resource of one state.
type resourceKey struct{ state, id string }

func (k resourceKey) compare(other resourceKey) int {
	return cmp.Or(cmp.Compare(k.state, other.state), cmp.Compare(k.id, other.id))
}

// streak is the newest runs of a state that have each brought one resource to the same values.
type streak struct {
	target string
	length int
	// oldest is the position, among the state's runs, of the oldest one so far.
	oldest int
}

// repairedAgain points out each resource that was brought to the same values on run after run. The runs are newest first.
func repairedAgain(runs []*Run) []string {
	const suspicious = 3
	streaks := map[resourceKey]*streak{}
	positions := map[string]int{}
	for _, run := range runs {
		state := run.Report.Name
		positions[state]++
		position := positions[state]
		for _, r := range run.Report.Resources {
			if r.Status != Changed || r.Action == "run" {
				continue
			}
			key := resourceKey{state: state, id: r.ID}
			s := streaks[key]
			switch {
			case s == nil:
				streaks[key] = &streak{target: r.target(), length: 1, oldest: position}
			case s.oldest == position-1 && s.target == r.target():
				s.length++
				s.oldest = position
			}
		}
	}
	var notices []string
	for _, key := range slices.SortedFunc(maps.Keys(streaks), resourceKey.compare) {
		length := streaks[key].length
		if length >= suspicious {
			notices = append(notices, fmt.Sprintf("%s was repaired in %d runs in a row: something else keeps changing it back", key.id, length))
		}
	}
	return notices
}

// target is the same for two changes of a resource that end at the same values.
func (r Resource) target() string {
	var target strings.Builder
	for _, c := range r.Changes {
		target.WriteString(c.Path)
		if c.To != nil {
			target.WriteString(*c.To)
		}
	}
	return target.String()
}
