package schema

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"regexp"
	"slices"
	"sync"

	"gopkg.in/yaml.v3"
)

// Fingerprint stands for a resource as the state files spell it: its spec, its
// template, and the variables that they use, with no expression evaluated. It
// says nothing of a secret or a --var, nor of the var-files unless asked to.
func (d *Document) Fingerprint(r *Resource, withVarFiles bool) string {
	p := &printer{withVarFiles: withVarFiles, sum: sha256.New(), scope: r.at.scope, seen: map[*variable]bool{}}
	if r.synthetic {
		p.text(string(r.Spec))
	} else {
		p.node(r.at.file.entries()[r.specAt].value)
		p.text(d.texts[r.template])
	}
	return fmt.Sprintf("%x", p.sum.Sum(nil))
}

type printer struct {
	withVarFiles bool
	sum          hash.Hash
	scope        *scope
	seen         map[*variable]bool
}

func (p *printer) node(n *yaml.Node) {
	if n != nil {
		n = deref(n)
		p.text(fmt.Sprint(n.Kind, len(n.Content), n.Value))
		for _, child := range n.Content {
			p.node(child)
		}
	}
}

var varMention = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`vars\??(?:\.|\[["']| ")([\w-]+)`) })

func (p *printer) text(text string) {
	_, _ = fmt.Fprintf(p.sum, "%d:%s", len(text), text) // a hash takes it all
	for _, m := range varMention().FindAllStringSubmatch(text, -1) {
		for s := p.scope; s != nil; s = s.parent {
			if v := s.own.vars[m[1]]; v != nil && !p.seen[v] {
				p.seen[v] = true
				for _, source := range slices.DeleteFunc(slices.Clone(v.sources), func(s source) bool { return s.node == nil || s.at.file.isVarFile && !p.withVarFiles }) {
					p.node(source.node)
				}
			}
		}
	}
}
