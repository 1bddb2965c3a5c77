// Package facts gathers what a state may know of a machine. Each fact is gathered when it is first used.
package facts

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"

	"github.com/trueup-dev/trueup/schema/value"
)

// fact is a name, and the way to its value on this machine.
type fact struct {
	name   string
	gather func() (any, error)
}

var all = []fact{
	{"hostname", func() (any, error) { return os.Hostname() }},
	{"arch", func() (any, error) { return runtime.GOARCH, nil }},
	{"cpus", func() (any, error) { return runtime.NumCPU(), nil }},
	{"memory", func() (any, error) { return memoryBytes() }},
	{"addresses", func() (any, error) { return addresses() }},
	{"os", func() (any, error) { return operatingSystem() }},
}

// Names lists the facts.
func Names() []string {
	names := make([]string, len(all))
	for i, f := range all {
		names[i] = f.name
	}
	return names
}

// Set is the facts of one machine. It is not safe for concurrent use.
type Set struct {
	// Given are those of another machine, in place of this one's.
	Given map[string]jsontext.Value

	gathered map[string]any
	used     bool
}

// Used reports whether anything has asked for a fact.
func (s *Set) Used() bool { return s.used }

// Get gives a fact.
func (s *Set) Get(name string) (v any, found bool, err error) {
	s.used = true
	if known, ok := s.gathered[name]; ok {
		return known, true, nil
	}
	i := slices.IndexFunc(all, func(f fact) bool { return f.name == name })
	switch {
	case s.Given[name] != nil:
		v, err = value.FromJSON(s.Given[name])
	case i >= 0:
		v, err = all[i].gather()
	default:
		return nil, false, nil
	}
	if err != nil {
		return nil, true, fmt.Errorf("cannot gather facts.%s: %w", name, err)
	}
	if s.gathered == nil {
		s.gathered = map[string]any{}
	}
	s.gathered[name] = v
	return v, true, nil
}

// Gather gives every fact of this machine, each as JSON.
func Gather() (map[string]jsontext.Value, error) {
	var set Set
	gathered := map[string]jsontext.Value{}
	for _, name := range Names() {
		v, _, err := set.Get(name)
		if err != nil {
			return nil, err
		}
		gathered[name], err = json.Marshal(v, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
	}
	return gathered, nil
}

// addresses lists the addresses that another machine could use, IPv4 first.
func addresses() ([]any, error) {
	own, err := net.InterfaceAddrs()
	var v4, v6 []any
	for _, address := range own {
		network, ok := address.(*net.IPNet)
		switch {
		case !ok || !network.IP.IsGlobalUnicast():
		case network.IP.To4() != nil:
			v4 = append(v4, network.IP.String())
		default:
			v6 = append(v6, network.IP.String())
		}
	}
	return slices.Concat(v4, v6), err
}
