package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

var settingKeys = []string{
	"requires", "before", "watch", "notify", "when", "for_each", "key", "tags", "timeout", "retry", "sensitive", "protect",
}

// IsSetting reports whether a key of a resource is one that all kinds have. Any other is its kind.
func IsSetting(key string) bool { return slices.Contains(settingKeys, key) }

// declareResource registers a resource's members under their ids. Their fields wait until every id is known.
func (l *loader) declareResource(entry source.Pair, at *eval.Frame) {
	ownID, err := l.id(entry.Key, at)
	if l.report(err) {
		return
	}
	entries, errs := at.File.Pairs(entry.Value, ownID)
	l.report(errs...)
	prototype := Resource{ID: scopeOf(at).prefix + ownID}
	prototype.at = at
	prototype.entries = entries
	prototype.id = source.MarkOf(entry.Key)
	hasForEach := entries.Has("for_each")
	all := l.register(prototype.ID, at.File, prototype.id, hasForEach)
	if all == nil {
		return
	}
	isMapping := errs == nil || entries != nil
	if isMapping {
		l.findKind(&prototype)
	}
	members := l.members(entries, at)
	l.count.resources += len(members)
	if l.count.resources > source.MaxResources {
		l.halt(at.File.Place(entry.Key, source.ErrTooManyResources))
	}
	if l.halted {
		return
	}
	isForeign := scopeOf(at).isForeign()
	switch {
	case isForeign:
		all.machines = []string{scopeOf(at).Machine}
		all.outputs = outputSet{new(prototype)}.Keys()
		if len(members) == 0 {
			l.doc.spread.foreign = append(l.doc.spread.foreign, new(prototype))
		}
	case len(members) == 0:
		l.doc.idle = append(l.doc.idle, &Resource{ID: prototype.ID, declaration: declaration{at: at, entries: entries}})
	}
	if hasForEach {
		all.byKey = make(map[string]*Resource, len(members))
	}
	for _, m := range members {
		l.declareMember(prototype, m, all)
	}
}

// declareMember adds one member of what the target names, unless its `when` leaves it out.
func (l *loader) declareMember(r Resource, m member, all *target) {
	r.at = m.at
	own := all
	if m.keyed {
		r.ID += "[" + m.key + "]"
		own = l.register(r.ID, r.at.File, r.id, false)
	}
	if own == nil {
		return
	}
	if scopeOf(r.at).isForeign() {
		l.declareForeign(&r, m, own, all)
		return
	}
	if !l.judgeWhen(&r) {
		l.doc.idle = append(l.doc.idle, &r)
		return
	}
	r.Index = len(l.doc.Resources)
	l.doc.Resources = append(l.doc.Resources, &r)
	own.members = append(own.members, &r)
	if m.keyed {
		all.members = append(all.members, &r)
		all.keys = append(all.keys, m.key)
		all.byKey[m.key] = &r
	}
	for _, include := range scopeOf(r.at).includes {
		include.members = append(include.members, &r)
	}
}

var errBadID = errors.New("an id must be text on one line, and not empty")

// id evaluates the id of a resource or the `as` of an include.
func (l *loader) id(n *yaml.Node, at *eval.Frame) (string, error) {
	id := n.Value
	var err error
	if source.NeedsScan(id) {
		id, err = l.evaluation(at).Key(n)
	}
	if err != nil {
		return "", err
	}
	if id == "" || strings.ContainsFunc(id, unicode.IsControl) {
		return "", at.File.Place(n, errBadID)
	}
	return id, nil
}

// findKind picks out the one key of a resource that is a kind.
func (l *loader) findKind(r *Resource) {
	kinds := l.options.Catalog.Kinds
	f := r.at.File
	var unknown []*yaml.Node
	for _, p := range r.entries {
		key := p.Key.Value
		switch {
		case IsSetting(key):
		case kinds[key] == nil && !l.loadPlugin(key):
			return
		case kinds[key] == nil:
			unknown = append(unknown, p.Key)
		case r.Kind != "":
			l.report(f.Problem(p.Key, "%s: a resource has one kind, and this has %s and %s", r.ID, r.Kind, key))
		default:
			l.setKind(r, p)
		}
	}
	if unknown == nil && r.Kind == "" {
		l.report(f.Problem(r.id.Node(), "%s: a resource needs a kind, such as file or command; `trueup explain` lists them", r.ID))
	}
	for _, key := range unknown {
		l.report(f.Problem(key, "%s: %s", r.ID, l.wordUnknownKey(r, key.Value)))
	}
}

func (l *loader) setKind(r *Resource, spec source.Pair) {
	r.Kind = spec.Key.Value
	r.spec = spec
	r.specKey = source.MarkOf(spec.Key)
	var err error
	r.schema, err = l.doc.KindSchema(r.Kind, l.options.Catalog)
	l.report(err)
}

// wordUnknownKey says what a key of a resource that is neither a setting nor a kind may have been meant as.
func (l *loader) wordUnknownKey(r *Resource, key string) string {
	if r.Fields().Get(key) != nil {
		return fmt.Sprintf("%q is a field of %s; indent it under that", key, r.Kind)
	}
	if r.schema != nil {
		return source.UnknownKey(key, settingKeys)
	}
	catalog := l.options.Catalog
	hint := source.DidYouMean(key, append(lists.SortedKeys(catalog.Kinds), settingKeys...))
	if ours, ok := catalog.Aliases[key]; ok {
		hint = source.Suggest(ours)
	}
	return fmt.Sprintf("unknown kind %q%s; `trueup explain` lists the kinds", key, hint)
}

// judgeWhen applies `when`, or keeps it for the run if it needs a secret or an output.
func (l *loader) judgeWhen(r *Resource) bool {
	when := r.entries.Get("when")
	if when == nil {
		return true
	}
	holds, err := l.evaluation(r.at).Condition(when)
	if errors.Is(err, value.ErrUnknown) {
		r.when = when
		return true
	}
	l.report(err)
	return holds
}
