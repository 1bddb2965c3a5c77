package oci

import (
	"context"
	"fmt"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/registry"
)

// family is what the kinds share for the length of a run.
type family struct {
	pool *registry.Pool
	// writers holds a lock for each repository. Copies share it; a removal, which must see every tag, has it alone.
	writers parallel.Locks
	// planned and applied hold, by a resource's id, the view of its source from which its work was planned.
	planned, applied sync.Map
}

// session is one call to a kind. Its resources share what they read and what they send.
type session struct {
	*family
	modules.Env
	// targets holds the places that the call's resources write.
	targets   map[place]bool
	views     parallel.Memo[*view]
	manifests parallel.Memo[*manifest]
	sent      tasks
}

// opener gives the view of a place, with one resource's credentials.
type opener func(place) (*view, error)

func (s *session) opener(r *modules.Resource) opener {
	var open opener
	open = func(p place) (*view, error) {
		return s.views.Get(context.Background(), fmt.Sprint(r.NoExec, " ", p), func() (*view, error) {
			store, err := s.openStore(r, p)
			if err != nil {
				return nil, err
			}
			return &view{place: p, store: store, session: s, open: open}, nil
		})
	}
	return open
}

func (s *session) openStore(r *modules.Resource, p place) (store, error) {
	dir, local := p.folder()
	if local {
		return &layout{dir: dir}, nil
	}
	connections, err := registry.DecodeConnections(r.Connections)
	if err != nil {
		return nil, err
	}
	repository, err := name.NewRepository(string(p))
	if err != nil {
		return nil, err
	}
	// A source that pending work is still to create must be asked as its writer was.
	writes := s.targets[p] || plannedTags(s.Pending, p) != nil
	return s.pool.Open(repository, registry.Access{Connections: connections, NoExec: r.NoExec, Writes: writes})
}

// recalling is the opener of a plan. The one that follows an apply checks the target against the source as it was
// read for that apply: a tag that has moved or appeared there since is the next run's work, and no failure of this one.
func (s *session) recalling(r *modules.Resource) opener {
	open := s.opener(r)
	earlier, _ := s.applied.LoadAndDelete(r.ID)
	return func(p place) (*view, error) {
		if source, ok := earlier.(*view); ok && source.place == p {
			return source, nil
		}
		return open(p)
	}
}

// remember keeps the view of a plan's source, unless the work will change that.
func (s *session) remember(id string, open opener, w *work) {
	s.planned.Delete(id)
	if w.Source == "" || w.Source == w.Target {
		return
	}
	source, err := open(w.Source)
	if err == nil {
		s.planned.Store(id, source)
	}
}

// done notes that a resource's work has been applied.
func (s *session) done(id string) {
	source, ok := s.planned.LoadAndDelete(id)
	if ok {
		s.applied.Store(id, source)
	}
}
