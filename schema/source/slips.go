package source

import (
	"fmt"
	"regexp"
	"strings"
)

// slip is a usual mistake, which keeps YAML from reading a line as its author meant it.
type slip struct {
	offset int
	advice string
}

// findSlip tries the likeliest causes first.
func findSlip(line string) (slip, bool) {
	finders := []func(string) (slip, bool){findTab, findPasted, findBackslash, findUnquoted, findQuestionMark}
	for _, find := range finders {
		if found, ok := find(line); ok {
			return found, true
		}
	}
	return slip{}, false
}

func findTab(line string) (slip, bool) {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	tab := strings.IndexByte(indent, '\t')
	return slip{tab, "a tab cannot indent; use spaces"}, tab >= 0
}

// findPasted finds what comes along from a web page, from JSON with comments, or from Markdown.
func findPasted(line string) (slip, bool) {
	const hardSpace = "\u00a0"
	before, _, hasHardSpace := strings.Cut(line, hardSpace)
	indents := hasHardSpace && strings.Trim(before, " -") == ""
	if indents || strings.Contains(line, ":"+hardSpace) {
		return slip{len(before), "this is a non-breaking space, as pasted from a web page; type an ordinary one"}, true
	}
	content := strings.TrimLeft(line, " ")
	if strings.HasPrefix(content, "//") {
		return slip{len(line) - len(content), noComments}, true
	}
	return slip{0, "this line is a Markdown fence; remove it"}, strings.HasPrefix(line, "```")
}

func findBackslash(line string) (slip, bool) {
	m := regexp.MustCompile(`"((?:[^"\\]|\\[nt"\\])*\\[^nt"\\][^"]*)"`).FindStringSubmatchIndex(line)
	if m == nil {
		return slip{}, false
	}
	text := line[m[2]:m[3]]
	advice := "in double quotes a backslash starts an escape: write " + singleQuoted(text)
	return slip{m[0], advice}, !strings.Contains(text, `\u`)
}

// inFlow matches what comes before a value between braces or brackets.
const inFlow = `(?:[\[,]|[{,]\s*[\w.-]+:\s)\s*`

// unquotedValues match, as their first group, a value that needs quotes.
var unquotedValues = []string{
	// Between braces or brackets: text with an expression in it, and text that starts with one.
	inFlow + `([^\s"'\[\]{},:][^"'\[\]{},]*?\$\{\{.*?\}\}(?:[^\[\]{},$]|\$\{\{.*?\}\})*)`,
	inFlow + `(\$\{\{.*?\}\}(?:[^\[\]{},$]|\$\{\{.*?\}\})*)`,
	// The id of a member of a for_each.
	`(?:[\[,]|\{\s*id:)\s*([\w./-]+\[[^\[\]]*\][\w./-]*)`,
	// A value with a colon and a space, and one that starts with a character of YAML's own.
	`^\s*(?:- )?[\w.-]+:\s+([^\s"'\[{|>&*!#][^#]*?:(?:\s.*)?)$`,
	"^\\s*(?:- )?[\\w.-]+:\\s+([@`%].*|\\[\\w+\\]\\S.*)$",
}

func findUnquoted(line string) (slip, bool) {
	for _, pattern := range unquotedValues {
		m := regexp.MustCompile(pattern).FindStringSubmatchIndex(line)
		if m != nil {
			return slip{m[2], needsQuotes(line[m[2]:m[3]])}, true
		}
	}
	return slip{}, false
}

// findQuestionMark finds a ? in a value between braces or brackets, where it ends the value.
func findQuestionMark(line string) (slip, bool) {
	const withMark = `((?:[^\s"'\[\]{},:?]|:[^\s])(?:[^"'\[\]{},:?]|:[^\s])*(\?)[^\[\]{},]*)`
	m := regexp.MustCompile(inFlow + withMark).FindStringSubmatchIndex(line)
	if m == nil || !strings.ContainsAny(line[:m[2]], "[{") {
		return slip{}, false
	}
	return slip{m[4], "a ? ends a value between braces or brackets, so " + needsQuotes(line[m[2]:m[3]])}, true
}

func needsQuotes(text string) string {
	text = strings.TrimSpace(text)
	if strings.ContainsAny(text, `"\`) {
		return "this value needs quotes: write " + singleQuoted(text)
	}
	return fmt.Sprintf(`this value needs quotes: write "%s"`, text)
}

func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
