// Package modules is the contract between the engine and the kinds.
//
// A kind answers three calls, each over a slice of serialisable values and each
// with one answer for each resource, in order. Check looks only at specs. Plan
// only reads, and returns what must change as data. Apply carries that out and
// decides nothing. No call is told whether the run is a dry run.
//
// Objects are named by keys of the form "space:name", such as "user:app". A key
// that holds ":/", such as "path:/etc/app", is a place in a tree, and is
// ordered after the places above it. "path:" is this host's file system.
// The name of an object on another server ends in " on SERVER".
package modules

import (
	"context"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/sandbox"
)

// Kind is a type of resource. Its methods may be called concurrently.
type Kind interface {
	Info() Info
	Check(resources []Resource) []Checked
	Plan(ctx context.Context, env Env, resources []Resource) []Plan
	// Apply receives, for each resource, the Steps of its plan.
	Apply(ctx context.Context, env Env, resources []Resource, steps []jsontext.Value) []Result
	// Export describes live objects as specs whose plan is empty.
	Export(ctx context.Context, env Env, request ExportRequest) ([]Exported, error)
}

// Info describes a kind.
type Info struct {
	Name string
	// Schema gives the JSON Schema of a spec. It is called only if a file uses the kind.
	Schema func() jsontext.Value
	// Aliases are other tools' names for the kind. A file that uses one is told ours.
	Aliases []string
	// Actions are what a trigger may ask for. A kind with none does not react to `watch`.
	Actions []string
	// Batches lets barriers of this kind that are neighbours be read and applied in one call.
	Batches bool
	// Prune says what --prune does with an object that a state created and no
	// longer declares. It takes a `state` field, and x-identity on each field that says which object is meant.
	// A part of an object (Checked.Shared) is never pruned.
	Prune Pruning
}

// Pruning is what --prune may do. The zero value leaves a kind's objects alone, and unmentioned.
type Pruning string

// PruneDeletes removes the object. PruneNames, for one that holds data, only names it.
const (
	PruneDeletes Pruning = "delete"
	PruneNames   Pruning = "name"
)

// Env is what a call may know about the run.
type Env struct {
	// Pending holds what earlier resources are still to do. A plan reads through it.
	Pending *Pending `json:"pending"`
	// Jobs is how many resources of the call may be worked on at once.
	Jobs int `json:"jobs"`
	// CacheDir may be written by any call, StateDir only by Apply.
	CacheDir string `json:"cache_dir"`
	StateDir string `json:"state_dir"`
	// BackupDir is where Apply keeps the files that it overwrites.
	BackupDir string `json:"backup_dir,omitempty"`
	// Earlier is what the run has done in BackupDir so far.
	Earlier *hostfs.Earlier `json:"-"`
	// Digests asks for Change.Digest, for a plan that is saved or compared with a saved one.
	Digests bool `json:"digests,omitzero"`
	// StateName is empty if the state has none. It tells states apart on a server that several machines manage.
	StateName string `json:"-"`
	// StateFolders hold the state's files. A closed folder around one of them makes no file private.
	StateFolders []string `json:"-"`
	// Sight is how far a dry run looks ahead, and is empty in an apply. With SeesScripts, Sandbox is the run's overlay of the host.
	Sight   Sight            `json:"-"`
	Sandbox *sandbox.Sandbox `json:"-"`
	// Untrusted is set if the state may run no program. Its pending files must then not configure one either.
	Untrusted bool `json:"-"`
}

// Resource is one declared resource.
type Resource struct {
	ID string `json:"id"`
	// Spec matches the kind's schema, except that the Unknown fields are missing.
	// Fields that the schema marks x-identity are never unknown.
	Spec    jsontext.Value `json:"spec"`
	Unknown []string       `json:"unknown,omitempty"`
	// Blank lists the paths that an expression left null, or short of a whole part, as in "/srv/${{ '' }}".
	Blank []string `json:"blank,omitempty"`
	// Dir is the folder of the file that declares it.
	Dir string `json:"dir"`
	// Connections holds those that it may use, by name; the default is also under "".
	// In Check they lack the fields that need a secret.
	Connections map[string]jsontext.Value `json:"connections,omitempty"`
	// Secret is set if a secret, or the content of a private file, went into Spec.
	Secret bool `json:"secret,omitzero"`
	// Sensitive is set if the resource says `sensitive: true`.
	Sensitive bool `json:"-"`
	// Watches is set if the files give it a trigger, whether or not that has fired.
	Watches bool `json:"watches,omitzero"`
	// Triggers are the changes that it has yet to react to.
	Triggers []Trigger `json:"triggers,omitempty"`
	// Wanted names the outputs that other resources read; "" stands for any.
	Wanted []string `json:"wanted,omitempty"`
	// Declared is what Checked.Surveys asked for, sorted by key.
	Declared []Declaration `json:"declared,omitempty"`
	// Incomplete is set while the name of some declared object is unknown. A purge that
	// would remove anything is then Deferred.
	Incomplete bool `json:"incomplete,omitzero"`
	// Pruned is set for a removal that no file asks for in words. It must spare whatever holds data, with a Notice.
	Pruned bool `json:"pruned,omitzero"`
	// Filled is set with Pruned if the object was last declared as one that others write.
	Filled bool `json:"filled,omitzero"`
	// Joint is the same for resources that Checked.Joins has let come together. Each is planned on top of those before it, and
	// the last that has work has the effects of all. Or else each is planned alone, and the engine has the others wait for the first.
	Joint string `json:"-"`
	// Found, if set, is what the engine has just seen at the path of its object. It spares a plan looking again.
	Found *hostfs.Node `json:"-"`
	// NoExec forbids running the user's programs. A plan that needs one is Deferred and Guarded.
	NoExec bool `json:"no_exec,omitzero"`
	// Timeout is the user's limit on each step, or zero.
	Timeout Duration `json:"timeout,omitzero"`
}

// Waits reports whether a field, or a part of it, is not known yet.
func (r *Resource) Waits(field string) bool {
	return slices.ContainsFunc(r.Unknown, func(path string) bool {
		return path == field || strings.HasPrefix(path, field+".")
	})
}

// Wants reports whether an output is worth the cost of finding it.
func (r *Resource) Wants(output string) bool {
	return slices.Contains(r.Wanted, output) || slices.Contains(r.Wanted, "")
}

// Trigger is a change to a watched resource.
type Trigger struct {
	Cause string `json:"cause"`
	// Action is one of Info.Actions, or empty for the watcher's own default.
	Action string `json:"action,omitempty"`
}

// Declaration is an object that the loaded files name, selected for this run or not.
type Declaration struct {
	Key    string `json:"key"`
	Absent bool   `json:"absent,omitzero"`
	// OnlyUsed is set if no resource of this state manages the object. It must not be removed, and that is all.
	OnlyUsed bool `json:"only_used,omitzero"`
	// Whole is set if a resource manages the object itself, and not a part of it.
	Whole bool `json:"-"`
	// Kind and Spec are given for a resource that writes a tree at Key.
	Kind string         `json:"kind,omitempty"`
	Spec jsontext.Value `json:"spec,omitzero"`
}
