package sdk

import (
	"encoding/json/jsontext"

	"github.com/trueup-dev/trueup/modules"
)

// Protocol is the version of the messages, which docs/plugin-protocol.md specifies.
const Protocol = 1

// Request is a line from trueup. The next one comes only after the Reply.
type Request struct {
	Protocol int `json:"protocol"`
	// Method is "describe", "check", "plan", "apply" or "export".
	Method    string                 `json:"method"`
	Kind      string                 `json:"kind,omitempty"`
	Env       *modules.Env           `json:"env,omitzero"`
	Resources []modules.Resource     `json:"resources,omitempty"`
	Steps     []jsontext.Value       `json:"steps,omitempty"`
	Export    *modules.ExportRequest `json:"export,omitzero"`
}

// Reply is a line from a plugin. One with Progress is not the answer yet.
type Reply[T any] struct {
	Protocol int       `json:"protocol"`
	Result   T         `json:"result,omitzero"`
	Error    string    `json:"error,omitempty"`
	Progress *Progress `json:"progress,omitzero"`
}

// Progress says what a resource is doing, and shows that the plugin is alive.
type Progress struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

// Description is the answer to "describe".
type Description struct {
	// Kinds are by name, without the plugin's own.
	Kinds map[string]KindDescription `json:"kinds"`
	// Definitions are schemas that the kinds, and other plugins, can refer to.
	Definitions map[string]jsontext.Value `json:"definitions,omitempty"`
}

// KindDescription is a modules.Info.
type KindDescription struct {
	Schema  jsontext.Value  `json:"schema"`
	Actions []string        `json:"actions,omitempty"`
	Batches bool            `json:"batches,omitzero"`
	Prune   modules.Pruning `json:"prune,omitempty"`
}

// The errors of "export" that mean more than their words.
const (
	NoExport = "no export"
	NoNames  = "no names"
)
