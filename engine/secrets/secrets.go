// Package secrets reads a state's secrets, each when it is first used, and takes them out of text.
package secrets

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/engine/redact"
	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
)

// Reader gets the value of a secret, within a time limit. Zero is the default one.
type Reader func(ctx context.Context, secret *schema.Secret, limit time.Duration) (string, error)

// Options say which secrets may be read, and from where.
type Options struct {
	// NoSecrets reads none, and NoExec none that takes a command.
	NoSecrets, NoExec bool
	// Read is by default the function of that name.
	Read Reader
}

// Allows reports whether a secret may be read.
func (o Options) Allows(secret *schema.Secret) bool {
	return !o.NoSecrets && (!o.NoExec || secret.Command == nil)
}

// Store is the secrets of one document. It is an eval.Run in which no resource has outputs. It is not safe for concurrent use.
type Store struct {
	doc     *schema.Document
	options Options
	read    func(secret *schema.Secret, limit time.Duration) (string, error)

	values   map[string]string
	failures map[string]error
	// unlearnt are those that some resource refers to, selected or not, until LearnUnread has seen to them.
	unlearnt []*schema.Secret
	blind    bool
	// known are never shown. private are what was read from private files, which `sensitive: false` does show.
	known, private redact.Set
}

// New prepares to read a document's secrets, for as long as ctx lasts.
func New(ctx context.Context, doc *schema.Document, options Options) *Store {
	if options.Read == nil {
		options.Read = Read
	}
	s := &Store{
		doc:     doc,
		options: options,
		read: func(secret *schema.Secret, limit time.Duration) (string, error) {
			return options.Read(ctx, secret, limit)
		},
		values:   map[string]string{},
		failures: map[string]error{},
		blind:    options.NoSecrets,
	}
	for _, secret := range doc.Secrets() {
		// Every command inherits the environment, so those secrets can leak without ever being used.
		s.known.Add(os.Getenv(secret.Env))
		if secret.Used {
			s.unlearnt = append(s.unlearnt, secret)
			s.blind = s.blind || !options.Allows(secret)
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

// Secret reads a declared secret, unless that is not allowed.
func (s *Store) Secret(name string) (text string, known bool, err error) { return s.Within(0, name) }

// Within is Secret with a time limit. Zero is the default one.
func (s *Store) Within(limit time.Duration, name string) (text string, known bool, err error) {
	secret := s.doc.Secret(name)
	if !s.options.Allows(secret) {
		return "", false, nil
	}
	tried := s.values[name] != "" || s.failures[name] != nil
	if !tried {
		if err := s.learn(secret, limit); err != nil {
			s.failures[name] = fmt.Errorf("cannot read the secret %s: %w", name, err)
		}
	}
	return s.values[name], true, s.failures[name]
}

func (s *Store) learn(secret *schema.Secret, limit time.Duration) error {
	text, err := s.read(secret, limit)
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(text) == "":
		return errors.New("it is empty")
	case !utf8.ValidString(text):
		return errors.New("it is not UTF-8 text")
	}
	s.values[secret.Name] = text
	s.known.Add(text)
	return nil
}

// ForgetFailures lets a secret be tried again, once something that it may need has changed.
func (s *Store) ForgetFailures() { clear(s.failures) }

// Output fails: outside a run no resource has any.
func (s *Store) Output(resource int, _ string) (eval.Output, error) {
	return eval.Output{}, fmt.Errorf("the outputs of %s exist only during a run", s.doc.Resources[resource].ID)
}

// LearnUnread gets ready to scrub what was found on the system or printed by a program. That may hold a secret which
// only an unselected resource uses. Plain files and vaults are read for that, and commands are run only if withCommands is set.
func (s *Store) LearnUnread(withCommands bool) {
	s.unlearnt = slices.DeleteFunc(s.unlearnt, func(secret *schema.Secret) bool {
		isCommand := secret.Command != nil
		if isCommand && !withCommands {
			return false
		}
		if isCommand || secret.Sealed != "" || source.IsRegular(secret.File) {
			_, _, _ = s.Secret(secret.Name) // one that cannot be read is reported where it is used
		}
		return true
	})
}

// Blind reports whether a secret that the state uses may not be read, and so cannot be scrubbed.
func (s *Store) Blind() bool { return s.blind }
