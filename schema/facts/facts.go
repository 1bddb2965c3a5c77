// Package facts gathers what a state may know of a machine. Each fact is gathered when it is first used.
package facts

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/schema/value"
)

// fact is a name, and the way to its value on this machine.
type fact struct {
	name   string
	gather func() (jsontext.Value, error)
}

func define[T any](name string, gather func() (T, error)) fact {
	return fact{name: name, gather: func() (jsontext.Value, error) { return encode(gather()) }}
}

func encode[T any](v T, err error) (jsontext.Value, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

var all = []fact{
	define("hostname", os.Hostname),
	define("arch", func() (string, error) { return runtime.GOARCH, nil }),
	define("cpus", func() (int, error) { return runtime.NumCPU(), nil }),
	define("memory", memoryBytes),
	define("addresses", addresses),
	define("os", operatingSystem),
	define("fqdn", fullName),
	define("default_ipv4", func() (*Route, error) { return defaultRoute(ipv4) }),
	define("default_ipv6", func() (*Route, error) { return defaultRoute(ipv6) }),
	define("interfaces", interfaces),
	define("dns", resolver),
	define("kernel", kernel),
	define("machine", machine),
	define("virtualization", virtualization),
	define("mounts", mounts),
	define("service_manager", serviceManager),
	define("package_manager", packageManager),
	define("packages", packages),
	define("python", interpreter),
	define("users", users),
	define("groups", groups),
	define("login", login),
}

// Names lists the facts.
func Names() []string {
	names := make([]string, len(all))
	for i, f := range all {
		names[i] = f.name
	}
	return names
}

// Exists and Glob, with an absolute path or one that starts with ~ after them, name facts too.
const (
	Exists = "exists "
	Glob   = "glob "
)

// Gather gives a fact of this machine, or nil if there is none of that name.
func Gather(name string) (jsontext.Value, error) {
	if path, ok := strings.CutPrefix(name, Exists); ok {
		return encode(PathExists(path))
	}
	if pattern, ok := strings.CutPrefix(name, Glob); ok {
		return encode(Matches(pattern))
	}
	i := slices.IndexFunc(all, func(f fact) bool { return f.name == name })
	if i < 0 {
		return nil, nil
	}
	return all[i].gather()
}

// Source is Gather for some machine.
type Source func(name string) (jsontext.Value, error)

// Given is the source that has some facts, and takes the rest from this machine.
func Given(known map[string]jsontext.Value) Source {
	return func(name string) (jsontext.Value, error) {
		if known[name] != nil {
			return known[name], nil
		}
		return Gather(name)
	}
}

// Set is the facts of one machine. It is not safe for concurrent use.
type Set struct {
	// Source is by default this machine.
	Source Source

	gathered map[string]jsontext.Value
	values   map[string]any
}

// Gathered holds the facts that have been used.
func (s *Set) Gathered() map[string]jsontext.Value { return s.gathered }

// Get gives a fact.
func (s *Set) Get(name string) (v any, found bool, err error) {
	if known, ok := s.values[name]; ok {
		return known, true, nil
	}
	raw, err := s.raw(name)
	if raw == nil {
		return nil, err != nil, err
	}
	s.values[name], err = value.FromJSON(raw)
	return s.values[name], true, err
}

func (s *Set) raw(name string) (jsontext.Value, error) {
	if s.gathered[name] != nil {
		return s.gathered[name], nil
	}
	source := s.Source
	if source == nil {
		source = Gather
	}
	raw, err := source(name)
	if err != nil {
		return nil, fmt.Errorf("cannot gather the fact %q: %w", name, err)
	}
	if s.gathered == nil {
		s.gathered = map[string]jsontext.Value{}
		s.values = map[string]any{}
	}
	if raw != nil {
		s.gathered[name] = raw
	}
	return raw, nil
}
