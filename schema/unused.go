package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
)

// This file refuses the variables from outside a file that have no effect, and were clearly meant to have one.

func (l *loader) checkOverrides() {
	// With several machines, no one load sees all that uses a variable of the files above theirs.
	isWhole := l.doc.Part == nil && !l.doc.IsSpread()
	if isWhole {
		l.checkUnused(l.root.vars.Own, func(d eval.Definition) bool {
			return d.At == nil || d.At.File.Role == source.VarFile
		})
	}
	l.checkPrivateDefaults(isWhole)
	for _, s := range l.includeScopes {
		if s.passed != nil && (isWhole || s.Machine != Controller) {
			l.checkUnused(s.vars.Own, func(d eval.Definition) bool { return !s.wrote(d) })
		}
	}
}

// wrote reports whether a definition is in one of the scope's own files.
func (s *scope) wrote(d eval.Definition) bool { return d.At != nil && scopeOf(d.At) == s }

// checkUnused refuses an override that nothing declares or uses, at any depth, if it was clearly meant to replace a default.
func (l *loader) checkUnused(m *eval.VarMap, isOverride func(eval.Definition) bool) {
	overridden := func(key string) bool { return slices.ContainsFunc(m.Variable(key).Definitions, isOverride) }
	defaults := slices.DeleteFunc(slices.Clone(m.Keys()), overridden)
	for _, key := range m.Keys() {
		v := m.Variable(key)
		inner := v.Merged()
		if inner != nil {
			l.checkUnused(inner, isOverride)
		}
		first := v.Definitions[0]
		undeclared := first.Node != nil && isOverride(first)
		if v.Used || !undeclared {
			continue
		}
		hint := meantAs(key, m, defaults)
		if hint == "" {
			continue
		}
		if !l.doc.evaluator.MayHint() {
			return
		}
		name := strings.TrimPrefix(v.Name, "vars.")
		l.report(first.At.File.Problem(first.Node, "nothing declares or uses the variable %q%s", name, hint))
	}
}

// checkPrivateDefaults refuses a variable from outside that only a reusable include has one of, with its own default.
func (l *loader) checkPrivateDefaults(isWhole bool) {
	outside := map[*source.File]bool{}
	for _, layer := range l.overrides {
		outside[layer.At.File] = true
	}
	refused := map[string]bool{}
	for _, s := range l.includeScopes {
		for _, name := range s.vars.Own.Keys() {
			given := s.hostVariable(name)
			isHosts := given != nil
			if isWhole && !isHosts {
				given = l.root.vars.Own.Variable(name)
			}
			own := s.vars.Own.Variable(name)
			if given == nil || given.Used || !own.Used || refused[name] {
				continue
			}
			first := given.Definitions[0]
			onlyFromOutside := first.At != nil && (isHosts || outside[first.At.File])
			top := own.Top()
			if onlyFromOutside && s.wrote(top) {
				refused[name] = true
				l.report(top.At.File.Problem(top.Node, "this default is the include's own, so the %q that %s sets would not reach it; "+
					"pass it in with `vars: {%[1]s: \"${{ vars.%[1]s }}\"}` on the include", name, first.At.File.Name))
			}
		}
	}
}

// meantAs words what an unused variable was probably meant to be.
func meantAs(key string, m *eval.VarMap, defaults []string) string {
	outer, inner, dotted := strings.Cut(key, ".")
	if dotted && m.Variable(outer) != nil {
		return fmt.Sprintf("; to set a part of %s, nest it, as in `%[1]s: {%s: …}`", outer, inner)
	}
	if key == "vars" {
		return "; a var-file has all of its variables under `vars:`, or none"
	}
	separator := strings.IndexAny(key, ":=")
	if separator > 0 && m.Variable(key[:separator]) != nil {
		return fmt.Sprintf("; write `%s: %s`, with a colon and a space", key[:separator], key[separator+1:])
	}
	for _, name := range defaults {
		if isSlip(key, name) {
			return source.Suggest(name) + "; if not, give it a default under `vars`"
		}
	}
	return ""
}

var withoutJoiners = strings.NewReplacer("-", "", "_", "")

// isSlip reports whether a name is another in a different spelling, with two letters swapped, or with one too few or too many.
// One that has another letter in some place, or that extends the other, is as likely a variable of its own: lb_host, db_hosts.
func isSlip(key, name string) bool {
	key = withoutJoiners.Replace(strings.ToLower(key))
	name = withoutJoiners.Replace(strings.ToLower(name))
	if endsInDigit(name) || strings.HasPrefix(key, name) {
		return key == name
	}
	same := 0
	for same < min(len(key), len(name)) && key[same] == name[same] {
		same++
	}
	key = key[same:]
	name = name[same:]
	swapped := len(key) > 1 && key[1:2]+key[:1]+key[2:] == name
	oneTooFew := key == name[1:]
	oneTooMany := key != "" && key[1:] == name
	return swapped || (same > 0 && (oneTooFew || oneTooMany))
}

func endsInDigit(name string) bool { return strings.TrimRight(name, "0123456789") != name }
