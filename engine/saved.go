package engine

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

const savedVersion = 1

// Saved is a plan that an apply can be held to. It is made from the redacted
// report, so it holds no secret, and nothing to test a guess of one against.
type Saved struct {
	Format  int     `json:"trueup_plan"`
	Request Request `json:"request"`
	// Partial is set if the plan could not run guards or read secrets.
	Partial bool            `json:"partial,omitzero"`
	Entries []SavedResource `json:"resources"`
	// Variant tells apart the plans of one machine that differ only in their private fingerprints.
	Variant int `json:"variant,omitzero"`
}

// Request is what a command line asked to be planned.
type Request struct {
	Paths    []string `json:"paths"`
	Name     string   `json:"name,omitempty"`
	VarFiles []string `json:"var_files,omitempty"`
	// Vars are NAME=VALUE. Withheld names those whose value might be a secret, and must be given again.
	Vars      []string  `json:"vars,omitempty"`
	Withheld  []string  `json:"withheld,omitempty"`
	Selection Selection `json:"selection"`
	Prune     bool      `json:"prune,omitzero"`
}

// SavedResource is a resource that has work, or may turn out to.
type SavedResource struct {
	ID          string          `json:"id"`
	What        string          `json:"what"`
	Action      string          `json:"action"`
	Provisional bool            `json:"provisional,omitzero"`
	Changes     []report.Change `json:"changes,omitempty"`
	Removes     []string        `json:"removes,omitempty"`
	fingerprints
	// private stays out of the file. It is nil where it is not known.
	private *fingerprints
}

// open reports whether the saved plan could not tell all that the resource would do.
func (e *SavedResource) open() bool {
	return e.Action == string(modules.Deferred) || e.shows(modules.KnownAfterApply)
}

// showsLess reports whether the declaration could change without a sign of it in the entry's changes.
func (e *SavedResource) showsLess() bool {
	return e.open() || e.Provisional || e.shows(report.Hidden) || e.Action == string(modules.Run)
}

// isVeiled reports whether the entry hides something, which a plan that may read secrets might show.
func (e *SavedResource) isVeiled() bool {
	return e.shows(report.Hidden) || strings.Contains(e.What, report.Hidden)
}

func (e *SavedResource) shows(marker string) bool {
	return slices.ContainsFunc(e.Changes, func(c report.Change) bool {
		return c.From != nil && strings.Contains(*c.From, marker) || c.To != nil && strings.Contains(*c.To, marker)
	})
}

// portable spells the state's own folder as ".", so that another checkout gives the same plan.
func (g *Graph) portable(text string) string {
	if g.doc.Dir == "/" {
		return text
	}
	if rest, ok := strings.CutSuffix(text, g.doc.Dir); ok {
		text = rest + "."
	}
	return strings.ReplaceAll(text, g.doc.Dir+"/", "./")
}

// Save makes the saved form of the plan that this graph has just given.
func (g *Graph) Save(ctx context.Context, plan *report.Document, request Request, partial bool) *Saved {
	s := &Saved{Format: savedVersion, Request: request, Partial: partial}
	var packer pack.Packer
	byID := map[string][]*node{}
	for _, n := range g.sequence {
		byID[n.shownID] = append(byID[n.shownID], n)
	}
	for _, r := range plan.Resources {
		// Ids that are scrubbed may look alike. They are in the order of the sequence.
		n := byID[r.ID][0]
		byID[r.ID] = byID[r.ID][1:]
		if r.Status != report.Pending && !r.Provisional {
			continue
		}
		public, private := g.fingerprint(ctx, &packer, n)
		e := SavedResource{ID: n.label(), What: g.portable(r.What()), Action: r.Action, Provisional: r.Provisional, fingerprints: public, private: &private}
		for _, c := range r.Changes {
			c.Path, c.Diff = g.portable(c.Path), g.portable(c.Diff)
			for _, value := range []**string{&c.From, &c.To} {
				if *value != nil {
					*value = new(g.portable(**value))
				}
			}
			e.Changes = append(e.Changes, c)
		}
		for _, key := range r.Removes {
			e.Removes = append(e.Removes, g.portable(key))
		}
		s.Entries = append(s.Entries, e)
	}
	s.withhold(g)
	return s
}

