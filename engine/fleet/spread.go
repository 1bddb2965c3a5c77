package fleet

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
)

// spread is the controller's end of a state whose includes name their machines. This file loads it, arrange.go
// works out what each machine must know of the others, and spreadrun.go runs it.
type spread struct {
	*controller
	byName map[string]*machine
	// machines are those that the state uses. The first is this one.
	machines []*machine
	// ranks holds the place of each resource in the one sequence of all machines.
	ranks map[string]int
	// draw is set once the state is arranged.
	draw func() graph.Drawing

	// mu guards the roster and the machines' facts, since this machine's own run may use them at any time.
	mu sync.Mutex
	// asked are the facts that the state uses of any machine but this.
	asked []string
	// byJournal holds those that have been reached, by hello.Journal.
	byJournal map[string]*machine
	// hasBegun is set once the machines run. None can then be asked for a fact on behalf of another.
	hasBegun bool
}

// machine is one of a spread state.
type machine struct {
	Host
	part *schema.Part
	// state is its part, as it was loaded before the run. isGuess is set if this machine's facts stood in for any there.
	state   *engine.State
	isGuess bool
	// instance is the resource that makes it, if there is one. gates are what it waits for before it is reached at all.
	instance *schema.Ref
	gates    []schema.Ref
	// imports holds the outputs that it reads of each thing that it waits for.
	imports map[schema.Ref][]string

	// hasFactsUsed is set if any part uses its facts, and known holds those that it has told.
	hasFactsUsed bool
	known        map[string]toldFact
	// session is nil until it is reached, and unreachable says why it could not be before the run.
	session     *session
	unreachable error
	// hasServed is set once the session has run a job.
	hasServed bool
}

func (m *machine) isController() bool { return m.Name == schema.Controller }

func newSpread(c *controller) *spread {
	own := &machine{Host: Host{Name: schema.Controller, Local: true}}
	return &spread{controller: c, byName: map[string]*machine{own.Name: own}, byJournal: map[string]*machine{}}
}

// place finds the machine that an include names.
func (s *spread) place(ctx context.Context, given string) (inventory.Placement, error) {
	h, err := s.findHost(ctx, given)
	if h.Local {
		return inventory.Placement{Host: h.Name, Machine: schema.Controller}, err
	}
	other := s.byName[h.Name]
	if other != nil && other.address() != h.address() {
		h.Name = given
	}
	if err == nil && s.byName[h.Name] == nil {
		s.byName[h.Name] = &machine{Host: h}
	}
	return inventory.Placement{Host: h.Name, Machine: h.Name}, err
}

// address is the same for two hosts that are reached alike.
func (h *Host) address() [6]string {
	return [...]string{h.Instance, h.Connection, h.Project, h.Address, h.User, h.Port}
}

func (s *spread) findHost(ctx context.Context, given string) (Host, error) {
	isAddress := strings.ContainsAny(given, "@/")
	switch {
	case s.roster != nil && s.roster.inventory.Has(given):
		return s.roster.host(ctx, given)
	case given == schema.Controller:
		return Host{Name: given, Local: true}, nil
	case s.roster == nil && !isAddress:
		return Host{}, fmt.Errorf("%q is a name in an inventory, and none is given; pass one with -i, or write ssh://%[1]s", given)
	case !isAddress && slices.ContainsFunc(s.roster.outline.Groups, func(g inventory.Group) bool { return g.Name == given }):
		return Host{}, fmt.Errorf("%[1]s is a group; write `for_each: ${{ inventory.groups.%[1]s }}` and `host: ${{ each.value }}`", given)
	case !isAddress:
		return Host{}, fmt.Errorf("the inventory has no host %q%s; for one that it does not list, write ssh://%[1]s", given, source.DidYouMean(given, s.roster.Names))
	}
	return ParseHost(given)
}

// view is the inventory as the part of a machine sees it.
func (s *spread) view(ctx context.Context, of *machine) *inventory.View {
	factsOf := func(host string) facts.Source {
		return func(name string) (jsontext.Value, error) { return s.fact(of, host, name) }
	}
	view := &inventory.View{Host: of.Name, Fleet: &inventory.Fleet{Facts: factsOf}}
	view.Fleet.Groups = []inventory.Group{{Name: inventory.All}, {Name: inventory.Ungrouped}}
	if s.roster != nil {
		view = s.roster.view(of.Name, factsOf)
	}
	view.Fleet.Layers = s.layersOf
	view.Fleet.Place = func(given string) (inventory.Placement, error) { return s.place(ctx, given) }
	return view
}

func (s *spread) layersOf(name string) ([]source.Layer, bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.roster != nil && (s.roster.inventory.Has(name) || name == schema.Controller) {
		return s.roster.layersOf(name)
	}
	m := s.byName[name]
	if m == nil {
		return nil, false, nil
	}
	return m.Variables(), true, nil
}

// fact gives one of some host to the part of a machine. Before the run, this machine's stands in for what cannot be had.
func (s *spread) fact(asker *machine, host, name string) (jsontext.Value, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.byName[host]
	if m == nil {
		return nil, fmt.Errorf("no include has %s as its host, so it is not reached", host)
	}
	if told, isKnown := m.known[name]; isKnown {
		return told.result()
	}
	mayAsk := m.session != nil && (!s.hasBegun || m == asker)
	switch {
	case m.isController():
		return s.standIn.get(name)
	case mayAsk:
		v, err := m.session.fact(name)
		m.known = maps.Clone(m.session.facts)
		return v, err
	case s.hasBegun && (asker.session != nil || asker.isController()):
		return nil, fmt.Errorf("%s could not be asked when the run began; use an output of one of its resources, which waits for it", host)
	}
	s.asked = lists.AppendNew(s.asked, name)
	m.hasFactsUsed = true
	asker.isGuess = true
	return s.standIn.get(name)
}

