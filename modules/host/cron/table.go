package cron

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// job is a file of /etc/cron.d that has one entry. The command is as the shell gets it.
type job struct {
	schedule, user, command string
	env                     map[string]string
}

// maxLine is how much of a command, or of a variable, cron reads. It drops the rest.
const maxLine = 998

func (j job) equal(other job) bool {
	return j.schedule == other.schedule && j.user == other.user && j.command == other.command && maps.Equal(j.env, other.env)
}

func (j job) render() string {
	var out strings.Builder
	out.WriteString("# Managed by trueup.\n")
	for _, name := range slices.Sorted(maps.Keys(j.env)) {
		line, _ := assignment(name, j.env[name]) // Check has seen it
		out.WriteString(line + "\n")
	}
	fmt.Fprintf(&out, "%s %s %s\n", j.schedule, j.user, escape(j.command))
	return out.String()
}

// escape keeps cron from ending a command at a percent sign, and from making one backslash of two.
func escape(command string) string {
	var out strings.Builder
	for i := range len(command) {
		if command[i] == '%' || command[i] == '\\' && (i+1 == len(command) || command[i+1] == '%' || command[i+1] == '\\') {
			out.WriteByte('\\')
		}
		out.WriteByte(command[i])
	}
	return out.String()
}

// unescape fails for a command that has a standard input after a bare percent sign.
func unescape(text string) (command string, ok bool) {
	return strings.NewReplacer(`\\`, `\`, `\%`, "%").Replace(text), !strings.Contains(strings.NewReplacer(`\\`, "", `\%`, "").Replace(text), "%")
}

var (
	variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([A-Za-z_]\w*)\s*=\s*(.*)$`) })
	entry    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(@\w+|(?:\S+\s+){4}\S+)\s+(\S+)\s+(.+)$`) })
)

func isQuoted(value string) bool {
	return len(value) > 1 && value[0] == value[len(value)-1] && strings.ContainsAny(value[:1], `"'`)
}

// assignment spells a variable. cron has quotes, but no way to escape one.
func assignment(name, value string) (string, error) {
	line := name + "=" + value
	if match := variable().FindStringSubmatch(name + "="); match == nil || match[1] != name {
		return "", fmt.Errorf("%q is not the name of a variable", name)
	}
	switch {
	case !tool.OneLine(value) || len(line) > maxLine-2:
		return "", fmt.Errorf("%s must be one line of under %d bytes", name, maxLine-2)
	case value != strings.TrimRight(value, " \t"):
		return "", fmt.Errorf("cron would drop the space at the end of %s", name)
	case value != "" && value == strings.TrimSpace(value) && !strings.ContainsAny(value[:1], `"'`):
		return line, nil
	case !isQuoted(value) && !strings.Contains(value, `"`):
		return name + `="` + value + `"`, nil
	case !isQuoted(value) && !strings.Contains(value, "'"):
		return name + "='" + value + "'", nil
	}
	return "", fmt.Errorf("cron would take the quotes in %s for its own", name)
}

// parse reads a file, and reports whether it is one entry, with all its variables before it.
func parse(text string) (j job, ok bool) {
	j.env = map[string]string{}
	for line := range strings.Lines(text) {
		// cron ignores a file whose last line has no ending, and takes a carriage return for a part of the command.
		complete := strings.HasSuffix(line, "\n") && !strings.Contains(line, "\r")
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		} else if ok || !complete {
			return j, false
		}
		if match := variable().FindStringSubmatch(line); match != nil && match[2] != "" {
			if j.env[match[1]] = match[2]; isQuoted(match[2]) {
				j.env[match[1]] = match[2][1 : len(match[2])-1]
			}
			continue
		}
		match := entry().FindStringSubmatch(line)
		if match == nil {
			return j, false
		}
		j.schedule, j.user = strings.Join(strings.Fields(match[1]), " "), match[2]
		if j.command, ok = unescape(match[3]); !ok {
			return j, false
		}
	}
	return j, ok
}

// checkSchedule refuses what cron would: it then ignores the whole file, and says so only in its log.
func checkSchedule(schedule string) error {
	if slices.Contains(strings.Fields("@reboot @yearly @annually @monthly @weekly @daily @midnight @hourly"), schedule) {
		return nil
	}
	fields := strings.Fields(schedule)
	if len(fields) != 5 {
		return errors.New(`a schedule is five fields, as in "30 2 * * mon-fri", or a word such as @daily`)
	}
	for i, f := range []field{
		{"minute", 0, 59, ""}, {"hour", 0, 23, ""}, {"day of the month", 1, 31, ""},
		{"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"}, {"day of the week", 0, 7, "sun mon tue wed thu fri sat"},
	} {
		if slices.ContainsFunc(strings.Split(fields[i], ","), func(part string) bool { return !f.allows(part) }) {
			return fmt.Errorf("%q is not a %s: use *, numbers from %d to %d, rising ranges, lists of those, and /STEP after * or a range", fields[i], f.name, f.low, f.high)
		}
	}
	return nil
}

type field struct {
	name      string
	low, high int
	words     string
}

func (f field) allows(part string) bool {
	span, step, stepped := strings.Cut(part, "/")
	if stepped && (field{low: 1, high: f.high + 1}).value(step) < 0 {
		return false
	}
	if first, last, ranged := strings.Cut(span, "-"); ranged {
		return f.value(first) >= 0 && f.value(first) <= f.value(last)
	}
	return span == "*" || !stepped && f.value(span) >= 0
}

// value is negative for a word that is not in the field's range.
func (f field) value(word string) int {
	if i := slices.Index(strings.Fields(f.words), strings.ToLower(word)); i >= 0 {
		return f.low + i
	}
	if n, err := strconv.ParseUint(word, 10, 8); err == nil && int(n) >= f.low && int(n) <= f.high {
		return int(n)
	}
	return -1
}
