package python

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// CallText calls a method of a text.
func CallText(text, name string, args *Args) any { return textMethod(name)(text, args) }

func textMethod(name string) method[string] { return textMethods()[name] }

var textMethods func() map[string]method[string]

// The table is filled here, since format leads back to it.
func init() { textMethods = sync.OnceValue(newTextMethods) }

func newTextMethods() map[string]method[string] {
	return map[string]method[string]{
		"lower":        converting(strings.ToLower),
		"casefold":     converting(strings.ToLower),
		"upper":        converting(upper),
		"capitalize":   converting(capitalize),
		"title":        converting(title),
		"swapcase":     converting(func(s string) string { return strings.Map(swapCase, s) }),
		"strip":        stripping(strings.TrimFunc),
		"lstrip":       stripping(strings.TrimLeftFunc),
		"rstrip":       stripping(strings.TrimRightFunc),
		"removeprefix": func(s string, args *Args) any { return strings.TrimPrefix(s, Text(args.Need("prefix"))) },
		"removesuffix": func(s string, args *Args) any { return strings.TrimSuffix(s, Text(args.Need("suffix"))) },
		"startswith":   atAnEnd(strings.HasPrefix),
		"endswith":     atAnEnd(strings.HasSuffix),
		"find":         finding(strings.Index),
		"rfind":        finding(strings.LastIndex),
		"index":        mustFind(finding(strings.Index)),
		"rindex":       mustFind(finding(strings.LastIndex)),
		"count":        func(s string, args *Args) any { return strings.Count(s, Text(args.Need("sub"))) },
		"replace":      replace,
		"split":        split,
		"rsplit":       splitFromRight,
		"splitlines":   func(s string, args *Args) any { return ListOf(SplitLines(s, args.Flag("keepends"))) },
		"partition":    partition,
		"rpartition":   partitionFromRight,
		"join":         join,
		"format":       format,
		"ljust":        padding('<'),
		"rjust":        padding('>'),
		"center":       center,
		"zfill":        func(s string, args *Args) any { return pad(s, Int(args.Need("width")), "0", '=') },
		"isdigit":      consistingOf(unicode.IsDigit),
		"isdecimal":    consistingOf(unicode.IsDigit),
		"isnumeric":    consistingOf(unicode.IsNumber),
		"isalpha":      consistingOf(unicode.IsLetter),
		"isalnum":      consistingOf(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
		"isspace":      consistingOf(unicode.IsSpace),
		"islower":      inCase(unicode.IsLower, unicode.IsUpper),
		"isupper":      inCase(unicode.IsUpper, unicode.IsLower),
	}
}

func converting(convert func(string) string) method[string] {
	return func(s string, _ *Args) any { return convert(s) }
}

// upper may make a text longer, as ß becomes SS.
func upper(s string) string { return cases.Upper(language.Und).String(s) }

func capitalize(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return strings.ToTitle(s[:size]) + strings.ToLower(s[size:])
}

func title(s string) string {
	afterLetter := false
	return strings.Map(func(r rune) rune {
		change := unicode.ToTitle
		if afterLetter {
			change = unicode.ToLower
		}
		afterLetter = unicode.IsUpper(r) || unicode.IsLower(r)
		return change(r)
	}, s)
}

func swapCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}

func stripping(trim func(string, func(rune) bool) string) method[string] {
	return func(s string, args *Args) any {
		characters := args.Next("chars", nil)
		if characters == nil {
			return trim(s, unicode.IsSpace)
		}
		return trim(s, func(r rune) bool { return strings.ContainsRune(Text(characters), r) })
	}
}

func atAnEnd(has func(s, part string) bool) method[string] {
	return func(s string, args *Args) any {
		wanted := args.Need("prefix")
		parts, isTuple := wanted.(Tuple)
		if !isTuple {
			parts = Tuple{wanted}
		}
		return slices.ContainsFunc(parts, func(part any) bool { return has(s, Text(part)) })
	}
}

func finding(find func(s, part string) int) method[string] {
	return func(s string, args *Args) any {
		part := Text(args.Need("sub"))
		runes := []rune(s)
		start, end := sliceBounds(args.Next("start", nil), args.Next("end", nil), 1, len(runes))
		within := string(runes[start:max(start, end)])
		offset := find(within, part)
		if offset < 0 {
			return -1
		}
		return start + utf8.RuneCountInString(within[:offset])
	}
}

