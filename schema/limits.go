package schema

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
	maxFileBytes = 64 << 20
	maxResources = 200_000
	maxNesting   = 100
	maxPipeWait  = 5 * time.Minute
	// maxExpanded bounds what aliases, variables and for_each make of the input.
	maxExpanded = 512 << 20
	// maxParseHeap bounds the parser, whose nodes can be 100 times the text.
	maxParseHeap = 640 << 20
	// valueWeight is what one value counts for against these limits, beside its text.
	valueWeight = 32
)

var (
	errTooManyResources = errors.New("more than 200,000 resources, which is the limit")
	errFileTooLarge     = errors.New("it is larger than 64 MiB, which is the limit")
	errPipeOpen         = errors.New("5 minutes is the limit")
	errTooDeep          = fmt.Errorf("nested more than %d levels deep, which is the limit", maxNesting)
	errValueTooLarge    = errors.New("the value expands to more than 64 MiB, which is the limit")
	errTooLarge         = errors.New("the files expand to more than 512 MiB, which is the limit")
	errTooDense         = errors.New("the file holds too many values to load in 640 MiB of memory, which is the limit")
)

// countBlockResources counts the entries of a block-style `resources` mapping
// without parsing, so that a file far past the limit is never parsed.
func countBlockResources(text []byte) int {
	count, indent, inside := 0, 0, false
	for line := range bytes.Lines(text) {
		rest := bytes.TrimLeft(line, " ")
		if len(bytes.TrimSpace(rest)) == 0 || rest[0] == '#' {
			continue
		}
		depth := len(line) - len(rest)
		switch {
		case depth == 0:
			inside, indent = string(bytes.TrimSpace(rest)) == "resources:", 0
		case inside && (indent == 0 || depth == indent):
			indent = depth
			count++
		}
	}
	return count
}

// heapGuard feeds the parser, and stops once the parser has taken too much memory.
type heapGuard struct {
	*bytes.Reader
	start     uint64
	unchecked int
	tripped   bool
}

func (g *heapGuard) Read(p []byte) (int, error) {
	if g.unchecked += len(p); g.unchecked > 256<<10 {
		g.unchecked = 0
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(sample)
		now := sample[0].Value.Uint64()
		if g.start == 0 {
			g.start = now
		}
		if g.tripped = now > g.start+maxParseHeap; g.tripped {
			return 0, errTooDense
		}
	}
	return g.Reader.Read(p)
}

// extent is the size of a node once its aliases are expanded.
type extent struct{ weight, depth int }

// measure refuses a tree that is too deep, or too large once expanded. Each
// anchor is measured once, so the work is linear in the text.
func (f *file) measure(n *yaml.Node, anchors map[*yaml.Node]extent) (extent, error) {
	if n.Kind == yaml.AliasNode {
		size, done := anchors[n.Alias]
		if !done {
			return size, f.problem(n, "the alias *%s refers to the value that holds it", n.Value)
		}
		return size, nil
	}
	size := extent{weight: valueWeight + len(n.Value)}
	for _, child := range n.Content {
		part, err := f.measure(child, anchors)
		if err != nil {
			return size, err
		}
		size.weight += part.weight
		size.depth = max(size.depth, part.depth+1)
		if size.weight > maxExpanded {
			return size, f.problem(child, "aliases expand to more than 512 MiB, which is the limit")
		}
	}
	if size.depth > maxNesting {
		return size, f.problem(n, "%v", errTooDeep)
	}
	if n.Anchor != "" {
		if size.weight > maxFileBytes {
			return size, f.problem(n, "with its aliases, &%s expands to more than 64 MiB, which is the limit", n.Anchor)
		}
		anchors[n] = size
	}
	return size, nil
}
