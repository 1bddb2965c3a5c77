package registry

import (
	"context"
	"fmt"
	"net/http"
	"slices"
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
	// maxWait, unless zero, is the longest pause that is waited out.
	maxWait time.Duration

	mu            sync.Mutex
	limit, streak int
	busy          [lanes]int
	until         time.Time
	// waiting holds each lane's queue. Closing an entry gives its owner a place.
	waiting [lanes][]chan struct{}
}

func newGate(most int, maxWait time.Duration) *gate {
	return &gate{most: most, limit: most, maxWait: maxWait}
}

// longestPause is what a request that has no deadline waits out.
const longestPause = 10 * time.Minute

// checkPause fails if a pause is too long to wait for its end.
func (g *gate) checkPause(ctx context.Context, pause time.Duration) error {
	if g.maxWait > 0 && pause > g.maxWait {
		return fmt.Errorf("%w, and asks to wait %s", errPaused, pause.Round(time.Second))
	}
	left := longestPause
	deadline, ok := ctx.Deadline()
	if ok {
		left = time.Until(deadline)
	}
	if pause > left {
		return fmt.Errorf("%w, and asks to wait %s, which is longer than the time left; try later, or raise `timeout`", errPaused, pause.Round(time.Second))
	}
	return nil
}

// room is how many places a lane has. Streams get half of the limit in each direction.
func (g *gate) room(l lane) int {
	if l == requests {
		return g.limit
	}
	return max(1, g.limit/2)
}

// enter waits for a place, in the order of arrival, and for the end of any pause.
func (g *gate) enter(ctx context.Context, l lane) error {
	for {
		if err := g.queue(ctx, l); err != nil {
			return err
		}
		g.mu.Lock()
		until := g.until
		g.mu.Unlock()
		pause := time.Until(until)
		if pause <= 0 {
			return nil
		}
		// The place was given under the limit that the pause has lowered.
		g.leave(l)
		if err := g.checkPause(ctx, pause); err != nil {
			return err
		}
		sleep(ctx, pause)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (g *gate) queue(ctx context.Context, l lane) error {
	turn := make(chan struct{})
	g.mu.Lock()
	g.waiting[l] = append(g.waiting[l], turn)
	g.admit(l)
	g.mu.Unlock()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.waiting[l], turn)
	if i >= 0 {
		g.waiting[l] = slices.Delete(g.waiting[l], i, i+1)
	} else {
		// The place was given just as the context ended.
		g.busy[l]--
		g.admit(l)
	}
	return context.Cause(ctx)
}

// admit gives the free places of a lane to those who have waited longest. The caller holds mu.
func (g *gate) admit(l lane) {
	for len(g.waiting[l]) > 0 && g.busy[l] < g.room(l) {
		close(g.waiting[l][0])
		g.waiting[l] = g.waiting[l][1:]
		g.busy[l]++
	}
}

func (g *gate) leave(l lane) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.busy[l]--
	g.admit(l)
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
		g.streak = 0
		if until.Before(now.Add(fallback)) {
			until = now.Add(fallback)
		}
	case response.StatusCode == http.StatusServiceUnavailable && named:
		// An overloaded registry gets its pause, and keeps its limit.
	default:
		g.streak++
		if g.streak >= streakPerStep {
			g.limit = min(g.most, g.limit+1)
			g.streak = 0
		}
		return
	}
	if until.After(g.until) {
		g.until = until
	}
}

// retryAfter reads a Retry-After header, in seconds or as a date, and reports whether it names a time.
func retryAfter(header string, now time.Time) (time.Time, bool) {
	seconds, err := strconv.ParseUint(header, 10, 32)
	if err == nil {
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