// jobOf gives the job with which a machine's part is loaded, or without a part the whole state.
func (s *spread) jobOf(ctx context.Context, m *machine, job engine.Job) engine.Job {
	job.Part = m.part
	job.Inventory = s.view(ctx, m)
	job.Facts = job.Inventory.Fleet.Facts(m.Name)
	return job
}

func (s *spread) loadPart(ctx context.Context, m *machine) *engine.State {
	s.loading.Lock()
	defer s.loading.Unlock()
	return s.Load(ctx, s.jobOf(ctx, m, s.Job))
}

// loadWhole finds the machines.
func (s *spread) loadWhole(ctx context.Context) {
	own := s.byName[schema.Controller]
	own.part = nil
	if s.roster != nil && s.roster.inventory != nil {
		// As in Ansible, this machine has the variables of all. The load of any host reports a fault in them.
		entry, _ := s.roster.entry(schema.Controller)
		s.Job.Layers = entry.Layers
	}
	s.state = s.loadPart(ctx, own)
	s.withholdSecrets(s.state.Doc)
	s.machines = []*machine{own}
	for _, name := range s.state.Doc.Machines {
		s.machines = append(s.machines, s.byName[name])
	}
}

// names lists the machines that have a report. This one has none unless it has resources, or may have some to prune.
// Another has none if nothing is selected there, since it is not reached.
func (s *spread) names() []string {
	var others []string
	for _, m := range s.machines[1:] {
		if m.state == nil || m.hasSelected() {
			others = append(others, m.Name)
		}
	}
	isOwn := func(r *schema.Resource) bool { return r.Crossing == nil }
	if others == nil || s.Job.Prune || slices.ContainsFunc(s.state.Doc.Resources, isOwn) {
		return append([]string{schema.Controller}, others...)
	}
	return others
}

// loadAll loads the whole state, and then each machine's part.
func (s *spread) loadAll(ctx context.Context) {
	s.loadWhole(ctx)
	for _, m := range s.machines {
		m.isGuess = false
		m.part = s.state.Doc.PartOf(m.Name)
		m.state = s.loadPart(ctx, m)
	}
}

// validate checks every part with this machine's facts.
func (s *spread) validate(ctx context.Context) []source.Problem {
	s.loadAll(ctx)
	return s.check(useOwnFacts)
}

// prepare loads the state with the facts of all the machines that can be reached now, and checks it.
func (s *spread) prepare(ctx context.Context) []source.Problem {
	if err := s.checkFlags(); err != nil {
		return source.ProblemsOf(err)
	}
	s.loadAll(ctx)
	if s.asked != nil {
		parallel.Each(len(s.machines), s.Pace.Forks, func(i int) {
			m := s.machines[i]
			if m.hasFactsUsed {
				m.unreachable = s.reach(progress.For(ctx, m.Name), m, false)
				s.live.Status(m.Name, "")
			}
		})
		s.loadAll(ctx)
	}
	return s.check(leaveFactsToHosts)
}

func (s *spread) checkFlags() error {
	const since = "the state has includes with `host`, so "
	switch {
	case s.Targets.Hosts != nil:
		return errors.New("--host: " + since + "it says itself where it runs")
	case s.Targets.Limit != nil || s.Targets.Shard != "":
		return errors.New("--limit: " + since + "it is narrowed by ids, as in --only 'web[web1]'")
	case s.Pace.Batches != nil:
		return errors.New("--batch: " + since + "its waves are those of `serial`")
	}
	return nil
}

// check gives the problems of the state and of its parts, and arranges a state that has none.
func (s *spread) check(policy factsPolicy) []source.Problem {
	found := make([][]source.Problem, len(s.machines))
	names := make([]string, len(s.machines))
	for i, m := range s.machines {
		names[i] = m.Name
		own := m.state.Problems
		if !m.isController() {
			own = travelProblems(m.state)
		}
		if !m.isGuess || policy == useOwnFacts {
			found[i] = own
		} else if len(own) > 0 {
			const doubt = "%s cannot be asked for its facts yet, and with this machine's its part is not valid: %s"
			s.notices = append(s.notices, fmt.Sprintf(doubt, m.Name, own[0].Error()))
		}
	}
	if len(s.state.Problems) > 0 && !s.machines[0].isGuess {
		return s.state.Problems
	}
	problems := sharedProblems(names, found)
	if problems == nil {
		problems = source.ProblemsOf(cmp.Or(s.checkMeantForHere(), s.arrange()))
	}
	return problems
}

// checkMeantForHere refuses what looks like a state for each host of an inventory, to which an include with `host` has been added.
// Its other resources would now be this machine's.
func (s *spread) checkMeantForHere() error {
	if s.roster == nil {
		return nil
	}
	named := map[string]bool{}
	for _, host := range s.state.Doc.Hosts {
		named[host] = true
	}
	unnamed := slices.IndexFunc(s.roster.Names, func(name string) bool { return !named[name] && name != schema.Controller })
	for _, n := range s.machines[0].state.Nodes {
		isOnHost := n.Checked.Scopes == nil || slices.Contains(n.Checked.Scopes, modules.Host)
		if unnamed >= 0 && n.Crossing == nil && isOnHost && !n.IsPlaced() {
			return n.Problem("", fmt.Sprintf("it is not clear where this is to run: no include has %s of the inventory as its `host`, and what is in no "+
				"such include runs on this machine; put it in an include whose `host` is localhost, or that host", s.roster.Names[unnamed]))
		}
	}
	return nil
}
