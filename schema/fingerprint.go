package schema

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strings"
	"unicode"

	"github.com/trueup-dev/trueup/modules/lib/privacy"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// Fingerprint stands for a resource as the state files spell it: its spec, its
// template, and the variables that they use, with no expression evaluated. It
// says nothing of a secret, a --var or a var-file.
// Saved plans hold it, so what goes into it must not change.
func (d *Document) Fingerprint(r *Resource) string { return d.hash(r, false).digest() }

// PrivateFingerprint is Fingerprint with the var-files. It also lists what the environment and --var give to the names
// that the resource mentions, as NAME=VALUE, less the secrets.
func (d *Document) PrivateFingerprint(r *Resource) (fingerprint string, given []string) {
	h := d.hash(r, true)
	return h.digest(), d.givenTo(h)
}

func (d *Document) givenTo(h *hasher) []string {
	if len(d.Env) == 0 && len(d.Vars) == 0 {
		return nil
	}
	var given []string
	for _, word := range wordsOf(strings.Join(h.texts, " ")) {
		text, isRead := d.Env[word]
		if isRead && d.judgeVariable(word).Level != privacy.Secret {
			given = append(given, word+"="+text)
		}
	}
	for _, flag := range d.Vars {
		sets := func(name string) bool { return strings.HasPrefix(flag, name+"=") || strings.HasPrefix(flag, name+".") }
		if slices.ContainsFunc(h.names, sets) {
			given = append(given, "--var "+flag)
		}
	}
	slices.Sort(given)
	return slices.Compact(given)
}

func (d *Document) hash(r *Resource, withVarFiles bool) *hasher {
	h := &hasher{withVarFiles: withVarFiles, sum: sha256.New(), vars: r.at.Vars, seen: map[*eval.Variable]bool{}}
	if r.synthetic {
		h.text(string(r.Spec))
	} else {
		h.node(r.at.File.EntryAt(r.specKey).Value)
		h.text(d.texts[r.template])
		h.jinja(d, r)
	}
	return h
}

type hasher struct {
	withVarFiles bool
	sum          hash.Hash
	vars         *eval.Vars
	seen         map[*eval.Variable]bool
	// texts is all that has gone into sum, and names are those of the variables that it may mean.
	texts, names []string
}

func (h *hasher) digest() string { return hex.EncodeToString(h.sum.Sum(nil)) }

func (h *hasher) node(n *yaml.Node) {
	if n == nil {
		return
	}
	n = source.Deref(n)
	h.text(fmt.Sprint(n.Kind, len(n.Content), n.Value))
	for _, child := range n.Content {
		h.node(child)
	}
}

func (h *hasher) text(text string) {
	_, _ = fmt.Fprintf(h.sum, "%d:%s", len(text), text) // a hash takes it all
	h.texts = append(h.texts, text)
	h.variables(eval.Mentioned("vars", text))
}

func (h *hasher) variables(names []string) {
	h.names = append(h.names, names...)
	for _, name := range names {
		for vars := h.vars; vars != nil; vars = vars.Parent {
			h.variable(vars.Own.Variable(name))
		}
	}
}

// jinja adds the templates that a Jinja one has loaded, and each variable whose bare name any of them holds.
func (h *hasher) jinja(d *Document, r *Resource) {
	if !IsJinja(r.template) {
		return
	}
	for _, path := range r.templates {
		h.text(d.texts[path])
		h.variables(wordsOf(d.texts[path]))
	}
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (h *hasher) variable(v *eval.Variable) {
	if v == nil || h.seen[v] {
		return
	}
	h.seen[v] = true
	for _, d := range v.Definitions {
		inVarFile := d.Node != nil && d.At.File.Role == source.VarFile
		if h.withVarFiles || !inVarFile {
			h.node(d.Node)
		}
		if h.withVarFiles && inVarFile && source.HoldsJinja(d.Node) {
			h.variables(wordsOf(d.Node.Value))
		}
	}
}
