// Package kernelmodule holds the kernel_module kind, which manages a module of the kernel now and at boot.
package kernelmodule

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the kernel_module kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "kernel_module",
			Schema:  schemas.Of("kernel_module"),
			Aliases: []string{"modprobe", "kernel_blacklist", "kmod.present"},
			Prune:   modules.PruneDeletes,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct{ system *tool.System }

// keySpace starts the key of a module, by its canonical name. It has an effect if it is to be loaded or unloaded.
const keySpace = "kernel_module:"

// The states beside present and absent.
const (
	blacklisted modules.State = "blacklisted"
	disabled    modules.State = "disabled"
)

type spec struct {
	Name       string            `json:"name"`
	State      modules.State     `json:"state,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Reload     bool              `json:"reload,omitzero"`
	Persistent *bool             `json:"persistent,omitzero"`
	Live       *bool             `json:"live,omitzero"`
}

func (s *spec) isBarred() bool  { return s.State == blacklisted || s.State == disabled }
func (s *spec) isPresent() bool { return !s.isBarred() && !s.State.Absent() }
func (s *spec) persists() bool  { return !tool.IsFalse(s.Persistent) }
func (s *spec) isLive() bool    { return !tool.IsFalse(s.Live) }

// canonical spells the name of a module or a parameter as the kernel does.
func canonical(name string) string { return strings.ReplaceAll(name, "-", "_") }

// step is carried out from top to bottom.
type step struct {
	Unload bool `json:"unload,omitzero"`
	// Load holds the arguments of modprobe.
	Load []string `json:"load,omitempty"`
	// Set holds values by the path of their parameter.
	Set   map[string]string `json:"set,omitempty"`
	Files fileplan.Step     `json:"files"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

var (
	namePattern      = tool.Pattern(`^\w[\w-]{0,54}$`)
	parameterPattern = tool.Pattern(`^\w[\w.-]*$`)
)

func check(it *item) modules.Checked {
	s := &it.Spec
	name := canonical(s.Name)
	// A module brings devices, file systems and parameters, so what follows it and lacks one waits for it.
	c := modules.Checked{
		Object:  keySpace + name,
		Absent:  s.State.Absent(),
		Barrier: modules.Host,
		Affects: &modules.Extent{Keys: []string{fileplan.Key("/sys/module/" + name)}, Complete: true},
	}
	switch {
	case !namePattern().MatchString(s.Name):
		c.Refuse("name", "%q is not the name of a module, such as br_netfilter", s.Name)
		return c
	case !s.isLive() && !s.persists():
		c.Refuse("live", "with `live: false` and `persistent: false` there is nothing to manage")
	case s.isBarred() && !s.persists():
		c.Refuse("persistent", "a module is %s by a file; to unload it and no more, use `state: absent`", s.State)
	case len(s.Parameters) > 0 && !s.isPresent():
		c.Refuse("parameters", "`parameters` cannot go with `state: %s`", s.State)
	}
	for _, parameter := range lists.SortedKeys(s.Parameters) {
		value := s.Parameters[parameter]
		if !parameterPattern().MatchString(parameter) {
			c.Refuse("parameters", "%q is not the name of a parameter", parameter)
		} else if !tool.OneLine(value) || strings.ContainsAny(value, `"\`) {
			c.Refuse("parameters", "the value of %s must be one line, with no double quote or backslash", parameter)
		}
	}
	c.Claims = []string{fileplan.Key(loadFile(name)), fileplan.Key(optionsFile(name))}
	c.Prefers = []string{"package:kmod", fileplan.Key(loadDir), fileplan.Key(optionsDir)}
	return c
}

// apply does the live work first, so that what the kernel refuses is not kept for the next boot.
func (k kind) apply(ctx context.Context, b batch) []modules.Result {
	return tool.ApplyInSequence(ctx, k.system, b, func(ctx context.Context, s *tool.Sequence, it *item) {
		if it.Step.Unload {
			// modprobe -r would also unload the modules that it needs, which may be declared.
			s.Run(ctx, "rmmod", canonical(it.Spec.Name))
		}
		if it.Step.Load != nil {
			s.Do(func() error { return k.load(ctx, it) })
		}
		for _, path := range lists.SortedKeys(it.Step.Set) {
			s.Do(func() error { return k.setParameter(path, it.Step.Set[path]) })
		}
		s.WriteFiles(ctx, it.Step.Files)
	})
}

// load loads a module. If a reload fails, it brings the module back as its files still have it.
func (k kind) load(ctx context.Context, it *item) error {
	_, err := k.system.RunExplained(ctx, "modprobe", proc.Command{Argv: append([]string{"modprobe"}, it.Step.Load...)})
	if err == nil || !it.Step.Unload {
		return err
	}
	failure := modules.AsFailure(err)
	_, err = k.system.RunExplained(ctx, "modprobe", proc.Command{Argv: []string{"modprobe", canonical(it.Spec.Name)}})
	if err != nil {
		failure.Advise("nor could it be loaded as it was: " + err.Error())
	}
	return failure
}

func (k kind) setParameter(path, value string) error {
	if err := os.WriteFile(k.system.Path(path), []byte(value), 0); err != nil {
		return modules.Untouched(fmt.Errorf("the kernel refuses that value for %s: %w", path, errors.Unwrap(err)))
	}
	return nil
}
