package schema

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// This file keeps Ansible's Jinja, which trueup does not evaluate, from being written to a host as text.

// unsafeTag marks text in which nothing is to be evaluated, as in Ansible.
const unsafeTag = "!unsafe"

// spreadUnsafe moves the tag from a list or a mapping to the texts in it that need it.
func spreadUnsafe(n *yaml.Node, inside bool) {
	if n.Kind == yaml.ScalarNode {
		if inside && strings.Contains(n.Value, "{") {
			n.Tag = unsafeTag
			n.Style |= yaml.TaggedStyle
		}
		return
	}
	if n.Tag == unsafeTag {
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
	jinjaSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\{%.*?%\}|\{#.*?#\}|\{\{.*?\}\}`) })
	// goAction matches what only Go's templates have: a name that starts with a dot or a dollar, or a comment.
	goAction = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\{\{-?\s*(/\*|(\w+\s+|\()*(\.([\s}A-Za-z_]|$)|\$))`)
	})
	jinjaTag = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\{%[-+]?\s*(if|for|set|include|extends|block|macro|raw|import|from|filter|call|with)[\s%-]|^#jinja2:`)
	})
	jinjaName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:^|[^$])(\{\{ ?([a-zA-Z_]\w*)([\w.]*) ?(?:\||\}\}))`)
	})
)

// findJinja gives the offset of the first Jinja in a text, or -1. A text with an action of Go's is a Go template, whose other actions are too.
func findJinja(text string) int {
	found := jinjaSyntax().FindAllStringIndex(text, -1)
	isGo := slices.ContainsFunc(found, func(at []int) bool { return goAction().MatchString(text[at[0]:at[1]]) })
	for _, at := range found {
		if !isGo || text[at[0]+1] != '{' {
			return at[0]
		}
	}
	return -1
}

// holdsJinja reports whether Ansible would evaluate something in a scalar. What is inside ${{ }} is trueup's own.
func holdsJinja(n *yaml.Node) bool {
	if n.Tag == unsafeTag || !strings.Contains(n.Value, "{") {
		return false
	}
	segments, _ := scan(n.Value) // its faults are reported where it is evaluated
	var plain strings.Builder
	for _, seg := range segments {
		if !seg.expression {
			plain.WriteString(seg.text)
		}
	}
	return findJinja(plain.String()) >= 0
}

const noJinja = "this is Jinja, which trueup does not evaluate; write the value or ${{ vars.NAME }}, or to keep it as text put !unsafe before it"

// checkJinja refuses {{ NAME }} where NAME is one that the author can only have meant to be replaced, and any Jinja in a var-file.
// It serves variables and the names of objects. Content is spared, since it may well be another program's template.
func (e *evaluation) checkJinja(n *yaml.Node) error {
	if n.Tag == unsafeTag || !strings.Contains(n.Value, "{") {
		return nil
	}
	for _, m := range jinjaName().FindAllStringSubmatch(n.Value, -1) {
		ours := map[string]string{"item": "each.value", "vars": "vars", "each": "each"}[m[2]]
		if slices.Contains(e.at.scope.keys(), m[2]) {
			ours = "vars." + m[2]
		}
		if ours != "" {
			return e.at.file.problem(n, "%s would stay as it is; write ${{ %s }}, or for the braces themselves ${{ '{{' }}", m[1], ours+m[3])
		}
	}
	if e.at.file.isVarFile && holdsJinja(n) {
		// The line is not shown, since it may hold a password.
		return &Problem{Position: e.at.file.position(n), Message: noJinja}
	}
	return nil
}

// checkTemplateSyntax refuses a template that was written for Jinja.
func checkTemplateSyntax(path, source string) error {
	line := func(offset int) int { return 1 + strings.Count(source[:offset], "\n") }
	tag := jinjaTag().FindStringIndex(source)
	if tag != nil {
		return fmt.Errorf(`%s:%d: this is a tag of Jinja; %s. To print the tag as it is, start it with {{ "{%%" }}`, path, line(tag[0]), syntaxHint)
	}
	if !slices.Contains([]string{".j2", ".jinja", ".jinja2"}, filepath.Ext(path)) {
		return nil
	}
	offset := findJinja(source)
	if offset >= 0 {
		return fmt.Errorf("%s:%d: this is Jinja, which trueup does not evaluate; %s", path, line(offset), syntaxHint)
	}
	return nil
}
