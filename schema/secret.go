package schema

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"github.com/trueup-dev/trueup/schema/vault"
	"gopkg.in/yaml.v3"
)

// Secret says where a secret is read from: exactly one of Env, File, Command and Sealed.
type Secret struct {
	Name    string
	Env     string
	File    string
	Command []string
	// Sealed is a value of a vault, which declares itself where it is written.
	Sealed string
	// Used is set if some resource or connection refers to it.
	Used bool
	// Dir is the folder that Command runs in: that of the file that declares it.
	Dir string

	position source.Position
	keyring  *vault.Keyring
}

// Unseal gives the text of one that is Sealed.
func (s *Secret) Unseal() (string, error) { return s.keyring.Read(s.Sealed) }

// Secret gives a declared secret, or nil.
func (d *Document) Secret(name string) *Secret { return d.secrets[name] }

// Secrets lists the declared secrets by name.
func (d *Document) Secrets() []*Secret {
	var list []*Secret
	for _, name := range lists.SortedKeys(d.secrets) {
		list = append(list, d.secrets[name])
	}
	return list
}

// SecretFiles lists the files that secrets, and the passwords of vaults, are read from.
func (d *Document) SecretFiles() []string {
	var paths []string
	if d.keyring != nil {
		paths = slices.Clone(d.keyring.PasswordFiles)
	}
	for _, secret := range d.Secrets() {
		if secret.File != "" {
			paths = append(paths, secret.File)
		}
	}
	return paths
}

func (l *loader) declareSecret(entry source.Pair, at *eval.Frame) {
	f := at.File
	s := &Secret{Name: entry.Key.Value, Dir: f.Dir, position: f.Position(entry.Key)}
	first := l.doc.secrets[s.Name]
	if first == nil {
		l.doc.secrets[s.Name] = s
	}
	pairs, _ := f.Pairs(entry.Value, "") // any fault leaves other than one pair
	if len(pairs) != 1 || !slices.Contains([]string{"env", "file", "command"}, pairs[0].Key.Value) {
		l.report(f.DiscreetProblem(entry.Key, "the secret "+s.Name+" needs one source: {env: NAME}, {file: PATH} or {command: [PROGRAM, ARGUMENT]}"))
		return
	}
	if err := s.readSource(l.evaluation(at), pairs[0]); err != nil {
		l.report(f.Place(pairs[0].Value, err))
	}
	// A reusable include declares its secrets once for each use.
	if first != nil && !first.hasSourceOf(s) {
		l.report(f.Problem(entry.Key, "duplicate secret %q; the first is at %s", s.Name, first.position))
	}
}

func (s *Secret) hasSourceOf(other *Secret) bool {
	return s.Env == other.Env && s.File == other.File && slices.Equal(s.Command, other.Command)
}

const secretSource = "the source of a secret"

func (s *Secret) readSource(e *eval.Evaluation, p source.Pair) error {
	if p.Key.Value == "command" {
		return s.readCommand(e, p.Value)
	}
	text, err := e.EarlyText(p.Value, secretSource)
	switch {
	case err != nil:
	case p.Key.Value == "file":
		s.File, err = e.At.File.Resolve(text)
	case text == "":
		err = errors.New("the name of the variable is empty")
	default:
		s.Env = text
	}
	return err
}

// readCommand reads a string for the shell, or a list of a program and its arguments.
func (s *Secret) readCommand(e *eval.Evaluation, n *yaml.Node) error {
	v, err := e.Early(n, secretSource, eval.Eager)
	if err != nil {
		return err
	}
	if script, ok := v.(string); ok {
		s.Command = []string{"/bin/sh", "-c", script}
		return checkShellString("command", n.Value)
	}
	s.Command, err = e.EarlyTexts(n, secretSource)
	if err == nil && len(s.Command) == 0 {
		return errors.New("the command is empty")
	}
	return err
}

// Unseal declares the value of a vault as a secret, under a name that a host and its controller agree on, and uses that.
func (s *scope) Unseal(e *eval.Evaluation, n *yaml.Node) (any, error) {
	f := e.At.File
	name := fmt.Sprintf("at %s:%d (%.6x)", filepath.Base(f.Name), n.Line, sha256.Sum256([]byte(n.Value)))
	if s.doc.secrets[name] == nil {
		if err := vault.Check(n.Value); err != nil {
			return nil, f.DiscreetProblem(n, err.Error())
		}
		s.doc.secrets[name] = &Secret{Name: name, Sealed: n.Value, keyring: s.doc.keyring}
	}
	v, _, err := secretSet(s.doc.secrets).Get(e, name)
	text, isKnown := v.(string)
	switch {
	case err != nil:
		return nil, err
	case vault.HoldsJinja(n):
		return s.vaultedJinja(e, n, v)
	case isKnown && vault.IsTyped(n.Value):
		return value.Unquoted(text), nil
	}
	return v, nil
}

// vaultedJinja evaluates a value of a vault. Before the run it is only gone through, so that what it uses counts as used.
func (s *scope) vaultedJinja(e *eval.Evaluation, n *yaml.Node, unsealed any) (any, error) {
	text, isKnown := unsealed.(string)
	if !isKnown {
		text, _ = s.doc.keyring.Peek(n.Value)
	}
	v, err := e.JinjaValue(n, text)
	switch {
	case eval.IsUndefined(err):
		return nil, eval.Undefined(e.At.File.DiscreetProblem(n, "the Jinja of this value needs what is not defined; its name is hidden, since it is in a vault"))
	case err != nil:
		return nil, e.At.File.DiscreetProblem(n, "the Jinja of this value fails; the reason is hidden, since it is in a vault")
	case !isKnown:
		return value.Unknown{}, nil
	}
	return v, nil
}
