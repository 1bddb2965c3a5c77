package source

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// wordPart matches a part of a line: white space, a comment, a quoted text, an escaped character, a plain text, or a stray sign.
var wordPart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\s+|#.*|'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s#'"\\]+|.`)
})

// SplitWords cuts a line into words as Python's shlex does for Ansible. It expands nothing, and a # outside quotes ends the line.
func SplitWords(line string) ([]string, error) {
	var words []string
	inWord := false
	for _, part := range wordPart().FindAllString(line, -1) {
		switch {
		case part[0] == '#', strings.TrimSpace(part) == "":
			inWord = false
			continue
		case part == `'`, part == `"`, part == `\`:
			return nil, errors.New("a quote has no end")
		case part[0] == '\'':
			part = part[1 : len(part)-1]
		case part[0] == '"':
			part = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(part[1 : len(part)-1])
		case part[0] == '\\':
			part = part[1:]
		}
		if !inWord {
			words = append(words, "")
		}
		words[len(words)-1] += part
		inWord = true
	}
	return words, nil
}

// HasCommentInWord reports whether the # that ends a line for SplitWords has no space before it.
func HasCommentInWord(line string) bool {
	parts := wordPart().FindAllString(line, -1)
	last := len(parts) - 1
	return last > 0 && parts[last][0] == '#' && strings.TrimSpace(parts[last-1]) != ""
}
