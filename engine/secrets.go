package engine

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema"
)

// Secrets reads each secret when it is first used, and scrubs the ones that it has seen from text.
type Secrets struct {
	read              func(*schema.Secret) (string, error)
	noSecrets, noExec bool

	files    []*schema.Secret
	values   map[string]string
	failures map[string]error
	// spellings holds every form in which a secret is looked for.
	spellings map[string]bool
	scrubber  *strings.Replacer
}

// NewSecrets prepares to read a document's secrets.
func NewSecrets(ctx context.Context, doc *schema.Document, options Options) *Secrets {
	s := &Secrets{
		noSecrets: options.NoSecrets, noExec: options.NoExec, read: options.ReadSecret,
		values: map[string]string{}, failures: map[string]error{}, spellings: map[string]bool{},
	}
	if s.read == nil {
		s.read = func(secret *schema.Secret) (string, error) { return ReadSecret(ctx, secret) }
	}
	// Every command inherits the environment, so those secrets can leak without ever being used.
	for _, secret := range doc.Secrets() {
		if value := os.Getenv(secret.Env); value != "" {
			s.learn(value)
		}
		if secret.File != "" && secret.Used {
			s.files = append(s.files, secret)
		}
	}
	return s
}

// Secret reads a secret, unless the run may not.
func (s *Secrets) Secret(secret *schema.Secret) (value string, known bool, err error) {
	if s.noSecrets || s.noExec && secret.Command != nil {
		return "", false, nil
	}
	name := secret.Name
	if s.values[name] == "" && s.failures[name] == nil {
		value, err := s.read(secret)
		switch {
		case err != nil:
		case strings.TrimSpace(value) == "":
			err = errors.New("it is empty")
		case !utf8.ValidString(value):
			err = errors.New("it is not UTF-8 text")
		default:
			s.values[name] = value
			s.learn(value)
		}
		if err != nil {
			s.failures[name] = fmt.Errorf("cannot read the secret %s: %w", name, err)
		}
	}
	return s.values[name], true, s.failures[name]
}

// ReadSecret reads a secret from its source on this machine.
func ReadSecret(ctx context.Context, secret *schema.Secret) (string, error) {
	if secret.Env != "" {
		value, set := os.LookupEnv(secret.Env)
		if !set {
			return "", fmt.Errorf("the environment variable %s is not set", secret.Env)
		}
		return value, nil
	}
	if secret.File != "" {
		data, err := os.ReadFile(secret.File)
		return strings.TrimPrefix(proc.Value(data), "\uFEFF"), err
	}
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	result, err := proc.Run(ctx, proc.Command{Argv: secret.Command, Dir: secret.Dir, Limit: 16 << 20})
	switch {
	case err != nil:
		return "", err
	case result.Truncated:
		return "", errors.New("it is larger than 16 MiB, which is the limit")
	case result.ExitCode != 0:
		// What it printed may be the secret, which cannot be scrubbed since it is not known.
		return "", fmt.Errorf("%s exited with %d; run it by hand to see why", secret.Command[0], result.ExitCode)
	}
	return proc.Value(result.Stdout), nil
}

// forgetFailures lets a secret be tried again, once something that it may need has changed.
func (s *Secrets) forgetFailures() { clear(s.failures) }

// Output fails: outside a run no resource has any.
func (*Secrets) Output(from *schema.Resource, _ string) (schema.Output, error) {
	return schema.Output{}, fmt.Errorf("the outputs of %s exist only during a run", from.ID)
}

// shortest is the length below which a part of a secret, or text made from one, is too common to scrub.
const shortest = 6

// Conceal adds text that was made from a secret to what is scrubbed.
func (s *Secrets) Conceal(text string) {
	if len(text) >= shortest {
		s.learn(text)
	}
}

func (s *Secrets) learn(value string) {
	if s.spellings[value] {
		return
	}
	quoted, ascii := strconv.Quote(value), strconv.QuoteToASCII(value)
	forms := []string{value, strings.TrimSpace(value), quoted[1 : len(quoted)-1], ascii[1 : len(ascii)-1], url.QueryEscape(value), strings.ReplaceAll(value, "'", `'\''`)}
	for _, part := range append(strings.Split(value, "\n"), base64.RawStdEncoding.EncodeToString([]byte(value))[:len(value)*4/3]) {
		if part = strings.TrimSpace(part); len(part) >= shortest {
			forms = append(forms, part)
		}
	}
	for _, form := range forms {
		s.spellings[form] = true
	}
	delete(s.spellings, "")
	s.scrubber = nil
}

// Scrub replaces the known secrets in text.
func (s *Secrets) Scrub(text string) string {
	if len(s.spellings) == 0 || text == "" {
		return text
	}
	if s.scrubber == nil {
		var pairs []string
		longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
		for _, form := range slices.SortedFunc(maps.Keys(s.spellings), longestFirst) {
			pairs = append(pairs, form, report.Hidden)
		}
		s.scrubber = strings.NewReplacer(pairs...)
	}
	return s.scrubber.Replace(text)
}

// learnFiles gets ready to scrub what a program has printed. That may hold a secret
// which only an unselected resource uses, so those that are plain files are read.
func (s *Secrets) learnFiles() {
	for _, secret := range s.files {
		if info, err := os.Stat(secret.File); err == nil && info.Mode().IsRegular() {
			_, _, _ = s.Secret(secret) // one that cannot be read is reported where it is used
		}
	}
	s.files = nil
}

// foundIn reports whether an output holds a known secret.
func (s *Secrets) foundIn(value jsontext.Value) bool {
	return string(s.scrubJSON(value)) != string(value)
}

var jsonString = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`) })

// scrubJSON scrubs each string in an output.
func (s *Secrets) scrubJSON(value jsontext.Value) jsontext.Value {
	s.learnFiles()
	if len(s.spellings) == 0 {
		return value
	}
	return jsonString().ReplaceAllFunc(value, func(quoted []byte) []byte {
		text, _ := jsontext.AppendUnquote(nil, quoted) // it is a string of valid JSON
		if scrubbed := s.Scrub(string(text)); scrubbed != string(text) {
			return modules.JSON(scrubbed)
		}
		return quoted
	})
}
