// Package packages holds the package kind. It decides what to install and remove, and leaves the work to a Manager.
// Each package manager is a package below this one, and nothing here knows any of them.
package packages

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the package kind. On first use it chooses the manager of the system's distribution,
// or else the first of them that the system has.
func Kind(system *tool.System, managers ...Manager) modules.Kind {
	k := &kind{system: system, managers: managers}
	return modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "package",
			Schema:  schemas.Of("package"),
			Aliases: []string{"apt", "dnf", "yum", "pkg", "pkg.installed"},
			Batches: true,
		},
		Check:   k.check,
		Plan:    k.plan,
		Apply:   k.apply,
		Foresee: k.foresee,
		Export:  k.export,
	})
}

type kind struct {
	system   *tool.System
	managers []Manager
	// chosen is nil until one of the managers has been found on the system.
	chosen atomic.Pointer[Manager]

	// rehearsal is that of the latest run that has simulated. rehearsing guards it.
	rehearsal  *rehearsal
	rehearsing sync.Mutex
}

// installed gives the system's manager and its inventory. Reading that is also how a manager is found,
// so the choice costs no read of its own.
func (k *kind) installed(ctx context.Context) (Manager, *Inventory, error) {
	candidates := k.candidates()
	var missing []string
	for i, manager := range candidates {
		inventory, err := manager.Installed(ctx)
		if absent, ok := errors.AsType[*NoManagerError](err); ok {
			missing = append(missing, absent.Programs)
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		k.chosen.Store(&candidates[i])
		return manager, inventory, nil
	}
	return nil, nil, fmt.Errorf("this system has no %s, and `package` supports no other package manager",
		strings.Join(missing, ", no "))
}

// candidates lists the managers that the system's may be. Debian can have dnf, and Fedora dpkg, for other systems' sake,
// so on a distribution that has a manager of its own that is the only one.
func (k *kind) candidates() []Manager {
	chosen := k.chosen.Load()
	if chosen != nil {
		return []Manager{*chosen}
	}
	for _, distribution := range distributionsOf(k.system) {
		for _, manager := range k.managers {
			if slices.Contains(manager.Distributions(), distribution) {
				return []Manager{manager}
			}
		}
	}
	return k.managers
}

// distributionsOf names the system's distribution and those that it is like, as far as os-release tells.
func distributionsOf(system *tool.System) []string {
	data, err := system.ReadFile("/etc/os-release")
	if err != nil {
		data, _ = system.ReadFile("/usr/lib/os-release") // Without either, each manager is tried.
	}
	var names []string
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if key == "ID" || key == "ID_LIKE" {
			names = append(names, strings.Fields(strings.Trim(value, `"'`))...)
		}
	}
	return names
}

// manager gives the system's manager.
func (k *kind) manager(ctx context.Context) (Manager, error) {
	chosen := k.chosen.Load()
	if chosen != nil {
		return *chosen, nil
	}
	manager, _, err := k.installed(ctx)
	return manager, err
}

// export describes the named packages, or else those that were asked for.
func (k *kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	manager, inventory, err := k.installed(ctx)
	if err != nil {
		return nil, err
	}
	names := request.Names
	if len(names) == 0 {
		manual, err := manager.Manual(ctx, env)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(manual, func(name string) bool {
			return !inventory.Packages[name].present()
		})
	}
	if err := inventory.readMarks(ctx, manager, env); err != nil {
		return nil, err
	}
	var all []modules.Exported
	for _, name := range names {
		have := inventory.Packages[inventory.canonical(name)]
		if !have.present() {
			return nil, fmt.Errorf("the package %s is not installed", name)
		}
		s := spec{Name: textlist.List{name}}
		if have.Held {
			s.Version = have.Version
			s.Hold = new(true)
		}
		exported := modules.Exported{ID: name, Object: keySpace + name, Spec: modules.JSON(s)}
		if have.Automatic {
			exported.Note = "It came as a dependency. An apply marks it as installed by hand."
		}
		all = append(all, exported)
	}
	return all, nil
}
