package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
)

// member is one instance of a resource or an include.
type member struct {
	at    *frame
	key   string
	keyed bool // it comes from a for_each
}

// members expands a for_each. Without one there is a single member.
func (l *loader) members(settings []pair, at *frame) []member {
	forEach, keyNode := find(settings, "for_each").value, find(settings, "key").value
	if forEach == nil {
		if keyNode != nil {
			l.report(at.file.problem(keyNode, "`key` names the members of a for_each, and there is none"))
		}
		return []member{{at: at}}
	}
	e := l.evaluation(at)
	v, err := e.early(forEach, "for_each", true)
	var eaches []plainMap
	if err == nil {
		eaches, err = eachesOf(v)
	}
	if err == nil && len(eaches) > maxResources {
		err = errTooManyResources
	}
	if err != nil {
		l.halt(at.file.place(forEach, err))
		return nil
	}
	members := make([]member, 0, len(eaches))
	seen := make(map[string]bool, len(eaches))
	probed := e.probeEaches(forEach, len(eaches))
	for i, each := range eaches {
		own := traced{collection: each, used: e.usage}
		if probed != nil {
			own.probed = probed[i]
		}
		m := member{at: &frame{file: at.file, scope: at.scope, each: own}, keyed: true}
		m.key, err = l.memberKey(m.at, each, keyNode)
		if err == nil && seen[m.key] {
			err = fmt.Errorf("for_each gives the key %q twice", m.key)
		}
		if err != nil {
			l.report(at.file.place(forEach, err))
			continue
		}
		seen[m.key] = true
		members = append(members, m)
	}
	return members
}

// probeEaches gives the members as a probe sees them, if an empty value went into them and they are as many.
func (e *evaluation) probeEaches(n *yaml.Node, count int) []plainMap {
	if !e.empty {
		return nil
	}
	v := e.probe(n, true)
	list, isList := v.([]any)
	if isList {
		v = slices.DeleteFunc(slices.Clone(list), func(item any) bool { return item == placeholder })
	}
	eaches, err := eachesOf(v)
	if err != nil || len(eaches) != count {
		return nil
	}
	return eaches
}

// eachesOf gives the `each` of every member. A mapping's values stay lazy, so they may hold secrets.
func eachesOf(v any) ([]plainMap, error) {
	var eaches []plainMap
	if c, ok := asCollection(v); ok {
		for _, key := range c.keys() {
			eaches = append(eaches, plainMap{"key": key, "value": &variable{name: "each.value", sources: []source{{parent: c, key: key}}}})
		}
		return eaches, nil
	}
	list, ok := v.([]any)
	if !ok {
		return nil, fmt.Errorf("for_each takes a list or a mapping, not %s", describe(v))
	}
	for _, item := range list[:min(len(list), maxResources+1)] {
		eaches = append(eaches, plainMap{"key": native(item), "value": native(item)})
	}
	return eaches, nil
}

func (l *loader) memberKey(at *frame, each plainMap, keyNode *yaml.Node) (key string, err error) {
	if keyNode != nil {
		key, err = l.evaluation(at).earlyText(keyNode, "a key")
		each["key"] = key
	} else if key, err = text(each["key"]); err != nil {
		err = errors.New("these items cannot name their members; add a key, as in `key: ${{ each.value.name }}`")
	}
	if err == nil && strings.ContainsFunc(key, unicode.IsControl) {
		err = fmt.Errorf("the key %q holds a control character", key)
	}
	return key, err
}
