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
	"errors"
	"slices"
	"strings"
	"time"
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
	// Digests asks for Change.Digest, for a plan that is saved or compared with a saved one.
	Digests bool `json:"digests,omitzero"`
	// StateFolders hold the state's files. A closed folder around one of them makes no file private.
	StateFolders []string `json:"-"`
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
	// NoExec forbids running the user's programs. A plan that needs one is Deferred and Guarded.
	NoExec bool `json:"no_exec,omitzero"`
	// Timeout is the user's limit on each step, or zero.
	Timeout Duration `json:"timeout,omitzero"`
}

// Waits reports whether a field, or a part of it, is not known yet.
func (r *Resource) Waits(field string) bool {
	return slices.ContainsFunc(r.Unknown, func(path string) bool { return path == field || strings.HasPrefix(path, field+".") })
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
	// Kind and Spec are given for a resource that writes a tree at Key.
	Kind string         `json:"kind,omitempty"`
	Spec jsontext.Value `json:"spec,omitzero"`
}

// Host is the scope of this machine, and the default.
const Host = "host"

// Checked is what a spec says about its place among the other resources.
type Checked struct {
	Problems []Failure `json:"problems,omitempty"`
	// Unavailable is set if the kind could not be asked. Nothing is then known of
	// the resource: it is deferred where programs may not run, and fails elsewhere.
	Unavailable *Failure `json:"unavailable,omitempty"`

	// Object is the key of what the resource manages. Triggers, secrecy and
	// protection are remembered under it. Only a command has none.
	Object string `json:"object,omitempty"`
	// Also lists those of Claims that it manages just as it does Object: they are named, and protected, with it.
	Also []string `json:"also,omitempty"`
	// Absent is set if the resource removes what it manages.
	Absent bool `json:"absent,omitzero"`
	// Shared is set if it manages only a part of Object, as other resources may too.
	Shared bool `json:"shared,omitzero"`
	// Tree is set if it also writes what lies below Object.
	Tree bool `json:"tree,omitzero"`
	// Parents is set if it makes the missing folders above Object.
	Parents bool `json:"parents,omitzero"`
	// NoFollow is set if a link at Object is the object, and not the way to it. Removals and LinksTo imply it.
	NoFollow bool `json:"no_follow,omitzero"`
	// Endpoint names the server that Object is on, if its key does not. A prune refuses where it differs.
	Endpoint string `json:"endpoint,omitempty"`
	// LinksTo is the target, if Object is to be a symbolic link on this host.
	LinksTo string `json:"links_to,omitempty"`

	// Claims are further keys that it provides, and no other resource may.
	Claims []string `json:"claims,omitempty"`
	// Provides are further keys that it provides, as other resources may too.
	Provides []string `json:"provides,omitempty"`
	// Needs are keys whose providers come first; or after, if both are removals.
	// A place in a tree that ends in "/" also stands for all that is below it.
	Needs []string `json:"needs,omitempty"`
	// Prefers is like Needs, but gives way where it would make a cycle or meet a removal.
	Prefers []string `json:"prefers,omitempty"`
	// Spares are keys that a purge must leave alone, though they order nothing.
	Spares []string `json:"spares,omitempty"`

	// Surveys is a key prefix. The declarations that have it arrive in Resource.Declared.
	Surveys string `json:"surveys,omitempty"`
	// Purges is set if it removes what is not declared. What other resources need for their names comes first.
	Purges bool `json:"purges,omitzero"`
	// NeedsTrigger words the problem of a resource that can never do anything, having no trigger.
	NeedsTrigger string `json:"needs_trigger,omitempty"`

	// Scopes are the scopes whose barriers it must not cross. None means Host.
	Scopes []string `json:"scopes,omitempty"`
	// Barrier is the scope in which its effects cannot be known, if any.
	Barrier string `json:"barrier,omitempty"`
}

// Refuse adds a problem with a field of the spec.
func (c *Checked) Refuse(field, format string, args ...any) {
	c.Problems = append(c.Problems, *Fail(field, format, args...))
}

// ErrNoExport is the answer of a kind that has no objects to describe.
var ErrNoExport = errors.New("cannot be exported: nothing on the system says how it was declared")

// ErrNoNames is the answer of a kind whose objects cannot all be listed.
var ErrNoNames = errors.New("name the objects to export, such as their paths")

// Family is kinds that belong together, with the types of connection that they use.
type Family struct {
	// Name is one word, which names the family's page of the reference.
	Name  string
	Kinds []Kind
	// Connections gives the JSON Schema of each type of connection.
	Connections map[string]func() jsontext.Value
	// Facts, if set, gives more for `trueup facts` to show, by name.
	Facts func(ctx context.Context) map[string]jsontext.Value
}

// ExportRequest says which live objects to describe.
type ExportRequest struct {
	// Names is empty for all that can be listed.
	Names []string `json:"names"`
	// Connection names the one to use; "" is the default.
	Connection  string                    `json:"connection,omitempty"`
	Connections map[string]jsontext.Value `json:"connections,omitempty"`
}

// Exported is a live object as a resource.
type Exported struct {
	ID     string         `json:"id"`
	Object string         `json:"object"`
	Spec   jsontext.Value `json:"spec"`
	// Private lists the fields of Spec, or keys of a mapping as FIELD.KEY, that are left out unless the user asks for them.
	Private []string `json:"private,omitempty"`
	// Whole is set if the spec means nothing without its private fields.
	Whole bool `json:"whole,omitzero"`
	// Note says what could not be described. Without a Spec, that is the whole object.
	Note string `json:"note,omitempty"`
}

// Duration is a field of the format "duration".
type Duration time.Duration

// MarshalText spells the duration as Go does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads what MarshalText and the loader write.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// State is the `state` field of a spec.
type State string

// Absent reports whether the object is to be removed.
func (s State) Absent() bool { return s == "absent" }
