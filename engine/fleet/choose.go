package fleet

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema"
)

// Limit keeps the hosts that a pattern picks: names and groups with wildcards,
// separated by commas or colons; !NAME takes away, and &NAME requires.
func Limit(hosts []Host, pattern string) ([]Host, error) {
	terms := strings.FieldsFunc(pattern, func(r rune) bool { return r == ',' || r == ' ' })
	if len(terms) == 1 && !slices.ContainsFunc(hosts, func(h Host) bool { return h.Name == pattern }) {
		terms = strings.Split(pattern, ":")
	}
	if terms = slices.DeleteFunc(terms, func(term string) bool { return term == "" }); len(terms) == 0 {
		return nil, errors.New("--limit is empty")
	}
	matches := func(term string) func(Host) bool {
		return func(h Host) bool {
			return slices.ContainsFunc(append([]string{h.Name, "all"}, h.Groups...), func(name string) bool {
				matched, _ := path.Match(term, name) // a malformed pattern matches nothing
				return matched || term == name
			})
		}
	}
	var names, wanted []string
	for _, h := range hosts {
		names = append(append(names, h.Name), h.Groups...)
	}
	for _, term := range terms {
		name := strings.TrimLeft(term, "!&")
		if !slices.ContainsFunc(hosts, matches(name)) {
			return nil, fmt.Errorf("--limit: no host or group matches %q%s", name, schema.DidYouMean(name, names))
		}
		if name == term {
			wanted = append(wanted, term)
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h Host) bool {
		picked := wanted == nil || slices.ContainsFunc(wanted, func(term string) bool { return matches(term)(h) })
		return !picked || slices.ContainsFunc(terms, func(term string) bool {
			return term[0] == '!' && matches(term[1:])(h) || term[0] == '&' && !matches(term[1:])(h)
		})
	}), nil
}

// Shard keeps every Nth host from the Ith, for "I/N" with I counted from 0.
func Shard(hosts []Host, shard string) ([]Host, error) {
	first, second, _ := strings.Cut(shard, "/")
	index, errA := strconv.Atoi(first)
	count, errB := strconv.Atoi(second)
	if errA != nil || errB != nil || index < 0 || index >= count {
		return nil, fmt.Errorf("--shard %s: write it as I/N, with I from 0 to N-1", shard)
	}
	var kept []Host
	for i := index; i < len(hosts); i += count {
		kept = append(kept, hosts[i])
	}
	return kept, nil
}

// Portion reads a number of hosts, or a percentage of total that is rounded down.
func Portion(text string, total int) (int, error) {
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || percent && n > 100 {
		return 0, fmt.Errorf("%q is neither a number of hosts nor a percentage", text)
	}
	if percent {
		return total * n / 100, nil
	}
	return n, nil
}
