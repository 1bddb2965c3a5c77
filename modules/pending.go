package modules

import (
	"encoding/json/jsontext"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// Effect is an object as a plan would leave it. The kinds that share a key
// space agree on what Value holds.
type Effect struct {
	Key   string         `json:"key"`
	Gone  bool           `json:"gone,omitzero"`
	Value jsontext.Value `json:"value,omitzero"`
}

// Pending holds the effects of resources that are planned but not applied. It
// is empty in an apply, where a resource is read after those before it are
// done. A nil Pending is empty, and it is safe for concurrent use.
type Pending struct {
	below    *Pending
	mu       sync.RWMutex
	effects  map[string]Effect
	children map[string][]string
}

// Layer starts a Pending that adds to p without changing it.
func (p *Pending) Layer() *Pending {
	return &Pending{below: p, effects: map[string]Effect{}, children: map[string][]string{}}
}

// Add records effects, each in place of any earlier one on its key.
func (p *Pending) Add(effects []Effect) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, effect := range effects {
		if _, known := p.effects[effect.Key]; !known {
			parent := ParentOf(effect.Key)
			p.children[parent] = append(p.children[parent], effect.Key)
		}
		p.effects[effect.Key] = effect
	}
}

// ParentOf is a key up to its last "/" or ":", inclusive.
func ParentOf(key string) string {
	slash := strings.LastIndexByte(key, '/')
	if slash >= 0 {
		return key[:slash+1]
	}
	return key[:strings.LastIndexByte(key, ':')+1]
}

// Empty reports whether nothing is pending.
func (p *Pending) Empty() bool {
	if p == nil {
		return true
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	return len(p.effects) == 0 && p.below.Empty()
}

// Get gives the latest effect on a key.
func (p *Pending) Get(key string) (Effect, bool) {
	if p == nil {
		return Effect{}, false
	}
	p.mu.RLock()
	effect, ok := p.effects[key]
	p.mu.RUnlock()
	if ok {
		return effect, true
	}
	return p.below.Get(key)
}

// Children lists the keys that are parent plus one more name, such as those in
// "path:/etc/" or in "user:". A key may be listed twice.
func (p *Pending) Children(parent string) []string {
	if p == nil {
		return nil
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	return append(p.below.Children(parent), p.children[parent]...)
}

// MarshalJSON writes All.
func (p *Pending) MarshalJSON() ([]byte, error) { return lossless.Marshal(p.All()) }

// All lists the effects, oldest layer first.
func (p *Pending) All() []Effect {
	var all []Effect
	for ; p != nil; p = p.below {
		p.mu.RLock()
		layer := make([]Effect, 0, len(p.effects))
		for _, effect := range p.effects {
			layer = append(layer, effect)
		}
		p.mu.RUnlock()
		all = append(layer, all...)
	}
	return all
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Pending) UnmarshalJSON(data []byte) error {
	var all []Effect
	err := lossless.Unmarshal(data, &all)
	p.effects = map[string]Effect{}
	p.children = map[string][]string{}
	p.Add(all)
	return err
}
