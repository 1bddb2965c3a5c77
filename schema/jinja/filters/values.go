package filters

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
)

// valueFilters are those on any value, and on numbers.
func valueFilters() table {
	return table{
		"default":    orDefault,
		"d":          orDefault,
		"mandatory":  mandatory,
		"ternary":    ternary,
		"bool":       simple(toBool),
		"string":     simple(python.Str),
		"type_debug": simple(func(v any) string { return python.TypeName(python.Usable(v)) }),
		"attr":       attribute,
		"int":        toInt,
		"float":      toFloat,
		"abs":        simple(absolute),
		"round":      round,
		"pow":        func(v any, args *python.Args) any { return math.Pow(python.Float(v), python.Float(args.Need("y"))) },
		"root":       root,
		"log":        logarithm,

		"filesizeformat": fileSize,
		"human_readable": humanReadable,
		"human_to_bytes": humanToBytes,
		"random":         random,
		"shuffle":        shuffle,
		"password_hash":  refused(errors.New("it is not supported; keep the hash itself, as a secret")),
	}
}

func orDefault(v any, args *python.Args) any {
	fallback := args.Next("default_value", "")
	replacesFalse := args.Flag("boolean")
	if python.IsUndefined(v) || (replacesFalse && !python.Truth(v)) {
		return fallback
	}
	return v
}

func mandatory(v any, args *python.Args) any {
	message := args.Next("msg", nil)
	undefined, isUndefined := v.(*python.Undefined)
	switch {
	case isUndefined && message != nil:
		python.Raise("%s", python.Str(message))
	case isUndefined:
		python.Raise("%s", undefined.Hint)
	}
	return v
}

func ternary(v any, args *python.Args) any {
	ifTrue := args.Need("true_val")
	ifFalse := args.Need("false_val")
	ifNull := args.Next("none_val", nil)
	switch {
	case v == nil && ifNull != nil:
		return ifNull
	case python.Truth(v):
		return ifTrue
	}
	return ifFalse
}

func toBool(v any) any {
	if text, ok := v.(string); ok {
		return slices.Contains([]string{"yes", "on", "1", "true"}, strings.ToLower(text))
	}
	if v == nil {
		return nil
	}
	return python.Equal(v, 1)
}

func attribute(v any, args *python.Args) any {
	name := python.Text(args.Need("name"))
	found, exists := python.OwnAttribute(python.Usable(v), name)
	if !exists {
		return &python.Undefined{Hint: "the value has no attribute " + name}
	}
	return found
}

func toInt(v any, args *python.Args) any {
	fallback := args.Next("default", 0)
	base := python.Int(args.Next("base", 10))
	if text, ok := v.(string); ok {
		digits := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(text)), "_", "")
		digits = strings.TrimPrefix(digits, map[int]string{2: "0b", 8: "0o", 16: "0x"}[base])
		whole, err := strconv.ParseInt(digits, base, 64)
		if errors.Is(err, strconv.ErrRange) {
			python.Raise("the number needs more than 64 bits, which is the limit")
		}
		if err == nil {
			return int(whole)
		}
	}
	fraction, isNumber := asFloat(v)
	switch {
	case !isNumber || math.IsNaN(fraction):
		return fallback
	case python.TypeName(v) == "int":
		return v
	}
	return python.Truncate(fraction)
}

func toFloat(v any, args *python.Args) any {
	fallback := args.Next("default", 0.0)
	fraction, isNumber := asFloat(v)
	if !isNumber {
		return fallback
	}
	return fraction
}

// asFloat is what float() gives.
func asFloat(v any) (fraction float64, ok bool) {
	if python.IsNumber(v) {
		return python.Float(v), true
	}
	text, _ := python.Usable(v).(string)
	fraction, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	return fraction, err == nil && !strings.ContainsAny(text, "xX")
}

func absolute(v any) any {
	if python.Float(v) < 0 {
		return python.Arithmetic(-1, "*", v)
	}
	return python.Arithmetic(0, "+", v)
}

