package schema

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules/lib/filemode"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/shape"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// format checks a text, and gives it in the form that a kind receives.
func (b *specBuilder) format(text string, s *shape.Shape) (string, error) {
	if !utf8.ValidString(text) {
		return "", errors.New("the value is not UTF-8 text")
	}
	if len(s.Enum) > 0 {
		return text, checkOption(text, s.Options())
	}
	switch s.Format {
	case shape.Source:
		return b.formatSource(text, s)
	case shape.Path, shape.Template:
		return b.formatPath(text, s)
	case shape.Mode:
		return formatMode(text)
	case shape.Chmod:
		return formatChmod(text)
	case shape.Duration:
		d, err := value.ParseDuration(text)
		return d.String(), err
	case shape.Regex:
		return text, checkRegex(text)
	case shape.Shell:
		b.notePrograms(strings.Fields(text))
		return text, b.checkShell()
	case shape.Connection:
		return text, b.useConnection(text)
	}
	return text, nil
}

func (b *specBuilder) formatSource(given string, s *shape.Shape) (string, error) {
	if strings.Contains(given, "://") {
		return given, nil
	}
	path, err := b.formatPath(given, s)
	b.values.mayVary = true
	b.values.Privacy = b.values.Privacy.Join(b.doc.judgeSecretFile(path))
	return path, err
}

// formatPath also notes what must travel with the state. An anchored path means the managed host's own file.
func (b *specBuilder) formatPath(given string, s *shape.Shape) (string, error) {
	path, err := b.At.File.Resolve(given)
	if strings.HasPrefix(given, "~") {
		b.values.mayVary = true
	}
	switch {
	case err != nil:
	case s.Has(shape.Template):
		b.doc.noteAnchored(given)
	case !source.IsAnchored(given) && !s.Identity && !s.Stays:
		b.values.Inputs = append(b.values.Inputs, path)
	}
	return path, err
}

func formatMode(text string) (string, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	if err != nil {
		return "", fmt.Errorf("%q is not a mode; write octal digits, as in 0644", text)
	}
	return fmt.Sprintf("%04o", mode), nil
}

func formatChmod(text string) (string, error) {
	mode, err := filemode.Parse(text)
	if err != nil || mode.IsSymbolic() {
		return text, err
	}
	return formatMode(text)
}

// lookarounds start what Python's patterns have, and RE2's lack.
var lookarounds = []string{"(?!", "(?=", "(?<!", "(?<="}

func checkRegex(text string) error {
	_, err := regexp.Compile(text)
	looksAround := slices.ContainsFunc(lookarounds, func(start string) bool { return strings.Contains(text, start) })
	if err != nil && looksAround {
		return errors.New("a pattern cannot look ahead or behind; capture that part, or with `line` and `replace` name the lines to leave alone in `except`")
	}
	return err
}

func checkOption(text string, options []string) error {
	if slices.Contains(options, text) {
		return nil
	}
	hint := cmp.Or(suggestForOtherTools(text, options), source.DidYouMean(text, options))
	return fmt.Errorf("%q is not one of %s%s", text, strings.Join(options, ", "), hint)
}

// synonyms gives ours for the values of Ansible, Salt and Puppet.
var synonyms = map[string]string{"started": "running", "dead": "stopped", "installed": "present", "removed": "absent"}

func suggestForOtherTools(text string, options []string) string {
	isReaction := text == "restarted" || text == "reloaded"
	if isReaction && slices.Contains(options, "running") {
		return "; a restart follows a change, so write `running`, and `watch` what it depends on"
	}
	ours, known := synonyms[text]
	if known && slices.Contains(options, ours) {
		return source.Suggest(ours)
	}
	return ""
}

func (b *specBuilder) checkShell() error {
	key := b.subject
	if len(b.path) > 0 {
		key = b.path[len(b.path)-1]
	}
	return checkShellString(key, b.written().Value.Value)
}

// checkShellString refuses an expression in text that a shell will read, where its value could become code.
func checkShellString(key, written string) error {
	for _, segment := range source.Segments(written) {
		if !segment.Expression {
			continue
		}
		byList := fmt.Sprintf("a list, as in `%s: [program, '${{ %s }}']`, or ", key, segment.Text)
		if len(eval.Mentioned("secrets", segment.Text)) > 0 {
			// Every user of the machine can read a program's arguments.
			byList = ""
		}
		return fmt.Errorf("an expression in a shell string could run as code; use %sthe environment, "+
			"as in `%s: program \"$VALUE\"` with `env: {VALUE: '${{ %s }}'}`", byList, key, segment.Text)
	}
	return nil
}

// notePrograms records the files beside the state that a command names.
func (b *specBuilder) notePrograms(words []string) {
	for _, name := range NamedFiles(words) {
		b.values.mayVary = true
		path := filepath.Join(b.At.File.Dir, name)
		if source.IsRegular(path) {
			b.values.Inputs = append(b.values.Inputs, path)
		}
	}
}

// NamedFiles picks the words of a command that may name a file beside the state:
// ./NAME, ../NAME, and a program or its script with a relative path.
func NamedFiles(words []string) []string {
	var names []string
	for i, word := range words {
		word = strings.Trim(word, `"';`)
		dotted := strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../")
		relativeProgram := i <= 1 && strings.Contains(word, "/") && filepath.IsLocal(word)
		if dotted || relativeProgram {
			names = append(names, word)
		}
	}
	return names
}
