package firewall

import (
	"context"

	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// backend is the program that filters the packets. It has read its files and its live rules, and serves one call of the kind.
type backend interface {
	// check fails for an entry that it cannot express.
	check(e *entry) error
	// hasOwn reports whether it has a rule for the packets of an entry, from somebody else.
	hasOwn(e *entry) bool
	// notice is what the user should know of an entry that changes, if anything.
	notice(e *entry) string
	// path lists all the rules that an incoming packet would meet. The last matches any packet.
	path(set ruleset) []rule

	// files gives what must be on the disk for a ruleset to be there at boot.
	files(set ruleset) []file
	// liveLines describes the live rules, and lines what those would be with a ruleset.
	liveLines() []string
	lines(set ruleset) []line
	// load makes a ruleset live. It calls save, which writes the files, at the point that is safe.
	load(ctx context.Context, set ruleset, save func() error) error
}

// line is a part of the live rules, with the key of the entry that it comes from, if any.
type line struct{ text, owner string }

// file is one that is to have some text, or to be a link. With neither, it is not to be there.
type file struct{ path, text, linksTo string }

// openBackend reads the one that is active, or will be once the pending work is done.
func openBackend(ctx context.Context, view *tool.View) (backend, error) {
	if view.WillRun(firewalldUnit) {
		return openFirewalld(ctx, view)
	}
	enabled, err := ufwIsEnabled(ctx, view)
	if err != nil {
		return nil, err
	}
	if enabled {
		return openUFW(ctx, view)
	}
	return openNftables(ctx, view)
}

// planFiles plans all that a ruleset needs on the disk. The step has no operations if that is there.
func planFiles(ctx context.Context, view *tool.View, b backend, set ruleset) (fileplan.Step, error) {
	files := append(b.files(set), file{path: rulesetFile, text: set.text()})
	_, usesTable := b.(*nftables)
	if !usesTable {
		files = append(files, tableFiles(ruleset{})...)
	}
	var step fileplan.Step
	_, err := view.Planner.Draft(&step, func(draft *fileplan.Draft) error {
		w := writer{view: view, draft: draft, made: map[string]*hostfs.Node{}}
		for _, f := range files {
			if err := w.plan(ctx, f); err != nil {
				return err
			}
		}
		return nil
	})
	return step, err
}

// writer plans several files in one draft.
type writer struct {
	view  *tool.View
	draft *fileplan.Draft
	// made holds the folders that the draft makes, by path. The view does not know them.
	made map[string]*hostfs.Node
}

func (w *writer) plan(ctx context.Context, f file) error {
	find := w.view.FindNoFollow
	if f.text != "" {
		find = w.view.FindForWrite
	}
	place, err := find("", f.path)
	if err != nil {
		return err
	}
	if f.text == "" && f.linksTo == "" {
		return w.draft.Remove(ctx, place)
	}
	if err := w.planFolders(place); err != nil {
		return err
	}
	if f.linksTo != "" {
		return w.draft.Link(ctx, place, f.linksTo, false, fileplan.Access{})
	}
	return w.draft.File(ctx, place, fileplan.File{Content: content.Of([]byte(f.text))})
}

// planFolders plans those of the missing folders above a place that an earlier file has not brought.
func (w *writer) planFolders(place *hostfs.Place) error {
	for _, dir := range place.Missing {
		if w.made[dir] == nil {
			place.Missing = []string{dir}
			if err := w.draft.Parents(place, true); err != nil {
				return err
			}
			w.made[dir] = place.Parent
		}
		place.Parent = w.made[dir]
	}
	place.Missing = nil
	return nil
}
