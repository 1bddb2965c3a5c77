package schema

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file notes what a state takes from beside itself, so that it can travel.

// Layer is variables in memory, as the YAML of a var-file.
type Layer struct {
	Name string `json:"name"`
	YAML string `json:"yaml"`
	// Private is set if others cannot read the file that they came from.
	Private bool `json:"private,omitzero"`
}

// noteInput records a relative path that a field reads. An absolute one means the managed host's own file.
func (c *coercion) noteInput(given, path string, s *Shape) {
	if s.Format == "template" {
		c.doc.noteRead(given)
	} else if !filepath.IsAbs(given) && given[0] != '~' && !s.Identity && !s.Stays {
		c.files = append(c.files, path)
	}
}

// namedFiles picks the words of a command that may name a file beside the state: ./NAME, ../NAME, and a program or its script with a relative path.
func namedFiles(words []string) (names []string) {
	for i, word := range words {
		word = strings.Trim(word, `"';`)
		if strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") || i <= 1 && strings.Contains(word, "/") && filepath.IsLocal(word) {
			names = append(names, word)
		}
	}
	return names
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// notePrograms records the files that a command names.
func (c *coercion) notePrograms(words []string) {
	for _, name := range namedFiles(words) {
		if path := filepath.Join(c.at.file.dir, name); isRegular(path) {
			c.files = append(c.files, path)
		}
	}
}

// noteRead records a file that loading reads by a name that would mean another file on another machine.
func (d *Document) noteRead(given string) {
	if filepath.IsAbs(given) || strings.HasPrefix(given, "~") {
		d.Anchored = appendNew(d.Anchored, given)
	}
}

var secretMention = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`secrets\??(?:\.|\[["']| ")([\w-]+)`) })

// mentionSecrets marks the secrets that an unfinished evaluation may still come to use.
func (d *Document) mentionSecrets(source string) {
	for _, m := range secretMention().FindAllStringSubmatch(source, -1) {
		if secret := d.secrets[m[1]]; secret != nil {
			secret.Used = true
		}
	}
}

// UsesFacts reports whether anything has asked for a fact.
func (d *Document) UsesFacts() bool { return d.facts.used }

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
