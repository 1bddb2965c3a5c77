// Package report is the document that a run produces, and the formats that are rendered from it.
package report

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"time"

	"github.com/trueup-dev/trueup/engine/redact"
	"github.com/trueup-dev/trueup/schema/source"
)

// Format is the version of the document.
const Format = 1

// Status is how a resource ended.
type Status string

// The statuses.
const (
	Unchanged Status = "unchanged"
	Pending   Status = "pending"
	Changed   Status = "changed"
	Failed    Status = "failed"
	Skipped   Status = "skipped"
)

// Hidden stands in for a value that a report must not show.
const Hidden = redact.Marker

// Document is the whole report of a run. It is redacted: all of it may be shown.
type Document struct {
	Format int `json:"format"`
	// Mode is "validate", "plan" or "apply".
	Mode    string  `json:"mode"`
	Name    string  `json:"name"`
	Summary Summary `json:"summary"`
	// Problems are faults of the input, or of the run as a whole.
	Problems []source.Problem `json:"problems"`
	// Notices are news that belongs to no resource.
	Notices []string `json:"notices"`
	// Orphans names what the state created and no longer declares, in a run without --prune.
	Orphans []string `json:"strays,omitempty"`
	// Paused says why a scheduled run did nothing.
	Paused string `json:"paused,omitempty"`
	// Bundle is set if the state came from a registry.
	Bundle *Bundle `json:"bundle,omitzero"`
	// Hosts is set for a run on other machines. Summary then counts each resource once for each host.
	Hosts []Host `json:"hosts,omitzero"`
	// Rollout is the id that a run on several machines has in the history of each.
	Rollout string `json:"rollout,omitempty"`
	// Folders are the state's, for the history. They are no part of the format.
	Folders []string `json:"-"`
	// Undone is set if the run has failed, and its files have been put back.
	Undone bool `json:"undone,omitzero"`
	// Run is the run's number in the history, if it has one.
	Run         int        `json:"run,omitzero"`
	Interrupted bool       `json:"interrupted"`
	Resources   []Resource `json:"resources"`
	DurationMS  int64      `json:"duration_ms"`
}

