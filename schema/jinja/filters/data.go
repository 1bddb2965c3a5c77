package filters

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/value"
)

// dataFilters write and read formats, and take checksums.
func dataFilters() table {
	return table{
		"to_json": func(v any, args *python.Args) any {
			return toJSON(v, args.Named("indent", nil), args.Named("sort_keys", false), args)
		},
		"to_nice_json": func(v any, args *python.Args) any {
			return toJSON(v, args.Next("indent", 4), args.Next("sort_keys", true), args)
		},
		"tojson":    toJSONForHTML,
		"from_json": simple(func(v any) any { return python.FromJSON(python.Text(v)) }),

		"to_yaml":       func(v any, args *python.Args) any { return toYAML(v, 2, args.Named("default_flow_style", nil), args) },
		"to_nice_yaml":  func(v any, args *python.Args) any { return toYAML(v, args.Next("indent", 4), false, args) },
		"from_yaml":     simple(fromYAML),
		"from_yaml_all": simple(func(v any) any { return python.NewList(python.FromYAML(python.Text(v))...) }),
		"pprint":        simple(prettyPrint),

		"b64encode": onText(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
		"b64decode": onText(fromBase64),
		"hash":      func(v any, args *python.Args) any { return checksum(python.Text(args.Next("hashtype", "sha1")), v) },
		"md5":       simple(func(v any) any { return checksum("md5", v) }),
		"sha1":      simple(func(v any) any { return checksum("sha1", v) }),
		"checksum":  simple(func(v any) any { return checksum("sha1", v) }),
		"to_uuid":   toUUID,
	}
}

func toJSON(v, indent, sortKeys any, args *python.Args) string {
	style := python.JSONStyle{
		ItemSeparator: ", ",
		KeySeparator:  ": ",
		SortKeys:      python.Truth(sortKeys),
		ASCII:         python.Truth(args.Named("ensure_ascii", true)),
	}
	if indent != nil {
		margin, isText := indent.(string)
		if !isText {
			margin = python.Repeat(" ", python.Int(indent))
		}
		style.Indent = &margin
		style.ItemSeparator = ","
	}
	separators := args.Named("separators", nil)
	if separators != nil {
		pair := python.Unpack(separators, 2)
		style.ItemSeparator = python.Text(pair[0])
		style.KeySeparator = python.Text(pair[1])
	}
	return python.ToJSON(v, style)
}

func toJSONForHTML(v any, args *python.Args) any {
	text := toJSON(v, args.Next("indent", nil), true, args)
	return strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`, "'", `\u0027`).Replace(text)
}

func toYAML(v, indent, flow any, args *python.Args) string {
	style := python.YAMLStyle{
		Indent:        python.Int(args.Named("indent", indent)),
		Width:         int(min(python.Float(args.Named("width", 80)), 1<<30)),
		SortKeys:      python.Truth(args.Named("sort_keys", true)),
		ExplicitStart: python.Truth(args.Named("explicit_start", false)),
		ExplicitEnd:   python.Truth(args.Named("explicit_end", false)),
	}
	if flow != nil {
		style.Flow = new(python.Truth(flow))
	}
	return python.ToYAML(v, style)
}

// fromYAML leaves what is no text as it is.
func fromYAML(v any) any {
	text, isText := v.(string)
	if !isText {
		return v
	}
	documents := python.FromYAML(text)
	if len(documents) > 1 {
		python.Raise("the text has several documents; use from_yaml_all")
	}
	return append(documents, nil)[0]
}

func fromBase64(text string) string {
	data := python.Must(base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")))
	if !utf8.Valid(data) {
		python.Raise("the result is not UTF-8 text")
	}
	return string(data)
}

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

func checksum(algorithm string, v any) string {
	newHash := hashes[strings.ToLower(algorithm)]
	if newHash == nil {
		python.Raise("the algorithm %s is not supported", algorithm)
	}
	sum := newHash()
	sum.Write([]byte(python.Str(v)))
	return hex.EncodeToString(sum.Sum(nil))
}

// toUUID gives one of version 5.
func toUUID(v any, args *python.Args) any {
	const ansibleNamespace = "361E6D51-FAEC-444A-9079-341386DA8E2E"
	namespace := python.Text(args.Next("namespace", ansibleNamespace))
	prefix := python.Must(hex.DecodeString(strings.ReplaceAll(namespace, "-", "")))
	sum := sha1.Sum(append(prefix, python.Str(v)...))
	sum[6] = sum[6]&0x0f | 0x50
	sum[8] = sum[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// prettyPrint sorts keys, and gives each item a line of its own in what is too wide for one.
func prettyPrint(v any) string {
	python.Repr(v) // It raises for what is too large or too deep.
	return pretty(sortedKeys(v), 0, 0)
}

func sortedKeys(v any) any {
	switch v := v.(type) {
	case *python.List:
		return mapped(v.Items, sortedKeys)
	case python.Mapping:
		sorted := &python.Dict{}
		for _, key := range python.Sorted(v.Keys()) {
			sorted.Set(key, sortedKeys(entryOf(v, key)))
		}
		return sorted
	}
	return v
}

// pretty writes a value that starts at a column, and that some characters follow.
func pretty(v any, column, following int) string {
	const width = 80
	line := python.Repr(v)
	hasSpaces := value.Is[string](v) && strings.ContainsAny(python.Text(v), " \n")
	switch {
	case column+python.Len(line)+following <= width, python.IsHashable(v) && !hasSpaces:
		return line
	case hasSpaces:
		python.Raise("a text that is too long for its line is not supported; use to_nice_json")
	}
	items := python.Iterate(v)
	parts := make([]string, len(items))
	for i, item := range items {
		label := ""
		if m, ok := v.(python.Mapping); ok {
			label, item = python.Repr(item)+": ", entryOf(m, item)
		}
		after := 1
		if i == len(items)-1 {
			after += following
		}
		parts[i] = label + pretty(item, column+1+python.Len(label), after)
	}
	return line[:1] + strings.Join(parts, ",\n"+strings.Repeat(" ", column+1)) + line[len(line)-1:]
}
