package cron

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// job is a file of /etc/cron.d that has one entry.
type job struct {
	schedule string
	user     string
	// command is as the shell gets it, without cron's escapes.
	command string
	env     map[string]string
}

// maxLine is how much of a command, or of a variable, cron reads. It drops the rest.
const maxLine = 998

var (
	variablePattern = tool.Pattern(`^([A-Za-z_]\w*)\s*=\s*(.*)$`)
	entryPattern    = tool.Pattern(`^(@\w+|(?:\S+\s+){4}\S+)\s+(\S+)\s+(.+)$`)
)

func (j job) equal(other job) bool {
	return j.schedule == other.schedule &&
		j.user == other.user &&
		j.command == other.command &&
		maps.Equal(j.env, other.env)
}

// cron logs each command that it runs, but no variable. A concealed job has its command in one, and an entry that only runs that.
const (
	commandVariable = "TRUEUP_COMMAND"
	runsVariable    = `eval "$` + commandVariable + `"`
	// commandPrefix does nothing. It keeps cron from taking the quotes around a command for its own.
	commandPrefix = ":; "
)

// concealed gives a job that does the same, and leaves only a name in cron's log.
func (j job) concealed(name string) job {
	env := map[string]string{commandVariable: commandPrefix + j.command}
	maps.Copy(env, j.env)
	j.env = env
	j.command = runsVariable + " # " + name
	return j
}

// revealed is the inverse of concealed. Any other job stays as it is.
func (j job) revealed(name string) job {
	command, hasPrefix := strings.CutPrefix(j.env[commandVariable], commandPrefix)
	if !hasPrefix || j.command != j.concealed(name).command {
		return j
	}
	j.env = maps.Clone(j.env)
	delete(j.env, commandVariable)
	j.command = command
	return j
}

// render gives the text of the job's file.
func (j job) render() string {
	var out strings.Builder
	out.WriteString("# Managed by trueup.\n")
	for _, name := range slices.Sorted(maps.Keys(j.env)) {
		line, _ := assignment(name, j.env[name]) // Check has refused what cannot be spelled.
		out.WriteString(line + "\n")
	}
	fmt.Fprintf(&out, "%s %s %s\n", j.schedule, j.user, escape(j.command))
	return out.String()
}

// parse reads a file, and reports whether it is one entry, with all its variables before it.
func parse(text string) (job, bool) {
	env := map[string]string{}
	var j job
	found := false
	for rawLine := range strings.Lines(text) {
		line := strings.TrimSpace(rawLine)
		if line == "" || line[0] == '#' {
			continue
		}
		// cron ignores a file whose last line has no ending, and takes a carriage return for a part of the command.
		endsPlainly := strings.HasSuffix(rawLine, "\n") && !strings.Contains(rawLine, "\r")
		if found || !endsPlainly {
			return job{}, false
		}
		name, value, isVariable := parseVariable(line)
		if isVariable {
			env[name] = value
			continue
		}
		j, found = parseEntry(line)
		if !found {
			return job{}, false
		}
	}
	j.env = env
	return j, found
}

func parseVariable(line string) (name, value string, ok bool) {
	match := variablePattern().FindStringSubmatch(line)
	if match == nil || match[2] == "" {
		return "", "", false
	}
	value = match[2]
	if isQuoted(value) {
		value = value[1 : len(value)-1]
	}
	return match[1], value, true
}

func parseEntry(line string) (job, bool) {
	match := entryPattern().FindStringSubmatch(line)
	if match == nil || hasInput(match[3]) {
		return job{}, false
	}
	return job{schedule: singleSpaced(match[1]), user: match[2], command: unescape(match[3])}, true
}

func singleSpaced(text string) string {
	return strings.Join(strings.Fields(text), " ")
}

// escape keeps cron from ending a command at a percent sign, and from making one backslash of two.
func escape(command string) string {
	var out strings.Builder
	for i := range len(command) {
		rest := command[i+1:]
		looksLikeEscape := command[i] == '\\' && (rest == "" || rest[0] == '%' || rest[0] == '\\')
		if command[i] == '%' || looksLikeEscape {
			out.WriteByte('\\')
		}
		out.WriteByte(command[i])
	}
	return out.String()
}

func unescape(text string) string {
	return strings.NewReplacer(`\\`, `\`, `\%`, "%").Replace(text)
}

// hasInput reports whether a command has a bare percent sign, after which cron takes the rest for its standard input.
func hasInput(text string) bool {
	withoutEscapes := strings.NewReplacer(`\\`, "", `\%`, "").Replace(text)
	return strings.Contains(withoutEscapes, "%")
}

func startsWithQuote(value string) bool {
	return strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'")
}

func isQuoted(value string) bool {
	return len(value) > 1 && startsWithQuote(value) && value[0] == value[len(value)-1]
}

// assignment spells a variable. cron has quotes, but no way to escape one.
func assignment(name, value string) (string, error) {
	const maxUnquoted = maxLine - len(`""`)
	match := variablePattern().FindStringSubmatch(name + "=")
	if match == nil || match[1] != name {
		return "", fmt.Errorf("%q is not the name of a variable", name)
	}
	line := name + "=" + value
	needsQuotes := value == "" || value != strings.TrimSpace(value) || startsWithQuote(value)
	switch {
	case !tool.OneLine(value) || len(line) > maxUnquoted:
		return "", fmt.Errorf("%s must be one line of under %d bytes", name, maxUnquoted)
	case value != strings.TrimRight(value, " \t"):
		return "", fmt.Errorf("cron would drop the space at the end of %s", name)
	case !needsQuotes:
		return line, nil
	case !isQuoted(value) && !strings.Contains(value, `"`):
		return name + `="` + value + `"`, nil
	case !isQuoted(value) && !strings.Contains(value, "'"):
		return name + "='" + value + "'", nil
	}
	return "", fmt.Errorf("cron would take the quotes in %s for its own", name)
}
