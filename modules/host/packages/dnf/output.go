package dnf

import (
	"bytes"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// The lines that start a record, and each of its lists, in the formats that dnf and rpm are given.
const (
	recordMark = "@build"
	listMark   = "@list"
)

// parseRecords passes over what comes before the first record, such as the greeting of a plugin.
func parseRecords(out string) []record {
	var records []record
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) == 5 && fields[0] == recordMark {
			records = append(records, record{build: newBuild(fields[1], fields[2], fields[3]), repository: fields[4]})
			continue
		}
		if records == nil || len(fields) == 0 {
			continue
		}
		last := &records[len(records)-1]
		if fields[0] == listMark {
			last.lists = append(last.lists, nil)
		} else if last.lists != nil {
			list := &last.lists[len(last.lists)-1]
			*list = append(*list, strings.TrimSpace(line))
		}
	}
	return records
}

func (r record) list(i int) []string {
	if i >= len(r.lists) {
		return nil
	}
	return r.lists[i]
}

// firstWords gives the names of capabilities, without their versions.
func firstWords(lines []string) []string {
	var names []string
	for _, line := range lines {
		name, _, _ := strings.Cut(line, " ")
		names = append(names, name)
	}
	return names
}

// namesIn gives the capabilities that a dependency mentions: one, or those of a rich one such as "(a >= 2 or b(c))".
func namesIn(dependency string) []string {
	operators := []string{"and", "or", "if", "else", "unless", "with", "without"}
	var names []string
	isVersion := false
	for word := range strings.FieldsSeq(dependency) {
		word = strings.TrimLeft(word, "(")
		for strings.Count(word, ")") > strings.Count(word, "(") && strings.HasSuffix(word, ")") {
			word = word[:len(word)-1]
		}
		compares := strings.Trim(word, "<=>") == ""
		if !compares && !isVersion && !slices.Contains(operators, word) {
			names = append(names, word)
		}
		isVersion = compares
	}
	return names
}

// verb is what a transaction does with a build.
type verb int

const (
	// ignores is for the rows that are about groups, modules, or what dnf skips.
	ignores verb = iota
	// adds puts it beside the versions that are installed, if any.
	adds
	// replaces puts it in their place.
	replaces
	removes
)

// row is one of the table in which dnf shows a transaction.
type row struct {
	verb
	build
}

func verbOf(heading string) verb {
	switch heading {
	case "Installing:", "Installing dependencies:", "Installing weak dependencies:", "Installing group/module packages:":
		return adds
	case "Upgrading:", "Downgrading:":
		return replaces
	case "Removing:", "Removing dependent packages:", "Removing unused dependencies:":
		return removes
	}
	return ignores
}

// parseTable reads the table of a transaction, and reports whether there is a whole one.
// A row has a name, an architecture, a version, a repository and a size. dnf 4 may wrap it.
func parseTable(out string) (rows []row, found bool) {
	const columns = 5
	current := ignores
	var cells []string
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		switch {
		case strings.HasPrefix(line, "Transaction Summary"):
			return rows, cells == nil
		case line[0] != ' ':
			current = verbOf(strings.TrimSpace(line))
		case current == ignores:
		case cells == nil && len(fields) >= 3 && strings.HasPrefix(line, "  ") && fields[0] == "replacing":
			rows = append(rows, row{removes, replaced(fields[1:])})
		default:
			cells = append(cells, fields...)
		}
		if len(cells) >= columns {
			rows = append(rows, row{current, newBuild(cells[0], cells[2], cells[1])})
			cells = nil
		}
	}
	return nil, false
}

// replaced reads "NAME.ARCH VERSION" from dnf 4, or a whole row from dnf5.
func replaced(cells []string) build {
	if len(cells) > 2 {
		return newBuild(cells[0], cells[2], cells[1])
	}
	name, arch, _ := strings.CutLast(cells[0], ".")
	return newBuild(name, cells[1], arch)
}

func hasNothingToDo(result proc.Result) bool {
	return result.ExitCode == 0 && strings.Contains(result.Output(), "Nothing to do.")
}

// complaintStart matches the first line of an error. dnf5 has no common prefix for its own.
var complaintStart = tool.Pattern(`(?m)^(> )*(Error:|Failed to resolve|Transaction failed|Failed to download| ?Problem\b)`)

// complaint is dnf's error on one line, without its hints at options. It is empty if there is no sign of one.
func complaint(result proc.Result) string {
	const maxLines = 8
	text := strings.ReplaceAll(string(result.Stderr), "Error: Operation aborted.", "")
	// dnf goes on after a repository that it skips, so any error that counts comes later.
	_, after, skips := strings.Cut(text, "Ignoring repositories:")
	if skips {
		text = after
	}
	start := complaintStart().FindStringIndex(text)
	if start == nil {
		return ""
	}
	var parts []string
	for line := range strings.Lines(text[start[0]:]) {
		if strings.HasPrefix(line, "(try to add") || strings.HasPrefix(line, "You can try to add") || len(parts) == maxLines {
			break
		}
		line = strings.TrimSpace(strings.TrimPrefix(strings.TrimLeft(line, "> -"), "Error:"))
		if line != "" && !slices.Contains(parts, line) {
			parts = append(parts, line)
		}
	}
	return strings.Join(parts, "; ")
}

// failureOf words the failure of dnf with its own error.
func failureOf(result proc.Result) *modules.Failure {
	failure := tool.Failed("dnf", result)
	reason := complaint(result)
	if reason != "" {
		failure.Message = "dnf: " + reason
	}
	if strings.Contains(result.Output(), "superuser privileges") {
		failure.Code = modules.Denied
	}
	return failure
}

var (
	skipWords     = tool.Pattern(`(?m)^.*(Failed to download metadata|Librepo error|Usable URL not found).*$`)
	downloadWords = tool.Pattern(`Error downloading packages|Failed to download packages`)
	// A script that fails after the files are in place is only a warning to rpm.
	blameWords = tool.Pattern(`Error (?:in PRE(?:IN|UN|TRANS) scriptlet in|unpacking) rpm package (\S+)`)
	damage     = tool.Pattern(`(?m)^error: `)
	userInfo   = tool.Pattern(`://[^/\s]+@`)
)

// skippedRepositories gives what a refresh says of those that it could not fetch.
func skippedRepositories(result proc.Result) string {
	return strings.Join(skipWords().FindAllString(result.Output(), -1), "\n")
}

func failedToDownload(result proc.Result) bool { return downloadWords().MatchString(result.Output()) }

// blamedPackages gives each as a name, or as a name with its version.
func blamedPackages(result proc.Result) []string {
	var names []string
	for _, match := range blameWords().FindAllStringSubmatch(result.Output(), -1) {
		names = append(names, match[1])
	}
	return names
}

// reportsDamage reports whether rpm could not read all of its database. It may exit with 0 all the same.
func reportsDamage(result proc.Result) bool { return damage().Match(result.Stderr) }

// withoutPasswords takes the credentials out of the addresses that dnf prints.
func withoutPasswords(result proc.Result) proc.Result {
	for _, stream := range []*[]byte{&result.Stdout, &result.Stderr} {
		if bytes.Contains(*stream, []byte("://")) {
			*stream = userInfo().ReplaceAll(*stream, []byte("://"))
		}
	}
	return result
}
