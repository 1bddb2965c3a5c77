// Package sysctl holds the sysctl kind, which manages a kernel parameter now and at boot.
package sysctl

import (
	_ "embed"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the sysctl kind.
func Kind(system *tool.System) modules.Kind {
	k := kind{system: system, kernel: kernel{system}}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:   "sysctl",
			Schema: schemas.Of("sysctl"),
			Prune:  modules.PruneDeletes,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct {
	system *tool.System
	kernel kernel
}

// keySpace starts the key of a parameter. Its effect holds the value that is to be written.
const keySpace = "sysctl:"

type spec struct {
	Name       string        `json:"name"`
	State      modules.State `json:"state,omitempty"`
	Value      *string       `json:"value,omitzero"`
	Persistent *bool         `json:"persistent,omitzero"`
	Optional   bool          `json:"optional,omitzero"`
}

func (s *spec) persists() bool { return !tool.IsFalse(s.Persistent) }

// value is empty if none is declared, or if it is not known yet.
func (s *spec) value() string {
	if s.Value == nil {
		return ""
	}
	return trimValue(*s.Value)
}

type step struct {
	// Live is set if the kernel is to be given the value.
	Live  bool          `json:"live,omitzero"`
	Files fileplan.Step `json:"files"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

func check(it *item) modules.Checked {
	s := &it.Spec
	name := canonical(s.Name)
	c := modules.Checked{Object: keySpace + name, Absent: s.State.Absent()}
	switch {
	case !namePattern().MatchString(s.Name):
		c.Refuse("name", "%q is not the name of a kernel parameter, such as net.ipv4.ip_forward", s.Name)
		return c
	case s.Value == nil && !c.Absent && !it.Waits("value"):
		c.Refuse("name", `"value" is required`)
	case !tool.OneLine(s.value()):
		c.Refuse("value", "the value must be one line")
	}
	for _, file := range fileNames(name) {
		key := fileplan.Key(adminDir + "/" + file)
		c.Claims = append(c.Claims, key)
		c.Prefers = append(c.Prefers, key)
	}
	if c.Absent {
		return c
	}
	for _, earlier := range writtenBefore(name, s.value()) {
		c.Prefers = append(c.Prefers, keySpace+earlier)
	}
	// Only one of two counterparts can be other than 0, so both claim the same key.
	counterpart := counterpartOf(name)
	if counterpart != "" && s.Value != nil && !isZero(s.value()) {
		c.Claims = append(c.Claims, keySpace+min(name, counterpart)+" or "+max(name, counterpart))
	}
	return c
}
