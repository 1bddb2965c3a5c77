package filters

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/value"
)

// operators gives the sign of each comparison, by all its names.
var operators = map[string]string{
	"==": "==", "=": "==", "eq": "==", "equalto": "==", "!=": "!=", "<>": "!=", "ne": "!=",
	"<": "<", "lt": "<", "lessthan": "<", "<=": "<=", "le": "<=",
	">": ">", "gt": ">", "greaterthan": ">", ">=": ">=", "ge": ">=",
}

var tests = sync.OnceValue(func() table {
	all := table{
		"defined":   simple(func(v any) bool { return !python.IsUndefined(v) }),
		"undefined": simple(python.IsUndefined),
		"none":      simple(func(v any) bool { return v == nil }),
		"true":      simple(func(v any) bool { return v == true }),
		"false":     simple(func(v any) bool { return v == false }),
		"boolean":   simple(value.Is[bool]),
		"integer":   simple(value.Is[int]),
		"float":     simple(value.Is[float64]),
		"number":    simple(python.IsNumber),
		"string":    simple(value.Is[string]),
		"mapping":   simple(value.Is[python.Mapping]),
		"sequence":  simple(python.IsIterable),
		"iterable":  simple(func(v any) bool { return python.IsIterable(python.Usable(v)) }),
		"callable":  simple(func(v any) bool { return value.Is[python.Func](v) || value.Is[interface{ Callable() }](v) }),
		"escaped":   refused(errors.New("it is not supported, since nothing is escaped by itself")),
		"sameas":    sameAs,
		"lower":     method("islower"),
		"upper":     method("isupper"),

		"odd":  simple(func(v any) bool { return python.Equal(python.Arithmetic(v, "%", 2), 1) }),
		"even": simple(func(v any) bool { return python.Equal(python.Arithmetic(v, "%", 2), 0) }),
		"divisibleby": func(v any, args *python.Args) any {
			return python.Equal(python.Arithmetic(v, "%", args.Need("num")), 0)
		},
		"in":       func(v any, args *python.Args) any { return python.Contains(args.Need("seq"), v) },
		"contains": func(v any, args *python.Args) any { return python.Contains(v, args.Need("value")) },
		"subset":   func(v any, args *python.Args) any { return isSubset(v, args.Need("b")) },
		"superset": func(v any, args *python.Args) any { return isSubset(args.Need("b"), v) },
		"any":      simple(func(v any) bool { return slices.ContainsFunc(python.Iterate(v), python.Truth) }),
		"all":      simple(func(v any) bool { return len(kept(python.Iterate(v), python.Truth).Items) == python.Len(v) }),
		"truthy":   func(v any, args *python.Args) any { return isTruthy(v, args) },
		"falsy":    func(v any, args *python.Args) any { return !isTruthy(v, args) },
		"abs":      simple(func(v any) bool { return strings.HasPrefix(python.Text(v), "/") }),

		"match":   matching("match"),
		"search":  matching("search"),
		"regex":   matching("search"),
		"version": compareVersions,
	}
	all["issubset"] = all["subset"]
	all["issuperset"] = all["superset"]
	all["version_compare"] = all["version"]
	for name, sign := range operators {
		all[name] = func(v any, args *python.Args) any { return python.Holds(v, sign, args.Need("other")) }
	}
	return all
})

func sameAs(v any, args *python.Args) any {
	other := args.Need("other")
	isComparable := python.IsHashable(v) || value.Is[*python.List](v) || value.Is[*python.Dict](v)
	return isComparable && v == other
}

func isSubset(a, b any) bool { return len(without(python.Iterate(a), python.Iterate(b))) == 0 }

func isTruthy(v any, args *python.Args) bool {
	text, _ := v.(string)
	isFalseWord := slices.Contains([]string{"n", "no", "off", "0", "false", "f"}, strings.ToLower(strings.TrimSpace(text)))
	if args.Flag("convert_bool") && isFalseWord {
		return false
	}
	return python.Truth(v)
}

func matching(way string) filter {
	return func(v any, args *python.Args) any {
		pattern := python.Text(args.Next("pattern", ""))
		flags := python.RegexFlags{IgnoreCase: args.Flag("ignorecase"), Multiline: args.Flag("multiline")}
		chosen := args.Next("match_type", way)
		flags.Anchored = chosen != "search"
		if chosen == "fullmatch" {
			pattern = "(?:" + pattern + `)\Z`
		}
		_, found := python.Compile(pattern, flags).Search(python.Str(v))
		return found
	}
}

func compareVersions(v any, args *python.Args) any {
	other := args.Need("version")
	sign := operators[python.Text(args.Next("operator", "eq"))]
	scheme := "loose"
	if args.Flag("strict") {
		scheme = "strict"
	}
	scheme = python.Text(args.Next("version_type", scheme))
	switch {
	case sign == "":
		python.Raise("the operator is one of ==, !=, <, <=, > and >=")
	case !python.Truth(v) || !python.Truth(other):
		python.Raise("a version cannot be empty")
	}
	return value.Satisfies(orderVersions(scheme, python.Str(v), python.Str(other)), sign)
}

func orderVersions(scheme, a, b string) int {
	switch scheme {
	case "loose":
		return python.Compare(looseVersion(a), looseVersion(b))
	case "semver", "semantic":
		return python.Must(semver.StrictNewVersion(a)).Compare(python.Must(semver.StrictNewVersion(b)))
	case "strict":
		strict := regexp.MustCompile(`^\d+\.\d+(\.\d+)?([ab]\d+)?$`)
		if !strict.MatchString(a) || !strict.MatchString(b) {
			python.Raise("a strict version is such as 1.2, 1.2.3 or 1.2b1")
		}
		return value.CompareVersions(a, b)
	}
	python.Raise("the version_type %s is not supported", scheme)
	return 0
}

var versionPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+|[a-z]+|[^\da-z.]+`) })

// looseVersion cuts a text into numbers and words. Unlike trueup's own versions, 1.0 comes before 1.0.0.
func looseVersion(text string) *python.List {
	parts := python.NewList()
	for _, part := range versionPart().FindAllString(text, -1) {
		number, err := strconv.Atoi(part)
		if err != nil {
			parts.Items = append(parts.Items, part)
		} else {
			parts.Items = append(parts.Items, number)
		}
	}
	return parts
}
