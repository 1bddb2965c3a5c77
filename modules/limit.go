package modules

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// limited is a context with a time limit. Most steps end in microseconds without waiting for anything, so it sets its
// timer only once it is asked for more than whether it has ended.
type limited struct {
	parent   context.Context
	limit    time.Duration
	deadline time.Time

	mu sync.Mutex
	// timed is the context that it stands for, once that is needed. isOver is set by end.
	timed  context.Context
	cancel context.CancelFunc
	isOver bool
}

func newLimited(parent context.Context, limit time.Duration) *limited {
	return &limited{parent: parent, limit: limit, deadline: time.Now().Add(limit)}
}

func (l *limited) withTimer() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timed == nil {
		l.timed, l.cancel = context.WithDeadlineCause(l.parent, l.deadline, timeout(l.limit))
	}
	if l.isOver {
		l.cancel()
	}
	return l.timed
}

// end is its context.CancelFunc.
func (l *limited) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isOver = true
	if l.cancel != nil {
		l.cancel()
	}
}

func (l *limited) Err() error {
	l.mu.Lock()
	isUntouched := l.timed == nil && !l.isOver
	l.mu.Unlock()
	if isUntouched && l.parent.Err() == nil && time.Now().Before(l.deadline) {
		return nil
	}
	return l.withTimer().Err()
}

func (l *limited) Deadline() (time.Time, bool) { return l.withTimer().Deadline() }

func (l *limited) Done() <-chan struct{} { return l.withTimer().Done() }

func (l *limited) Value(key any) any { return l.withTimer().Value(key) }

type timeout time.Duration

func (t timeout) Error() string {
	return fmt.Sprintf("timed out after %s (set `timeout` to allow longer)", time.Duration(t))
}
