package schema

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// completeLiterals evaluates, on every core, the specs that refer to nothing and so share nothing.
func (l *loader) completeLiterals() {
	const leastChunk = 100
	var group sync.WaitGroup
	all := l.doc.Resources
	for chunk := range slices.Chunk(all, len(all)/runtime.GOMAXPROCS(0)+leastChunk) {
		group.Go(func() {
			for _, r := range chunk {
				l.completeLiteral(r)
			}
		})
	}
	group.Wait()
}

// completeLiteral leaves a resource that has faults to be evaluated again, so that they are reported in order.
func (l *loader) completeLiteral(r *Resource) {
	if r.isEvaluated() && r.when == nil {
		r.Values = l.doc.evaluated(r.spec.Value)
		r.literal = true
		return
	}
	if !r.sharesNothing() || l.doc.evaluator.Spend(0) != nil {
		return
	}
	e := l.evaluation(r.at)
	r.Values = l.doc.values(e, r)
	r.literal = e.Faults == nil
}

// settleLiterals hands back to the files the specs that are the same in every load.
func (l *loader) settleLiterals() {
	if l.options.Cache == nil && l.options.Store == nil {
		return
	}
	specs := map[*yaml.Node]source.Spec{}
	for _, r := range l.doc.Resources {
		plugin, _, _ := strings.Cut(r.Kind, ".")
		isBuiltIn := l.doc.Plugins[plugin] == nil
		if r.literal && isBuiltIn && !r.mayVary && !r.isEvaluated() {
			specs[r.spec.Value] = source.Spec{JSON: r.Spec, Inputs: r.Inputs}
		}
	}
	l.files.Settle(specs)
}

// isEvaluated reports whether an earlier load has worked out the resource's spec.
func (r *Resource) isEvaluated() bool {
	return r.schema != nil && r.spec.Value.Kind == source.Evaluated
}

// evaluated gives the values of such a spec.
func (d *Document) evaluated(n *yaml.Node) Values {
	spec := source.SpecOf(n)
	_ = d.evaluator.Spend(len(spec.JSON)) // the loader stops before the next resource
	return Values{Spec: spec.JSON, Inputs: spec.Inputs}
}

// sharesNothing reports whether a spec can be evaluated with no variable, connection or template.
func (r *Resource) sharesNothing() bool {
	if r.schema == nil || r.when != nil || r.schema.Connection != "" {
		return false
	}
	templateField := r.schema.Fields.WithFormat(shape.Template)
	mayRender := templateField != "" && spells(r.spec.Value, templateField)
	return !mayRender && source.IsLiteral(r.spec.Value)
}

// spells reports whether a word is written anywhere in a node.
func spells(n *yaml.Node, word string) bool {
	n = source.Deref(n)
	return n.Value == word || slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return spells(child, word) })
}

// complete evaluates a resource's settings and fields, as far as that is possible without a run.
func (l *loader) complete(r *Resource) {
	if r.Crossing != nil {
		return
	}
	if r.literal && len(r.entries) == 1 { // it has no settings
		r.entries = nil
		r.spec = source.Pair{}
		return
	}
	e := l.evaluation(r.at)
	for _, p := range r.entries {
		l.report(l.readSetting(e, r, p))
	}
	if r.schema != nil && !r.literal {
		r.Values = l.doc.values(e, r)
	}
	r.Late = e.Used.Late
	r.Broken = l.report(e.Faults...) || r.schema == nil
	r.entries = nil
	if !r.Late {
		r.spec = source.Pair{}
	}
	for _, read := range e.Reads {
		from := l.doc.Resources[read.Resource]
		from.Wanted = lists.AppendNew(from.Wanted, read.Output)
		r.Edges = append(r.Edges, Edge{After: from, Relation: UsesOutput, file: read.File, node: read.Node})
	}
}
