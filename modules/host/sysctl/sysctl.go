// Package sysctl holds the kind for a kernel parameter.
package sysctl

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
)

const adminDir = "/etc/sysctl.d"

type spec struct {
	Name       string        `json:"name"`
	State      modules.State `json:"state,omitempty"`
	Value      *string       `json:"value,omitzero"`
	Persistent *bool         `json:"persistent,omitzero"`
}

func (s *spec) persists() bool { return s.Persistent == nil || *s.Persistent }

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
func Kind(schema func() jsontext.Value) modules.Kind {
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{Name: "sysctl", Schema: schema, Prune: modules.PruneDeletes}, Check: check, Plan: plan, Apply: apply, Export: export,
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
func fileName(name string) string {
	return "99-trueup-" + strings.ReplaceAll(canonical(name), "/", "%") + ".conf"
}

func tidy(value string) string { return strings.TrimSpace(strings.ReplaceAll(value, "\t", " ")) }

// same compares values as the kernel reads them: 0x10 is 16.
func same(a, b string) bool {
	return slices.EqualFunc(strings.Fields(a), strings.Fields(b), func(x, y string) bool {
		m, errX := strconv.ParseInt(x, 0, 64)
		n, errY := strconv.ParseInt(y, 0, 64)
		return x == y || errX == nil && errY == nil && m == n
	})
}

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{Object: "sysctl:" + canonical(s.Name), Absent: s.State.Absent()}
	switch {
	case !namePattern().MatchString(s.Name):
		c.Refuse("name", "%q is not the name of a kernel parameter, such as net.ipv4.ip_forward", s.Name)
		return c
	case s.Value == nil && !c.Absent && !it.Waits("value"):
		c.Refuse("name", `"value" is required`)
	case s.Value != nil && !tool.OneLine(tidy(*s.Value)):
		c.Refuse("value", "the value must be one line")
	}
	file := fileplan.Key(adminDir + "/" + fileName(s.Name))
	c.Claims, c.Prefers = []string{file}, []string{file}
	return c
}

func plan(ctx context.Context, b batch) []modules.Plan {
	p := fileplan.New(b.Env)
	boot := sync.OnceValues(func() (map[string]setting, error) { return readBoot(ctx, p) })
	return b.PlanEach(ctx, func(ctx context.Context, it *item) (modules.Plan, error) {
		s := &it.Spec
		if len(it.Unknown) > 0 {
			return modules.Plan{Action: modules.Deferred}, nil
		}
		var changes []modules.Change
		if !s.State.Absent() {
			live, err := readLive(s.Name)
			if err != nil {
				return modules.Plan{}, err
			}
			if it.Step.Live = !same(live, *s.Value); it.Step.Live {
				changes = []modules.Change{modules.Changed("value", live, tidy(*s.Value))}
			}
			if err := unix.Access(livePath(s.Name), unix.W_OK); it.Step.Live && err != nil && os.Geteuid() == 0 {
				return modules.Plan{}, modules.Fail("name", "%s cannot be changed here (%v); in a container, most parameters belong to the host", s.Name, err)
			}
		}
		plan, err := p.Draft(&it.Step.Files, func(d *fileplan.Draft) error {
			change, err := planFile(ctx, d, it, boot)
			changes = append(changes, change...)
			return err
		})
		if plan.Changes = changes; it.Step.Live && plan.Action == "" {
			plan.Action = modules.Update
		}
		return plan, err
	})
}

func readLive(name string) (string, error) {
	data, err := os.ReadFile(livePath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", &modules.Failure{Field: "name", Missing: "sysctl:" + canonical(name), Message: "the kernel has no parameter " + name + "; is its module loaded?"}
	}
	return tidy(string(data)), err
}

// planFile plans the parameter's own file, which it needs only if the other files would give it another value at boot.
func planFile(ctx context.Context, d *fileplan.Draft, it *item, boot func() (map[string]setting, error)) ([]modules.Change, error) {
	s, name := &it.Spec, canonical(it.Spec.Name)
	if !s.persists() && !s.State.Absent() {
		return nil, nil
	}
	settings, err := boot()
	if err != nil {
		return nil, err
	}
	place, err := d.Target(adminDir+"/"+fileName(name), !s.State.Absent(), s.State.Absent())
	have, set := settings[name]
	switch {
	case err != nil || s.State.Absent() && place.Node == nil:
		return nil, err
	case s.State.Absent():
		return []modules.Change{modules.Removed("at boot", have.value)}, d.Remove(ctx, place)
	case set && same(have.value, *s.Value):
		return nil, nil
	case have.file > fileName(name):
		return nil, modules.Fail("value", "%s/%s would set %s to %s at the next boot; remove it there", have.dir, have.file, name, have.value)
	}
	change := modules.Added("at boot", tidy(*s.Value))
	if set {
		change.From = &have.value
	}
	if err := d.Parents(place, true); err != nil {
		return nil, err
	}
	text := fmt.Sprintf("# Managed by trueup.\n%s = %s\n", name, *change.To)
	return []modules.Change{change}, d.File(ctx, place, fileplan.File{Content: content.Of([]byte(text)), Secret: it.Secret})
}

// apply gives the kernel each value first, so that one that it refuses is not kept for the next boot.
func apply(ctx context.Context, b batch) []modules.Result {
	results := make([]modules.Result, len(b.Items))
	var accepted []int
	var resources []*modules.Resource
	var steps []fileplan.Step
	for i, it := range b.Items {
		if it.Step.Live {
			results[i].Error = it.Do(ctx, modules.ApplyLimit, func(context.Context) error {
				if err := os.WriteFile(livePath(it.Spec.Name), []byte(tidy(*it.Spec.Value)+"\n"), 0); err != nil {
					return modules.Untouched(modules.Fail("value", "the kernel refuses that value for %s: %v", it.Spec.Name, errors.Unwrap(err)))
				}
				return nil
			})
		}
		if results[i].Error == nil {
			accepted, resources, steps = append(accepted, i), append(resources, it.Resource), append(steps, it.Step.Files)
		}
	}
	for j, result := range fileplan.Apply(ctx, b.Env, resources, steps) {
		if results[accepted[j]] = result; result.Error != nil && b.Items[accepted[j]].Step.Live {
			result.Error.Untouched = false
		}
	}
	return results
}

// export describes the named parameters, or else those that the files in /etc set, with their live values.
func export(ctx context.Context, env modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	boot, err := readBoot(ctx, fileplan.New(env))
	if err != nil {
		return nil, err
	}
	names := request.Names
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(boot)), func(name string) bool {
			_, err := os.Stat(livePath(name))
			return boot[name].dir != adminDir || errors.Is(err, fs.ErrNotExist)
		})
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
		if have, set := boot[s.Name]; !set || !same(have.value, live) {
			s.Persistent = new(false)
		}
		all = append(all, modules.Exported{ID: s.Name, Object: "sysctl:" + s.Name, Spec: modules.JSON(s)})
	}
	return all, nil
}
