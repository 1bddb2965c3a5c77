package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestASecretIsFoundInEveryCommonEncoding(t *testing.T) {
	const secret = `pä ss<w'o"rd>/&+?~x`
	wrap := func(text string, width int, sign string) string {
		var lines []string
		for chunk := range slices.Chunk([]byte(text), width) {
			lines = append(lines, sign+string(chunk))
		}
		return strings.Join(lines, "\n")
	}
	asJSON, _ := json.Marshal(secret)
	straddling := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("x", 50) + secret + strings.Repeat("y", 50)))
	var set Set
	set.Add(secret)
	for name, text := range map[string]string{
		"plain":           secret,
		"base64":          base64.StdEncoding.EncodeToString([]byte(secret)),
		"base64 after 1":  base64.StdEncoding.EncodeToString([]byte(":" + secret + "\n")),
		"base64 after 2":  base64.URLEncoding.EncodeToString([]byte("u:" + secret)),
		"wrapped":         wrap(straddling, 76, ""),
		"wrapped in diff": wrap(straddling, 76, "+"),
		"hex":             hex.EncodeToString([]byte(secret)),
		"path":            url.PathEscape(secret),
		"query":           strings.ToLower(url.QueryEscape(secret)),
		"json":            string(asJSON),
		"json in json":    strconv.Quote(string(asJSON)),
		"html":            html.EscapeString(secret),
		"shell":           strings.ReplaceAll(secret, "'", `'"'"'`),
		"backslashes":     strings.NewReplacer(" ", `\ `, "&", `\&`, "ä", `\303\244`).Replace(secret),
	} {
		got := set.Scrub("before\n" + text + "\nthe end")
		if !strings.HasPrefix(got, "before\n") || !strings.HasSuffix(got, "\nthe end") || !strings.Contains(got, Marker) {
			t.Errorf("%s gives %q", name, got)
		}
	}
	const innocent = `100% of "a\tb" &amp; it''s ` + "\n" + `QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVpBQkNERUZHSElKS0xNTk9QUVJTVFVWV1hZWg==`
	if got := set.Scrub(innocent); got != innocent {
		t.Errorf("text with no secret becomes %q", got)
	}
}
