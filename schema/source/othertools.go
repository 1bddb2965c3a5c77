package source

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// This file recognises what people bring along from other tools, which would otherwise pass for plain text.

// Ansible's tags.
const (
	// UnsafeTag marks text in which nothing is to be evaluated.
	UnsafeTag = "!unsafe"
	VaultTag  = "!vault"
)

// IsVault reports whether the bytes of a file are an Ansible vault.
func IsVault(data []byte) bool { return bytes.HasPrefix(data, []byte("$ANSIBLE_VAULT;")) }

// ErrVault refuses a vault where none is opened.
var ErrVault = errors.New("this is an Ansible vault, which is opened only as a var-file or as variables of an inventory")

var sopsSection = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^(sops|\t"sops"):`) })

func checkNotEncrypted(text []byte) error {
	switch {
	case IsVault(text):
		return ErrVault
	case bytes.Contains(text, []byte("ENC[AES256_GCM,")) && sopsSection().Match(text):
		return errors.New("sops has encrypted this file; declare each value under `secrets`, " +
			`as {command: [sops, -d, --extract, '["KEY"]', FILE]}`)
	}
	return nil
}

// spreadUnsafe moves the tag from a list or a mapping to the texts in it that need it.
func spreadUnsafe(n *yaml.Node, inside bool) {
	if n.Kind == yaml.ScalarNode {
		if inside && strings.Contains(n.Value, "{") {
			n.Tag = UnsafeTag
			n.Style |= yaml.TaggedStyle
		}
		return
	}
	if n.Tag == UnsafeTag {
		inside = true
		n.Tag = ""
		n.Style &^= yaml.TaggedStyle
	}
	for _, child := range n.Content {
		spreadUnsafe(child, inside)
	}
}

var (
	// jinjaSyntax matches a tag, a comment or an expression.
	jinjaSyntax = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)\{%.*?%\}|\{#.*?#\}|\{\{.*?\}\}`)
	})
	// goAction matches what only Go's templates have: a name that starts with a dot or a dollar, or a comment.
	goAction = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\{\{-?\s*(/\*|(\w+\s+|\()*(\.([\s}A-Za-z_]|$)|\$))`)
	})
)

// FindJinja gives the offset of the first Jinja in a text, or -1.
// A text with an action of Go's is a Go template, whose other actions are too.
func FindJinja(text string) int {
	found := jinjaSyntax().FindAllStringIndex(text, -1)
	isGo := slices.ContainsFunc(found, func(at []int) bool { return goAction().MatchString(text[at[0]:at[1]]) })
	for _, at := range found {
		isAction := text[at[0]+1] == '{'
		if !isGo || !isAction {
			return at[0]
		}
	}
	return -1
}

// MayHoldJinja is the quick half of HoldsJinja.
func MayHoldJinja(n *yaml.Node) bool { return n.Tag != UnsafeTag && strings.Contains(n.Value, "{") }

// HoldsJinja reports whether Ansible would evaluate something in a scalar. What is inside ${{ }} is trueup's own.
func HoldsJinja(n *yaml.Node) bool {
	if !MayHoldJinja(n) {
		return false
	}
	var plain strings.Builder
	for _, segment := range Segments(n.Value) {
		if !segment.Expression {
			plain.WriteString(segment.Text)
		}
	}
	return FindJinja(plain.String()) >= 0
}
