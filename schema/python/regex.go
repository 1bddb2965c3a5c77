package python

import (
	"iter"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Regex is a compiled regular expression of Python's.
type Regex struct{ compiled *regexp2.Regexp }

// RegexFlags are those of re.compile. Anchored has it match only at the start, as re.match does.
type RegexFlags struct{ IgnoreCase, Multiline, Anchored bool }

type regexKey struct {
	text  string
	flags RegexFlags
}

// compiledRegexes holds a Regex for each regexKey, since a loop uses the same one over and over.
var compiledRegexes sync.Map

// matchLimit bounds one search. Unlike Go's own, these expressions can backtrack.
const matchLimit = 5 * time.Second

// Compile is re.compile.
func Compile(text string, flags RegexFlags) Regex {
	key := regexKey{text: text, flags: flags}
	if known, ok := compiledRegexes.Load(key); ok {
		return known.(Regex)
	}
	options := regexp2.None
	if flags.IgnoreCase {
		options |= regexp2.IgnoreCase
	}
	if flags.Multiline {
		options |= regexp2.Multiline
	}
	translated := translate(text)
	if flags.Anchored {
		translated = `\A(?:` + translated + `)`
	}
	compiled := Must(regexp2.Compile(translated, options, regexp2.OptionMaintainCaptureOrder()))
	compiled.MatchTimeout = matchLimit
	compiledRegexes.Store(key, Regex{compiled})
	return Regex{compiled}
}

// dialect matches an escape, a class of characters, and what else the library spells otherwise than Python.
var dialect = pattern(`(?s)\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?P<|\(\?P=\w+\)|\{,\d+\}`)

var inClass = pattern(`(?s)\\.|\[`)

func translate(text string) string {
	respell := strings.NewReplacer(`\Z`, `\z`, `\_`, `_`, `\<`, `<`, `\'`, `'`, `[`, `\[`, `\[`, `\[`, `(?P<`, `(?<`, `{,`, `{0,`).Replace
	return dialect().ReplaceAllStringFunc(text, func(part string) string {
		if name, isReference := strings.CutPrefix(part, "(?P="); isReference {
			return `\k<` + strings.TrimSuffix(name, ")") + ">"
		}
		if part[0] == '[' {
			return "[" + inClass().ReplaceAllStringFunc(part[1:], respell)
		}
		return respell(part)
	})
}

// Match is one place at which a Regex matches.
type Match struct{ found *regexp2.Match }

// Matches yields those in a text, from the left.
func (r Regex) Matches(text string) iter.Seq[Match] {
	return func(yield func(Match) bool) {
		m, err := r.compiled.FindStringMatch(text)
		for m != nil && yield(Match{m}) {
			m, err = r.compiled.FindNextMatch(m)
		}
		if err != nil {
			// The library's message quotes the text.
			Raise("the regular expression backtracks for more than %s, which is the limit", matchLimit)
		}
	}
}

// Search finds the first match.
func (r Regex) Search(text string) (first Match, found bool) {
	for m := range r.Matches(text) {
		return m, true
	}
	return Match{}, false
}

// GroupCount does not count the whole match.
func (m Match) GroupCount() int { return m.found.GroupCount() - 1 }

// Group gives the text of a group by its number or its name, or nil if it took no part.
func (m Match) Group(name string) any {
	group := m.found.GroupByName(name)
	number, err := strconv.Atoi(name)
	if err == nil {
		group = m.found.GroupByNumber(number)
	}
	if group == nil {
		Raise("the regular expression has no group %s", name)
	}
	if len(group.Captures) == 0 {
		return nil
	}
	return group.String()
}

// GroupText is Group with nothing for one that took no part.
func (m Match) GroupText(name string) string {
	text, _ := m.Group(name).(string)
	return text
}

var reference = pattern(`(?s)\\(?:g<(\w+)>|([1-9]\d?)|.)`)

// Replace is re.sub. It replaces at most count matches, or all if that is 0.
func (r Regex) Replace(text, replacement string, count int) string {
	var out strings.Builder
	done := 0
	for m := range r.Matches(text) {
		start, length := m.found.ByteRange()
		out.WriteString(text[done:start])
		out.WriteString(m.expand(replacement))
		CheckBytes(float64(out.Len()))
		done = start + length
		count--
		if count == 0 {
			break
		}
	}
	return out.String() + text[done:]
}

func (m Match) expand(replacement string) string {
	return reference().ReplaceAllStringFunc(replacement, func(sequence string) string {
		parts := reference().FindStringSubmatch(sequence)
		group := parts[1] + parts[2]
		switch {
		case group != "":
			return m.GroupText(group)
		case sequence == `\'`, sequence == `\"`, sequence == "\\\n":
			return sequence
		}
		return Unescape(sequence)
	})
}
