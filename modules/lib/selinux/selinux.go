// Package selinux finds the label that the system's policy gives a path, as matchpathcon does.
package selinux

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/dlclark/regexp2/v2"
)

// Attribute is the extended attribute that holds a file's label.
const Attribute = "security.selinux"

// Enabled reports whether the kernel has SELinux on, enforcing or permissive.
var Enabled = sync.OnceValue(func() bool {
	_, err := os.Stat("/sys/fs/selinux/enforce")
	return err == nil
})

// Class is a type of file, as a policy spells it.
type Class string

// The classes that are managed.
const (
	File    Class = "--"
	Folder  Class = "-d"
	Symlink Class = "-l"
)

// Contexts is the part of a policy that labels paths. It is safe for concurrent use.
type Contexts struct {
	// rules are in the order in which they are tried.
	rules []rule
	// aliases are the administrator's, and then the distribution's.
	aliases [2][]alias
}

type rule struct {
	// prefix is what every path that matches starts with, so that few patterns need compiling.
	prefix  string
	pattern func() (*regexp2.Regexp, error)
	// class is empty for any.
	class Class
	label string
}

// alias has all that is at or below one path labelled as if it were at another.
type alias struct{ from, to string }

// Load reads the policy that a folder such as /etc/selinux names.
func Load(folder string) (*Contexts, error) {
	settings, err := os.ReadFile(folder + "/config")
	if err != nil {
		return nil, fmt.Errorf("cannot read the SELinux policy: %w", err)
	}
	policy := "targeted"
	for line := range strings.Lines(string(settings)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "SELINUXTYPE="); ok {
			policy = strings.TrimSpace(name)
		}
	}
	var failures error
	table := func(suffix string) [][]string {
		rows, err := readTable(folder + "/" + policy + "/contexts/files/file_contexts" + suffix)
		if suffix == "" || !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
		return rows
	}
	c := &Contexts{
		rules:   rulesOf(slices.Concat(table(""), table(".homedirs"), table(".local"))),
		aliases: [2][]alias{aliasesOf(table(".subs")), aliasesOf(table(".subs_dist"))},
	}
	if failures != nil {
		return nil, fmt.Errorf("cannot read the SELinux policy: %w", failures)
	}
	return c, nil
}

// readTable gives the fields of each line that has at least two, and is no comment.
func readTable(path string) ([][]string, error) {
	data, err := os.ReadFile(path)
	var rows [][]string
	for line := range strings.Lines(string(data)) {
		fields := strings.Fields(line)
		if len(fields) >= 2 && fields[0][0] != '#' {
			rows = append(rows, fields)
		}
	}
	return rows, err
}

// rulesOf puts plain paths before patterns, and among each a later line before an earlier one.
func rulesOf(rows [][]string) []rule {
	var plain, patterns []rule
	for _, row := range slices.Backward(rows) {
		prefix, isPlain := literalPrefix(row[0])
		compile := func() (*regexp2.Regexp, error) { return regexp2.Compile(`(?s)^` + row[0] + `$`) }
		r := rule{prefix: prefix, pattern: sync.OnceValues(compile), label: row[len(row)-1]}
		if len(row) > 2 {
			r.class = Class(row[1])
		}
		if isPlain {
			plain = append(plain, r)
		} else {
			patterns = append(patterns, r)
		}
	}
	return append(plain, patterns...)
}

// literalPrefix gives the text that starts every match of a pattern, and reports whether the pattern has no operator at all.
func literalPrefix(pattern string) (prefix string, isPlain bool) {
	const operators = `.^$?*+|[({`
	isPlain = true
	for i := 0; i < len(pattern) && isPlain; i++ {
		if pattern[i] == '\\' {
			i++
			continue
		}
		isPlain = strings.IndexByte(operators, pattern[i]) < 0
	}
	end := strings.IndexAny(pattern+`\`, operators+`\`)
	// The character before an operator may be optional.
	return pattern[:max(end-1, 0)], isPlain
}

func aliasesOf(rows [][]string) []alias {
	var aliases []alias
	for _, row := range slices.Backward(rows) {
		aliases = append(aliases, alias{from: row[0], to: row[1]})
	}
	return aliases
}

func substitute(aliases []alias, path string) string {
	for _, a := range aliases {
		if strings.HasPrefix(path+"/", a.from+"/") {
			return strings.Replace(a.to+path[len(a.from):], "//", "/", 1)
		}
	}
	return path
}

// Lookup gives the label of a real path. It is empty where the policy leaves that to the kernel.
func (c *Contexts) Lookup(path string, class Class) (string, error) {
	for _, aliases := range c.aliases {
		path = substitute(aliases, path)
	}
	for _, r := range c.rules {
		fitsClass := r.class == "" || r.class == class
		if !fitsClass || !strings.HasPrefix(path, r.prefix) {
			continue
		}
		pattern, err := r.pattern()
		if err != nil {
			return "", fmt.Errorf("the SELinux policy has a faulty pattern: %w", err)
		}
		matches, err := pattern.MatchString(path)
		if matches || err != nil {
			return strings.TrimPrefix(r.label, "<<none>>"), err
		}
	}
	return "", nil
}

// Lazy is the system's policy, which is read at the first lookup. A run may change the policy, so it serves one batch of work.
type Lazy struct {
	once     sync.Once
	contexts *Contexts
	err      error
}

// Lookup is Contexts.Lookup.
func (l *Lazy) Lookup(path string, class Class) (string, error) {
	l.once.Do(func() { l.contexts, l.err = Load("/etc/selinux") })
	if l.err != nil {
		return "", l.err
	}
	return l.contexts.Lookup(path, class)
}

// Encode gives the attribute that holds a label.
func Encode(label string) []byte { return []byte(label + "\x00") }

// Decode gives the label in an attribute.
func Decode(attribute []byte) string { return strings.TrimRight(string(attribute), "\x00") }

// TypeOf gives the part of a label, user:role:type:level, on which access to a file rests.
func TypeOf(label string) string {
	parts := strings.SplitN(label, ":", 4)
	if len(parts) < 3 {
		return ""
	}
	return parts[2]
}

// WithType gives a label, which may be empty, with another type.
func WithType(label, newType string) string {
	parts := strings.SplitN(label, ":", 4)
	if len(parts) < 3 {
		return "system_u:object_r:" + newType + ":s0"
	}
	parts[2] = newType
	return strings.Join(parts, ":")
}
