package python

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Str is what str() gives.
func Str(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	}
	if isLenient(v) {
		return ""
	}
	return Repr(v)
}

// Repr is what repr() gives.
func Repr(v any) string {
	var p printer
	p.print(v, 0)
	return p.String()
}

type printer struct{ strings.Builder }

func (p *printer) print(v any, depth int) {
	checkDepth(depth)
	CheckBytes(float64(p.Len()))
	switch v := v.(type) {
	case nil:
		p.WriteString("None")
	case bool:
		p.WriteString(map[bool]string{true: "True", false: "False"}[v])
	case int:
		p.WriteString(strconv.Itoa(v))
	case float64:
		p.WriteString(floatText(v))
	case string:
		p.quote(v)
	case *List:
		if v.Fields != nil {
			p.items("(", v.Items, ")", depth)
		} else {
			p.items("[", v.Items, "]", depth)
		}
	case Tuple:
		if len(v) == 1 {
			p.items("(", v, ",)", depth)
		} else {
			p.items("(", v, ")", depth)
		}
	case Mapping:
		p.entries(v, depth)
	default:
		Raise("a %s has no text", TypeName(Usable(v)))
	}
}

func (p *printer) items(opening string, items []any, closing string, depth int) {
	p.WriteString(opening)
	for i, item := range items {
		if i > 0 {
			p.WriteString(", ")
		}
		p.print(item, depth+1)
	}
	p.WriteString(closing)
}

func (p *printer) entries(m Mapping, depth int) {
	p.WriteString("{")
	separator := ""
	for key, entry := range Entries(m) {
		p.WriteString(separator)
		p.print(key, depth+1)
		p.WriteString(": ")
		p.print(entry, depth+1)
		separator = ", "
	}
	p.WriteString("}")
}

var shortEscapes = map[rune]string{'\n': `\n`, '\r': `\r`, '\t': `\t`, '\\': `\\`}

func (p *printer) quote(s string) {
	quote := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		quote = '"'
	}
	p.WriteRune(quote)
	for _, r := range s {
		switch {
		case r == quote:
			p.WriteString(`\` + string(r))
		case r != '\\' && unicode.IsPrint(r):
			p.WriteRune(r)
		case shortEscapes[r] != "":
			p.WriteString(shortEscapes[r])
		case r <= 0xff:
			fmt.Fprintf(&p.Builder, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&p.Builder, `\u%04x`, r)
		default:
			fmt.Fprintf(&p.Builder, `\U%08x`, r)
		}
	}
	p.WriteRune(quote)
}

// floatText is the shortest text that reads back as the same number, and as a float.
func floatText(f float64) string {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// Join joins the text of each item.
func Join(items []any, separator string) string {
	var out strings.Builder
	for i, item := range items {
		if i > 0 {
			out.WriteString(separator)
		}
		out.WriteString(Str(item))
		CheckBytes(float64(out.Len()))
	}
	return out.String()
}

// Repeat is text * count.
func Repeat(text string, count int) string {
	CheckBytes(float64(len(text)) * float64(count))
	return strings.Repeat(text, max(count, 0))
}

// Replace replaces a part at most count times, or everywhere if that is negative.
func Replace(text, old, replacement string, count int) string {
	times := strings.Count(text, old)
	if count >= 0 {
		times = min(times, count)
	}
	CheckBytes(float64(len(text)) + float64(times)*float64(len(replacement)-len(old)))
	return strings.Replace(text, old, replacement, count)
}
