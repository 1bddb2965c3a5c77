package value

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// IsVersion reports whether a text is a version: numbers with dots, perhaps with an epoch before them and a suffix.
func IsVersion(text string) bool { return versionSyntax().MatchString(text) }

var (
	// versionSyntax matches an epoch, the release's numbers, and a suffix.
	versionSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:(\d+):)?v?(\d+(?:\.\d+)*)(\S*)$`) })
	suffixPart    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+|[a-z]+|~`) })
	// shortPrerelease matches the suffixes of 1.0a1 and 1.0b2. A letter alone, as in 1.1.1a, is a later release.
	shortPrerelease = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[ab]\d`) })
)

var spelledOut = map[string]string{"a": "alpha", "b": "beta"}

// prereleases are the parts of a suffix that put a version before its release, earliest first.
var prereleases = []string{"~", "dev", "snapshot", "alpha", "beta", "pre", "preview", "rc"}

// CompareVersions orders two texts that are versions. Epochs count only if both have one.
func CompareVersions(a, b string) int {
	x := versionSyntax().FindStringSubmatch(a)
	y := versionSyntax().FindStringSubmatch(b)
	epochs := 0
	if x[1] != "" && y[1] != "" {
		epochs = compareDigits(x[1], y[1])
	}
	releases := compareParts(strings.Split(x[2], "."), strings.Split(y[2], "."), compareDigits)
	suffixes := compareParts(suffixParts(x[3]), suffixParts(y[3]), compareSuffixParts)
	return cmp.Or(epochs, releases, suffixes)
}

func suffixParts(suffix string) []string {
	suffix = strings.ToLower(suffix)
	parts := suffixPart().FindAllString(suffix, -1)
	if shortPrerelease().MatchString(suffix) {
		parts[0] = spelledOut[parts[0]]
	}
	return parts
}

// compareParts compares part by part. A missing one is empty.
func compareParts(x, y []string, compare func(a, b string) int) int {
	longest := max(len(x), len(y))
	x = append(x, make([]string, longest-len(x))...)
	y = append(y, make([]string, longest-len(y))...)
	return slices.CompareFunc(x, y, compare)
}

// compareDigits compares whole numbers of any length.
func compareDigits(a, b string) int {
	a = strings.TrimLeft(a, "0")
	b = strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func compareSuffixParts(a, b string) int {
	if isDigits(a) && isDigits(b) {
		return compareDigits(a, b)
	}
	return cmp.Or(cmp.Compare(suffixRank(a), suffixRank(b)), cmp.Compare(a, b))
}

// suffixRank puts prereleases first, then the end of a version, other words, and numbers.
func suffixRank(part string) int {
	switch {
	case slices.Contains(prereleases, part):
		return slices.Index(prereleases, part) - len(prereleases)
	case part == "":
		return 0
	case isDigits(part):
		return 2
	}
	return 1
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
