package report

import (
	"cmp"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/schema/source"
)

// Unreachable is the status of a host on which the run never began.
const Unreachable Status = "unreachable"

// Host is how the run went on one of many hosts.
type Host struct {
	Name    string  `json:"name"`
	Status  Status  `json:"status"`
	Summary Summary `json:"summary"`
	Error   string  `json:"error,omitempty"`
	// Undone is set if its run has been taken back.
	Undone bool `json:"undone,omitzero"`
	// Run is its number in that host's history.
	Run int `json:"run,omitzero"`
}

// Merger makes one report of many hosts' reports. What is the same on several is kept once. It is safe for concurrent use.
type Merger struct {
	mu        sync.Mutex
	doc       *Document
	resources map[[sha256.Size]byte]*shared[Resource]
	problems  map[source.Problem]*shared[source.Problem]
	notices   map[string]*shared[string]
	strays    map[string]*shared[string]
	groups    []hostGroup
	// places holds the index of each host.
	places map[string]int
	// reported is set for each host that has given a report.
	reported map[int]bool
}

// shared is something with the hosts that have it, and its earliest place in any of their reports.
type shared[T any] struct {
	value    T
	hosts    []int
	position int
}

// share notes that a host has a value at a position of its report.
func share[K comparable, T any](all map[K]*shared[T], key K, value T, host, position int) *shared[T] {
	if all[key] == nil {
		all[key] = &shared[T]{value: value, position: position}
	}
	s := all[key]
	s.hosts = append(s.hosts, host)
	s.position = min(s.position, position)
	return s
}

// NewMerger starts a report in which every host is skipped.
func NewMerger(mode string, hosts []string) *Merger {
	m := &Merger{
		doc:       New(mode),
		resources: map[[sha256.Size]byte]*shared[Resource]{},
		problems:  map[source.Problem]*shared[source.Problem]{},
		notices:   map[string]*shared[string]{},
		strays:    map[string]*shared[string]{},
	}
	m.doc.Hosts = []Host{}
	m.places = map[string]int{}
	m.reported = map[int]bool{}
	for i, name := range hosts {
		m.places[name] = i
		m.doc.Hosts = append(m.doc.Hosts, Host{Name: name, Status: Skipped})
	}
	return m
}

// Add takes a host's report, or the error that kept it from giving one, before or after its run was reached.
func (m *Merger) Add(host int, d *Document, reached bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := &m.doc.Hosts[host]
	if err != nil {
		h.Status = Unreachable
		h.Error = err.Error()
		problem := source.Problem{Message: "nothing was done: " + h.Error}
		if reached {
			h.Status = Failed
			problem.Message = "the connection was lost during the run; the host finishes the step in flight, and its history tells the rest: " + h.Error
		}
		share(m.problems, problem, problem, host, 0)
		return
	}
	h.Status = d.status()
	m.reported[host] = true
	h.Summary = d.Summary
	h.Run = d.Run
	h.Undone = d.Undone
	m.doc.Undone = m.doc.Undone || d.Undone
	m.doc.Name = cmp.Or(m.doc.Name, d.Name)
	m.doc.Interrupted = m.doc.Interrupted || d.Interrupted
	for i, r := range d.Resources {
		m.doc.Summary.count(&r)
		took := r.DurationMS
		r.DurationMS = 0
		key, _ := json.Marshal(r, json.Deterministic(true)) // It has just been decoded.
		s := share(m.resources, sha256.Sum256(key), r, host, i)
		s.value.DurationMS = max(s.value.DurationMS, took)
	}
	for i, problem := range d.Problems {
		share(m.problems, problem, problem, host, i)
	}
	for i, notice := range d.Notices {
		share(m.notices, notice, notice, host, i)
	}
	for i, stray := range d.Orphans {
		share(m.strays, stray, stray, host, i)
	}
}

// status is that of a host whose run has given this report.
func (d *Document) status() Status {
	switch {
	case !d.Succeeded():
		return Failed
	case d.Summary.Skipped > 0 && d.Summary.Changed == 0:
		return Skipped
	case d.Summary.Changed > 0:
		return Changed
	case d.Summary.Pending > 0:
		return Pending
	}
	return Unchanged
}

// inOrder visits what is shared in an order that does not depend on which host finished first.
func inOrder[K comparable, T any](m *Merger, all map[K]*shared[T], visit func(value T, hosts []string)) {
	list := slices.Collect(maps.Values(all))
	for _, s := range list {
		slices.Sort(s.hosts)
	}
	slices.SortFunc(list, func(a, b *shared[T]) int { return cmp.Or(a.position-b.position, a.hosts[0]-b.hosts[0]) })
	for _, s := range list {
		names := make([]string, len(s.hosts))
		for i, host := range s.hosts {
			names[i] = m.doc.Hosts[host].Name
		}
		visit(s.value, names)
	}
}

// Document gives the report.
func (m *Merger) Document() *Document {
	d := m.doc
	inOrder(m, m.resources, func(r Resource, hosts []string) {
		r.Hosts = hosts
		r.Groups, r.Ungrouped = m.byGroup(hosts)
		d.Resources = append(d.Resources, r)
	})
	inOrder(m, m.problems, func(p source.Problem, hosts []string) {
		p.Message = m.name(hosts) + ": " + p.Message
		d.Problems = append(d.Problems, p)
	})
	inOrder(m, m.notices, func(text string, hosts []string) { d.Notices = append(d.Notices, m.name(hosts)+": "+text) })
	inOrder(m, m.strays, func(text string, hosts []string) { d.Orphans = append(d.Orphans, m.name(hosts)+": "+text) })
	skipped := slices.DeleteFunc(d.hostsWith(Skipped), func(name string) bool { return m.reported[m.places[name]] })
	if len(skipped) > 0 {
		d.Notices = append(d.Notices, "the run stopped before "+m.name(skipped))
	}
	return d
}

func someHosts(names []string) string { return Listed(names, 8) }

// where names a resource's hosts, as in " on web1, web2", with quote around the names. It is empty for a run on this machine.
func (r Resource) where(quote func(string) string) string {
	return only(r.Hosts != nil, " on "+quote(r.hostsInWords()))
}

// hostStatuses are in the order that reports list them.
var hostStatuses = []Status{Pending, Changed, Failed, Unreachable, Skipped, Unchanged}

// hostsWith names the hosts that have a status.
func (d *Document) hostsWith(status Status) []string {
	var names []string
	for _, h := range d.Hosts {
		if h.Status == status {
			names = append(names, h.Name)
		}
	}
	return names
}

// hostCounts words how the hosts fared, as in "3 hosts: 2 changed, 1 unreachable".
func (d *Document) hostCounts() string {
	var parts []string
	for _, status := range hostStatuses {
		n := len(d.hostsWith(status))
		if n == 0 {
			continue
		}
		words := string(status)
		if status == Pending {
			words = "would change"
		}
		parts = append(parts, fmt.Sprintf("%d %s", n, words))
	}
	undone := len(slices.DeleteFunc(slices.Clone(d.Hosts), func(h Host) bool { return !h.Undone }))
	if undone > 0 {
		parts[len(parts)-1] += fmt.Sprintf(" (%d undone)", undone)
	}
	return strings.TrimSuffix(count(len(d.Hosts), "host")+": "+strings.Join(parts, ", "), ": ")
}
