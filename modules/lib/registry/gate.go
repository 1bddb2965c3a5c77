package registry

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// lane is a kind of traffic with a count of its own. A copy holds an upload, then
// a download, then a request, so it cannot wait for itself even at a limit of one.
type lane int

const (
	requests lane = iota
	downloads
	uploads
	lanes
)

// gate bounds what a registry is asked to do at once. A 429 halves the bound
// and stops everybody for as long as it says; a long run of successes raises it again.
type gate struct {
	most int

	mu            sync.Mutex
	limit, streak int
	busy          [lanes]int
	until         time.Time
	// changed is closed, and replaced, when a waiter may have room.
	changed chan struct{}
}

func newGate(most int) *gate { return &gate{most: most, limit: most, changed: make(chan struct{})} }

func (g *gate) enter(ctx context.Context, l lane) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		room, until, changed := g.limit, g.until, g.changed
		if l != requests {
			room = max(1, room/2)
		}
		pause := time.Until(until)
		if pause <= 0 && g.busy[l] < room {
			g.busy[l]++
			g.mu.Unlock()
			return nil
		}
		g.mu.Unlock()
		if deadline, ok := ctx.Deadline(); ok && pause > 0 && until.After(deadline) {
			return fmt.Errorf("the registry limits the rate (429) and asks to wait %s, which is longer than the time left; try later, or raise `timeout`", pause.Round(time.Second))
		}
		if pause > 0 {
			sleep(ctx, pause)
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (g *gate) leave(l lane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.busy[l]--
	close(g.changed)
	g.changed = make(chan struct{})
}

// observe adjusts the gate to an answer. A 429 that names no time gets the fallback.
func (g *gate) observe(response *http.Response, fallback time.Duration) {
	const streakPerStep = 50
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	until, named := retryAfter(response.Header.Get("Retry-After"), now)
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		// The other answers of one burst arrive during the pause, and count as the same warning.
		if now.After(g.until) {
			g.limit = max(1, g.limit/2)
		}
		if g.streak = 0; until.Before(now.Add(fallback)) {
			until = now.Add(fallback)
		}
	case response.StatusCode == http.StatusServiceUnavailable && named:
	default:
		if g.streak++; g.streak >= streakPerStep {
			g.limit, g.streak = min(g.most, g.limit+1), 0
		}
		return
	}
	if until.After(g.until) {
		g.until = until
	}
}

func retryAfter(header string, now time.Time) (time.Time, bool) {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return now.Add(time.Duration(seconds) * time.Second), true
	}
	date, err := http.ParseTime(header)
	return date, err == nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
