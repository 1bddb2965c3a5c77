package python

import (
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/schema/value"
)

const lineBreaks = "\n\r\u0085\u2028\u2029"

var (
	// misread matches what is no number or boolean, and would still not be read back as text.
	misread = pattern(`^(=|<<|[-+]?[1-9][\d_]*|\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
	// needsQuotes matches what cannot be written plainly anywhere, and needsQuotesInFlow what cannot between brackets.
	needsQuotes       = pattern("^[ #,\\[\\]{}&*!|>'\"%@`]|^[-?]( |$)|^---|^\\.\\.\\.|:( |$)| #| $|\n")
	needsQuotesInFlow = pattern(`[,?\[\]{}:]`)
)

func (w *yamlWriter) scalar(v any, at place) {
	text, isText := v.(string)
	if !isText {
		w.mark(yamlSpelling(v))
		return
	}
	readsAsText := value.Is[string](Plain(text)) && !misread().MatchString(text)
	breaksFlow := at.inFlow && needsQuotesInFlow().MatchString(text)
	needsEscapes := strings.ContainsFunc(text, isUnprintable) || strings.Contains(text, " \n")
	switch {
	case needsEscapes, strings.Contains(text, "\n "):
		w.doubleQuoted(text, at)
	case readsAsText && !breaksFlow && !needsQuotes().MatchString(text):
		w.mark("")
		w.folded(text, at)
	default:
		w.mark("'")
		w.folded(strings.ReplaceAll(text, "'", "''"), at)
		w.write("'")
	}
}

func yamlSpelling(v any) string {
	text := strings.ToLower(Repr(v))
	if word, ok := map[string]string{"none": "null", "nan": ".nan", "inf": ".inf", "-inf": "-.inf"}[text]; ok {
		return word
	}
	if value.Is[float64](v) && !strings.Contains(text, ".") {
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text
}

func isUnprintable(r rune) bool {
	isASCII := r == '\n' || (r >= ' ' && r <= '~')
	isBeyond := r >= 0xa0 && r <= 0xfffd && r != 0xfeff && r != 0x2028 && r != 0x2029
	return !isASCII && !isBeyond
}

// mayFold reports whether the space at an offset is one at which a line that is too long ends.
func (w *yamlWriter) mayFold(text string, i int, at place) bool {
	isInside := i > 0 && i < len(text)-1
	return w.column > w.Width && !at.isKey && isInside && text[i-1] != ' '
}

// folded writes a text that needs no escapes. A line break in it is written twice.
func (w *yamlWriter) folded(text string, at place) {
	for i, r := range text {
		afterBreak := i > 0 && text[i-1] == '\n'
		switch {
		case r == ' ' && w.mayFold(text, i, at) && text[i+1] != ' ':
			w.newLine(w.deeper(at))
		case r == '\n':
			if !afterBreak {
				w.lineBreak()
			}
			w.lineBreak()
		default:
			if afterBreak {
				w.newLine(w.deeper(at))
			}
			w.write(string(r))
		}
	}
	if strings.HasSuffix(text, "\n") {
		w.newLine(w.deeper(at))
	}
}

var yamlEscapes = map[rune]string{
	0: "0", '\a': "a", '\b': "b", '\t': "t", '\n': "n", '\v': "v", '\f': "f", '\r': "r", 0x1b: "e", '"': `"`, '\\': `\`,
	0x85: "N", 0x2028: "L", 0x2029: "P",
}

func (w *yamlWriter) doubleQuoted(text string, at place) {
	w.mark(`"`)
	for i, r := range text {
		switch {
		case r == ' ' && w.mayFold(text, i, at):
			w.newLine(w.deeper(at))
			if text[i+1] == ' ' {
				w.write(`\`)
			}
		case yamlEscapes[r] != "":
			w.write(`\` + yamlEscapes[r])
		case !isUnprintable(r):
			w.write(string(r))
		case r <= 0xff:
			w.write(fmt.Sprintf(`\x%02X`, r))
		case r <= 0xffff:
			w.write(fmt.Sprintf(`\u%04X`, r))
		default:
			w.write(fmt.Sprintf(`\U%08X`, r))
		}
	}
	w.write(`"`)
}
