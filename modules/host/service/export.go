package service

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// export describes the named units, or else the system's services, timers and sockets that are enabled or masked.
// A user's unit is named USER/UNIT.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	namesByUser, err := k.exportNames(ctx, request.Names)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	for _, user := range lists.SortedKeys(namesByUser) {
		manager, err := openManager(ctx, view, user)
		if err != nil {
			return nil, err
		}
		exported, err := exportUnits(ctx, manager, namesByUser[user])
		if err != nil {
			return nil, err
		}
		all = append(all, exported...)
	}
	return all, nil
}

func exportUnits(ctx context.Context, manager systemd, names []string) ([]modules.Exported, error) {
	if manager.unreachable != nil {
		return nil, manager.unreachable
	}
	units, err := manager.read(ctx, names)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	for _, name := range names {
		if units[name].missing() {
			return nil, fmt.Errorf("there is no unit %s", name)
		}
		s := specOf(name, units[name])
		s.User = manager.user
		id := s.Name
		if manager.isUsers() {
			id = s.User + "-" + s.Name
		}
		all = append(all, modules.Exported{ID: id, Object: manager.key(name), Spec: modules.JSON(s)})
	}
	return all, nil
}

func (k kind) exportNames(ctx context.Context, requested []string) (map[string][]string, error) {
	if len(requested) == 0 {
		names, err := systemd{system: k.system, layout: systemLayout()}.listEnabledOrMasked(ctx)
		return map[string][]string{"": names}, err
	}
	namesByUser := map[string][]string{}
	for _, text := range requested {
		dir, name := path.Split(text)
		if !isUnitName(unitName(name)) {
			return nil, fmt.Errorf("%q is not the name of a unit", text)
		}
		user := strings.TrimSuffix(dir, "/")
		namesByUser[user] = append(namesByUser[user], unitName(name))
	}
	return namesByUser, nil
}

func specOf(name string, u *unit) spec {
	s := spec{Name: shortName(name)}
	if u.masked() {
		s.Masked = new(true)
		return s
	}
	if u.fileState == "enabled" || u.fileState == "disabled" {
		s.Enabled = new(u.fileState == "enabled")
	}
	hasStatus := !isTemplate(name) && !u.exitsWhenDone()
	isSettled := u.running() || u.stopped()
	if hasStatus && isSettled {
		s.Status = u.status()
	}
	return s
}

// shortName leaves ".service" out, unless the rest would then be taken for a unit of another type.
func shortName(name string) string {
	short := strings.TrimSuffix(name, ".service")
	if unitName(short) != name {
		return name
	}
	return short
}
