package filters

import (
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
)

// webFilters are those on HTML and URLs.
func webFilters() table {
	return table{
		"escape":      onText(html.EscapeString),
		"e":           onText(html.EscapeString),
		"forceescape": onText(html.EscapeString),
		"safe":        simple(python.Str),
		"striptags":   onText(stripTags),
		"xmlattr":     xmlAttributes,
		"urlize":      urlize,
		"urlencode":   simple(urlEncode),
		"urldecode":   onText(func(text string) string { return python.Must(url.QueryUnescape(text)) }),
		"urlsplit":    urlSplit,
	}
}

func stripTags(text string) string {
	text = regexp.MustCompile(`(?s)<!--.*?-->|<.*?>`).ReplaceAllString(text, "")
	return html.UnescapeString(strings.Join(strings.Fields(text), " "))
}

func xmlAttributes(v any, args *python.Args) any {
	var out strings.Builder
	for key, entry := range python.Entries(python.RequireMapping(v)) {
		if strings.ContainsAny(python.Str(key), " \t\n\r\f/>=") {
			python.Raise("the name of an attribute cannot hold white space, /, > or =")
		}
		if entry != nil && !python.IsUndefined(entry) {
			out.WriteString(" " + html.EscapeString(python.Str(key)) + `="` + html.EscapeString(python.Str(entry)) + `"`)
		}
	}
	if !python.Truth(args.Next("autospace", true)) {
		return strings.TrimPrefix(out.String(), " ")
	}
	return out.String()
}

// urlize makes links of the addresses in a text.
func urlize(v any, args *python.Args) any {
	limit, isLimited := args.Next("trim_url_limit", nil).(int)
	attributes := ` rel="noopener"`
	if args.Flag("nofollow") {
		attributes = ` rel="nofollow noopener"`
	}
	if target, ok := args.Next("target", nil).(string); ok {
		attributes += ` target="` + html.EscapeString(target) + `"`
	}
	parts := regexp.MustCompile(`^((?:\(|&lt;)*)(.*?)((?:[).,]|&gt;)*)$`)
	web := regexp.MustCompile(`(?i)^((https?://|www\.)[\w%.-]+|([\w%-]{2,}\.)+(com|net|int|edu|gov|org|info|mil))(:\d+)?([/?#]\S*)?$`)
	mail := regexp.MustCompile(`^(mailto:)?([^\s:]+@\w[\w.-]*\.\w+)$`)
	return regexp.MustCompile(`\S+`).ReplaceAllStringFunc(html.EscapeString(python.Str(v)), func(word string) string {
		m := parts.FindStringSubmatch(word)
		before, address, after := m[1], m[2], m[3]
		if !web.MatchString(address) {
			return before + mail.ReplaceAllString(address, `<a href="mailto:$2">$2</a>`) + after
		}
		shown := address
		if isLimited && python.Len(shown) > limit {
			shown = prefixOf(shown, limit) + "..."
		}
		if !strings.Contains(address, "://") {
			address = "https://" + address
		}
		return before + `<a href="` + address + `"` + attributes + ">" + shown + "</a>" + after
	})
}

// urlEncode makes a path of a text, and a query of a mapping or of pairs.
func urlEncode(v any) string {
	if python.IsHashable(v) {
		return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(python.Str(v)))
	}
	if m, ok := v.(python.Mapping); ok {
		v = python.Pairs(m)
	}
	var fields []string
	for _, item := range python.Iterate(v) {
		pair := python.Unpack(item, 2)
		fields = append(fields, url.QueryEscape(python.Str(pair[0]))+"="+url.QueryEscape(python.Str(pair[1])))
	}
	return strings.Join(fields, "&")
}

// urlSplit cuts a URL into parts as they are written. The standard library's would check and decode them.
func urlSplit(v any, args *python.Args) any {
	m := regexp.MustCompile(`(?s)^(?:([a-zA-Z][a-zA-Z\d+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$`).FindStringSubmatch(python.Text(v))
	location := regexp.MustCompile(`(?s)^(?:(([^:]*)(:.*)?)@)?(?:\[(.*)\]|([^:]*))(?::(.*))?$`).FindStringSubmatch(m[2])
	parts := python.NewDict(
		"fragment", m[5], "hostname", nil, "netloc", m[2], "password", nil, "path", m[3],
		"port", nil, "query", m[4], "scheme", strings.ToLower(m[1]), "username", nil,
	)
	if location[4]+location[5] != "" {
		parts.Set("hostname", strings.ToLower(location[4]+location[5]))
	}
	if strings.Contains(m[2], "@") {
		parts.Set("username", location[2])
	}
	if location[3] != "" {
		parts.Set("password", location[3][1:])
	}
	if location[6] != "" {
		port, err := strconv.ParseUint(location[6], 10, 16)
		if err != nil {
			python.Raise("the port is no number")
		}
		parts.Set("port", int(port))
	}
	wanted := args.Next("query", "")
	if wanted == "" {
		return parts
	}
	part, found := parts.Get(wanted)
	if !found {
		python.Raise("a URL has no part %s", python.Str(wanted))
	}
	return part
}
