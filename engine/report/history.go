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
	// Report leaves out the unchanged resources.
	Report *Document `json:"report"`
}

// Only is the run with just the resource that has an id, or its members. An empty id leaves it whole.
func (r *Run) Only(id string) *Run {
	if id == "" {
		return r
	}
	run, doc := *r, *r.Report
	doc.Resources = slices.DeleteFunc(slices.Clone(doc.Resources), func(r Resource) bool {
		rest, ok := strings.CutPrefix(r.ID, id)
		return !ok || rest != "" && rest[0] != '[' && rest[0] != '/'
	})
	run.Report = &doc
	return &run
}

// History lists runs, newest first: in a line each, or with the changes of one resource.
func History(w io.Writer, runs []*Run, resource string, asJSON bool) error {
	notices := repairedAgain(runs)
	if asJSON {
		return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), struct {
			Runs    []*Run   `json:"runs"`
			Notices []string `json:"notices"`
		}{runs, notices}, json.Deterministic(true))
	}
	p := printer{Writer: bufio.NewWriter(w), margin: indent}
	for _, run := range runs {
		d := run.Report
		repeats := only(run.Repeats > 0, fmt.Sprintf(" (%d times)", run.Repeats+1))
		headline := cmp.Or(only(d.Interrupted && len(d.Resources) == 0, "killed, or still going"), d.Headline())
		state := d.Name
		if d.Bundle != nil {
			state += fmt.Sprintf(" at %.19s", d.Bundle.Digest) + only(d.Bundle.Stale, " (stale)")
		}
		p.line(fmt.Sprintf("%4d  %s  %-5s  %s: %s%s", d.Run, run.Time.Local().Format(time.DateTime), Printable(d.Mode), Printable(state), headline, repeats))
		for i := 0; resource != "" && i < len(d.Resources); i++ {
			p.resource(d.Resources[i])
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

// repairedAgain points out each resource that was brought to the same values on run after run.
func repairedAgain(runs []*Run) []string {
	const suspicious = 3
	type streak struct {
		target        string
		length, after int
	}
	streaks, seen := map[[2]string]*streak{}, map[string]int{}
	for _, run := range runs {
		state := run.Report.Name
		seen[state]++
		for _, r := range run.Report.Resources {
			if r.Status != Changed || r.Action == "run" {
				continue
			}
			target := ""
			for _, c := range r.Changes {
				if target += c.Path; c.To != nil {
					target += *c.To
				}
			}
			if s := streaks[[2]string{state, r.ID}]; s == nil {
				streaks[[2]string{state, r.ID}] = &streak{target, 1, seen[state]}
			} else if s.target == target && s.after == seen[state]-1 {
				s.length, s.after = s.length+1, seen[state]
			}
		}
	}
	var notices []string
	for _, key := range slices.SortedFunc(maps.Keys(streaks), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		if n := streaks[key].length; n >= suspicious {
			notices = append(notices, fmt.Sprintf("%s was repaired in %d runs in a row: something else keeps changing it back", key[1], n))
		}
	}
	return notices
}
