package eval

import (
	"maps"
	"slices"
)

// Usage is what a value was made from.
type Usage struct {
	// Late is set for a secret or an output, which only a run can supply.
	Late   bool
	Secret bool
	Facts  bool
	// Empty is set if an empty or null value went into a longer text, or was left out of a list.
	Empty bool
	// Origins are shared between copies, so they are only ever added to through Add.
	Origins []*Origin
}

// Add joins another usage to this one.
func (u *Usage) Add(other Usage) {
	u.Late = u.Late || other.Late
	u.Secret = u.Secret || other.Secret
	u.Facts = u.Facts || other.Facts
	u.Empty = u.Empty || other.Empty
	for _, o := range other.Origins {
		if !slices.Contains(u.Origins, o) {
			u.Origins = append(slices.Clip(u.Origins), o)
		}
	}
}

// FilesRead lists the paths that readFile has read.
func (u *Usage) FilesRead() []string { return u.Paths(ByReadFile) }

// Paths lists the files that have come in one way.
func (u *Usage) Paths(way Way) []string {
	var paths []string
	for _, o := range u.Origins {
		if o.Way == way {
			paths = append(paths, o.Name)
		}
	}
	return paths
}

// Isolate does some work, and gives what that alone has used. It is not added to Used.
func (e *Evaluation) Isolate(work func()) Usage {
	outer := e.Used
	e.Used = Usage{}
	work()
	own := e.Used
	e.Used = outer
	return own
}

// Measure is Isolate for work whose usage counts.
func (e *Evaluation) Measure(work func()) Usage {
	own := e.Isolate(work)
	e.Used.Add(own)
	return own
}

// Origin is somewhere that a value came from, which may make it private.
type Origin struct {
	Way Way
	// Name is that of a secret, a variable of the environment or a resource, or the path of a file.
	Name string
}

// Way is how a value got in.
type Way int

// The ways.
const (
	BySecret Way = iota
	// ByOutput is a sensitive output.
	ByOutput
	ByEnv
	ByReadFile
	ByTemplate
	ByVarFile
	// ByPrivateLayer is a file of an inventory that others cannot read.
	ByPrivateLayer
)

// NoteOrigin notes an origin of the value that is being worked out. How private it is can only be told
// once every secret is declared, so values carry their origins and not a verdict.
func (e *Evaluation) NoteOrigin(way Way, name string) {
	key := Origin{Way: way, Name: name}
	shared := e.origins[key]
	if shared == nil {
		shared = new(key)
		if e.origins == nil {
			e.origins = map[Origin]*Origin{}
		}
		e.origins[key] = shared
	}
	e.Used.Add(Usage{Origins: []*Origin{shared}})
}

// AllOrigins lists those of every value so far, in no order.
func (ev *Evaluator) AllOrigins() []*Origin { return slices.Collect(maps.Values(ev.origins)) }
