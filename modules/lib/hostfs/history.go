package hostfs

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
)

// Backup is what a run has recorded of its changes to files.
type Backup struct {
	// Paths are in the order of their first change. A killed run may not have made all of them.
	Paths []*History
	// Unreadable counts the records that are cut short or damaged.
	Unreadable int
}

// History is what one run did to one path: what it found, and each state that it may have left.
type History struct {
	Path   string  `json:"path"`
	Before *Node   `json:"before"`
	After  []*Node `json:"after"`
	// Between holds what each later operation found. Unless Between[i] is After[i], someone else has changed the path.
	Between []*Node `json:"between"`
	Lost    bool    `json:"lost,omitzero"`
	// Resources are those that changed it, one for each of After. With are those that did so together with one of them.
	Resources []string `json:"resources"`
	With      []string `json:"with,omitempty"`
}

// plainHistory is a History without its methods.
type plainHistory History

// MarshalJSON keeps the bytes of the names, also where a History is the spec of a resource.
func (h History) MarshalJSON() ([]byte, error) { return lossless.Marshal(plainHistory(h)) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (h *History) UnmarshalJSON(data []byte) error {
	return lossless.Unmarshal(data, (*plainHistory)(h))
}

// ReadBackup reads the backup in a folder. A missing one is empty.
func ReadBackup(dir string) (Backup, error) {
	records, unreadable, err := durable.ReadRecords[Saved](filepath.Join(dir, ChangesFile))
	if err != nil {
		return Backup{}, err
	}
	backup := Backup{Unreadable: unreadable}
	var paths []string
	operations := map[string][]Saved{}
	for _, record := range records {
		earlier, known := operations[record.Path]
		switch {
		case record.Format > backupVersion:
			return Backup{}, fmt.Errorf("the backup in %s has format %d, from a newer trueup", dir, record.Format)
		case record.Staging != nil:
			// Only RemoveLeftovers has a use for it.
		case !filepath.IsAbs(record.Path):
			backup.Unreadable++
		case record.Withdrawn:
			operations[record.Path] = slices.Clip(earlier[:max(len(earlier)-1, 0)])
		default:
			if !known {
				paths = append(paths, record.Path)
			}
			if record.Old != nil && record.Old.Content != nil && record.Old.Content.File != "" {
				record.Old.Content.File = filepath.Join(dir, record.Old.Content.File)
			}
			operations[record.Path] = append(earlier, record)
		}
	}
	for _, path := range paths {
		if len(operations[path]) > 0 {
			backup.Paths = append(backup.Paths, historyOf(operations[path]))
		}
	}
	return backup, nil
}

// historyOf joins the operations on one path.
func historyOf(operations []Saved) *History {
	h := &History{Path: operations[0].Path, Before: operations[0].Old}
	for i, op := range operations {
		if i > 0 {
			h.Between = append(h.Between, op.Old)
			left := h.After[i-1]
			keepsBytes := op.New.Is(File) && op.New.Content == nil
			if keepsBytes && left != nil {
				op.New.Content = left.Content
			}
		}
		// The first operation may have changed only the mode, and a later one the bytes.
		lacksBytes := h.Before != nil && h.Before.Content == nil && !h.Lost
		if lacksBytes && op.Old != nil && op.Old.Type == h.Before.Type {
			h.Before.Content = op.Old.Content
			h.Before.Attributes = op.Old.Attributes
			h.Lost = op.Lost
		}
		if h.Before != nil && op.Old.Is(h.Before.Type) {
			h.Before.Managed = merged(op.Old.Managed, h.Before.Managed)
		}
		h.After = append(h.After, op.New)
		h.Resources = append(h.Resources, op.Resource)
		h.With = append(h.With, op.With...)
	}
	return h
}

// merged gives the attributes of both sets. Where both have one, the second wins.
func merged(first, second map[string][]byte) map[string][]byte {
	if first == nil {
		return second
	}
	all := maps.Clone(first)
	maps.Copy(all, second)
	return all
}
