package debconf

import (
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

const (
	answersFile   = "/var/cache/debconf/config.dat"
	passwordsFile = "/var/cache/debconf/passwords.dat"
	templatesFile = "/var/cache/debconf/templates.dat"
	statusFile    = "/var/lib/dpkg/status"
)

// record is a paragraph of one of those files, by the names of its fields.
type record map[string]string

// list gives a field that holds several words.
func (r record) list(field string) []string { return splitList(r[field]) }

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// database is what debconf and dpkg have recorded. Each file is read when it is first needed.
type database struct {
	answers, passwords, templates func() (map[string]record, error)
	packages                      func() (map[string]record, error)
}

func openDatabase(system *tool.System) *database {
	read := func(file, key string, fields ...string) func() (map[string]record, error) {
		return sync.OnceValues(func() (map[string]record, error) {
			data, err := system.ReadFile(file)
			return parseRecords(string(data), key, fields), tool.IgnoreNotExist(err)
		})
	}
	return &database{
		answers:   read(answersFile, "Name", "Template", "Value", "Owners", "Flags"),
		passwords: read(passwordsFile, "Name", "Template", "Value", "Owners", "Flags"),
		templates: read(templatesFile, "Name", "Type"),
		packages:  read(statusFile, "Package", "Status"),
	}
}

// parseRecords gives some fields of each record, by the value of the field that records start with.
func parseRecords(text, key string, fields []string) map[string]record {
	all := map[string]record{}
	current := record{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		value = strings.TrimPrefix(value, " ")
		if name == key {
			current = record{}
			all[value] = current
		} else if slices.Contains(fields, name) {
			current[name] = value
		}
	}
	return all
}
