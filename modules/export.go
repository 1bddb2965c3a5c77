package modules

import (
	"encoding/json/jsontext"
	"errors"
)

// ErrNoExport is the answer of a kind that has no objects to describe, or cannot.
var ErrNoExport = errors.New("cannot be exported: the kind has no way to describe its objects")

// ErrNoNames is the answer of a kind whose objects cannot all be listed.
var ErrNoNames = errors.New("name the objects to export, such as their paths")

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