// withhold takes out each --var whose value the plan does not show anyway, if it may have gone somewhere hidden.
func (s *Saved) withhold(g *Graph) {
	shown := string(modules.JSON(s.Entries))
	s.Request.Vars = slices.DeleteFunc(slices.Clone(s.Request.Vars), func(flag string) bool {
		name, value, _ := strings.Cut(flag, "=")
		spelled := strings.Trim(string(modules.JSON(value)), `"`)
		hidden := !strings.Contains(shown, spelled) && slices.ContainsFunc(g.nodes, func(n *node) bool {
			return n.hidden || len(n.Connections) > 0 || strings.Contains(string(n.values.Spec), spelled)
		})
		if hidden {
			s.Request.Withheld = append(s.Request.Withheld, name)
		}
		return hidden
	})
}

// Encode gives the plan's file.
func (s *Saved) Encode() []byte {
	data := modules.JSON(s)
	_ = data.Indent(jsontext.WithIndent("  ")) // it is valid
	return append(data, '\n')
}

// DecodeSaved reads a plan's file.
func DecodeSaved(data []byte) (*Saved, error) {
	var s Saved
	switch err := json.Unmarshal(data, &s); {
	case s.Format > savedVersion:
		return nil, fmt.Errorf("it has format %d, from a newer trueup", s.Format)
	case err != nil || s.Format == 0:
		return nil, errors.New("it is not a saved plan, or is damaged; `trueup plan --out FILE` makes one")
	}
	return &s, nil
}

func (s *Saved) byID() map[string]*SavedResource {
	entries := map[string]*SavedResource{}
	for i := range s.Entries {
		entries[s.Entries[i].ID] = &s.Entries[i]
	}
	return entries
}

// Differences says how a plan made now departs from the saved one.
func (s *Saved) Differences(now *Saved) []string {
	var all []string
	before, after := s.byID(), now.byID()
	for _, e := range now.Entries {
		if was := before[e.ID]; was == nil && e.Action != string(modules.None) {
			all = append(all, fmt.Sprintf("%s: the saved plan leaves it alone, and now its action is %s%s", e.ID, e.Action, e.differingFrom(&SavedResource{})))
		} else if was != nil {
			if difference := was.difference(&e, s.Partial); difference != "" {
				all = append(all, e.ID+": "+difference)
			}
		}
	}
	for _, was := range s.Entries {
		if after[was.ID] == nil && !was.open() && was.Action != string(modules.None) && (!was.Provisional || !s.Partial) {
			all = append(all, fmt.Sprintf("%s: the saved plan's action is %s, and now there is nothing to do", was.ID, was.Action))
		}
	}
	return all
}

func (e *SavedResource) difference(now *SavedResource, partial bool) string {
	resolves := e.open() || partial && (e.Provisional || e.isVeiled())
	before, after := e.comparable(now)
	switch {
	case before.Sources != after.Sources:
		return "a source has changed since the plan was saved"
	case before.Spec != after.Spec && e.showsLess():
		return "its declaration or a variable has changed since the plan was saved" + now.differingFrom(e)
	case resolves:
		return e.unlisted(now.Action, now.Removes)
	case e.Action != now.Action:
		return fmt.Sprintf("the saved plan's action is %s, and now it is %s%s", e.Action, now.Action, now.differingFrom(e))
	case e.What != now.What:
		return fmt.Sprintf("it was %s, and now it is %s", e.What, now.What)
	case string(modules.JSON(e.Changes)) != string(modules.JSON(now.Changes)):
		return "its changes differ" + now.differingFrom(e)
	}
	return ""
}

// differingFrom shows the changes that only one of two entries has.
func (e *SavedResource) differingFrom(saved *SavedResource) string {
	text := ""
	for i, side := range []*SavedResource{saved, e} {
		other := map[string]bool{}
		for _, c := range []*SavedResource{e, saved}[i].Changes {
			other[string(modules.JSON(c))] = true
		}
		own := slices.DeleteFunc(slices.Clone(side.Changes), func(c report.Change) bool { return other[string(modules.JSON(c))] })
		if len(own) > 0 {
			details := report.Details(report.Resource{Changes: own}, false)
			text += "\n  " + []string{"saved:", "now:"}[i] + strings.ReplaceAll("\n"+strings.TrimSuffix(details, "\n"), "\n", "\n    ")
		}
	}
	return text
}

// unlisted words a deletion or a replacement that the saved plan did not list.
func (e *SavedResource) unlisted(action string, removes []string) string {
	if action != e.Action && (action == string(modules.Delete) || action == string(modules.Replace)) {
		return fmt.Sprintf("it turns out to be a %s, which the saved plan does not list; plan again", action)
	}
	listed := map[string]bool{}
	for _, key := range e.Removes {
		listed[key] = true
	}
	for _, key := range removes {
		if !listed[key] {
			return fmt.Sprintf("it turns out to remove %s, which the saved plan does not list; plan again", nameOf(key))
		}
	}
	return ""
}
