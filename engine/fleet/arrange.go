package fleet

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema"
)

// arrange works out, from the parts of all machines, what each must wait for and tell, and in which order it takes its resources.
func (s *spread) arrange() error {
	s.findInstances()
	graphs := make([]*graph.Graph, len(s.machines))
	machines := make([]graph.Machine, len(s.machines))
	for i, m := range s.machines {
		graphs[i] = m.state.Graph
		machines[i] = graph.Machine{Graph: m.state.Graph, Name: m.Name}
		if m.instance != nil {
			machines[i].After = []schema.Ref{*m.instance}
		}
	}
	if s.Job.Selection.Narrows() {
		if err := errors.Join(s.Job.Selection.Check(graphs...)...); err != nil {
			return err
		}
		s.selectPrerequisites()
	}
	sequence, err := graph.Interleave(machines)
	if err != nil {
		return err
	}
	s.draw = func() graph.Drawing { return graph.Draw(machines, sequence) }
	s.follow(sequence)
	s.findExports()
	return nil
}

// instanceKind is the kind that makes an LXD instance.
const instanceKind = "lxd.instance"

// instanceSpec is as much of its spec as says which instance it is.
type instanceSpec struct {
	Name       string `json:"name"`
	Connection string `json:"connection"`
	Project    string `json:"project"`
}

// findInstances gives each machine the resource of this machine's that makes it.
func (s *spread) findInstances() {
	byInstance := map[string][]*machine{}
	for _, m := range s.machines {
		byInstance[m.Instance] = append(byInstance[m.Instance], m)
	}
	for _, n := range s.machines[0].state.Nodes {
		var spec instanceSpec
		if n.Kind != instanceKind || json.Unmarshal(n.Spec, &spec) != nil || spec.Name == "" {
			continue
		}
		for _, m := range byInstance[spec.Name] {
			if spec.isOf(&m.Host, n) {
				m.instance = &schema.Ref{Machine: schema.Controller, ID: n.ID}
			}
		}
	}
}

// isOf reports whether the instance of a node is in the same project of the same server as a host.
func (spec instanceSpec) isOf(h *Host, n *graph.Node) bool {
	own, theirs := n.Connections[spec.Connection], n.Connections[h.Connection]
	isSameServer := spec.Connection == h.Connection || (own != nil && slices.Equal(own, theirs))
	var connection instanceSpec
	_ = json.Unmarshal(own, &connection) // Without one there is no project to take from it.
	return isSameServer && cmp.Or(spec.Project, connection.Project, "default") == cmp.Or(h.Project, connection.Project, "default")
}

// selectPrerequisites adds to a narrowed run what its resources need on other machines.
func (s *spread) selectPrerequisites() {
	var pull func(ref schema.Ref)
	pullImport := func(n *graph.Node) { pull(n.Crossing.Ref) }
	pull = func(ref schema.Ref) {
		m := s.byName[ref.Machine]
		members, _ := m.state.Doc.Members(ref.ID)
		for _, r := range members {
			s.Job.Selection.Pull(m.state.Of(r), pullImport)
		}
		if m.instance != nil && m.hasSelected() {
			pull(*m.instance)
		}
	}
	for _, m := range s.machines {
		for _, n := range m.state.Nodes {
			if n.Selected && n.IsImport() {
				pullImport(n)
			}
		}
		if m.instance != nil && m.hasSelected() {
			pull(*m.instance)
		}
	}
}

// hasSelected reports whether the run has anything to do on a machine. One that is only guessed at may have.
func (m *machine) hasSelected() bool {
	isOwn := func(n *graph.Node) bool { return n.Selected && n.Crossing == nil }
	return !m.state.Narrowed || slices.ContainsFunc(m.state.Nodes, isOwn)
}

// follow gives each machine its share of the one sequence, and its gates: what the first of that waits for elsewhere.
func (s *spread) follow(sequence []graph.Turn) {
	s.ranks = make(map[string]int, len(sequence))
	orders := make([][]*graph.Node, len(s.machines))
	for i, turn := range sequence {
		s.ranks[turn.ID] = i
		orders[turn.Machine] = append(orders[turn.Machine], turn.Node)
	}
	for i, m := range s.machines {
		if !slices.IsSortedFunc(orders[i], func(a, b *graph.Node) int { return a.Order - b.Order }) {
			for _, n := range orders[i] {
				m.part.Order = append(m.part.Order, n.ID)
			}
		}
		if m.instance != nil {
			m.gates = []schema.Ref{*m.instance}
		}
		if len(orders[i]) == 0 || m.isController() {
			continue
		}
		for _, need := range orders[i][0].Needs {
			if need.On.IsImport() && (need.On.Selected || need.IsSerial()) {
				m.gates = append(m.gates, need.On.Crossing.Ref)
			}
		}
	}
}

// findExports gives each machine its imports, and tells it what the others import of its own.
func (s *spread) findExports() {
	places := map[schema.Ref]int{}
	exportOf := func(ref schema.Ref) *schema.Export {
		part := s.byName[ref.Machine].part
		if _, isListed := places[ref]; !isListed {
			places[ref] = len(part.Exports)
			part.Exports = append(part.Exports, schema.Export{ID: ref.ID})
		}
		return &part.Exports[places[ref]]
	}
	for _, m := range s.machines {
		m.imports = map[schema.Ref][]string{}
		if m.instance != nil {
			m.imports[*m.instance] = nil
			export := exportOf(*m.instance)
			export.Needed = export.Needed || m.hasSelected()
		}
		for _, n := range m.state.Nodes {
			if !n.IsImport() {
				continue
			}
			m.imports[n.Crossing.Ref] = n.Wanted
			export := exportOf(n.Crossing.Ref)
			export.Needed = export.Needed || n.Selected
			export.Watched = export.Watched || n.Watchers != nil
			for _, output := range n.Wanted {
				export.Wanted = lists.AppendNew(export.Wanted, output)
			}
		}
	}
}
