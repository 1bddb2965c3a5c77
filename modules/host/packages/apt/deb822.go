package apt

import "strings"

// Stanza is a paragraph of the deb822 format, which apt's sources and package records are in.
// The names of its fields are in lower case, and the lines of a value are trimmed.
type Stanza map[string]string

// ParseStanzas reads text in the deb822 format.
func ParseStanzas(text string) []Stanza {
	var all []Stanza
	var stanza Stanza
	var field string
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		isIndented := line[0] == ' ' || line[0] == '\t'
		switch {
		case trimmed == "":
			stanza = nil
		case line[0] == '#':
		case stanza != nil && isIndented:
			stanza[field] += "\n" + trimmed
		default:
			if stanza == nil {
				stanza = Stanza{}
				all = append(all, stanza)
			}
			name, value, _ := strings.Cut(trimmed, ":")
			field = strings.ToLower(name)
			stanza[field] = strings.TrimSpace(value)
		}
	}
	return all
}

// relationNames lists the packages in a field such as "Depends: a (>= 1), b:any | c".
func relationNames(field string) []string {
	endsRelation := func(r rune) bool { return r == ',' || r == '|' }
	endsName := func(r rune) bool { return r == ' ' || r == '(' || r == ':' }
	var names []string
	for relation := range strings.FieldsFuncSeq(field, endsRelation) {
		words := strings.FieldsFunc(relation, endsName)
		if len(words) > 0 {
			names = append(names, words[0])
		}
	}
	return names
}
