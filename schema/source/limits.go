package source

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"

	"gopkg.in/yaml.v3"
)

// The limits on input. Each is refused before it costs much time or memory.
const (
	// MaxBytes bounds a file, and a value.
	MaxBytes     = 64 << 20
	MaxResources = 200_000
	MaxNesting   = 100
	// MaxExpanded bounds what aliases, variables and for_each make of the input.
	MaxExpanded = 512 << 20
	// ValueWeight is what one value counts for against these limits, beside its text.
	ValueWeight = 32

	maxPipeWait = 5 * time.Minute
	// maxParseHeap bounds the parser, whose nodes can be 100 times the text.
	maxParseHeap = 640 << 20
)

// The refusals of what is past a limit.
var (
	ErrTooManyResources = errors.New("more than 200,000 resources, which is the limit")
	ErrTooDeep          = fmt.Errorf("nested more than %d levels deep, which is the limit", MaxNesting)

	errFileTooLarge = errors.New("it is larger than 64 MiB, which is the limit")
	errPipeOpen     = errors.New("5 minutes is the limit")
	errTooDense     = errors.New("the file holds too many values to load in 640 MiB of memory, which is the limit")
)

// plainlyTooManyResources counts the entries of a block-style `resources` mapping
// without parsing, so that a file far past the limit is never parsed.
func plainlyTooManyResources(text []byte) bool {
	if bytes.Count(text, []byte("\n")) < MaxResources {
		return false
	}
	count := 0
	for range resourceSpans(text) {
		count++
	}
	return count > MaxResources
}

// heapGuard feeds the parser, and stops once the parser has taken too much memory.
type heapGuard struct {
	*bytes.Reader
	start     uint64
	unchecked int
	tripped   bool
}

func (g *heapGuard) Read(p []byte) (int, error) {
	const checkEvery = 256 << 10
	g.unchecked += len(p)
	if g.unchecked > checkEvery {
		g.unchecked = 0
		g.check()
	}
	if g.tripped {
		return 0, errTooDense
	}
	return g.Reader.Read(p)
}

func (g *heapGuard) check() {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	now := sample[0].Value.Uint64()
	if g.start == 0 {
		g.start = now
	}
	g.tripped = now > g.start+maxParseHeap
}

// extent is the size of a node once its aliases are expanded.
type extent struct{ weight, depth int }

// measure refuses a tree that is too deep, or too large once expanded. Each
// anchor is measured once, so the work is linear in the text.
func (f *File) measure(n *yaml.Node, anchors map[*yaml.Node]extent) (extent, error) {
	if n.Kind == yaml.AliasNode {
		size, done := anchors[n.Alias]
		if !done {
			return size, f.Problem(n, "the alias *%s refers to the value that holds it", n.Value)
		}
		return size, nil
	}
	size := extent{weight: ValueWeight + len(n.Value)}
	for _, child := range n.Content {
		part, err := f.measure(child, anchors)
		if err != nil {
			return size, err
		}
		size.weight += part.weight
		size.depth = max(size.depth, part.depth+1)
		if size.weight > MaxExpanded {
			return size, f.Problem(child, "aliases expand to more than 512 MiB, which is the limit")
		}
	}
	if size.depth > MaxNesting {
		return size, f.Place(n, ErrTooDeep)
	}
	if n.Anchor == "" {
		return size, nil
	}
	if size.weight > MaxBytes {
		return size, f.Problem(n, "with its aliases, &%s expands to more than 64 MiB, which is the limit", n.Anchor)
	}
	anchors[n] = size
	return size, nil
}
