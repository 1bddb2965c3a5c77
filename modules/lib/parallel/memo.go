package parallel

import (
	"context"
	"sync"
)

// Memo works out each key's value once, however many ask at a time. The zero Memo is ready for use.
type Memo[T any] struct {
	mu      sync.Mutex
	entries map[string]*answer[T]
}

type answer[T any] struct {
	sync.Mutex
	known bool
	value T
	err   error
}

// Get remembers a failure too, unless it came from the end of ctx: the next to ask may have time left.
func (m *Memo[T]) Get(ctx context.Context, key string, find func() (T, error)) (T, error) {
	m.mu.Lock()
	if m.entries == nil {
		m.entries = map[string]*answer[T]{}
	}
	a := m.entries[key]
	if a == nil {
		a = &answer[T]{}
		m.entries[key] = a
	}
	m.mu.Unlock()
	a.Lock()
	defer a.Unlock()
	if !a.known {
		a.value, a.err = find()
		a.known = a.err == nil || ctx.Err() == nil
	}
	return a.value, a.err
}

// Each visits the values that were found. No Get may be under way.
func (m *Memo[T]) Each(visit func(T)) {
	for _, a := range m.entries {
		if a.known && a.err == nil {
			visit(a.value)
		}
	}
}

// Locks has a lock for each key.
type Locks struct{ all Memo[*sync.RWMutex] }

// Of gives the lock of a key.
func (l *Locks) Of(key string) *sync.RWMutex {
	lock, _ := l.all.Get(context.Background(), key, func() (*sync.RWMutex, error) { return &sync.RWMutex{}, nil }) // Making a lock cannot fail.
	return lock
}
