package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// member is one instance of a resource or an include.
type member struct {
	at *eval.Frame
	// keyed is set if it comes from a for_each.
	keyed bool
	key   string
}

// members expands a for_each. Without one there is a single member.
func (l *loader) members(entries source.Pairs, at *eval.Frame) []member {
	forEach := entries.Get("for_each")
	keyNode := entries.Get("key")
	if forEach == nil {
		if keyNode != nil {
			l.report(at.File.Problem(keyNode, "`key` names the members of a for_each, and there is none"))
		}
		return []member{{at: at}}
	}
	e := l.evaluation(at)
	eaches, isMapping, err := evaluateEaches(e, forEach)
	if err != nil {
		l.halt(at.File.Place(forEach, err))
		return nil
	}
	members := make([]member, 0, len(eaches))
	seen := make(map[string]bool, len(eaches))
	probed := probeEaches(e, forEach, len(eaches))
	for i, each := range eaches {
		traced := eval.Traced{Mapping: each, Used: e.Used, IsEntry: isMapping}
		if probed != nil {
			traced.Probed = probed[i]
		}
		inner := *at
		inner.Each = traced
		key, err := l.memberKey(&inner, each, keyNode)
		if err == nil && seen[key] {
			err = fmt.Errorf("for_each gives the key %q twice", key)
		}
		if err != nil {
			l.report(at.File.Place(forEach, err))
			continue
		}
		seen[key] = true
		members = append(members, member{at: &inner, keyed: true, key: key})
	}
	return members
}

func evaluateEaches(e *eval.Evaluation, forEach *yaml.Node) (eaches []eval.Plain, isMapping bool, err error) {
	v, err := e.Early(forEach, "for_each", eval.Lazy)
	if err != nil {
		return nil, false, err
	}
	_, isMapping = eval.AsMapping(v)
	eaches, err = eachesOf(v)
	return eaches, isMapping, err
}

// probeEaches gives the members as a probe sees them, if an empty value went into them and they are as many.
func probeEaches(e *eval.Evaluation, forEach *yaml.Node, count int) []eval.Plain {
	if !e.Used.Empty {
		return nil
	}
	v := e.Probe(forEach, eval.Lazy)
	if list, ok := v.([]any); ok {
		v = slices.DeleteFunc(slices.Clone(list), func(item any) bool { return item == eval.Placeholder })
	}
	eaches, err := eachesOf(v)
	if err != nil || len(eaches) != count {
		return nil
	}
	return eaches
}

// eachesOf gives the `each` of every member. A mapping's values stay lazy, so they may hold secrets.
func eachesOf(v any) ([]eval.Plain, error) {
	m, isMapping := eval.AsMapping(v)
	list, isList := v.([]any)
	if !isMapping && !isList {
		return nil, fmt.Errorf("for_each takes a list or a mapping, not %s", value.Describe(v))
	}
	count, _ := eval.Length(v) // both have one
	if count > source.MaxResources {
		return nil, source.ErrTooManyResources
	}
	eaches := make([]eval.Plain, 0, count)
	if isMapping {
		for _, key := range m.Keys() {
			eaches = append(eaches, eval.Plain{"key": key, "value": eval.Deferred("each.value", m, key)})
		}
	}
	for _, item := range list {
		item = value.Native(item)
		eaches = append(eaches, eval.Plain{"key": item, "value": item})
	}
	return eaches, nil
}

// memberKey names a member. A `key` that is written also becomes each.key.
func (l *loader) memberKey(at *eval.Frame, each eval.Plain, keyNode *yaml.Node) (string, error) {
	if keyNode != nil {
		written, err := l.evaluation(at).EarlyText(keyNode, "a key")
		if err != nil {
			return "", err
		}
		each["key"] = written
	}
	key, err := value.Text(each["key"])
	if err != nil {
		return "", errors.New("these items cannot name their members; add a key, as in `key: ${{ each.value.name }}`")
	}
	if strings.ContainsFunc(key, unicode.IsControl) {
		return "", fmt.Errorf("the key %q holds a control character", key)
	}
	return key, nil
}
