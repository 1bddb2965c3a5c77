package aptrepository

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// source is one suite of one repository, with the options that all mentions of it must agree on.
type source struct {
	file     string
	uri      string
	suite    string
	signedBy string
	trusted  string
}

// location is what apt knows a repository by: its address without the scheme, the credentials and a closing slash.
func (s source) location() string {
	parsed, err := url.Parse(s.uri)
	if err != nil {
		return s.uri
	}
	return parsed.Host + strings.TrimSuffix(parsed.Path, "/")
}

// sourceFiles lists the files in sources.list.d that end in one of the suffixes.
func sourceFiles(system *tool.System, suffixes ...string) []string {
	var paths []string
	for _, suffix := range suffixes {
		for _, path := range system.Glob(apt.SourcesDir + "/*" + suffix) {
			if system.IsFile(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// parseSources reads a file in either of apt's formats, which its name tells apart.
func parseSources(file, text string) []source {
	if strings.HasSuffix(file, ".sources") {
		return parseDeb822Sources(file, text)
	}
	return parseOneLineSources(file, text)
}

func parseDeb822Sources(file, text string) []source {
	var all []source
	for _, stanza := range apt.ParseStanzas(text) {
		enabled := strings.ToLower(stanza["enabled"])
		if enabled == "no" || enabled == "false" {
			continue
		}
		for uri := range strings.FieldsSeq(stanza["uris"]) {
			for suite := range strings.FieldsSeq(stanza["suites"]) {
				all = append(all, source{
					file:     file,
					uri:      uri,
					suite:    suite,
					signedBy: stanza["signed-by"],
					trusted:  stanza["trusted"],
				})
			}
		}
	}
	return all
}

// parseOneLineSources reads lines such as "deb [signed-by=/key.gpg] https://example.com stable main".
func parseOneLineSources(file, text string) []source {
	var all []source
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		line, options := cutOptions(line)
		words := strings.Fields(line)
		if len(words) < 3 {
			continue
		}
		all = append(all, source{
			file:     file,
			uri:      words[1],
			suite:    words[2],
			signedBy: options["signed-by"],
			trusted:  options["trusted"],
		})
	}
	return all
}

// cutOptions takes the options in brackets out of a line, if they follow its first word.
func cutOptions(line string) (rest string, options map[string]string) {
	before, after, hasBracket := strings.Cut(line, "[")
	if !hasBracket || len(strings.Fields(before)) != 1 {
		return line, nil
	}
	listed, after, _ := strings.Cut(after, "]")
	options = map[string]string{}
	for option := range strings.FieldsSeq(listed) {
		name, value, _ := strings.Cut(option, "=")
		options[name] = value
	}
	return before + " " + after, options
}

// sameSources reports whether two files in the deb822 format differ only in comments, spacing and the order of fields.
func sameSources(a, b string) bool {
	sameWords := func(x, y string) bool { return slices.Equal(strings.Fields(x), strings.Fields(y)) }
	sameStanza := func(x, y apt.Stanza) bool { return maps.EqualFunc(x, y, sameWords) }
	return slices.EqualFunc(apt.ParseStanzas(a), apt.ParseStanzas(b), sameStanza)
}
