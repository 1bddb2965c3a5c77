package schema

import (
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
)

// envelopeKeys are those of an include that hold for each of its resources.
var envelopeKeys = []string{"tags", string(Requires), string(Before)}

// envelope is those settings of one use of an include, and the resources that it has brought.
type envelope struct {
	at       *eval.Frame
	settings source.Pairs
	members  []*Resource
	// foreign are those of other machines, in a whole state.
	foreign []*Resource
}

// enclosed gives the envelopes of what an include brings: those around it, and its own if it needs one.
func (l *loader) enclosed(outer []*envelope, settings source.Pairs, at *eval.Frame) []*envelope {
	if !slices.ContainsFunc(envelopeKeys, settings.Has) {
		return outer
	}
	own := &envelope{at: at, settings: settings}
	l.allEnvelopes = append(l.allEnvelopes, own)
	return append(slices.Clip(outer), own)
}

// applyEnvelope gives the members their tags and their order. Ids are looked up from where the include is written.
func (l *loader) applyEnvelope(env *envelope) {
	if env.members == nil {
		return
	}
	e := l.evaluation(env.at)
	var tags []string
	if env.settings.Has("tags") {
		var err error
		tags, err = e.EarlyTexts(env.settings.Get("tags"), "tags")
		l.report(err)
	}
	for _, r := range env.members {
		for _, tag := range tags {
			r.Tags = lists.AppendNew(r.Tags, tag)
		}
		for _, relation := range []Relation{Requires, Before} {
			if env.settings.Has(string(relation)) {
				l.link(e, r, env.settings.Find(string(relation)))
			}
		}
	}
}
