package engine

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/engine/redact"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/regular"
	"github.com/trueup-dev/trueup/schema"
)

// Secrets reads each secret when it is first used, and scrubs the ones that it has seen from text.
type Secrets struct {
	read              func(*schema.Secret, time.Duration) (string, error)
	noSecrets, noExec bool
	usesCommand       bool

	// used are those that some resource refers to, selected or not.
	used     []*schema.Secret
	values   map[string]string
	failures map[string]error
	// known are never shown. private are what was read from private files, which `sensitive: false` does show.
	known, private redact.Set
}

// NewSecrets prepares to read a document's secrets.
func NewSecrets(ctx context.Context, doc *schema.Document, options Options) *Secrets {
	s := &Secrets{noSecrets: options.NoSecrets, noExec: options.NoExec, values: map[string]string{}, failures: map[string]error{}}
	s.read = func(secret *schema.Secret, limit time.Duration) (string, error) {
		if options.ReadSecret != nil {
			return options.ReadSecret(secret)
		}
		return ReadSecret(ctx, secret, limit)
	}
	for _, secret := range doc.Secrets() {
		// Every command inherits the environment, so those secrets can leak without ever being used.
		s.known.Add(os.Getenv(secret.Env))
		if secret.Used {
			s.used = append(s.used, secret)
			s.usesCommand = s.usesCommand || secret.Command != nil
		}
	}
	for _, text := range doc.PrivateTexts(privacy.Secret) {
		s.known.Add(text)
	}
	for _, text := range doc.PrivateTexts(privacy.HiddenFrom(options.NoSecrets)) {
		if len(text) >= redact.Shortest {
			s.private.Add(text)
		}
	}
	return s
}

// Secret reads a secret, unless the run may not.
func (s *Secrets) Secret(secret *schema.Secret) (value string, known bool, err error) {
	return s.within(0, secret)
}

// within is Secret with a time limit. Zero is the default one.
func (s *Secrets) within(limit time.Duration, secret *schema.Secret) (value string, known bool, err error) {
	if s.noSecrets || s.noExec && secret.Command != nil {
		return "", false, nil
	}
	name := secret.Name
	if s.values[name] == "" && s.failures[name] == nil {
		value, err := s.read(secret, limit)
		switch {
		case err != nil:
		case strings.TrimSpace(value) == "":
			err = errors.New("it is empty")
		case !utf8.ValidString(value):
			err = errors.New("it is not UTF-8 text")
		default:
			s.values[name] = value
			s.known.Add(value)
		}
		if err != nil {
			s.failures[name] = fmt.Errorf("cannot read the secret %s: %w", name, err)
		}
	}
	return s.values[name], true, s.failures[name]
}

const maxSecretBytes = 16 << 20

// ReadSecret reads a secret from its source on this machine, within a time limit. Zero is the default one.
func ReadSecret(ctx context.Context, secret *schema.Secret, limit time.Duration) (string, error) {
	limit = cmp.Or(limit, modules.ReadLimit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s", limit))
	defer cancel()
	if secret.Env != "" {
		value, set := os.LookupEnv(secret.Env)
		if !set {
			return "", fmt.Errorf("the environment variable %s is not set", secret.Env)
		}
		return value, nil
	}
	if secret.File != "" {
		data, err := regular.ReadOrDrain(ctx, secret.File, maxSecretBytes)
		return strings.TrimPrefix(proc.Value(data), "\uFEFF"), err
	}
	result, err := proc.Run(ctx, proc.Command{Argv: secret.Command, Dir: secret.Dir, Limit: maxSecretBytes})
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

// Conceal adds text that was made from a secret to what is scrubbed.
func (s *Secrets) Conceal(text string) {
	if len(text) >= redact.Shortest {
		s.known.Add(text)
	}
}

// Scrub replaces the known secrets in text, and what was read from private files.
func (s *Secrets) Scrub(text string) string { return s.private.Scrub(s.known.Scrub(text)) }

func (s *Secrets) empty() bool { return s.known.Empty() && s.private.Empty() }

// ScrubProblems scrubs what the loader has said, which may quote a value.
func (s *Secrets) ScrubProblems(problems []schema.Problem) {
	for i := range problems {
		if s.noSecrets {
			problems[i] = problems[i].ForPublic()
		}
		problems[i].Message = s.Scrub(problems[i].Message)
	}
}

// learnUnread gets ready to scrub what was found on the system or printed by a program. That may hold a secret which
// only an unselected resource uses. Plain files are read for that, and commands are run only if withCommands is set.
func (s *Secrets) learnUnread(withCommands bool) {
	s.used = slices.DeleteFunc(s.used, func(secret *schema.Secret) bool {
		if secret.Command != nil && !withCommands {
			return false
		}
		info, err := os.Stat(secret.File)
		if secret.Command != nil || err == nil && info.Mode().IsRegular() {
			_, _, _ = s.Secret(secret) // one that cannot be read is reported where it is used
		}
		return true
	})
}

// blind reports whether the run may not read a secret that the state uses, and so cannot scrub it.
func (s *Secrets) blind() bool { return s.noSecrets || s.noExec && s.usesCommand }

// foundIn reports whether an output holds a known secret.
func (s *Secrets) foundIn(value jsontext.Value) bool {
	return !s.empty() && string(scrubJSON(value, s.Scrub)) != string(value)
}

var jsonString = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`) })

// scrubJSON scrubs each string in an output.
func scrubJSON(value jsontext.Value, scrub func(string) string) jsontext.Value {
	return jsonString().ReplaceAllFunc(value, func(quoted []byte) []byte {
		text, _ := jsontext.AppendUnquote(nil, quoted) // it is a string of valid JSON
		scrubbed := scrub(string(text))
		if scrubbed == string(text) {
			return quoted
		}
		return modules.JSON(scrubbed)
	})
}
