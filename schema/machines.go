package schema

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/schema/eval"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
	"gopkg.in/yaml.v3"
)

// An include with `host` puts its resources on another machine. Such a state is loaded in two ways:
//
//   - As a whole, on the controller. That gives every id and its machine, and evaluates only the controller's own resources.
//   - As the Part of each machine, on the controller and again on that machine. That follows only the includes
//     which lead there, and has a Crossing for each id of another machine that it names.

// Controller is the name of the machine on which the command is given.
const Controller = inventory.Localhost

// spread is what a whole state knows of its machines.
type spread struct {
	// routes holds every use of a reusable include that leads to a machine, or lies just inside one, for that machine's Part.
	routes    map[string]map[string]inventory.Placement
	elsewhere map[string][]string
	// links holds, for a machine, those that start or end there.
	links map[string][]Link
	// leftOut are the ids of the includes that `when` leaves out.
	leftOut []string
	// foreign are the resources of other machines, also those that `when` leaves out.
	foreign []*Resource
}

// isForeign reports whether a scope's resources are for another machine than the one that they are loaded for.
func (s *scope) isForeign() bool { return s.Machine != s.doc.machine }

// routeTo names a use of an include alike in every load of the state.
func routeTo(m member, settings source.Pairs) string {
	path := settings.Get("path")
	return fmt.Sprintf("%s/%s:%d:%d[%s]", scopeOf(m.at).route, filepath.Base(m.at.File.Name), path.Line, path.Column, m.key)
}

// isOffRoute reports whether a Part has no need of one use of an include.
func (l *loader) isOffRoute(s *scope, settings source.Pairs) bool {
	part := l.doc.Part
	if part == nil {
		return false
	}
	_, leadsHere := part.Routes[s.route]
	return !leadsHere && (s.isForeign() || (settings.Has("host") && l.elsewhere[s.route]))
}

// place moves a scope to the machine that its include names. It reports false if it cannot.
func (l *loader) place(s *scope, settings source.Pairs, at *eval.Frame) bool {
	node := settings.Get("host")
	placement, err := l.placementOf(s, node, at)
	if err == nil {
		s.Placement = placement
		s.isPlaced = true
		err = l.giveHostVariables(s)
	}
	if err != nil {
		l.halt(at.File.Place(node, err))
		return false
	}
	if l.doc.Part == nil {
		l.noteRoute(s)
	}
	return true
}

func (l *loader) placementOf(s *scope, node *yaml.Node, at *eval.Frame) (inventory.Placement, error) {
	if l.doc.Part != nil {
		placement, isKnown := l.doc.Part.Routes[s.route]
		if !isKnown {
			return placement, errUnforeseen("this include")
		}
		return placement, nil
	}
	host, err := l.evaluation(at).EarlyText(node, "the host of an include")
	if err == nil && strings.TrimSpace(host) == "" {
		err = errors.New("the host is empty; for this machine write localhost")
	}
	if err != nil {
		return inventory.Placement{}, err
	}
	return l.doc.fleet.place(host)
}

// errUnforeseen is the fault of something that a machine's own facts have brought about after the run has begun.
func errUnforeseen(what string) error {
	return fmt.Errorf("%s reaches another machine only with the facts of one that could not be asked when the run began; run it again", what)
}

// giveHostVariables puts what the inventory says of a scope's host in front of the variables of the including file.
func (l *loader) giveHostVariables(s *scope) error {
	p, err := l.doc.fleet.peer(s.Host)
	if p == nil || err != nil {
		return cmp.Or(err, inventory.NotSent("the host "+s.Host))
	}
	var names []string
	for _, layer := range p.layers {
		for entry := range slices.Chunk(layer.Vars.Content, 2) {
			names = append(names, entry[0].Value)
		}
	}
	own := p.at.Vars.Own.Only(names)
	for _, name := range own.Keys() {
		l.inputs.names[name] = true
	}
	s.hostVars = own
	s.vars.Parent = &eval.Vars{Parent: s.vars.Parent, Own: own}
	return nil
}

// preferHostVariables puts those of a scope's host above the defaults of its own files, as they are above a state's.
func (s *scope) preferHostVariables() {
	if s.hostVars == nil {
		return
	}
	for _, name := range s.hostVars.Keys() {
		own := s.vars.Own.Variable(name)
		if own != nil && s.wrote(own.Top()) {
			s.vars.Own.Share(name, s.hostVars)
		}
	}
}

// takeHostVariables has a host get its own variables, but of the settings that say how to reach it only those that it uses.
func (l *loader) takeHostVariables() {
	for _, s := range l.includeScopes {
		if s.hostVars == nil {
			continue
		}
		for _, name := range s.hostVars.Keys() {
			v := s.hostVars.Variable(name)
			v.Used = v.Used || !strings.HasPrefix(name, "ansible_")
		}
	}
}

// hostVariable gives the one that the inventory has for a scope's host, or nil.
func (s *scope) hostVariable(name string) *eval.Variable {
	for ; s != nil; s = s.parent {
		if s.hostVars != nil {
			return s.hostVars.Variable(name)
		}
	}
	return nil
}

// noteRoute records how a whole state comes to a scope that has been placed.
func (l *loader) noteRoute(s *scope) {
	all := &l.doc.spread
	if all.routes == nil {
		all.routes = map[string]map[string]inventory.Placement{Controller: {}}
		all.elsewhere = map[string][]string{}
	}
	if all.routes[s.Machine] == nil {
		all.routes[s.Machine] = map[string]inventory.Placement{}
		l.doc.Machines = append(l.doc.Machines, s.Machine)
	}
	for on := s; on.parent != nil; on = on.parent {
		all.routes[s.Machine][on.route] = on.Placement
	}
	all.elsewhere[s.parent.Machine] = append(all.elsewhere[s.parent.Machine], s.route)
	l.doc.Hosts = append(l.doc.Hosts, s.Host)
	l.noteMachine(s)
}

// noteMachine has the ids of a scope's includes stand for its machine too.
func (l *loader) noteMachine(s *scope) {
	if l.doc.Part != nil || !s.isForeign() {
		return
	}
	for _, include := range s.includes {
		include.machines = lists.AppendNew(include.machines, s.Machine)
	}
}

// loadForeign loads another machine's scope into a whole state, for its ids. Its problems are left
// to that machine's Part, which may have other facts.
func (l *loader) loadForeign(s *scope, load func()) {
	problems, inputsFailed := l.problems, l.inputs.failed
	l.problems = &source.Problems{}
	load()
	own := s.includes[len(s.parent.includes):]
	if (l.halted || l.inputs.failed) && len(own) > 0 {
		// Any id may lie in it.
		own[len(own)-1].read = false
	}
	l.problems, l.inputs.failed, l.halted = problems, inputsFailed, false
}

// declareForeign notes a resource of another machine in a whole state. own and all are the targets of its id and of its for_each.
func (l *loader) declareForeign(r *Resource, m member, own, all *target) {
	l.doc.spread.foreign = append(l.doc.spread.foreign, r)
	if own == all || !l.judgeWhen(r) {
		return
	}
	own.machines = all.machines
	own.outputs = all.outputs
	all.keys = append(all.keys, m.key)
}
