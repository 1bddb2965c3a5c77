package inventory

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/schema/python"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// iniReader reads one file in Ansible's INI.
type iniReader struct {
	*Inventory
	file *source.File
	// at is the line at hand. It is in the section [section:part].
	at            *yaml.Node
	section, part string
	// awaited holds the groups that have been named and have no section yet, with the first line that names each.
	awaited map[string]*yaml.Node
}

var (
	sectionSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(#.*)?$`) })
	childSyntax   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([^:\]\s]+)\s*(#.*)?$`) })
	commentSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\s[#;]\s`) })
	// pastedSpace matches one that looks as if it parted the words of a host's line, and does not.
	pastedSpace = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[^#]*[^\P{Zs} ]\w+=`) })
)

func (inv *Inventory) readINI(path string, data []byte) error {
	text, err := source.Decode(data)
	if err != nil {
		return err
	}
	// Its lines may hold passwords, so no problem quotes them.
	f := source.Empty(path, "")
	f.Private = inv.isPrivate(path)
	r := &iniReader{Inventory: inv, file: f, section: Ungrouped, part: "hosts", awaited: map[string]*yaml.Node{}}
	for i, line := range python.SplitLines(string(text), false) {
		r.at = &yaml.Node{Line: i + 1, Column: 1}
		r.readLine(strings.TrimSpace(line))
	}
	for name, at := range r.awaited {
		r.problems.Add(f.Problem(at, "the group %s has no section of hosts or children; add [%[1]s]", name))
	}
	return nil
}

func (r *iniReader) fault(format string, args ...any) {
	r.problems.Add(r.file.Problem(r.at, format, args...))
}

func (r *iniReader) readLine(line string) {
	if line == "" || line[0] == '#' || line[0] == ';' {
		return
	}
	heading := sectionSyntax().FindStringSubmatch(line)
	switch {
	case !utf8.ValidString(line):
		r.fault("the line is not UTF-8 text")
	case heading != nil:
		r.startSection(heading[1], cmp.Or(heading[2], "hosts"))
	case line[0] == '[' && strings.HasSuffix(line, "]"):
		r.fault("write a section as [GROUP], [GROUP:vars] or [GROUP:children], with no spaces")
	case r.part == "hosts":
		r.readHost(line)
	case r.part == "children":
		r.readChild(line)
	case r.part == "vars":
		r.warnOfComment(line)
		r.addGroupVars(r.section, r.file, r.variables(line))
	}
}

// warnOfComment tells of a group's variable that seems to have a comment. Only one of Python's literals can have one.
func (r *iniReader) warnOfComment(line string) {
	name, written, _ := strings.Cut(line, "=")
	written = strings.TrimSpace(written)
	_, isLiteral := python.Literal(written, false)
	if isLiteral || !commentSyntax().MatchString(written) {
		return
	}
	r.warn("what looks like a comment is part of the value of " + strings.TrimSpace(name) +
		", as it is for Ansible; move it to a line of its own, or put the value in quotes")
}

func (r *iniReader) warn(message string) {
	r.Warnings = append(r.Warnings, fmt.Sprintf("%s:%d: %s", r.file.Name, r.at.Line, message))
}

func (r *iniReader) startSection(name, part string) {
	r.section = name
	r.part = part
	switch part {
	case "vars":
		r.await(name)
	case "hosts", "children":
		delete(r.awaited, name)
	default:
		r.fault("a section is of hosts, vars or children, not %s", part)
	}
	r.group(name)
}

func (r *iniReader) await(name string) {
	if r.groups[name] == nil {
		r.awaited[name] = r.at
	}
}

func (r *iniReader) readChild(line string) {
	m := childSyntax().FindStringSubmatch(line)
	if m == nil {
		r.fault("expected the name of a group")
		return
	}
	r.await(m[1])
	r.addChild(r.section, m[1])
}

func (r *iniReader) readHost(line string) {
	words, err := source.SplitWords(line)
	switch {
	case err != nil:
		r.fault("%v", err)
	case len(words) == 0:
	case pastedSpace().MatchString(line):
		r.fault("a no-break space, or the like, stands before a variable; type a plain space there")
	case words[0] == "---", strings.HasSuffix(words[0], ":") && !strings.HasSuffix(words[0], "::"):
		r.fault("this looks like YAML, and is not valid as that; name the file *.yaml to see why")
	default:
		if source.HasCommentInWord(line) {
			r.warn("a # inside a word starts a comment, as it does for Ansible; put the value in quotes")
		}
		name := *r.at
		name.Value = words[0]
		r.addHosts(r.section, &name, &varSet{file: r.file, pairs: r.variables(words[1:]...)})
	}
}

// variables reads assignments. Of two to one name the last counts.
func (r *iniReader) variables(assignments ...string) source.Pairs {
	var pairs source.Pairs
	for _, assignment := range assignments {
		name, written, isAssignment := strings.Cut(assignment, "=")
		name = strings.TrimSpace(name)
		if !isAssignment {
			r.fault("write each variable as NAME=VALUE, with quotes around a host's value that has spaces")
			continue
		}
		pairs = slices.DeleteFunc(pairs, func(p source.Pair) bool { return p.Key.Value == name })
		pairs = append(pairs, source.Pair{Key: r.node(name), Value: r.value(strings.TrimSpace(written))})
	}
	return pairs
}

// value is one of Python's literals, or else text. A number keeps its characters where YAML would read those the same.
func (r *iniReader) value(written string) *yaml.Node {
	v, isLiteral := python.Literal(written, false)
	if !isLiteral {
		return r.node(written)
	}
	n := r.node(v)
	digits, _, _ := strings.Cut(written, "#")
	digits = strings.TrimSpace(digits)
	if python.IsNumber(v) && python.Plain(digits) == v {
		n.Value = digits
	}
	return n
}

func (r *iniReader) node(v any) *yaml.Node {
	n := *r.at
	n.Kind = yaml.ScalarNode
	switch v := v.(type) {
	case string:
		n.Tag, n.Style, n.Value = "!!str", yaml.DoubleQuotedStyle, v
	case *python.List, python.Tuple:
		n.Kind = yaml.SequenceNode
		for _, item := range python.Iterate(v) {
			n.Content = append(n.Content, r.node(item))
		}
	case python.Mapping:
		n.Kind = yaml.MappingNode
		for key, entry := range python.Entries(v) {
			n.Content = append(n.Content, r.node(key), r.node(entry))
		}
	default:
		n.Value = strings.TrimSpace(python.ToYAML(v, python.YAMLStyle{}))
		n.Tag = n.ShortTag()
	}
	return &n
}
