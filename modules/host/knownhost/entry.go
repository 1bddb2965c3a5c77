package knownhost

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
)

// entry is a line that holds a key.
type entry struct {
	// marker is "@cert-authority", "@revoked" or empty.
	marker string
	// hosts is a list of patterns with commas, or one hashed name.
	hosts string
	key   authorizedkey.PublicKey
	// hostsAt is where in the line hosts starts.
	hostsAt int
}

// cutWord takes the first word of a text, as ssh parts them.
func cutWord(text string) (word, rest string) {
	text = strings.TrimLeft(text, " \t")
	word, _, _ = strings.Cut(text, " ")
	word, _, _ = strings.Cut(word, "\t")
	return word, text[len(word):]
}

func cutMarker(line string) (marker, rest string) {
	word, rest := cutWord(line)
	if word == "@cert-authority" || word == "@revoked" {
		return word, rest
	}
	return "", line
}

func parseEntry(line string) (e entry, ok bool) {
	var rest string
	e.marker, rest = cutMarker(line)
	e.hosts, rest = cutWord(rest)
	e.hostsAt = len(line) - len(rest) - len(e.hosts)
	if e.hosts == "" || strings.ContainsAny(e.hosts[:1], "#@") {
		return e, false
	}
	e.key, ok = authorizedkey.ParsePublicKey(rest)
	return e, ok
}

// parseDeclared also takes a key without hosts.
func parseDeclared(line string) (entry, bool) {
	marker, rest := cutMarker(line)
	key, isBare := authorizedkey.ParsePublicKey(rest)
	if isBare {
		return entry{marker: marker, key: key}, true
	}
	return parseEntry(line)
}

func (e entry) String() string {
	return strings.TrimSpace(strings.Join([]string{e.marker, e.hosts, e.key.Type, e.key.Material, e.key.Comment}, " "))
}

func (e entry) sameKey(other entry) bool {
	return e.marker == other.marker && e.key.Fingerprint == other.key.Fingerprint
}

func (e entry) isHashed() bool { return strings.HasPrefix(e.hosts, hashPrefix) }

// names reports whether the entry lists just this name. A pattern that matches it is about other servers too, so does not count.
func (e entry) names(name string) bool {
	if !e.isHashed() {
		listed := strings.Split(strings.ToLower(e.hosts), ",")
		return slices.Contains(listed, name) && !slices.Contains(listed, "!"+name)
	}
	return parseHashed(e.hosts).is(name)
}

// without gives the entry's line less one of its names. It is empty if the entry would then match no server.
func (e entry) without(line, name string) string {
	others := slices.DeleteFunc(strings.Split(e.hosts, ","), func(host string) bool { return strings.EqualFold(host, name) })
	matchesAny := slices.ContainsFunc(others, func(host string) bool { return host != "" && host[0] != '!' })
	if e.isHashed() || !matchesAny {
		return ""
	}
	return line[:e.hostsAt] + strings.Join(others, ",") + line[e.hostsAt+len(e.hosts):]
}
