package python

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/schema/value"
)

// spec says how to write one value, in either of Python's two ways of formatting.
type spec struct {
	fill      string
	alignment rune
	// sign is "+" or " " if a positive number gets one.
	sign      string
	alternate bool
	grouping  string
	width     int
	// precision is negative if it is not given.
	precision int
	verb      string
}

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// count reads digits, or gives a fallback for none.
func count(digits string, fallback int) int {
	if digits == "" {
		return fallback
	}
	n := Must(strconv.Atoi(digits))
	CheckBytes(float64(n))
	return n
}

var directive = pattern(`(?s)%(?:\((.*?)\))?([-+ #0]*)(\d*)(?:\.(\d+))?[hlL]?(.?)`)

// Interpolate is format % values.
func Interpolate(format string, values any) string {
	left, isTuple := values.(Tuple)
	if !isTuple {
		left = Tuple{values}
	}
	size := 0
	text := directive().ReplaceAllStringFunc(format, func(written string) string {
		m := directive().FindStringSubmatch(written)
		key, verb := m[1], m[5]
		var v any
		switch {
		case verb == "%":
			return "%"
		case key != "":
			v = Usable(lookUp(RequireMapping(values), key))
		case len(left) == 0:
			Raise("the format needs more values")
		default:
			v, left = left[0], left[1:]
		}
		piece := interpolateOne(m, v)
		size += len(piece)
		CheckBytes(float64(size))
		return piece
	})
	if len(left) > 0 && !value.Is[Mapping](values) && !value.Is[*List](values) {
		Raise("the format does not use all its values")
	}
	return text
}

// interpolateOne writes a value as a match of directive says.
func interpolateOne(m []string, v any) string {
	flags := m[2]
	s := spec{fill: " ", alignment: '>', width: count(m[3], 0), precision: count(m[4], -1), verb: m[5]}
	s.alternate = strings.Contains(flags, "#")
	if strings.Contains(flags, "+") {
		s.sign = "+"
	} else if strings.Contains(flags, " ") {
		s.sign = " "
	}
	switch s.verb {
	case "s":
		v = Str(v)
	case "r", "a":
		v, s.verb = Repr(v), "s"
	case "d", "i", "u":
		s.verb = "d"
		if f, ok := v.(float64); ok {
			v = Truncate(f)
		}
	case "":
		Raise("the format ends in the middle of a %%")
	}
	if strings.Contains(flags, "-") {
		s.alignment = '<'
	} else if strings.Contains(flags, "0") && s.verb != "s" {
		s.fill, s.alignment = "0", '='
	}
	return s.write(v)
}

var (
	field      = pattern(`\{\{|\}\}|\{([^{}!:]*)(?:!([sr]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]`)
	fieldStep  = pattern(`\.([^.\[]+)|\[([^\]]+)\]`)
	specSyntax = pattern(`^(?:(.)?([<>=^]))?([-+ ])?(#)?(0)?(\d*)([,_])?(?:\.(\d+))?([a-zA-Z%])?$`)
)

// format is str.format.
func format(text string, args *Args) any {
	f := formatter{positional: args.Rest(), named: args.RestNamed()}
	return f.expand(text)
}

type formatter struct {
	positional []any
	named      *Dict
	// next is the place of the value for the next field that names none.
	next, size int
}

func (f *formatter) expand(text string) string {
	return field().ReplaceAllStringFunc(text, func(written string) string {
		switch written {
		case "{{", "}}":
			return written[:1]
		case "{", "}":
			Raise("the format has a single %s", written)
		}
		m := field().FindStringSubmatch(written)
		v := f.valueOf(m[1])
		switch m[2] {
		case "s":
			v = Str(v)
		case "r":
			v = Repr(v)
		}
		piece := formatValue(v, f.expand(m[3]))
		f.size += len(piece)
		CheckBytes(float64(f.size))
		return piece
	})
}

