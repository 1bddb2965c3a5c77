package testbed

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Example is a fenced block of the docs.
type Example struct {
	Language string
	// File is set if the first line is a comment with a file's name, as for a file that another example includes.
	File string
	Text string
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(?:# ([\\w./-]+\\.\\w+)\n)?(.*?)^```")

// Examples lists those of the pages that a pattern names, from the top of the checkout.
func Examples(t testing.TB, pattern string) []Example {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(Root(t), pattern))
	if err != nil || pages == nil {
		t.Fatalf("no page matches %s", pattern)
	}
	var all []Example
	for _, page := range pages {
		for _, block := range fenced.FindAllStringSubmatch(Read(t, page), -1) {
			all = append(all, Example{Language: block[1], File: block[2], Text: block[3]})
		}
	}
	return all
}

// Page hands out the examples of a page to the one test that runs them.
type Page struct {
	t        testing.TB
	name     string
	examples []Example
	taken    map[int]bool
}

// Manual opens a page, or all that match a pattern. The test fails if it ends without having taken every example, so none can be added unrun.
func Manual(t testing.TB, name string) *Page {
	t.Helper()
	page := &Page{t: t, name: name, examples: Examples(t, name), taken: map[int]bool{}}
	t.Cleanup(func() {
		for i, example := range page.examples {
			if !page.taken[i] && !t.Failed() && !t.Skipped() {
				t.Errorf("%s: this example was not run:\n%s", name, example.Text)
			}
		}
	})
	return page
}

// Take gives the first example not taken yet that holds a text. Each pair of further texts is a stand-in of the docs,
// such as a host's name, and what the test has in its place.
func (p *Page) Take(holding string, standIns ...string) string {
	p.t.Helper()
	for i, example := range p.examples {
		if !p.taken[i] && strings.Contains(example.Text, holding) {
			p.taken[i] = true
			return strings.NewReplacer(standIns...).Replace(example.Text)
		}
	}
	p.t.Fatalf("%s has no further example with %q", p.name, holding)
	return ""
}

// TakeQuote takes an example that repeats one of another page word for word, and so is run by the test of that page.
func (p *Page) TakeQuote(from string) {
	p.t.Helper()
	originals := Examples(p.t, from)
	for i, example := range p.examples {
		if !p.taken[i] && slices.Contains(originals, example) {
			p.taken[i] = true
			return
		}
	}
	p.t.Fatalf("%s repeats no further example of %s", p.name, from)
}

// WriteFiles takes the examples that name a file, and writes them into a folder.
func (p *Page) WriteFiles(dir string) {
	p.t.Helper()
	for i, example := range p.examples {
		if example.File != "" {
			p.taken[i] = true
			Write(p.t, filepath.Join(dir, example.File), example.Text, 0o644)
		}
	}
}

// TakeAll gives every example in the page's order, for a page that is followed from top to bottom.
func (p *Page) TakeAll() []Example {
	for i := range p.examples {
		p.taken[i] = true
	}
	return p.examples
}
