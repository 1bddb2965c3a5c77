package modules

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/r3labs/diff/v3"
)

// Change is one difference between an object and its spec. From is nil for
// something that is added, and To for something that is removed.
type Change struct {
	Path string  `json:"path"`
	From *string `json:"from"`
	To   *string `json:"to"`
	// Diff holds the hunks of a unified diff, for text.
	Diff string `json:"diff,omitempty"`
	// Digest tells apart values that From, To and Diff do not show in full. It is set only if Env.Digests asks.
	Digest string `json:"digest,omitempty"`
	// Object is the key of what changes, where that is not the resource's own object.
	Object string `json:"object,omitempty"`
	// CopyOf is the key of what the new value is copied from. If that has held a secret, so does Object.
	CopyOf string `json:"copy_of,omitempty"`
	// Private hides both values, and PrivateFrom the old one, unless the resource says `sensitive: false`.
	Private     bool `json:"private,omitzero"`
	PrivateFrom bool `json:"private_from,omitzero"`
	// WriteOnly is set for a value that cannot be read back, so is not expected to converge.
	WriteOnly bool `json:"write_only,omitzero"`
}

// KnownAfterApply is how a value that is not known yet is shown.
const KnownAfterApply = "(known after apply)"

// Added is a value where there was none.
func Added(path, to string) Change { return Change{Path: path, To: &to} }

// Removed is a value that goes.
func Removed(path, from string) Change { return Change{Path: path, From: &from} }

// Changed is one value in place of another.
func Changed(path, from, to string) Change { return Change{Path: path, From: &from, To: &to} }

// DiffFields lists the differences between two sets of fields, sorted, each path starting with prefix.
func DiffFields(prefix string, from, to map[string]string) []Change {
	changelog, err := diff.Diff(from, to)
	if err != nil {
		panic(err) // both sides have the same, supported type
	}
	changes := make([]Change, len(changelog))
	for i, entry := range changelog {
		key := entry.Path[0]
		changes[i].Path = prefix + key
		if value, ok := from[key]; ok {
			changes[i].From = &value
		}
		if value, ok := to[key]; ok {
			changes[i].To = &value
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes
}

// MaxDiffBytes is the size up to which content is worth reading for a diff.
const MaxDiffBytes = 1 << 20

// Body is one side of a change of content. Bytes is nil if it was not read.
type Body struct {
	Size  int64
	Bytes []byte
	// Label describes content that was not read, if its size is not known either.
	Label string
}

// BodyOf describes content that is in memory.
func BodyOf(data []byte) *Body { return &Body{Size: int64(len(data)), Bytes: data} }

// isText reports whether a side can go into a diff. One that does not exist can.
func (b *Body) isText() bool {
	if b == nil {
		return true
	}
	readWhole := b.Label == "" && b.Size <= MaxDiffBytes && int64(len(b.Bytes)) == b.Size
	return readWhole && utf8.Valid(b.Bytes) && !bytes.ContainsRune(b.Bytes, 0)
}

func (b *Body) text() string {
	if b == nil {
		return ""
	}
	return string(b.Bytes)
}

func (b *Body) summary() *string {
	if b == nil {
		return nil
	}
	var sum []byte
	if len(b.Bytes) > 0 {
		sum = new(sha256.Sum256(b.Bytes))[:]
	}
	return new(cmp.Or(b.Label, Summary(b.Size, sum)))
}

// Summary words one side of a change of content. Its SHA-256 may be nil.
func Summary(size int64, sum []byte) string {
	if sum == nil {
		return fmt.Sprintf("%d bytes", size)
	}
	return fmt.Sprintf("%d bytes, sha256 %x", size, sum[:6])
}

// ContentChange describes a change of content, with a diff if both sides are text. A nil side does not exist.
func ContentChange(path string, from, to *Body) Change {
	change := Change{Path: path, From: from.summary(), To: to.summary()}
	if !from.isText() || !to.isText() {
		return change
	}
	change.Diff = Hunks(from.text(), to.text(), 0)
	return change
}

// Hunks gives those of a unified diff between two texts, above both of which are the same further lines.
func Hunks(from, to string, linesAbove int) string {
	diff, err := udiff.ToUnifiedDiff("", "", from, udiff.Lines(from, to), udiff.DefaultContextLines)
	if err != nil {
		panic(err) // the edits are the library's own
	}
	for _, hunk := range diff.Hunks {
		hunk.FromLine += linesAbove
		hunk.ToLine += linesAbove
	}
	unified := diff.String()
	return unified[max(strings.Index(unified, "@@"), 0):]
}
