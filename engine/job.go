package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trueup-dev/trueup/engine/graph"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/engine/secrets"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/schema"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/vault"
)

// Job is a run as plain data, from flags, a saved plan or a controller. Only a controller of the same release reads its JSON.
type Job struct {
	planfile.Request `json:"request"`
	Inputs           `json:"inputs"`
	Options          `json:"options"`
	Local            `json:"-"`
}

// Inputs stand in for what a state would take from the machine that loads it. Each is as in schema.Options.
type Inputs struct {
	DefaultName string            `json:"default_name"`
	Layers      []source.Layer    `json:"layers"`
	Inventory   *inventory.View   `json:"inventory,omitzero"`
	Env         map[string]string `json:"env"`
	Facts       facts.Source      `json:"-"`
	// Part is set for one machine of several.
	Part *schema.Part `json:"part,omitzero"`
	// Generated, if set, is the text of a state that trueup has written. It stands in for standard input.
	Generated *Generated `json:"generated,omitzero"`
	// Vaults are the outlines of the var-files that a controller has opened.
	Vaults vault.Outlines `json:"vaults,omitempty"`
}

// Generated is a state that is in no file.
type Generated struct {
	// Name is what problems call it.
	Name string `json:"name"`
	Text string `json:"text"`
}

// Options say how to run.
type Options struct {
	// Apply makes the changes. Without it they are only added to what is pending.
	Apply    bool `json:"apply"`
	Jobs     int  `json:"jobs"`
	FailFast bool `json:"fail_fast"`
	// NoExec runs none of the user's programs, and NoSecrets reads no secret.
	NoExec    bool `json:"no_exec"`
	NoSecrets bool `json:"no_secrets"`
	// Sight is how far a dry run looks into pending barriers. By default it sees packages.
	Sight modules.Sight `json:"sight,omitempty"`
	// Allow, if set, lists the only actions that may be taken.
	Allow []string `json:"allow,omitempty"`
	// Forget names watchers that are gone, whose owed triggers are to be dropped.
	Forget []string `json:"forget,omitempty"`
	// LockWait is how long an apply waits for another to end.
	LockWait modules.Duration `json:"lock_wait"`
	// UndoOnFailure takes back an apply in which a resource has failed.
	UndoOnFailure bool `json:"undo_on_failure,omitzero"`
	// Rollout is the id that the runs of one command have on all its hosts.
	Rollout string `json:"rollout,omitempty"`
	// Undo, if set, makes the job the undo of a run. It then has no files.
	Undo *Past `json:"undo,omitzero"`
	// Transient is set for what is no standing state, such as an undo. It comes to own nothing.
	Transient bool `json:"transient,omitzero"`
	// Save makes a saved plan of a dry run. With AmongHosts, that is to be joined with those of other machines.
	Save       bool `json:"save,omitzero"`
	AmongHosts bool `json:"among_hosts,omitzero"`
	// Expect is the only plan that may be applied. A dry run with it only compares. Compared is set for an apply that follows such a run.
	Expect   *planfile.Plan `json:"expect,omitzero"`
	Compared bool           `json:"compared,omitzero"`
}

// Local is the part of a job that does not travel to another host.
type Local struct {
	// Schedule names the one that started the run, if any did.
	Schedule string
	// Unreached, if set, has a dry run only list the resources of a machine.
	Unreached *Unreached
	// Cache, if set, is shared by several loads.
	Cache *schema.Cache
	// OwnFiles are those that the command line reads or writes beside the state, such as reports. Nothing removes them.
	OwnFiles []string
	// Keyring, if set, is shared by several loads, so that each vault is opened once.
	Keyring *vault.Keyring
}

// Unreached says why a run does not come to a machine.
type Unreached struct {
	Reason string
	// IsFinal is set if its resources are skipped. Otherwise they are deferred.
	IsFinal bool
}

// Check finds the faults of options that come from flags.
func (o *Options) Check() error {
	for _, action := range o.Allow {
		if !slices.Contains([]string{"create", "update", "replace", "delete", "run"}, action) {
			return fmt.Errorf("--allow: %q is not one of create, update, replace, delete, run", action)
		}
	}
	if o.Jobs < 1 {
		return errors.New("--jobs must be at least 1")
	}
	return nil
}

// Secrets says which secrets the options let a run read.
func (o *Options) Secrets() secrets.Options {
	return secrets.Options{NoSecrets: o.NoSecrets, NoExec: o.NoExec}
}

// KeyringOrNew gives the one that is shared, or else a new one with the job's passwords.
func (j *Job) KeyringOrNew() *vault.Keyring {
	if j.Keyring != nil {
		return j.Keyring
	}
	return &vault.Keyring{PasswordFiles: j.VaultPasswordFiles, NoExec: j.NoExec, Outlines: j.Vaults}
}

// LoadOptions says how to load a job's state with some kinds.
func (j *Job) LoadOptions(catalog schema.Catalog) schema.Options {
	return schema.Options{
		Paths:       j.Paths,
		Vars:        j.Vars,
		VarFiles:    j.VarFiles,
		Layers:      j.Layers,
		Inventory:   j.Inventory,
		Part:        j.Part,
		OnlyStdin:   j.Generated != nil,
		Cache:       j.Cache,
		Keyring:     j.KeyringOrNew(),
		Facts:       j.Facts,
		Env:         j.Env,
		Name:        j.Name,
		DefaultName: j.DefaultName,
		Public:      j.NoSecrets,
		Catalog:     catalog,
	}
}

// State is what a job works on.
type State struct {
	*graph.Graph
	// Problems keep it from being run.
	Problems []source.Problem
	// Bundle is the one that it came from, if any.
	Bundle *report.Bundle
	// Notices go into the report.
	Notices []string

	// onlyReact holds the resources that are in an undo just for their reaction to a trigger.
	onlyReact map[*graph.Node]bool
	// shortfall, if set, is why the run cannot succeed even if all its resources do.
	shortfall error
}

const unnamed = "--prune needs the state to have a name of its own. What it has created so far is recorded under %[1]q, " +
	"so add `name: %[1]q` to it, or pass that as --name; any other name starts with nothing to prune"

// Prepare checks and orders a document that has been loaded, with its problems so far, and narrows it as a job says.
func (j *Job) Prepare(ctx context.Context, doc *schema.Document, problems *source.Problems, registry *modules.Registry, mode graph.Mode) *State {
	g := graph.Build(doc, registry, problems, mode)
	if problems.Len() == 0 {
		g.Select(j.Selection)
	}
	if problems.Len() == 0 && j.Prune && !doc.Named {
		problems.Add(fmt.Errorf(unnamed, doc.Name))
	}
	state := &State{Graph: g, Problems: problems.Sorted()}
	if len(state.Problems) > 0 {
		secrets.New(ctx, doc, j.Secrets()).ScrubProblems(state.Problems)
	}
	return state
}

// Refuse adds a problem.
func (s *State) Refuse(err error) { s.Problems = append(s.Problems, source.ProblemsOf(err)...) }

// Mode names the run in its report.
func (o *Options) Mode() string {
	if o.Undo != nil && o.Apply {
		return "undo"
	}
	return report.ModeOf(o.Apply)
}

// Title words a run that is under way.
func (o *Options) Title() string {
	if o.Apply {
		return "Applying"
	}
	return "Planning"
}
