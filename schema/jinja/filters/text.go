package filters

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/schema/python"
)

func textFilters() table {
	return table{
		"lower":      method("lower"),
		"upper":      method("upper"),
		"capitalize": method("capitalize"),
		"trim":       method("strip"),
		"split":      func(v any, args *python.Args) any { return python.CallText(python.Text(v), "split", args) },
		"title":      onText(title),
		"center":     center,
		"replace":    replace,
		"format":     format,
		"indent":     indent,
		"truncate":   truncate,
		"wordwrap":   wordWrap,
		"wordcount":  simple(countWords),
		"comment":    comment,
		"quote":      simple(shellQuote),

		"regex_replace": regexReplace,
		"regex_search":  regexSearch,
		"regex_findall": regexFindAll,
		"regex_escape":  regexEscape,
	}
}

// method is a filter that is a method of the value's text.
func method(name string) filter {
	return func(v any, args *python.Args) any { return python.CallText(python.Str(v), name, args) }
}

func onText(convert func(string) string) filter {
	return func(v any, _ *python.Args) any { return convert(python.Str(v)) }
}

// title starts a word after white space, a hyphen or an opening bracket.
func title(text string) string {
	atStart := true
	return strings.Map(func(r rune) rune {
		change := unicode.ToLower
		if atStart {
			change = unicode.ToUpper
		}
		atStart = unicode.IsSpace(r) || strings.ContainsRune("-({[<", r)
		return change(r)
	}, text)
}

func center(v any, args *python.Args) any {
	return python.CallText(python.Str(v), "center", &python.Args{Positional: []any{args.Next("width", 80)}})
}

func replace(v any, args *python.Args) any {
	old := python.Str(args.Need("old"))
	replacement := python.Str(args.Need("new"))
	count, isLimited := args.Next("count", nil).(int)
	if !isLimited {
		count = -1
	}
	return python.Replace(python.Str(v), old, replacement, count)
}

func format(v any, args *python.Args) any {
	if len(args.Keywords) > 0 {
		return python.Interpolate(python.Str(v), args.RestNamed())
	}
	return python.Interpolate(python.Str(v), python.Tuple(args.Rest()))
}

func indent(v any, args *python.Args) any {
	width := args.Next("width", 4)
	indentsFirst := args.Flag("first")
	indentsBlank := args.Flag("blank")
	margin, isText := width.(string)
	if !isText {
		margin = python.Repeat(" ", python.Int(width))
	}
	lines := python.SplitLines(python.Text(v)+"\n", false)
	python.CheckBytes(float64(len(lines)) * float64(len(margin)))
	for i, line := range lines {
		isIndented := line != "" || indentsBlank
		if i == 0 {
			isIndented = indentsFirst
		}
		if isIndented {
			lines[i] = margin + line
		}
	}
	return strings.Join(lines, "\n")
}

func truncate(v any, args *python.Args) any {
	length := python.Int(args.Next("length", 255))
	cutsWords := args.Flag("killwords")
	end := python.Text(args.Next("end", "..."))
	leeway, isGiven := args.Next("leeway", nil).(int)
	if !isGiven {
		leeway = 5
	}
	if length < python.Len(end) {
		python.Raise("the length is less than that of the end")
	}
	if python.Len(v) <= length+leeway {
		return v
	}
	text := python.Text(python.Slice(v, nil, length-python.Len(end), nil))
	lastSpace := strings.LastIndexByte(text, ' ')
	if !cutsWords && lastSpace >= 0 {
		text = text[:lastSpace]
	}
	return text + end
}

func countWords(v any) int {
	return len(strings.FieldsFunc(python.Str(v), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }))
}

func shellQuote(v any) string {
	const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if v == nil {
		v = ""
	}
	text := python.Str(v)
	if text != "" && strings.Trim(text, harmless) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'"'"'`) + "'"
}

