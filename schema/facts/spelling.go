package facts

import (
	"slices"
	"strings"
)

// NameOf names the fact of fixed spelling that has been read and has this value, if there is one.
func (s *Set) NameOf(text string) string {
	if text == "" {
		return ""
	}
	if s.values["arch"] == text {
		return "facts.arch"
	}
	system, _ := s.values["os"].(map[string]any)
	for _, name := range []string{"family", "id", "codename", "version"} {
		if system[name] == text {
			return "facts.os." + name
		}
	}
	return ""
}

// otherSpellings gives, for the value of a fact, what Ansible or uname call it, in lower case.
var otherSpellings = map[string][]string{
	"amd64":    {"x86_64", "x64"},
	"arm64":    {"aarch64"},
	"386":      {"i386", "i686"},
	"arm":      {"armv6l", "armv7l", "armhf"},
	"fedora":   {"redhat"},
	"rhel":     {"redhat"},
	"amzn":     {"amazon"},
	"ol":       {"oraclelinux"},
	"opensuse": {"suse"},
	"arch":     {"archlinux"},
}

// MeansSame reports whether theirs is the value of a fact, in any case or as another tool spells it.
func MeansSame(ours, theirs string) bool {
	return strings.EqualFold(ours, theirs) || slices.Contains(otherSpellings[ours], strings.ToLower(theirs))
}
