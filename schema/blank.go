package schema

import (
	"strings"

	"gopkg.in/yaml.v3"
)

// This file finds the paths that an empty value has made shorter, as in "/srv/" + "". Such a path names
// the folder above the one that was meant. The text alone cannot tell, so the value is worked out once
// more, as a probe, with a placeholder for each empty part.

const placeholder = "\uFFFC"

// part is what a value puts into a longer text or a list.
func (e *evaluation) part(v any) any {
	if v != nil && v != "" {
		return v
	}
	e.empty = true
	if e.probing {
		return placeholder
	}
	return v
}

// probe evaluates a node with placeholders. It gives nil if that fails.
func (e *evaluation) probe(n *yaml.Node, lazy bool) any {
	p := &evaluation{doc: e.doc, at: e.at, inputs: e.inputs, probing: true}
	v, err := p.value(n, lazy)
	if err != nil {
		return nil
	}
	return v
}

// isBlank reports whether a field lacks a path, or a part of one, that an expression was to give it.
func (e *evaluation) isBlank(n *yaml.Node, shape *Shape, value any, used usage) bool {
	if value == nil {
		return shape.isPath() && !isNull(n)
	}
	return used.empty && shape.locates() && isShorter(value, e.probe(n, false))
}

// isShorter reports whether a value is a path with fewer parts than its probe.
func isShorter(value, probed any) bool {
	actual, isText := value.(string)
	intended, _ := probed.(string)
	return isText && depth(actual) < depth(intended)
}

func depth(path string) int {
	parts := 0
	for part := range strings.SplitSeq(path, "/") {
		if part != "" && part != "." {
			parts++
		}
	}
	return parts
}

func (s *Shape) isPath() bool { return s != nil && (s.Format == "path" || s.Format == "source") }

// locates reports whether a field says where something is, so that a blank in it can widen a removal.
func (s *Shape) locates() bool { return s.isPath() || s != nil && s.Identity }
