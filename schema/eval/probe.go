package eval

import "gopkg.in/yaml.v3"

// An empty value can make a path shorter, as in "/srv/" + "". Such a path names the folder above the one
// that was meant. The text alone cannot tell, so the value is worked out once more, as a probe.

// Placeholder stands for each empty part in a probe.
const Placeholder = "\uFFFC"

// part is what a value puts into a longer text or a list.
func (e *Evaluation) part(v any) any {
	if v != nil && v != "" {
		return v
	}
	e.Used.Empty = true
	if e.probing {
		return Placeholder
	}
	return v
}

// Probe evaluates a node with placeholders. It gives nil if that fails.
func (e *Evaluation) Probe(n *yaml.Node, mode Mode) any {
	probe := e.Start(e.At, e.Run)
	probe.probing = true
	probe.Trial = e.Trial
	v, err := probe.Value(n, mode)
	if err != nil {
		return nil
	}
	return v
}