func mustFind(find method[string]) method[string] {
	return func(s string, args *Args) any {
		i := find(s, args)
		if i == -1 {
			Raise("the text does not hold that part")
		}
		return i
	}
}

func replace(s string, args *Args) any {
	return Replace(s, Text(args.Need("old")), Text(args.Need("new")), Int(args.Next("count", -1)))
}

func split(s string, args *Args) any {
	separator := args.Next("sep", nil)
	return ListOf(splitAtMost(s, separator, Int(args.Next("maxsplit", -1))))
}

// splitAtMost cuts a text at a separator, or if that is nil at runs of white space. A negative number of cuts is any number.
func splitAtMost(s string, separator any, cuts int) []string {
	if separator == "" {
		Raise("the separator is empty")
	}
	if cuts < 0 || cuts > len(s) {
		cuts = len(s)
	}
	if separator != nil {
		CheckItems(float64(min(cuts, strings.Count(s, Text(separator)))))
		return strings.SplitN(s, Text(separator), cuts+1)
	}
	var parts []string
	for {
		s = strings.TrimLeftFunc(s, unicode.IsSpace)
		end := strings.IndexFunc(s, unicode.IsSpace)
		switch {
		case s == "":
			return parts
		case end < 0 || len(parts) == cuts:
			return append(parts, s)
		}
		parts = append(parts, s[:end])
		s = s[end:]
		CheckItems(float64(len(parts)))
	}
}

func splitFromRight(s string, args *Args) any {
	separator := args.Next("sep", nil)
	if separator != nil {
		separator = Reversed(Text(separator))
	}
	parts := splitAtMost(Reversed(s), separator, Int(args.Next("maxsplit", -1)))
	for i, part := range parts {
		parts[i] = Reversed(part)
	}
	slices.Reverse(parts)
	return ListOf(parts)
}

// Reversed is a text backwards.
func Reversed(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}

// SplitLines cuts a text at every sort of line ending.
func SplitLines(s string, keepEnds bool) []string {
	var lines []string
	for s != "" {
		end := strings.IndexAny(s, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, s)
		}
		_, size := utf8.DecodeRuneInString(s[end:])
		if strings.HasPrefix(s[end:], "\r\n") {
			size = 2
		}
		line := s[:end]
		if keepEnds {
			line = s[:end+size]
		}
		lines = append(lines, line)
		s = s[end+size:]
		CheckItems(float64(len(lines)))
	}
	return lines
}

func partition(s string, args *Args) any {
	separator := Text(args.Need("sep"))
	before, after, found := strings.Cut(s, separator)
	if !found {
		return Tuple{s, "", ""}
	}
	return Tuple{before, separator, after}
}

func partitionFromRight(s string, args *Args) any {
	separator := Text(args.Need("sep"))
	i := strings.LastIndex(s, separator)
	if i < 0 {
		return Tuple{"", "", s}
	}
	return Tuple{s[:i], separator, s[i+len(separator):]}
}

func join(separator string, args *Args) any {
	items := Iterate(args.Need("iterable"))
	for _, item := range items {
		Text(item)
	}
	return Join(items, separator)
}

func padding(alignment rune) method[string] {
	return func(s string, args *Args) any {
		width := Int(args.Need("width"))
		return pad(s, width, Text(args.Next("fillchar", " ")), alignment)
	}
}

// center puts the odd space on the left if the width is odd.
func center(s string, args *Args) any {
	width := Int(args.Need("width"))
	fill := Text(args.Next("fillchar", " "))
	room := max(width-Len(s), 0)
	left := room/2 + (room & width & 1)
	return Repeat(fill, left) + s + Repeat(fill, room-left)
}

// pad fills a text up to a width. The alignment is <, >, ^, or = for after the sign.
func pad(s string, width int, fill string, alignment rune) string {
	room := max(width-Len(s), 0)
	switch alignment {
	case '<':
		return s + Repeat(fill, room)
	case '^':
		return Repeat(fill, room/2) + s + Repeat(fill, room-room/2)
	case '=':
		digits := strings.TrimLeft(s, "+-")
		return s[:len(s)-len(digits)] + Repeat(fill, room) + digits
	}
	return Repeat(fill, room) + s
}

func consistingOf(is func(rune) bool) method[string] {
	return func(s string, _ *Args) any { return s != "" && strings.TrimFunc(s, is) == "" }
}

func inCase(is, isOther func(rune) bool) method[string] {
	return func(s string, _ *Args) any { return strings.ContainsFunc(s, is) && !strings.ContainsFunc(s, isOther) }
}
