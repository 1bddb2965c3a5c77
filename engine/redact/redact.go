// Package redact takes known secrets out of text, also where a program has encoded them.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Marker stands in for what is hidden.
const Marker = "(sensitive)"

// Shortest is the length below which a part of a secret, or text made from one, is too common to look for.
const Shortest = 6

// Set is the texts to take out. The zero Set is empty. It is not safe for concurrent use.
type Set struct {
	// spellings holds every form in which they are looked for.
	spellings map[string]bool
	// all replaces every spelling, and long those that are no likely result of decoding by chance.
	all, long *strings.Replacer
}

// Empty reports whether there is nothing to take out.
func (s *Set) Empty() bool { return len(s.spellings) == 0 }

// Add adds a secret.
func (s *Set) Add(secret string) {
	trimmed := strings.TrimSpace(secret)
	if trimmed == "" || s.spellings[secret] {
		return
	}
	if s.spellings == nil {
		s.spellings = map[string]bool{}
	}
	inQuotes := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	whole := []string{
		secret,
		trimmed,
		inQuotes(strconv.Quote(trimmed)),
		inQuotes(strconv.QuoteToASCII(trimmed)),
		url.QueryEscape(trimmed),
		strings.ReplaceAll(trimmed, "'", `'\''`),
	}
	for _, form := range whole {
		s.spellings[form] = true
	}
	for _, form := range slices.Concat(strings.Split(trimmed, "\n"), encodings(trimmed)) {
		form = strings.TrimSpace(form)
		if len(form) >= Shortest {
			s.spellings[form] = true
		}
	}
	s.all = nil // Scrub makes both replacers anew
}

// encodings gives the hex of a secret, and the characters of base64 that it alone decides, wherever in a longer text it starts.
func encodings(secret string) []string {
	digits := hex.EncodeToString([]byte(secret))
	var forms []string
	if len(secret) >= Shortest {
		forms = []string{digits, strings.ToUpper(digits)}
	}
	for offset, mixed := range []int{0, 2, 3} {
		shifted := append(make([]byte, offset), secret...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			decided := encoding.EncodeToString(shifted)[:len(shifted)*4/3]
			forms = append(forms, decided[min(mixed, len(decided)):])
		}
	}
	return forms
}

func (s *Set) replacer(shortest int) *strings.Replacer {
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	var pairs []string
	for _, form := range slices.SortedFunc(maps.Keys(s.spellings), longestFirst) {
		if len(form) >= shortest {
			pairs = append(pairs, form, Marker)
		}
	}
	return strings.NewReplacer(pairs...)
}

// Scrub replaces each secret in a text. Where one shows only after decoding, the lines that hold it are replaced.
func (s *Set) Scrub(text string) string {
	if s.Empty() || text == "" {
		return text
	}
	if s.all == nil {
		s.all = s.replacer(1)
		s.long = s.replacer(Shortest)
	}
	lines := strings.Split(s.all.Replace(text), "\n")
	for i, line := range lines {
		if s.escapedIn(line) {
			lines[i] = hideLine(line)
		}
	}
	s.hideWrapped(lines)
	return strings.Join(lines, "\n")
}

func (s *Set) foundIn(text string) bool { return s.long.Replace(text) != text }

// hideLine keeps the sign that a line of a diff starts with.
func hideLine(line string) string {
	if strings.IndexAny(line, "+- ") == 0 {
		return line[:1] + Marker
	}
	return Marker
}

// escapedIn reports whether undoing one kind of escape, or two in a row, shows a secret in a line.
func (s *Set) escapedIn(line string) bool {
	for _, outer := range decoders {
		once := outer(line)
		if once == line {
			continue
		}
		if s.foundIn(once) {
			return true
		}
		for _, inner := range decoders {
			twice := inner(once)
			if twice != once && s.foundIn(twice) {
				return true
			}
		}
	}
	return false
}

var wrappedLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*[\w+/-]+=*\r?$`) })

// hideWrapped hides each block of base64 or hex in which a secret runs over the end of a line.
func (s *Set) hideWrapped(lines []string) {
	const narrowest = 60 // xxd's; base64 wraps at 64 or 76
	for start := 0; start < len(lines); start++ {
		end := start
		for end < len(lines) && len(lines[end]) >= narrowest && isEncoded(lines[end]) {
			end++
		}
		if end == start {
			continue
		}
		if end < len(lines) && isEncoded(lines[end]) {
			end++
		}
		block := lines[start:end]
		if s.foundIn(joined(block, 0)) || s.foundIn(joined(block, 1)) {
			for i := range block {
				block[i] = hideLine(block[i])
			}
		}
		start = end - 1
	}
}

// isEncoded reports whether a line, after the sign that it has in a diff, is one of wrapped base64 or hex.
func isEncoded(line string) bool {
	return line != "" && (wrappedLine().MatchString(line[1:]) || wrappedLine().MatchString(line))
}

// joined undoes the wrapping of lines, each without its first skip bytes.
func joined(lines []string, skip int) string {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.TrimSpace(line[skip:]))
	}
	return text.String()
}
