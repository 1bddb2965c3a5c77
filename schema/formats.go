package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

func (c *coercion) format(value string, s *Shape) (string, error) {
	if !utf8.ValidString(value) {
		return "", errors.New("the value is not UTF-8 text")
	}
	if len(s.Enum) > 0 {
		return value, checkEnum(value, s)
	}
	switch s.Format {
	case "source", "path", "template":
		if s.Format == "source" && strings.Contains(value, "://") {
			return value, nil
		}
		path, err := c.at.file.path(value)
		if err == nil {
			c.noteInput(value, path, s)
		}
		if s.Format == "source" {
			c.privacy = c.privacy.Join(c.doc.judgeSecretFile(path))
		}
		return path, err
	case "mode":
		mode, err := strconv.ParseUint(strings.TrimPrefix(value, "0o"), 8, 12)
		if err != nil {
			return "", fmt.Errorf("%q is not a mode; write octal digits, as in 0644", value)
		}
		return fmt.Sprintf("%04o", mode), nil
	case "duration":
		d, err := ParseDuration(value)
		return d.String(), err
	case "regex":
		_, err := regexp.Compile(value)
		return value, err
	case "shell":
		c.notePrograms(strings.Fields(value))
		return value, c.checkShell()
	case "connection":
		c.connections = append(c.connections, value)
		return value, c.doc.checkConnection(value, c.schema.Shape.Connection)
	}
	return value, nil
}

func checkEnum(value string, s *Shape) error {
	names := make([]string, len(s.Enum))
	for i, option := range s.Enum {
		if names[i] = strings.Trim(string(option), `"`); names[i] == value {
			return nil
		}
	}
	return fmt.Errorf("%q is not one of %s%s", value, strings.Join(names, ", "), cmp.Or(ourValueFor(value, names), DidYouMean(value, names)))
}

// checkShell refuses an expression in text that a shell will read, where its value could become code.
func (c *coercion) checkShell() error {
	segments, _ := scan(c.at.file.locate(c.root, c.path).value.Value) // it was scanned when it was evaluated
	if i := slices.IndexFunc(segments, func(s segment) bool { return s.expression }); i >= 0 {
		key, expression := c.subject, "${{ "+segments[i].text+" }}"
		if len(c.path) > 0 {
			key = c.path[len(c.path)-1]
		}
		return fmt.Errorf("an expression in a shell string could run as code; use a list, as in `%s: [program, '%s']`, "+
			"or the environment, as in `%s: program \"$VALUE\"` with `env: {VALUE: '%s'}`", key, expression, key, expression)
	}
	return nil
}

// ParseDuration reads Go's units, and days.
func ParseDuration(s string) (time.Duration, error) {
	unit := time.Duration(1)
	given := s
	if days, ok := strings.CutSuffix(s, "d"); ok {
		s, unit = days+"h", 24
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 || d > math.MaxInt64/unit {
		return 0, fmt.Errorf("%q is not a duration; write a number and a unit, as in 30s, 5m, 2h or 7d", given)
	}
	return d * unit, nil
}
