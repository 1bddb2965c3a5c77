package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
)

// hub passes news between the machines of one run. Each export gets its news exactly once, however its machine ends.
type hub struct {
	mu   sync.Mutex
	told map[schema.Ref]engine.News
	// listeners holds the seats that wait for each export.
	listeners map[schema.Ref][]*seat
	// busy counts the seats that can go on without news, and present those that have not left.
	busy, present int
	// working counts the seats that have neither left nor come to their prune, and failed names one that has left with a failure.
	working int
	failed  string
	// stuck names what all the machines have waited for at once, if that has happened.
	stuck []string
}

// seat is one machine's place at the hub. It is the engine.Peers of its run.
type seat struct {
	hub     *hub
	exports []schema.Ref
	// imports holds the outputs that the machine reads of each. It gets no others, since they may be secrets.
	imports map[schema.Ref][]string
	inbox   chan engine.News
	// onIdle, if set, is called when its run can do nothing but wait.
	onIdle func()

	sent           int
	isIdle, isDone bool
	// missing is what it waits for before it starts, and opened is closed once there is none.
	missing map[schema.Ref]bool
	opened  chan struct{}
}

func newHub() *hub {
	return &hub{told: map[schema.Ref]engine.News{}, listeners: map[schema.Ref][]*seat{}}
}

// join seats a machine. All must have joined before any starts.
func (h *hub) join(m *machine) *seat {
	s := &seat{hub: h, imports: maps.Clone(m.imports), inbox: make(chan engine.News, len(m.imports)+1)}
	for _, export := range m.part.Exports {
		s.exports = append(s.exports, schema.Ref{Machine: m.Name, ID: export.ID})
	}
	for ref := range m.imports {
		h.listeners[ref] = append(h.listeners[ref], s)
	}
	h.busy++
	h.present++
	h.working++
	return s
}

func (s *seat) Hear() <-chan engine.News { return s.inbox }

// Tell ignores news that is not the machine's to give.
func (s *seat) Tell(news engine.News) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if slices.Contains(s.exports, news.Ref) {
		s.hub.publish(news)
	}
	if news.Ref == engine.AllDone && !s.isDone {
		s.imports[engine.AllDone] = nil
		s.hub.listeners[engine.AllDone] = append(s.hub.listeners[engine.AllDone], s)
		s.finishWork()
	}
}

// finishWork notes that a machine has done all but its prune. The last one lets those that wait go on.
func (s *seat) finishWork() {
	h := s.hub
	if s.isDone {
		return
	}
	s.isDone = true
	h.working--
	if h.working > 0 {
		return
	}
	news := engine.News{Ref: engine.AllDone, Status: report.Unchanged, Culprit: h.failed}
	if h.failed != "" {
		news.Status = report.Failed
	}
	h.publish(news)
}

func (s *seat) Idle(heard int) {
	if s.onIdle != nil {
		s.onIdle()
	}
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if heard == s.sent {
		s.setIdle(true)
		s.hub.breakDeadlock()
	}
}

func (s *seat) setIdle(isIdle bool) {
	switch {
	case isIdle && !s.isIdle:
		s.hub.busy--
	case !isIdle && s.isIdle:
		s.hub.busy++
	}
	s.isIdle = isIdle
}

// await gives the news of some of the machine's imports, once all of it is there or the run is interrupted.
func (s *seat) await(ctx context.Context, refs []schema.Ref) map[schema.Ref]engine.News {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	s.missing = map[schema.Ref]bool{}
	for _, ref := range refs {
		if _, isTold := h.told[ref]; !isTold {
			s.missing[ref] = true
		}
	}
	if len(s.missing) > 0 {
		s.opened = make(chan struct{})
		s.setIdle(true)
		h.breakDeadlock()
		h.mu.Unlock()
		select {
		case <-s.opened:
		case <-ctx.Done():
		}
		h.mu.Lock()
		s.setIdle(false)
		s.missing = nil
	}
	all := map[schema.Ref]engine.News{}
	for _, ref := range refs {
		all[ref] = h.told[ref]
	}
	return all
}

// leave ends the part of the machine with some name. What it has not told has failed.
func (s *seat) leave(name string, hasSucceeded bool) {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	s.setIdle(true)
	// Nothing may make it busy again.
	s.imports = nil
	h.present--
	for _, ref := range s.exports {
		h.publish(engine.News{Ref: ref, Status: report.Failed, Culprit: "the host " + name})
	}
	if !hasSucceeded {
		h.failed = cmp.Or(h.failed, name)
	}
	s.finishWork()
	h.breakDeadlock()
}

func (h *hub) publish(news engine.News) {
	if _, isTold := h.told[news.Ref]; isTold {
		return
	}
	h.told[news.Ref] = news
	for _, s := range h.listeners[news.Ref] {
		s.deliver(news)
	}
}

func (s *seat) deliver(news engine.News) {
	wanted, isImported := s.imports[news.Ref]
	if !isImported {
		return
	}
	outputs := news.Outputs
	news.Outputs = modules.Outputs{}
	for name, output := range outputs {
		if slices.Contains(wanted, name) || slices.Contains(wanted, "") {
			news.Outputs[name] = output
		}
	}
	s.inbox <- news
	s.sent++
	if s.missing[news.Ref] {
		delete(s.missing, news.Ref)
		if len(s.missing) == 0 {
			close(s.opened)
		}
	}
	s.setIdle(s.isIdle && len(s.missing) > 0)
}

// breakDeadlock fails what is waited for, if every machine waits. That takes a machine whose
// own facts or links have given it another order than the controller foresaw.
func (h *hub) breakDeadlock() {
	if h.busy > 0 || h.present == 0 {
		return
	}
	for ref := range h.listeners {
		// AllDone follows, once the others have ended.
		if _, isTold := h.told[ref]; !isTold && ref != engine.AllDone {
			h.stuck = append(h.stuck, ref.ID)
			h.publish(engine.News{Ref: ref, Status: report.Failed, Culprit: "the wait for " + ref.ID})
		}
	}
}