func round(v any, args *python.Args) any {
	places := python.Int(args.Next("precision", 0))
	method := args.Next("method", "common")
	scale := math.Pow(10, float64(places))
	number := python.Float(v)
	isWhole := python.TypeName(v) != "float"
	switch {
	case method == "ceil":
		return math.Ceil(number*scale)/scale + 0
	case method == "floor":
		return math.Floor(number*scale) / scale
	case method != "common":
		python.Raise("the method is common, ceil or floor")
	case isWhole && places >= 0:
		return python.Int(v)
	case isWhole:
		return python.Truncate(math.RoundToEven(number*scale) * math.Pow(10, float64(-places)))
	case places < 0:
		return math.RoundToEven(number*scale) * math.Pow(10, float64(-places))
	}
	// By way of the decimal digits, so that 2.675 rounds as what it really is.
	return python.Must(strconv.ParseFloat(strconv.FormatFloat(number, 'f', min(places, 400), 64), 64))
}

func root(v any, args *python.Args) any {
	return math.Pow(python.Float(v), 1/python.Float(args.Next("base", 2)))
}

func logarithm(v any, args *python.Args) any {
	base := python.Float(args.Next("base", math.E))
	if base != 10 {
		return math.Log(python.Float(v)) / math.Log(base)
	}
	// The library's is a little off at whole powers.
	estimate := math.Log10(python.Float(v))
	if math.Pow(10, math.Round(estimate)) == python.Float(v) {
		return math.Round(estimate)
	}
	return estimate
}

const sizeLetters = "KMGTPEZY"

func fileSize(v any, args *python.Args) any {
	size := python.Float(toFloat(v, &python.Args{Positional: []any{nil}}))
	base, suffix := 1000.0, "B"
	if args.Flag("binary") {
		base, suffix = 1024, "iB"
	}
	switch {
	case size == 1:
		return "1 Byte"
	case size < base:
		return fmt.Sprintf("%d Bytes", int(size))
	}
	power := 0
	for size /= base; size >= base && power < len(sizeLetters)-1; size /= base {
		power++
	}
	unit := strings.Replace(sizeLetters[power:power+1]+suffix, "KB", "kB", 1)
	return fmt.Sprintf("%.1f %s", size, unit)
}

func humanReadable(v any, args *python.Args) any {
	size := python.Float(v)
	inBits := args.Flag("isbits")
	unit := args.Next("unit", nil)
	for power := len(sizeLetters); power > 0; power-- {
		letter := sizeLetters[power-1 : power]
		limit := math.Pow(1024, float64(power))
		fits := unit == nil && size >= limit
		if fits || (unit != nil && strings.EqualFold(python.Text(unit), letter)) {
			return fmt.Sprintf("%.2f %s%s", size/limit, letter, map[bool]string{true: "b", false: "B"}[inBits])
		}
	}
	return fmt.Sprintf("%.2f %s", size, map[bool]string{true: "bits", false: "Bytes"}[inBits])
}

func humanToBytes(v any, args *python.Args) any {
	defaultUnit, _ := args.Next("default_unit", nil).(string)
	args.Flag("isbits")
	m := regexp.MustCompile(`^\s*(\d*\.?\d*)\s*([A-Za-z]*)`).FindStringSubmatch(python.Str(v))
	size := python.Must(strconv.ParseFloat(m[1], 64))
	unit := cmp.Or(m[2], defaultUnit, "B")
	power := strings.Index("B"+sizeLetters, strings.ToUpper(unit[:1]))
	if power < 0 {
		python.Raise("there is no unit %s", unit)
	}
	return python.Truncate(math.RoundToEven(size * math.Pow(1024, float64(power))))
}

func seeded(seed any) *python.Random {
	if seed == nil {
		python.Raise("without a seed, such as seed=inventory_hostname, %w", ErrUnsteady)
	}
	return python.NewRandom(seed)
}

func random(v any, args *python.Args) any {
	start, _ := args.Next("start", 0).(int)
	step, _ := args.Next("step", 1).(int)
	source := seeded(args.Next("seed", nil))
	if python.IsNumber(v) {
		step = max(step, 1)
		return start + step*source.Below((python.Int(v)-start+step-1)/step)
	}
	items := python.Iterate(v)
	return items[source.Below(len(items))]
}

func shuffle(v any, args *python.Args) any {
	source := seeded(args.Next("seed", nil))
	items := slices.Clone(python.Iterate(v))
	for i := len(items) - 1; i > 0; i-- {
		j := source.Below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
	return python.NewList(items...)
}
