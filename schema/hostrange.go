package schema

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

// ExpandRanges spells out the host names in web[01:20], db-[a:f] and n[0:10:2].
func ExpandRanges(name string) ([]string, error) {
	const (
		most    = 100_000
		letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	)
	if !strings.Contains(name, "[") {
		return []string{name}, nil
	}
	m := hostRange().FindStringSubmatch(name)
	if m == nil {
		return []string{name}, nil
	}
	first, _ := strconv.Atoi(m[2]) // the pattern allows only digits, and none means 0
	last, _ := strconv.Atoi(m[3])
	step, _ := strconv.Atoi(cmp.Or(m[6], "1"))
	spell := func(i int) string { return fmt.Sprintf("%0*d", len(m[2]), i) }
	if m[4] != "" {
		first, last = strings.Index(letters, m[4]), strings.Index(letters, m[5])
		spell = func(i int) string { return letters[i : i+1] }
	}
	suffixes, err := ExpandRanges(m[7])
	if err != nil {
		return nil, err
	}
	if first > last || step < 1 || step > most || last-first > most || (last-first+1)*len(suffixes) > most {
		return nil, fmt.Errorf("the range in %s must rise, and name at most 100,000 hosts", name)
	}
	var names []string
	for offset := 0; offset <= last-first; offset += step {
		for _, suffix := range suffixes {
			names = append(names, m[1]+spell(first+offset)+suffix)
		}
	}
	return names, nil
}
