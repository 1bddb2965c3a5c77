package apt

import "strings"

// Stanzas reads the deb822 format. The names of fields are in lower case, and the lines of a value are trimmed.
func Stanzas(text string) (all []map[string]string) {
	var fields map[string]string
	var name string
	for line := range strings.Lines(text) {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "":
			fields = nil
		case line[0] == '#':
		case fields != nil && (line[0] == ' ' || line[0] == '\t'):
			fields[name] += "\n" + trimmed
		default:
			if fields == nil {
				fields = map[string]string{}
				all = append(all, fields)
			}
			key, value, _ := strings.Cut(trimmed, ":")
			name = strings.ToLower(key)
			fields[name] = strings.TrimSpace(value)
		}
	}
	return all
}
