package files

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/trueup-dev/trueup/modules"
)

// revisions follows a text through many edits, and describes each as modules.ContentChange would. The work for an edit
// at the end of the text does not grow with the text.
type revisions struct {
	text *text
	// lines, size and sum are those of the last revision. The sum is nil if it is not shown.
	lines []string
	size  int
	sum   []byte
	// hash has taken the mark, and the first lines up to hashed.
	hash   hash.Hash
	hashed int
	// isUTF8 is that of the first revision. No edit brings other bytes.
	isUTF8 bool
	// digests is Env.Digests.
	digests bool
}

func newRevisions(t *text, digests bool) *revisions {
	whole := t.bytes()
	r := &revisions{text: t, lines: slices.Clone(t.lines), size: len(whole), isUTF8: utf8.Valid(whole), digests: digests}
	r.updateSum(0)
	t.unchanged = len(t.lines)
	return r
}

// discard takes back what has been done since the last revision.
func (r *revisions) discard() {
	t := r.text
	t.set(t.unchanged, len(t.lines), r.lines[t.unchanged:]...)
	t.unchanged = len(t.lines)
}

// commit ends a revision. It gives nil if that is like the last.
func (r *revisions) commit() *modules.Change {
	t := r.text
	start, tail := r.alikeAtEnds()
	t.unchanged = len(t.lines)
	removed := r.lines[start : len(r.lines)-tail]
	added := t.lines[start : len(t.lines)-tail]
	if len(removed)+len(added) == 0 {
		return nil
	}
	oldSize, oldSum := r.size, r.sum
	change := &modules.Change{Path: "content", From: r.summary()}
	r.size += sizeOf(added) - sizeOf(removed)
	if r.isUTF8 && max(oldSize, r.size) <= modules.MaxDiffBytes {
		change.Diff = r.hunks(start, tail)
	}
	r.lines = slices.Replace(r.lines, start, len(r.lines)-tail, added...)
	r.updateSum(start)
	change.To = r.summary()
	if r.digests {
		change.Digest = hex.EncodeToString(oldSum) + hex.EncodeToString(r.sum)
	}
	return change
}

// alikeAtEnds counts the lines that the text shares with the last revision at its start, and then at its end.
func (r *revisions) alikeAtEnds() (start, tail int) {
	old, now := r.lines, r.text.lines
	shorter := min(len(old), len(now))
	start = r.text.unchanged
	for start < shorter && old[start] == now[start] {
		start++
	}
	for start+tail < shorter && old[len(old)-1-tail] == now[len(now)-1-tail] {
		tail++
	}
	return start, tail
}

// hunks compares only the lines around a change: more than a diff shows, since it may align them in another way.
func (r *revisions) hunks(start, tail int) string {
	const margin = 6
	above := max(start-margin, 0)
	below := max(tail-margin, 0)
	mark := ""
	if above == 0 {
		mark = r.text.mark
	}
	around := func(lines []string) string { return mark + strings.Join(lines[above:len(lines)-below], "") }
	return modules.Hunks(around(r.lines), around(r.text.lines), above)
}

// updateSum follows a change at or below a line.
func (r *revisions) updateSum(line int) {
	if r.hash == nil || line < r.hashed {
		r.hash = sha256.New()
		r.hashed = 0
		_, _ = io.WriteString(r.hash, r.text.mark) // a hash takes it all
	}
	if r.size > modules.MaxDiffBytes && !r.digests {
		return
	}
	_, _ = io.WriteString(r.hash, strings.Join(r.lines[r.hashed:], ""))
	r.hashed = len(r.lines)
	r.sum = r.hash.Sum(nil)
}

func (r *revisions) summary() *string {
	if r.size == 0 || r.size > modules.MaxDiffBytes {
		return new(modules.Summary(int64(r.size), nil))
	}
	return new(modules.Summary(int64(r.size), r.sum))
}

func sizeOf(lines []string) int {
	size := 0
	for _, line := range lines {
		size += len(line)
	}
	return size
}
