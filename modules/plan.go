package modules

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// Action is what a plan does to an object.
type Action string

// The actions. The zero Action counts as None.
const (
	None    Action = "none"
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	// Run is a command, or a restart that is only triggered. It is not expected to converge.
	Run Action = "run"
	// Deferred says that the action cannot be known until earlier work is done.
	Deferred Action = "deferred"
)

// Works reports whether there is something to apply.
func (a Action) Works() bool { return a != "" && a != None && a != Deferred }

// Destroys reports whether the object as it is does not survive.
func (a Action) Destroys() bool { return a == Delete || a == Replace }

// Relocation is what a report calls an update after which the object is found elsewhere.
type Relocation string

// The relocations.
const (
	Rename Relocation = "rename"
	Move   Relocation = "move"
)

// Plan is what one resource would do.
type Plan struct {
	Action  Action   `json:"action"`
	Changes []Change `json:"changes,omitempty"`
	// Preview is what would be written. It is shown if the resource is deferred, and may go with an Error.
	Preview []Change `json:"preview,omitempty"`
	// Effects are the objects as the plan would leave them, for the plans that follow.
	Effects []Effect `json:"effects,omitempty"`
	// Steps is the kind's own account of the work. It is handed to Apply and never shown.
	Steps jsontext.Value `json:"steps,omitzero"`
	// Outputs are those that are known without applying.
	Outputs Outputs `json:"outputs,omitempty"`
	// SecretOutputs names the outputs that count as secrets.
	SecretOutputs []string `json:"secret_outputs,omitempty"`
	// Renames gives the new key for each old one of an object that changes its name. What has held a secret, there or below, still has.
	// An old key that is gone counts as no removal.
	Renames map[string]string `json:"renames,omitempty"`
	// Relocation is set for an update that gives the object another name or place.
	Relocation Relocation `json:"-"`
	// Reason explains the action, or what a deferred plan waits for.
	Reason string `json:"reason,omitempty"`
	// Notice is news for the user that is shown even if nothing changes.
	Notice string `json:"notice,omitempty"`
	// Provisional is set if pending work may yet change the plan.
	Provisional bool `json:"provisional,omitzero"`
	// Prepares is set if the Steps only fetch what deciding needs, such as a package index. A dry run defers the
	// resource, with Reason. Apply answers with a Failure that is Stale and Untouched, so that it is planned again.
	Prepares bool `json:"prepares,omitzero"`
	// Guarded is set if the action rests on a guard, which means nothing within the reach of pending work.
	Guarded bool `json:"guarded,omitzero"`
	// Probed is set if a program of the user's gave the answer. Such a program cannot see pending work.
	Probed bool     `json:"probed,omitzero"`
	Error  *Failure `json:"error,omitempty"`
}

// Result is how an apply went.
type Result struct {
	Outputs Outputs  `json:"outputs,omitempty"`
	Error   *Failure `json:"error,omitempty"`
}

// Outputs are values by name, for other resources to read.
type Outputs map[string]jsontext.Value

// ExitCode names the one output that is never sensitive.
const ExitCode = "exit_code"

// JSON encodes a value of a type that always can be: text in it that is not UTF-8 is mended.
func JSON[T any](value T) jsontext.Value {
	raw, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err)
	}
	return raw
}
