package modules

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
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

// Plan is what one resource would do.
type Plan struct {
	Action  Action   `json:"action"`
	Changes []Change `json:"changes,omitempty"`
	// Effects are the objects as the plan would leave them, for the plans that follow.
	Effects []Effect `json:"effects,omitempty"`
	// Steps is the kind's own account of the work. It is handed to Apply and never shown.
	Steps jsontext.Value `json:"steps,omitzero"`
	// Outputs are those that are known without applying.
	Outputs Outputs `json:"outputs,omitempty"`
	// SecretOutputs names the outputs that count as secrets.
	SecretOutputs []string `json:"secret_outputs,omitempty"`
	// Renames gives the new key for each old one of an object that changes its name. What has held a secret, there or below, still has.
	Renames map[string]string `json:"renames,omitempty"`
	// Reason explains the action, or what a deferred plan waits for.
	Reason string `json:"reason,omitempty"`
	// Notice is news for the user that is shown even if nothing changes.
	Notice string `json:"notice,omitempty"`
	// Provisional is set if pending work may yet change the plan.
	Provisional bool `json:"provisional,omitzero"`
	// Prepares is set if the Steps only fetch what deciding needs, such as a package index. A dry run defers the
	// resource, with Reason. Apply answers with a Failure that is Stale and Untouched, so that it is planned again.
	Prepares bool `json:"prepares,omitzero"`
	// Guarded is set if the action rests on a guard, which a pending barrier makes meaningless.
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

// JSON encodes a value of a type that always can be: text in it that is not UTF-8 is mended.
func JSON[T any](value T) jsontext.Value {
	raw, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err)
	}
	return raw
}

// Failure is why a resource cannot be checked, planned or applied.
type Failure struct {
	Message string `json:"message"`
	// Field is the dotted field of the spec that is at fault, if one is.
	Field string `json:"field,omitempty"`
	// Output is what a program printed. It is withheld for a sensitive resource.
	Output string `json:"output,omitempty"`
	// Mixed is set if Output may hold the values of any resource of the same plugin.
	Mixed bool `json:"mixed,omitzero"`
	// Missing is the key of a prerequisite that is neither there nor pending.
	// Behind a pending barrier, that defers the resource instead of failing it.
	Missing string `json:"missing,omitempty"`
	// Untouched is set if an apply is sure that it changed nothing.
	Untouched bool `json:"untouched,omitzero"`
	// Stale is set if the object changed after it was read. The engine plans again.
	Stale bool `json:"stale,omitzero"`
	// NotStarted is set if the run was interrupted before the resource's turn.
	NotStarted bool `json:"not_started,omitzero"`
	// Exposes is set by Exposure. The engine adds what made the resource private.
	Exposes bool `json:"-"`
}

// UnmarshalJSON also takes a message alone, as a plugin may write it.
func (f *Failure) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		return json.Unmarshal(data, &f.Message)
	}
	type fields Failure
	return json.Unmarshal(data, (*fields)(f))
}

func (f *Failure) Error() string { return f.Message }

// Fail makes a failure that points at a field.
func Fail(field, format string, args ...any) *Failure {
	return &Failure{Field: field, Message: fmt.Errorf(format, args...).Error()}
}

// Lacks makes the failure of a missing prerequisite: what is, for example, `owner "app"`.
func Lacks(field, key, what string) *Failure {
	return &Failure{Field: field, Missing: key, Message: what + " does not exist and nothing declares it"}
}

// Exposure makes the failure of private content that would go into a file which others can read.
// who is, for example, "everyone can read /etc/app.conf".
func Exposure(who string) *Failure {
	failure := Fail("path", "%s, and this would write a secret into it, or what comes from a private file; declare its `mode`", who)
	failure.Exposes = true
	return failure
}

// AsFailure converts an error. It keeps the whole message, and the details of a Failure inside it.
func AsFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	var failure Failure
	if inner, ok := errors.AsType[*Failure](err); ok {
		failure = *inner
	}
	failure.Message = err.Error()
	return &failure
}

// Untouched marks an error of an apply that changed nothing.
func Untouched(err error) error {
	if err == nil {
		return nil
	}
	failure := AsFailure(err)
	failure.Untouched = true
	return failure
}
