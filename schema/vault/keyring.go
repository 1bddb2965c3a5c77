package vault

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
	"gopkg.in/yaml.v3"
)

// Outlines holds the documents of files that are vaults, by the checksum of each file. In an outline every text and number
// is sealed: it has the tag !vault, and a reference in place of its value. So a host can load a vault that it cannot open.
type Outlines map[string][]source.Tree

// Keyring opens vaults. It is safe for concurrent use.
type Keyring struct {
	// PasswordFiles each hold a password, or are a program that prints one. With NoExec none is run.
	PasswordFiles []string
	NoExec        bool
	// Outlines are those of the files that have been opened, here or by a controller.
	Outlines Outlines

	mu        sync.Mutex
	passwords []string
	// texts holds the value of each reference.
	texts map[string]string
}

// A reference starts with one of these. The value of a typed one was written without quotes, as a number may be.
const (
	textReference  = "text:"
	typedReference = "typed:"
)

// isReference reports whether a sealed value is one of a file, and not a vault of its own.
func isReference(sealed string) bool {
	return strings.HasPrefix(sealed, textReference) || IsTyped(sealed)
}

// IsTyped reports whether the text of a sealed value is to be read as an unquoted scalar.
func IsTyped(sealed string) bool { return strings.HasPrefix(sealed, typedReference) }

// Checksum is the key of a file in Outlines.
func Checksum(data []byte) string { return fmt.Sprintf("%.12x", sha256.Sum256(data)) }

// Parse is source.Parse for a file of variables, which may be a vault.
func (k *Keyring) Parse(name, dir string, data []byte) (*source.File, error) {
	if !source.IsVault(data) {
		return source.Parse(name, dir, data)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	f := source.Empty(name, dir)
	sum := Checksum(data)
	if _, known := k.Outlines[sum]; !known {
		if err := k.outline(f, data); err != nil {
			return nil, err
		}
	}
	for _, doc := range k.Outlines[sum] {
		f.Docs = append(f.Docs, doc.Node)
	}
	return f, nil
}

func (k *Keyring) outline(f *source.File, data []byte) error {
	plain, err := k.decrypt(string(data))
	if err != nil {
		return f.DiscreetProblem(&yaml.Node{Line: 1, Column: 1}, err.Error())
	}
	opened, err := source.Parse(f.Name, f.Dir, plain)
	if problem, ok := errors.AsType[*source.Problem](err); ok {
		// The parser's words may quote a value.
		return &source.Problem{Position: problem.Position, Message: "what the vault holds is not valid YAML here; `ansible-vault view` shows it"}
	}
	if err != nil {
		return err
	}
	if k.texts == nil {
		k.texts = map[string]string{}
	}
	if k.Outlines == nil {
		k.Outlines = Outlines{}
	}
	sum := Checksum(data)
	var docs []source.Tree
	for _, doc := range opened.Docs {
		own := source.Standalone(doc)
		if err := checkSealable(f, own); err != nil {
			return err
		}
		k.seal(own, sum)
		docs = append(docs, source.Tree{Node: own})
	}
	k.Outlines[sum] = docs
	return nil
}

// checkSealable refuses a document whose faults could only be told in its own words.
func checkSealable(f *source.File, doc *yaml.Node) error {
	if doc.Kind != yaml.MappingNode && !source.IsNull(doc) {
		return f.DiscreetProblem(doc, "a vault of variables holds a mapping; write each as `key: value`, with a colon and a space")
	}
	for open := []*yaml.Node{doc}; len(open) > 0; open = append(open[1:], open[0].Content...) {
		n := open[0]
		isKnownTag := slices.Contains(knownTags, n.Tag)
		if n.Style&yaml.TaggedStyle != 0 && !isKnownTag {
			return f.DiscreetProblem(n, "this value in the vault starts with a !, and so is a YAML tag; put it in quotes")
		}
	}
	return nil
}

var knownTags = []string{source.VaultTag, source.UnsafeTag, "!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

// seal takes the values out of a node. Keys, booleans, nulls and empty texts stay.
func (k *Keyring) seal(n *yaml.Node, sum string) {
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		if !isKey {
			k.seal(child, sum)
		}
	}
	v := value.OfScalar(n)
	_, notBoolean := value.Truth(v)
	isText := value.Is[string](v)
	isBoolean := notBoolean == nil && !isText
	if n.Kind != yaml.ScalarNode || n.Tag == source.VaultTag || v == nil || strings.TrimSpace(n.Value) == "" || isBoolean {
		return
	}
	reference := typedReference
	if isText {
		reference = textReference
	}
	reference += fmt.Sprint(sum, ":", n.Line, ":", n.Column)
	k.texts[reference] = n.Value
	// What is to be evaluated once it has been read is told by its style, since the tag is taken.
	n.Style = inert
	if source.HoldsJinja(n) {
		n.Style = 0
	}
	n.Tag = source.VaultTag
	n.Value = reference
}

// inert is the style of a reference whose value holds no Jinja.
const inert = yaml.SingleQuotedStyle

// HoldsJinja reports whether a sealed node is to be evaluated once it has been read.
func HoldsJinja(n *yaml.Node) bool { return isReference(n.Value) && n.Style != inert }

// Peek gives the value of a reference, if its file was opened here.
func (k *Keyring) Peek(sealed string) (text string, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	text, known = k.texts[sealed]
	return text, known
}

// Read gives the text of a sealed value.
func (k *Keyring) Read(sealed string) (string, error) {
	if text, known := k.Peek(sealed); known {
		return text, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	plain, err := k.decrypt(sealed)
	return string(plain), err
}

func (k *Keyring) decrypt(text string) ([]byte, error) {
	e, err := parseEnvelope(text)
	if err != nil {
		return nil, err
	}
	if len(k.PasswordFiles) == 0 {
		return nil, errors.New("this is an Ansible vault; give its password with --vault-password-file")
	}
	for i, path := range k.PasswordFiles {
		if i == len(k.passwords) {
			password, err := k.readPassword(path)
			if err != nil {
				return nil, fmt.Errorf("--vault-password-file: %w", err)
			}
			k.passwords = append(k.passwords, password)
		}
		plain, err := e.open(k.passwords[i])
		if plain != nil || err != nil {
			return plain, err
		}
	}
	return nil, fmt.Errorf("the password of %s does not open this vault", strings.Join(k.PasswordFiles, " or "))
}

func (k *Keyring) readPassword(path string) (string, error) {
	printed, err := source.Read(path)
	if err == nil && source.IsProgram(path, printed) {
		printed, err = k.run(path)
	}
	password := strings.TrimSpace(string(printed))
	if err == nil && password == "" {
		return "", fmt.Errorf("%s gives no password", path)
	}
	return password, err
}

func (k *Keyring) run(path string) ([]byte, error) {
	if k.NoExec {
		return nil, fmt.Errorf("%s is a program, which --no-exec does not run", path)
	}
	program, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	result, err := proc.Run(ctx, proc.Command{Argv: []string{program}})
	if err == nil && result.ExitCode != 0 {
		// What it has printed may be the password.
		err = fmt.Errorf("%s exited with %d; run it by hand to see why", path, result.ExitCode)
	}
	return result.Stdout, err
}