// commentStyle is the marks of one sort of comment. Only that of a block has a beginning and an end.
type commentStyle struct{ beginning, decoration, end string }

var commentStyles = map[string]commentStyle{
	"plain":  {decoration: "# "},
	"erlang": {decoration: "% "},
	"c":      {decoration: "// "},
	"cblock": {beginning: "/*", decoration: " * ", end: " */"},
	"xml":    {beginning: "<!--", decoration: " - ", end: "-->"},
}

func comment(v any, args *python.Args) any {
	name := python.Text(args.Next("style", "plain"))
	style, known := commentStyles[name]
	if !known {
		python.Raise("there is no style %s", name)
	}
	option := func(name, fallback string) string { return python.Text(args.Named(name, fallback)) }
	times := func(name string) int { return python.Int(toInt(args.Named(name, 1), &python.Args{})) }
	newline := option("newline", "\n")
	decoration := option("decoration", style.decoration)
	bare := strings.TrimRightFunc(decoration, unicode.IsSpace)
	asLine := func(text string) string {
		if text == "" || text == newline {
			return text
		}
		return text + newline
	}
	body := decoration + python.Replace(python.Text(v), newline, newline+decoration, -1)
	text := asLine(option("beginning", style.beginning)) +
		python.Repeat(asLine(option("prefix", bare)), times("prefix_count")) +
		strings.ReplaceAll(body, decoration+newline, bare+newline) +
		python.Repeat(newline+option("postfix", bare), times("postfix_count"))
	end := option("end", style.end)
	if end != "" {
		text += newline + end
	}
	return text
}

func regexReplace(v any, args *python.Args) any {
	pattern := python.Text(args.Next("pattern", ""))
	replacement := python.Text(args.Next("replacement", ""))
	flags := python.RegexFlags{IgnoreCase: args.Flag("ignorecase"), Multiline: args.Flag("multiline")}
	return python.Compile(pattern, flags).Replace(python.Str(v), replacement, python.Int(args.Next("count", 0)))
}

// regexSearch gives the match, or the groups that its further arguments name as \1 or \g<name>.
func regexSearch(v any, args *python.Args) any {
	pattern := python.Text(args.Need("regex"))
	groups := args.Rest()
	flags := python.RegexFlags{IgnoreCase: args.Flag("ignorecase"), Multiline: args.Flag("multiline")}
	m, found := python.Compile(pattern, flags).Search(python.Str(v))
	switch {
	case !found:
		return nil
	case len(groups) == 0:
		return m.Group("0")
	}
	return mapped(groups, func(group any) any {
		return m.Group(strings.Trim(strings.TrimPrefix(python.Text(group), `\g`), `\<>`))
	})
}

func regexFindAll(v any, args *python.Args) any {
	pattern := python.Text(args.Need("regex"))
	flags := python.RegexFlags{Multiline: args.Flag("multiline"), IgnoreCase: args.Flag("ignorecase")}
	found := python.NewList()
	for m := range python.Compile(pattern, flags).Matches(python.Str(v)) {
		var groups python.Tuple
		for i := min(m.GroupCount(), 1); i <= m.GroupCount(); i++ {
			groups = append(groups, m.GroupText(strconv.Itoa(i)))
		}
		if len(groups) == 1 {
			found.Items = append(found.Items, groups[0])
		} else {
			found.Items = append(found.Items, groups)
		}
		python.CheckItems(float64(len(found.Items)))
	}
	return found
}

func regexEscape(v any, args *python.Args) any {
	dialect := python.Text(args.Next("re_type", "python"))
	special, known := map[string]string{"python": "()[]{}?*+-|^$\\.&~# \t\n\r\v\f", "posix_basic": `].[^$*\`}[dialect]
	if !known {
		python.Raise("the type %s is not supported", dialect)
	}
	var escaped strings.Builder
	for _, r := range python.Str(v) {
		if strings.ContainsRune(special, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
