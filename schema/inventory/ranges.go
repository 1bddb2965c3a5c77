package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var (
	// hostWithPort matches NAME:PORT, where a colon in NAME can only be that of a range, and [IPV6]:PORT.
	hostWithPort = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:((?:[^:\[]|\[\w*:\w+(?::\d+)?\])+)|\[([0-9a-fA-F:.]+)\]):(\d+)$`)
	})
	hostRange = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(.*?)\[(?:(\d*):(\d+)|([a-zA-Z]):([a-zA-Z]))(?::(\d+))?\](.*)$`)
	})
)

func splitPort(given string) (name, port string) {
	m := hostWithPort().FindStringSubmatch(given)
	if m == nil {
		return given, ""
	}
	return m[1] + m[2], m[3]
}

// span is one range in a name.
type span struct {
	first, last, step int
	spell             func(i int) string
}

// spanOf reads a match of hostRange.
func spanOf(m []string) span {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // none means 0, and too many the largest int
		return n
	}
	step := number(cmp.Or(m[6], "1"))
	if m[4] != "" {
		letter := func(i int) string { return letters[i : i+1] }
		return span{first: strings.Index(letters, m[4]), last: strings.Index(letters, m[5]), step: step, spell: letter}
	}
	padded := func(i int) string { return fmt.Sprintf("%0*d", len(m[2]), i) }
	return span{first: number(m[2]), last: number(m[3]), step: step, spell: padded}
}

// ExpandRanges spells out the host names in web[01:20], db-[a:f] and n[0:10:2].
func ExpandRanges(name string) ([]string, error) {
	const most = 100_000
	if !strings.Contains(name, "[") {
		return []string{name}, nil
	}
	m := hostRange().FindStringSubmatch(name)
	if m == nil {
		return []string{name}, nil
	}
	prefix, rest := m[1], m[7]
	suffixes, err := ExpandRanges(rest)
	if err != nil {
		return nil, err
	}
	s := spanOf(m)
	width := s.last - s.first
	rises := width >= 0 && s.step >= 1
	tooMany := s.step > most || width > most || (width+1)*len(suffixes) > most
	if !rises || tooMany {
		return nil, fmt.Errorf("the range in %s must rise, and name at most 100,000 hosts", name)
	}
	var names []string
	for offset := 0; offset <= width; offset += s.step {
		for _, suffix := range suffixes {
			names = append(names, prefix+s.spell(s.first+offset)+suffix)
		}
	}
	return names, nil
}
