package redact

import (
	"encoding/json/jsontext"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// decoders each undo one kind of escape, and leave the rest of a line as it is. Programs differ in
// which characters they escape, so the spellings of a secret cannot all be listed ahead.
var decoders = []func(string) string{
	withoutPercent,
	func(line string) string { return withoutPercent(strings.ReplaceAll(line, "+", " ")) },
	withoutBackslashes,
	html.UnescapeString,
	withoutDoubledQuotes,
}

var (
	percentEscape   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[0-9a-fA-F]{2}`) })
	backslashEscape = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(\\u[0-9a-fA-F]{4})+|\\U[0-9a-fA-F]{8}|\\x[0-9a-fA-F]{2}|\\[0-3][0-7]{2}|\\.`)
	})
	doubledQuotes = strings.NewReplacer(`'"'"'`, `'`, `'\''`, `'`, `''`, `'`, `""`, `"`)
)

func withoutPercent(line string) string {
	if !strings.Contains(line, "%") {
		return line
	}
	return percentEscape().ReplaceAllStringFunc(line, func(escape string) string {
		plain, _ := url.PathUnescape(escape) // the pattern allows only valid ones
		return plain
	})
}

// withoutBackslashes undoes the escapes of JSON, of C and its heirs, and of a shell.
func withoutBackslashes(line string) string {
	if !strings.Contains(line, `\`) {
		return line
	}
	return backslashEscape().ReplaceAllStringFunc(line, func(escape string) string {
		plain, err := jsontext.AppendUnquote(nil, `"`+escape+`"`)
		if err == nil {
			return string(plain)
		}
		text, err := strconv.Unquote(`"` + escape + `"`)
		if err != nil {
			return escape[1:]
		}
		return text
	})
}

// withoutDoubledQuotes undoes how a shell, SQL, YAML and CSV put a quote inside quotes.
func withoutDoubledQuotes(line string) string { return doubledQuotes.Replace(line) }
