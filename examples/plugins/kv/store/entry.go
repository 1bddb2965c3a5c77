// Package store holds a kind that can be built in, or served as a plugin, just as it is.
package store

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

type spec struct {
	Key   string        `json:"key"`
	Value *string       `json:"value,omitzero"`
	File  string        `json:"file,omitempty"`
	State modules.State `json:"state,omitempty"`
}

// step is what a plan hands to the apply: the new value, or none to remove the entry.
type step struct {
	Value jsontext.Value `json:"value,omitzero"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

// Entry is the kind, under a name.
func Entry(name string) modules.Kind {
	return modules.Define(modules.Definition[spec, step]{
		Info:   modules.Info{Name: name, Schema: schemas.Of("entry"), Prune: modules.PruneDeletes},
		Check:  check,
		Plan:   plan,
		Apply:  apply,
		Export: export,
	})
}

func fileOf(it *item) string { return cmp.Or(it.Spec.File, it.Dir+"/kv.json") }

func objectOf(file, key string) string { return "kv:" + key + " in " + file }

func check(it *item) modules.Checked {
	c := modules.Checked{
		Object:  objectOf(fileOf(it), it.Spec.Key),
		Absent:  it.Spec.State.Absent(),
		Prefers: []string{"path:" + fileOf(it)},
	}
	if !c.Absent && it.Spec.Value == nil && !it.Waits("value") {
		c.Refuse("key", `"value" is required`)
	}
	return c
}

// read gives the entries of a file. A missing or empty one has none.
func read(file string) (map[string]jsontext.Value, error) {
	entries := map[string]jsontext.Value{}
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %w", file, err)
	}
	if len(data) == 0 {
		return entries, nil
	}
	if err := json.Unmarshal(data, &entries); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", file, err)
	}
	return entries, nil
}

// text is a value as a report shows it: a string without its quotes, anything else as JSON.
func text(raw jsontext.Value) string {
	shown := string(raw)
	_ = json.Unmarshal(raw, &shown)
	return shown
}

func plan(ctx context.Context, b batch) []modules.Plan {
	// Each file is read once, however many of its entries the batch has.
	reads := map[string]func() (map[string]jsontext.Value, error){}
	for _, it := range b.Items {
		file := fileOf(it)
		if reads[file] == nil {
			reads[file] = sync.OnceValues(func() (map[string]jsontext.Value, error) { return read(file) })
		}
	}
	return b.PlanEach(ctx, func(_ context.Context, it *item) (modules.Plan, error) {
		entries, err := reads[fileOf(it)]()
		if err != nil {
			return modules.Plan{}, err
		}
		return planEntry(it, entries[it.Spec.Key], b.Pending)
	})
}

func planEntry(it *item, old jsontext.Value, pending *modules.Pending) (plan modules.Plan, err error) {
	dir := filepath.Dir(fileOf(it))
	if it.Spec.State.Absent() {
		if old != nil {
			plan.Action = modules.Delete
			plan.Changes = []modules.Change{modules.Removed("value", text(old))}
		}
		return plan, nil
	}
	_, planned := pending.Get("path:" + dir)
	if old == nil && !planned {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			return plan, modules.Lacks("file", "path:"+dir, "the directory "+dir)
		}
	}
	value := modules.KnownAfterApply
	if it.Spec.Value != nil {
		value = *it.Spec.Value
		it.Step.Value = modules.JSON(value)
		if it.Wants("value") {
			plan.Outputs = modules.Outputs{"value": it.Step.Value}
		}
	}
	if old == nil {
		plan.Action = modules.Create
		plan.Changes = []modules.Change{modules.Added("value", value)}
	} else if old.Kind() != '"' || text(old) != value {
		plan.Action = modules.Update
		plan.Changes = []modules.Change{modules.Changed("value", text(old), value)}
	}
	return plan, nil
}

// writing keeps two batches from rewriting one file at the same time.
var writing sync.Mutex

func apply(_ context.Context, b batch) []modules.Result {
	writing.Lock()
	defer writing.Unlock()
	byFile := map[string][]*item{}
	for _, it := range b.Items {
		byFile[fileOf(it)] = append(byFile[fileOf(it)], it)
	}
	errs := map[string]error{}
	for file, items := range byFile {
		errs[file] = modules.Untouched(write(file, items))
	}
	results := make([]modules.Result, len(b.Items))
	for i, it := range b.Items {
		results[i].Error = modules.AsFailure(errs[fileOf(it)])
	}
	return results
}

func write(file string, items []*item) error {
	entries, err := read(file)
	if err != nil {
		return err
	}
	for _, it := range items {
		if it.Step.Value == nil {
			delete(entries, it.Spec.Key)
		} else {
			entries[it.Spec.Key] = it.Step.Value
		}
	}
	data, err := json.Marshal(entries, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	info, err := os.Stat(file)
	if err == nil {
		mode = info.Mode().Perm()
	}
	return durable.WriteFile(file, mode, append(data, '\n'))
}

// export describes the text entries of the files that are named.
func export(_ context.Context, _ modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	if len(request.Names) == 0 {
		request.Names = []string{"kv.json"}
	}
	for _, name := range request.Names {
		file, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		entries, err := read(file)
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if entries[key].Kind() == '"' {
				declared := spec{Key: key, Value: new(text(entries[key])), File: file}
				all = append(all, modules.Exported{ID: key, Object: objectOf(file, key), Spec: modules.JSON(declared)})
			}
		}
	}
	return all, nil
}
