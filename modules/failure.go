package modules

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Failure is why a resource cannot be checked, planned or applied.
type Failure struct {
	Message string `json:"message"`
	// Field is the dotted field of the spec that is at fault, if one is.
	Field string `json:"field,omitempty"`
	Code  Code   `json:"code,omitempty"`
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

	// lack holds the parts of the message of Lacks, which the engine words anew.
	lack *lack
}

// Code is a cause of failure on which the engine has more to say.
type Code string

// The codes.
const (
	// Denied is work that the user who runs trueup may not do, and root perhaps may.
	Denied Code = "denied"
	// Exposes is set by Exposure.
	Exposes Code = "exposes"
)

func (f *Failure) Error() string { return f.Message }

// UnmarshalJSON also takes a message alone, as a plugin may write it.
func (f *Failure) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		return json.Unmarshal(data, &f.Message)
	}
	type fields Failure
	if err := json.Unmarshal(data, (*fields)(f)); err != nil {
		return err
	}
	// A plugin's Lacks arrives as text.
	if absence, advice, ok := strings.Cut(f.Message, undeclared); ok {
		f.lack = &lack{absence: absence, advice: advice}
	}
	return nil
}

// Fail makes a failure that points at a field. It takes its Code from an error among the arguments.
func Fail(field, format string, args ...any) *Failure {
	failure := &Failure{Field: field, Message: fmt.Errorf(format, args...).Error()}
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			failure.Code = codeOf(err)
		}
	}
	return failure
}

func codeOf(err error) Code {
	inner, isFailure := errors.AsType[*Failure](err)
	switch {
	case isFailure && inner.Code != "":
		return inner.Code
	case errors.Is(err, fs.ErrPermission):
		return Denied
	}
	return ""
}

// NeedsRoot makes the failure of work that only root can do.
func NeedsRoot(field, format string, args ...any) *Failure {
	failure := Fail(field, format, args...)
	failure.Code = Denied
	return failure
}

// Exposure makes the failure of private content that would go into a file which others can read.
// who is, for example, "everyone can read /etc/app.conf".
func Exposure(who string) *Failure {
	failure := Fail("path", "%s, and this would write a secret into it, or what comes from a private file; declare its `mode`", who)
	failure.Code = Exposes
	return failure
}

// lack is a message that says that something does not exist, and what to do about it.
type lack struct{ absence, advice string }

const undeclared = " and nothing declares it"

// Lacks makes the failure of a missing prerequisite: what is, for example, `owner "app"`.
func Lacks(field, key, what string) *Failure {
	absence := what + " does not exist"
	return &Failure{Field: field, Missing: key, Message: absence + undeclared, lack: &lack{absence: absence}}
}

// Advise adds a remedy to the message.
func (f *Failure) Advise(remedy string) {
	f.Message += "; " + remedy
	if f.lack != nil {
		f.lack = &lack{absence: f.lack.absence, advice: f.lack.advice + "; " + remedy}
	}
}

// Absence words a missing prerequisite for a plan that waits for it.
func (f *Failure) Absence() string {
	if f.lack == nil {
		return f.Message
	}
	return f.lack.absence
}

// DeclaredTooLate words a missing prerequisite that some resource does declare.
func (f *Failure) DeclaredTooLate() string {
	if f.lack == nil {
		return f.Message
	}
	return f.lack.absence + " at this point of the run" + f.lack.advice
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
	if failure.lack != nil {
		// What the error has put around the failure's message goes around its parts too.
		before, after, _ := strings.Cut(err.Error(), failure.Message)
		failure.lack = &lack{absence: before + failure.lack.absence, advice: failure.lack.advice + after}
	}
	failure.Message = err.Error()
	failure.Code = codeOf(err)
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