// Summary counts the resources by status.
type Summary struct {
	Unchanged int `json:"unchanged"`
	Pending   int `json:"pending"`
	Changed   int `json:"changed"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	// Deferred counts those of Pending whose action is not known.
	Deferred int `json:"deferred,omitzero"`
}

// Resource is what happened to one resource, or would.
type Resource struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Source string `json:"source"`
	// Object is the key of what it manages, as in "path:/etc/motd".
	Object string `json:"object"`
	// Also holds the keys of the other objects that it manages, such as further packages.
	Also        []string `json:"also,omitempty"`
	Action      string   `json:"action"`
	Status      Status   `json:"status"`
	Provisional bool     `json:"provisional"`
	// ProvisionalOn is the pending work that makes it provisional, if one can be named.
	ProvisionalOn string `json:"provisional_on,omitempty"`
	// Recheck is set if the action is firm, but work that cannot be wholly known comes before it.
	Recheck bool     `json:"recheck,omitzero"`
	Changes []Change `json:"changes"`
	// Hosts names those on which it went just so.
	Hosts []string `json:"hosts,omitempty"`
	// Groups, if set, are those of the inventory whose hosts in the run are all among Hosts. Ungrouped are then the rest.
	Groups    []string `json:"groups,omitempty"`
	Ungrouped []string `json:"-"`
	// IsPlaced is set if its state has it on just its one host, so that there are none to count.
	IsPlaced bool `json:"-"`
	// Relocation is "rename" or "move" for an update after which the object is found elsewhere.
	Relocation string `json:"relocation,omitempty"`
	// Removes holds the keys of the other objects that it deletes.
	Removes     []string `json:"removes,omitempty"`
	TriggeredBy []string `json:"triggered_by,omitempty"`
	Reason      string   `json:"reason"`
	// HiddenSince says why some of its changes are hidden, if any is.
	HiddenSince string `json:"hidden_since,omitempty"`
	// Notice is shown even if the resource is unchanged.
	Notice string `json:"notice,omitempty"`
	Error  string `json:"error"`
	// Denied is set if it has failed for lack of rights. It is no part of the format.
	Denied bool `json:"-"`
	// Log is what a program that failed has printed.
	Log        string                    `json:"log,omitempty"`
	Outputs    map[string]jsontext.Value `json:"outputs"`
	DurationMS int64                     `json:"duration_ms"`
}

// Change is one difference. From is null for what is added, and To for what is removed.
type Change struct {
	Path string  `json:"path"`
	From *string `json:"from"`
	To   *string `json:"to"`
	// Diff holds the hunks of a unified diff.
	Diff string `json:"diff,omitempty"`
	// Digest stands for content that is not shown in full. Only a plan that is saved has it.
	Digest string `json:"digest,omitempty"`
}

// New starts the document of a run.
func New(mode string) *Document { return &Document{Format: Format, Mode: mode} }

// Add appends a resource and counts it.
func (d *Document) Add(r Resource) {
	d.Resources = append(d.Resources, r)
	d.Summary.count(&r)
}

func (s *Summary) count(r *Resource) {
	if r.Action == "deferred" {
		s.Deferred++
	}
	switch r.Status {
	case Unchanged:
		s.Unchanged++
	case Pending:
		s.Pending++
	case Changed:
		s.Changed++
	case Failed:
		s.Failed++
	case Skipped:
		s.Skipped++
	}
}

// of gives the number of resources that have a status.
func (s Summary) of(status Status) int {
	switch status {
	case Unchanged:
		return s.Unchanged
	case Pending:
		return s.Pending
	case Changed:
		return s.Changed
	case Failed:
		return s.Failed
	case Skipped:
		return s.Skipped
	}
	return 0
}

func (s Summary) allUnchanged() bool { return s == Summary{Unchanged: s.Unchanged} }

// hasNothingToChange reports whether the run went well, and found every resource as it is declared.
func (d *Document) hasNothingToChange() bool { return d.Succeeded() && d.Summary.allUnchanged() }

// Succeeded reports whether nothing went wrong.
func (d *Document) Succeeded() bool {
	return d.Summary.Failed == 0 && len(d.Problems) == 0 && !d.Interrupted
}

// Refused reports whether problems kept the run from starting.
func (d *Document) Refused() bool {
	return len(d.Problems) > 0 && len(d.Resources)+d.Summary.Unchanged == 0 && d.Hosts == nil
}

// IsNews reports whether there is anything that --quiet should let through.
func (d *Document) IsNews() bool {
	return !d.Succeeded() || len(d.Notices) > 0 || d.Summary.Pending+d.Summary.Changed > 0
}

// Options say how to render.
type Options struct {
	Color bool
	// Verbose includes the unchanged resources and the outputs. Quiet prints nothing if there is no news.
	Verbose, Quiet bool
	// Time is when the run ended, and Previous what the report's file held before.
	Time     time.Time
	Previous []byte
	// DefaultName is what the command line calls the state. The metrics use it if no run has told the name yet.
	DefaultName string
	// Workspace and StepSummary are those of a GitHub Actions step.
	Workspace   string
	StepSummary io.Writer
}

// Renderer writes a document in one format.
type Renderer func(w io.Writer, d *Document, options Options) error

// Formats gives the renderers by name.
func Formats() map[string]Renderer {
	return map[string]Renderer{
		"text":       Text,
		"json":       JSON,
		"markdown":   Markdown,
		"junit":      JUnit,
		"github":     GitHub,
		"html":       HTML,
		"prometheus": Prometheus,
	}
}

// JSON writes the document itself.
func JSON(w io.Writer, d *Document, _ Options) error {
	encoder := jsontext.NewEncoder(w, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return json.MarshalEncode(encoder, d, json.Deterministic(true))
}
