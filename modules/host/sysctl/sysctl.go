// Package sysctl holds the kind for a kernel parameter.
package sysctl

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

const (
	// space starts the key of a parameter. Its effect holds the value that is to be written.
	space    = "sysctl:"
	adminDir = "/etc/sysctl.d"
)

type spec struct {
	Name       string        `json:"name"`
	State      modules.State `json:"state,omitempty"`
	Value      *string       `json:"value,omitzero"`
	Persistent *bool         `json:"persistent,omitzero"`
}

func (s *spec) persists() bool { return s.Persistent == nil || *s.Persistent }

// value is empty if none is declared, or if it is not known yet.
func (s *spec) value() string {
	if s.Value == nil {
		return ""
	}
	return tidy(*s.Value)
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

// Kind is the sysctl kind.
func Kind() modules.Kind {
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{Name: "sysctl", Schema: schemas.Of("sysctl"), Prune: modules.PruneDeletes}, Check: check, Plan: plan, Apply: apply, Export: export,
	})
}

// No part of a name is empty, so it cannot lead out of /proc/sys.
var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z]\w*([./][\w@:+-]+)+$`) })

func swapSeparators(name string) string { return strings.NewReplacer(".", "/", "/", ".").Replace(name) }

// canonical is the name with dots between its parts. A dot inside a part, as in eth0.100, is then a slash.
func canonical(name string) string {
	if i := strings.IndexAny(name, "./"); i >= 0 && name[i] == '/' {
		return swapSeparators(name)
	}
	return name
}

func livePath(name string) string { return "/proc/sys/" + swapSeparators(canonical(name)) }

// fileName sorts after 99-sysctl.conf, which is /etc/sysctl.conf.
func fileName(name string) string { return "99-trueup-" + fileSuffix(name) }

// lateFileName sorts after the fileName of every parameter.
func lateFileName(name string) string { return "99-trueup.late-" + fileSuffix(name) }

func fileSuffix(name string) string { return strings.ReplaceAll(name, "/", "%") + ".conf" }

// fileNames are those that a parameter's own file can have.
func fileNames(name string) []string { return []string{fileName(name), lateFileName(name)} }

func check(it *item) modules.Checked {
	s := &it.Spec
	name := canonical(s.Name)
	c := modules.Checked{Object: space + name, Absent: s.State.Absent()}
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
	for _, cause := range causes(name, s.value()) {
		c.Prefers = append(c.Prefers, space+cause)
	}
	// Only one of two rivals can be other than 0.
	rival := rivalOf(name)
	if rival != "" && s.Value != nil && !isZero(s.value()) {
		c.Claims = append(c.Claims, space+min(name, rival)+" or "+max(name, rival))
	}
	return c
}

// export describes the named parameters, or else those that the files in /etc set, with their live values.
func export(ctx context.Context, env modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	boot, err := readBoot(ctx, fileplan.New(env))
	if err != nil {
		return nil, err
	}
	names := request.Names
	if len(names) == 0 {
		for _, s := range boot {
			last, _ := boot.outcome(s.name)
			_, err := os.Stat(livePath(s.name))
			if last.dir == adminDir && !errors.Is(err, fs.ErrNotExist) && !isAction(s.name) {
				names = append(names, s.name)
			}
		}
		names = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	for _, name := range names {
		if !namePattern().MatchString(name) {
			return nil, fmt.Errorf("%q is not the name of a kernel parameter", name)
		}
		live, err := readLive(name)
		if err != nil {
			return nil, err
		}
		s := spec{Name: canonical(name), Value: &live}
		have, named := boot.outcome(s.Name)
		if !named || !satisfies(s.Name, have.value, live) {
			s.Persistent = new(false)
		}
		all = append(all, modules.Exported{ID: s.Name, Object: space + s.Name, Spec: modules.JSON(s)})
	}
	return all, nil
}