// valueOf finds what a field names, such as 0, name.attribute or 0[key].
func (f *formatter) valueOf(name string) any {
	first := name[:strings.IndexAny(name+".", ".[")]
	var v any
	switch {
	case first == "":
		v = lookUp(Tuple(f.positional), f.next)
		f.next++
	case value.Is[int](IndexOrName(first)):
		v = lookUp(Tuple(f.positional), IndexOrName(first))
	default:
		v = lookUp(f.named, first)
	}
	for _, step := range fieldStep().FindAllStringSubmatch(name, -1) {
		v = Item(v, IndexOrName(step[1]+step[2]))
	}
	return Usable(v)
}

// IndexOrName reads a step of a path such as a.0.b.
func IndexOrName(step string) any {
	index, err := strconv.ParseUint(step, 10, 31)
	if err != nil {
		return step
	}
	return int(index)
}

// formatValue is format(v, written).
func formatValue(v any, written string) string {
	if written == "" {
		return Str(v)
	}
	m := specSyntax().FindStringSubmatch(written)
	if m == nil {
		Raise("%q is no format", written)
	}
	s := spec{
		sign:      strings.TrimPrefix(m[3], "-"),
		alternate: m[4] != "",
		width:     count(m[6], 0),
		grouping:  m[7],
		precision: count(m[8], -1),
		verb:      m[9],
	}
	zero := m[5]
	alignment := "<"
	if IsNumber(v) {
		alignment = map[string]string{"": ">", "0": "="}[zero]
	}
	s.fill = cmp.Or(m[1], zero, " ")
	s.alignment = rune(cmp.Or(m[2], alignment)[0])
	return s.write(v)
}

func (s spec) write(v any) string {
	var text string
	switch {
	case s.verb == "s", s.verb == "" && !IsNumber(v):
		text = Text(v)
		if s.precision >= 0 {
			text = Text(Slice(text, nil, s.precision, nil))
		}
	case s.verb == "c":
		text = string(rune(Int(v)))
	default:
		text = s.number(v)
	}
	return pad(text, s.width, s.fill, s.alignment)
}

var thousands = pattern(`(\d{3})\B`)

func (s spec) number(v any) string {
	digits, isNegative := strings.CutPrefix(s.digits(v), "-")
	if s.grouping != "" {
		whole, fraction, hasFraction := strings.Cut(digits, ".")
		digits = Reversed(thousands().ReplaceAllString(Reversed(whole), "${1}"+s.grouping))
		if hasFraction {
			digits += "." + fraction
		}
	}
	if isNegative {
		return "-" + digits
	}
	return s.sign + digits
}

func (s spec) digits(v any) string {
	const usualPrecision = 6
	precision := s.precision
	if precision < 0 {
		precision = usualPrecision
	}
	isFloat := value.Is[float64](v)
	switch {
	case s.verb == "" && isFloat && s.precision < 0, isFloat && (math.IsNaN(Float(v)) || math.IsInf(Float(v), 0)):
		return Str(v)
	case s.verb == "d", s.verb == "" && !isFloat:
		return fmt.Sprintf("%.*d", max(s.precision, 1), Int(v))
	case s.verb == "%":
		return strconv.FormatFloat(100*Float(v), 'f', precision, 64) + "%"
	case s.verb == "":
		Raise("give the format of a float a type, such as f")
	case strings.Contains("boxX", s.verb) && s.alternate:
		return fmt.Sprintf(map[string]string{"b": "%#b", "o": "%O", "x": "%#x", "X": "%#X"}[s.verb], Int(v))
	case strings.Contains("boxX", s.verb):
		return fmt.Sprintf("%"+s.verb, Int(v))
	case strings.Contains("eEfFgG", s.verb):
		return fmt.Sprintf("%.*"+s.verb, precision, Float(v))
	}
	Raise("the format has no type %q", s.verb)
	return ""
}
