package dnf

import (
	"slices"
	"strings"
)

// Section is one of a file of dnf's settings, such as a repository.
type Section struct {
	ID      string
	Options []Option
	// Start and End are the offsets of its header's line, and of the end of its last option's.
	Start, End int
}

// Option is one setting. The lines of a Value that has several are joined by "\n".
type Option struct {
	Key, Value string
	// Start and End are the offsets of its lines.
	Start, End int
}

const byteOrderMark = "\ufeff"

// ParseSections reads a file as dnf does: a comment has a line to itself, and a line that is indented continues a value.
func ParseSections(text string) []Section {
	var sections []Section
	end := len(text) - len(strings.TrimPrefix(text, byteOrderMark))
	for line := range strings.Lines(text[end:]) {
		start := end
		end += len(line)
		trimmed := strings.TrimSpace(line)
		isComment := trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';'
		switch {
		case isComment:
		case line[0] == '[':
			id, _, _ := strings.Cut(trimmed[1:], "]")
			sections = append(sections, Section{ID: id, Start: start, End: end})
		case sections != nil:
			sections[len(sections)-1].addLine(line, start)
		}
	}
	return sections
}

func (s *Section) addLine(line string, start int) {
	s.End = start + len(line)
	isIndented := line[0] == ' ' || line[0] == '\t'
	if isIndented && s.Options != nil {
		last := &s.Options[len(s.Options)-1]
		last.Value = strings.TrimPrefix(last.Value+"\n"+strings.TrimSpace(line), "\n")
		last.End = s.End
		return
	}
	key, value, _ := strings.Cut(line, "=")
	s.Options = append(s.Options, Option{Key: strings.TrimSpace(key), Value: Unquote(value), Start: start, End: s.End})
}

// Unquote takes away what dnf does around a value: spaces, and then a pair of quotes.
func Unquote(value string) string {
	value = strings.TrimSpace(value)
	isQuoted := len(value) > 1 && value[0] == value[len(value)-1] && strings.ContainsAny(value[:1], `"'`)
	if isQuoted {
		return value[1 : len(value)-1]
	}
	return value
}

// Get gives the last value of a key. It is empty if there is none.
func (s Section) Get(key string) string {
	for _, option := range slices.Backward(s.Options) {
		if option.Key == key {
			return option.Value
		}
	}
	return ""
}

// MainSection gives the general settings of a file, which may have none.
func MainSection(text string) Section {
	for _, section := range ParseSections(text) {
		if section.ID == "main" {
			return section
		}
	}
	return Section{}
}

// SplitList gives the items of a value, which commas or spaces separate.
func SplitList(value string) []string {
	return strings.Fields(strings.ReplaceAll(value, ",", " "))
}

// ParseBool reads a value in any of dnf's spellings of true and false.
func ParseBool(value string) (truth, ok bool) {
	switch strings.ToLower(value) {
	case "1", "yes", "true", "on":
		return true, true
	case "0", "no", "false", "off":
		return false, true
	}
	return false, false
}
