// Package planfile saves a plan, and holds a later run to it.
//
// A saved plan is made from the redacted report, so it holds no secret, and nothing to test a guess of one against.
package planfile

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/regular"
)

const version = 2

// Plan is a saved plan.
type Plan struct {
	Format  int     `json:"trueup_plan"`
	Request Request `json:"request"`
	// Partial is set if the plan could not run guards or read secrets.
	Partial bool `json:"partial,omitzero"`
	// Sight is how far it looked into pending barriers. It is compared with a plan that looks as far.
	Sight   modules.Sight `json:"sight,omitempty"`
	Entries []Entry       `json:"resources"`
	// Variant tells apart the plans of one machine that differ only in their private fingerprints.
	Variant int `json:"variant,omitzero"`
	// Hosts, in a plan for several machines, holds that of each. Targets then says how they were chosen.
	Hosts   map[string]*Plan `json:"hosts,omitempty"`
	Targets *Targets         `json:"targets,omitzero"`
}

// Entry is a resource that has work, or may turn out to.
type Entry struct {
	ID          string          `json:"id"`
	What        string          `json:"what"`
	Action      modules.Action  `json:"action"`
	Provisional bool            `json:"provisional,omitzero"`
	Changes     []report.Change `json:"changes,omitempty"`
	Removes     []string        `json:"removes,omitempty"`
	fingerprints
	// private stays out of the file. It is nil where it is not known.
	private *fingerprints
}

// isOpen reports whether the saved plan could not tell all that the resource would do.
func (e *Entry) isOpen() bool {
	return e.Action == modules.Deferred || e.shows(modules.KnownAfterApply)
}

// showsLess reports whether the declaration could change without a sign of it in the entry's changes.
func (e *Entry) showsLess() bool {
	return e.isOpen() || e.Provisional || e.shows(report.Hidden) || e.Action == modules.Run
}

// hidesSomething reports whether a plan that may read secrets might show more.
func (e *Entry) hidesSomething() bool {
	return e.shows(report.Hidden) || strings.Contains(e.What, report.Hidden)
}

func (e *Entry) shows(marker string) bool {
	holds := func(text *string) bool { return text != nil && strings.Contains(*text, marker) }
	return slices.ContainsFunc(e.Changes, func(c report.Change) bool { return holds(c.From) || holds(c.To) })
}

func (p *Plan) encode() []byte {
	data := modules.JSON(p)
	_ = data.Indent(jsontext.WithIndent("  ")) // it is valid
	return append(data, '\n')
}

func decode(data []byte) (*Plan, error) {
	var p Plan
	err := json.Unmarshal(data, &p)
	switch {
	case p.Format > version:
		return nil, fmt.Errorf("it has format %d, from a newer trueup", p.Format)
	case err != nil || p.Format == 0:
		return nil, errors.New("it is not a saved plan, or is damaged; `trueup plan --out FILE` makes one")
	case p.Format == 1:
		p.Sight = modules.SeesNothing
	}
	return &p, nil
}

// Read opens a plan's file, which may be a pipe.
func Read(ctx context.Context, path string) (*Plan, error) {
	const maxBytes = 1 << 30
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	data, err := regular.ReadOrDrain(ctx, path, maxBytes)
	if err != nil {
		return nil, err
	}
	p, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Save writes a plan, for which KeepPrivate comes first. For a nil one, which has failed, it removes an earlier plan at the path.
func Save(p *Plan, path string) error {
	var err error
	if p == nil {
		err = errors.Join(errors.New("the plan has failures, so it is not saved"), remove(path))
	} else {
		err = p.write(path)
	}
	if err != nil {
		return fmt.Errorf("--out %s: %w", path, err)
	}
	return nil
}

func (p *Plan) write(path string) error {
	return durable.WriteOutput(path, func(w io.Writer) error {
		_, err := w.Write(p.encode())
		return err
	})
}

// remove deletes the plan at a path, so that it cannot pass for a later one. Any other file stays.
func remove(path string) error {
	_, err := decode(durable.PreviousOutput(path))
	isPlan := err == nil
	if !isPlan {
		return nil
	}
	return os.Remove(path)
}
