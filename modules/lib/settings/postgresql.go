package settings

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// isOfPostgreSQL reports whether a path is that of a PostgreSQL server's settings.
func isOfPostgreSQL(path string) bool {
	isDropIn := filepath.Base(filepath.Dir(path)) == "conf.d" && strings.Contains(path, "/postgresql/")
	return filepath.Base(path) == "postgresql.conf" || isDropIn
}

// postgreSQLValue matches what the server reads as one value. Two names with a dot between them are a key to it, and no value.
var postgreSQLValue = sync.OnceValue(func() *regexp.Regexp {
	const (
		quoted = `'([^'\\]|\\.|'')*'`
		whole  = `[+-]?(\d+|0x[[:xdigit:]]+)[a-zA-Z]*`
		point  = `[+-]?\d*\.\d+([eE][+-]?\d+)?`
		word   = `[a-zA-Z_]\w*(([-:/]|\.\w*[-:/.])[-:/.\w]*)?`
	)
	return regexp.MustCompile("^(" + quoted + "|" + whole + "|" + point + "|" + word + ")$")
})

// spellForPostgreSQL puts a value in quotes if the server would not start without them.
func spellForPostgreSQL(value string) string {
	if postgreSQLValue().MatchString(value) {
		return value
	}
	return "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(value) + "'"
}
