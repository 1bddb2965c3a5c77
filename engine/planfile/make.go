package planfile

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
)

// Outcome is what a dry run has made of a node.
type Outcome struct {
	Node *graph.Node
	// Label is its id, unscrubbed.
	Label string
	// Spec is as far as the run could evaluate it.
	Spec jsontext.Value
	// Reported is nil if the report leaves it out. Hidden is set if that hides any of its values.
	Reported *report.Resource
	Hidden   bool
}

// New makes the saved form of a dry run of a graph, whose outcomes are in sequence.
func New(ctx context.Context, g *graph.Graph, outcomes []Outcome, request Request) *Plan {
	p := &Plan{Format: version, Request: request.portable()}
	var packer pack.Packer
	for _, outcome := range outcomes {
		r := outcome.Reported
		mayHaveWork := r != nil && (r.Status == report.Pending || r.Provisional || r.Recheck)
		if !mayHaveWork {
			continue
		}
		e := entryOf(outcome, portable{dir: g.Doc.Dir})
		public, private := fingerprint(ctx, g, &packer, outcome.Node)
		e.fingerprints = public
		e.private = &private
		p.Entries = append(p.Entries, e)
	}
	p.withholdVars(outcomes)
	return p
}

func entryOf(outcome Outcome, spell portable) Entry {
	r := outcome.Reported
	e := Entry{
		ID:          outcome.Label,
		What:        spell.text(r.What()),
		Action:      modules.Action(r.Action),
		Provisional: r.Provisional || r.Recheck,
	}
	for _, c := range r.Changes {
		c.Path = spell.text(c.Path)
		c.Diff = spell.text(c.Diff)
		c.From = spell.optional(c.From)
		c.To = spell.optional(c.To)
		e.Changes = append(e.Changes, c)
	}
	for _, key := range r.Removes {
		e.Removes = append(e.Removes, spell.text(key))
	}
	return e
}

// portable spells the state's own folder as ".", so that another checkout gives the same plan.
type portable struct{ dir string }

func (p portable) text(text string) string {
	if p.dir == "/" {
		return text
	}
	if rest, ok := strings.CutSuffix(text, p.dir); ok {
		text = rest + "."
	}
	return strings.ReplaceAll(text, p.dir+"/", "./")
}

func (p portable) optional(text *string) *string {
	if text == nil {
		return nil
	}
	return new(p.text(*text))
}

// withholdVars takes out each --var whose value the plan does not show anyway, if it may have gone somewhere hidden.
func (p *Plan) withholdVars(outcomes []Outcome) {
	shown := string(modules.JSON(p.Entries))
	var kept []string
	for _, flag := range p.Request.Vars {
		name, text, _ := strings.Cut(flag, "=")
		inJSON := asInJSON(text)
		mayHold := func(o Outcome) bool {
			return o.Hidden || len(o.Node.Connections) > 0 || strings.Contains(string(o.Spec), inJSON)
		}
		if !strings.Contains(shown, inJSON) && slices.ContainsFunc(outcomes, mayHold) {
			p.Request.Withheld = append(p.Request.Withheld, name)
		} else {
			kept = append(kept, flag)
		}
	}
	p.Request.Vars = kept
}

// asInJSON is a text as it stands within a JSON string.
func asInJSON(text string) string { return strings.Trim(string(modules.JSON(text)), `"`) }
