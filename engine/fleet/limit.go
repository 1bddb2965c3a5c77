package fleet

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/regular"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
)

// Limit gives the hosts that a pattern picks, as Ansible's --limit does. Its terms are separated by commas or colons;
// !TERM takes away, &TERM requires, and @FILE stands for the lines of a file. A term that matches nothing is an error.
func (r *Roster) Limit(pattern string) ([]string, error) {
	m := r.matcher()
	terms, err := m.terms(pattern)
	if err != nil {
		return nil, err
	}
	if len(terms) == 0 {
		return nil, errors.New("it is empty")
	}
	var wanted map[string]bool
	kept := slices.Clone(r.Names)
	for _, term := range terms {
		matched, err := m.match(term)
		if err != nil {
			return nil, err
		}
		set := map[string]bool{}
		for _, name := range matched {
			set[name] = true
		}
		switch {
		case term[0] == '!':
			kept = slices.DeleteFunc(kept, func(name string) bool { return set[name] })
		case term[0] == '&':
			kept = slices.DeleteFunc(kept, func(name string) bool { return !set[name] })
		case wanted == nil:
			wanted = set
		default:
			maps.Copy(wanted, set)
		}
	}
	return slices.DeleteFunc(kept, func(name string) bool { return wanted != nil && !wanted[name] }), nil
}

type matcher struct {
	hosts  []string
	isHost map[string]bool
	// members holds the hosts of each group, in the order that a subscript counts them.
	members map[string][]string
}

func (r *Roster) matcher() *matcher {
	m := &matcher{hosts: r.Names, isHost: map[string]bool{}, members: map[string][]string{}}
	for _, name := range r.Names {
		m.isHost[name] = true
	}
	if r.inventory != nil {
		for _, group := range r.inventory.Groups() {
			m.members[group.Name] = group.Hosts
		}
	}
	m.members["all"] = slices.Concat(r.Names[:len(r.given)], m.members["all"])
	return m
}

var (
	// colonTerm matches a term between colons. One inside brackets is a part of it.
	colonTerm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:[^\s:\[\]]|\[[^\]]*\])+`) })
	subscript = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(.+)\[(?:(-?\d+)|(\d*)[:-](\d*))\]$`) })
)

func (m *matcher) terms(pattern string) ([]string, error) {
	written := strings.FieldsFunc(pattern, func(r rune) bool { return r == ',' || r == ' ' })
	if len(written) == 1 && !strings.Contains(pattern, ",") && !m.isHost[strings.TrimLeft(pattern, "!&")] {
		written = colonTerm().FindAllString(pattern, -1)
	}
	var terms []string
	for _, term := range written {
		path, isFile := strings.CutPrefix(term, "@")
		if !isFile {
			terms = append(terms, term)
			continue
		}
		data, err := regular.Read(path, 64<<20)
		if err != nil {
			return nil, err
		}
		terms = append(terms, strings.Fields(string(data))...)
	}
	return terms, nil
}

// match gives the hosts that a term names. A range, as an inventory writes one, names the hosts that it does there.
func (m *matcher) match(term string) ([]string, error) {
	if m.isHost[term] {
		return []string{term}, nil
	}
	name := strings.TrimLeft(term, "!&")
	if strings.HasPrefix(name, "~") {
		expression, err := regexp.Compile("^(?:" + name[1:] + ")")
		if err != nil {
			return nil, err
		}
		return m.orMissing(name, m.matching(expression.MatchString))
	}
	ranged, isRange, err := m.byRange(name)
	if err != nil {
		return nil, err
	}
	sliced, isSlice := m.bySubscript(name)
	switch {
	case isSlice && len(ranged) > 0 && !slices.Equal(ranged, sliced):
		return nil, fmt.Errorf("%q could mean the hosts of those names (%s) or those places in a group, counted from 0 (%s); name the hosts",
			name, report.Listed(ranged, 3), report.Listed(sliced, 3))
	case isSlice:
		return m.orMissing(name, sliced)
	case isRange:
		return m.orMissing(name, ranged)
	}
	if subscript().MatchString(name) {
		return m.orMissing(name, nil) // digits at the end are never a class of characters
	}
	members, isGroup := m.members[name]
	if isGroup {
		return members, nil
	}
	return m.orMissing(name, m.byWildcard(name))
}

func (m *matcher) orMissing(name string, hosts []string) ([]string, error) {
	if len(hosts) == 0 {
		known := slices.Concat(m.hosts, slices.Sorted(maps.Keys(m.members)))
		return nil, fmt.Errorf("no host or group matches %q%s", name, source.DidYouMean(name, known))
	}
	return hosts, nil
}

func (m *matcher) byRange(name string) (hosts []string, isRange bool, err error) {
	names, err := inventory.ExpandRanges(name)
	if err != nil || names[0] == name {
		return nil, false, err
	}
	for _, one := range names {
		if m.isHost[one] {
			hosts = append(hosts, one)
		} else if strings.ContainsAny(one, "*?[") {
			hosts = append(hosts, m.byWildcard(one)...)
		}
	}
	return hosts, true, nil
}

// bySubscript reads web[0], web[-1] and web[1:3], whose end is included.
func (m *matcher) bySubscript(name string) (hosts []string, isSlice bool) {
	parts := subscript().FindStringSubmatch(name)
	if parts == nil {
		return nil, false
	}
	all := m.byWildcard(parts[1])
	if len(all) == 0 {
		return nil, false
	}
	first, _ := strconv.Atoi(parts[2] + parts[3]) // none means 0
	if first < 0 {
		first += len(all)
	}
	last, err := strconv.Atoi(parts[4])
	if parts[2] != "" {
		last = first
	} else if err != nil {
		last = len(all) - 1
	}
	if first < 0 || first >= len(all) || last < first {
		return nil, true
	}
	return all[first : min(last, len(all)-1)+1], true
}

func (m *matcher) byWildcard(pattern string) []string {
	pattern = strings.ReplaceAll(pattern, "[!", "[^")
	return m.matching(func(name string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matched
	})
}

// matching lists the hosts of the groups whose name passes a test, and then the other hosts whose name does.
func (m *matcher) matching(test func(name string) bool) []string {
	var hosts []string
	seen := map[string]bool{}
	add := func(names ...string) {
		for _, name := range names {
			if !seen[name] {
				seen[name] = true
				hosts = append(hosts, name)
			}
		}
	}
	for _, group := range slices.Sorted(maps.Keys(m.members)) {
		if test(group) {
			add(m.members[group]...)
		}
	}
	for _, name := range m.hosts {
		if test(name) {
			add(name)
		}
	}
	return hosts
}
