// Package service holds the kind for systemd's units.
package service

import (
	"context"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

type spec struct {
	Name     string            `json:"name"`
	Status   string            `json:"status,omitempty"`
	Enabled  *bool             `json:"enabled,omitzero"`
	Masked   *bool             `json:"masked,omitzero"`
	OnChange string            `json:"on_change,omitempty"`
	Validate []string          `json:"validate,omitempty"`
	Settle   *modules.Duration `json:"settle,omitzero"`
}

type step struct {
	// Reload is set if systemd must read its unit files again first.
	Reload bool `json:"reload,omitzero"`
	// Generates is set if that is all, in the hope that a generator then makes the unit.
	Generates bool `json:"generates,omitzero"`
	// Calls are the arguments of each call of systemctl, less the unit.
	Calls [][]string `json:"calls,omitempty"`
	// Unit is what the calls act on: for an alias, the unit behind it.
	Unit string `json:"unit"`
	// Starts is set if the last call has the unit read its configuration, and Stays if it must be running afterwards.
	Starts bool `json:"starts,omitzero"`
	Stays  bool `json:"stays,omitzero"`
	// Serves is the running service of a socket that is to be opened, which systemd does only while that is stopped.
	Serves string `json:"serves,omitempty"`
}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

// Kind is the service kind.
func Kind() modules.Kind {
	return modules.Define(modules.Definition[spec, step]{
		Info:  modules.Info{Name: "service", Schema: schemas.Of("service"), Aliases: []string{"systemd", "service.running"}, Actions: []string{"restart", "reload"}, Batches: true},
		Check: check, Plan: plan, Apply: apply, Export: export,
	})
}

const (
	space      = "service:"
	adminDir   = "/etc/systemd/system"
	runtimeDir = "/run/systemd/system"
	// maxName is the length of the longest name of a unit, and of a file.
	maxName = 255
)

// unitDirs are where a state file may put a unit, the one that wins first.
var unitDirs = []string{adminDir, runtimeDir, "/usr/local/lib/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system"}

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w\\][\w:.\\-]*(@[\w:.@\\-]*)?$`) })

// isUnitName reports whether systemd takes a name that has its type. It answers nothing of a query that holds one that it does not.
func isUnitName(unit string) bool {
	if isTemplate(unit) {
		return isUnitName(strings.Replace(unit, "@", "@"+probeInstance, 1))
	}
	return len(unit) <= maxName && namePattern().MatchString(unit)
}

// unitName gives a name without a type that of a service.
func unitName(name string) string {
	if slices.Contains([]string{".service", ".socket", ".timer", ".path", ".target", ".mount", ".automount", ".swap", ".slice", ".scope", ".device"}, path.Ext(name)) {
		return name
	}
	return name + ".service"
}

// templateOf is the template of an instance or of a template, and otherwise empty.
func templateOf(unit string) string {
	if prefix, _, ok := strings.Cut(unit, "@"); ok {
		return prefix + "@" + path.Ext(unit)
	}
	return ""
}

func isTemplate(unit string) bool { return templateOf(unit) == unit }

// fileNames are the names of the files that may define a unit.
func fileNames(unit string) []string {
	if template := templateOf(unit); template != "" && template != unit {
		return []string{unit, template}
	}
	return []string{unit}
}

// activated is the service that a timer, a socket or a path starts by default, and otherwise empty.
func activated(unit string) string {
	ext := path.Ext(unit)
	service := strings.TrimSuffix(unit, ext) + ".service"
	if slices.Contains([]string{".timer", ".socket", ".path"}, ext) && isUnitName(service) {
		return service
	}
	return ""
}

func withActivated(unit string) []string {
	if service := activated(unit); service != "" {
		return []string{unit, service}
	}
	return []string{unit}
}

func is(flag *bool, value bool) bool { return flag != nil && *flag == value }

func check(it *item) modules.Checked {
	s := &it.Spec
	unit := unitName(s.Name)
	c := modules.Checked{Object: space + unit, Barrier: modules.Host}
	switch {
	case !namePattern().MatchString(s.Name):
		c.Refuse("name", "%q is not the name of a unit", s.Name)
		return c
	case !isUnitName(unit):
		c.Refuse("name", "the name is too long: systemd takes up to %d bytes, with the type and any instance", maxName)
		return c
	case isTemplate(unit) && s.Status != "":
		c.Refuse("status", "%s is a template, which has no status; name an instance, as in %s", unit, strings.Replace(unit, "@", "@main", 1))
	case is(s.Masked, true) && (s.Status == "running" || is(s.Enabled, true)):
		c.Refuse("masked", "a masked unit can be neither started nor enabled")
	}
	for _, related := range withActivated(unit) {
		for _, file := range slices.Concat(candidates(related, unitDirs), scriptPaths(related)) {
			c.Prefers = append(c.Prefers, fileplan.Key(file))
		}
		for _, folder := range dropInFolders(related) {
			c.Prefers = append(c.Prefers, fileplan.Key(adminDir+"/"+folder+"/"))
		}
	}
	if template := templateOf(unit); template != "" { // its mask is that of its instances too
		c.Prefers = append(c.Prefers, space+template)
	}
	if len(s.Validate) == 1 && strings.Contains(s.Validate[0], " -") {
		c.Refuse("validate", "no shell reads this, so give each word as an item, as in [nginx, -t]")
	}
	if err := proc.CheckArguments(s.Validate); err != nil {
		c.Refuse("validate", "%v", err)
	}
	if len(s.Validate) > 0 && strings.HasPrefix(s.Validate[0], "/") {
		c.Prefers = append(c.Prefers, fileplan.Key(s.Validate[0]))
	}
	return c
}

// export describes the named units, or else the services and timers that are enabled or masked.
func export(ctx context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	var names []string
	for _, name := range request.Names {
		if !isUnitName(unitName(name)) {
			return nil, fmt.Errorf("%q is not the name of a unit", name)
		}
		names = append(names, unitName(name))
	}
	if names == nil {
		out, err := systemctl(ctx, "list-unit-files", "--no-legend", "--full", "--type=service,timer,socket", "--state=enabled,masked")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(out) {
			if words := strings.Fields(line); len(words) > 1 {
				names = append(names, words[0])
			}
		}
	}
	units, err := read(ctx, names)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	for _, name := range names {
		u, s := units[name], spec{Name: strings.TrimSuffix(name, ".service")}
		if unitName(s.Name) != name {
			s.Name = name
		}
		switch {
		case u.missing():
			return nil, fmt.Errorf("there is no unit %s", name)
		case u.masked():
			s.Masked = new(true)
		case u.fileState == "enabled" || u.fileState == "disabled":
			s.Enabled = new(u.fileState == "enabled")
		}
		if !isTemplate(name) && !u.masked() && !u.momentary() && (u.running() || u.stopped()) {
			s.Status = u.status()
		}
		all = append(all, modules.Exported{ID: s.Name, Object: space + name, Spec: modules.JSON(s)})
	}
	return all, nil
}
