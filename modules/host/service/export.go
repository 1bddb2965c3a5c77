package service

import (
	"context"
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// export describes the named units, or else the services, timers and sockets that are enabled or masked.
func (k kind) export(ctx context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	names, err := k.exportNames(ctx, request.Names)
	if err != nil {
		return nil, err
	}
	units, err := k.systemd.read(ctx, names)
	if err != nil {
		return nil, err
	}
	var all []modules.Exported
	for _, name := range names {
		if units[name].missing() {
			return nil, fmt.Errorf("there is no unit %s", name)
		}
		s := specOf(name, units[name])
		all = append(all, modules.Exported{ID: s.Name, Object: keySpace + name, Spec: modules.JSON(s)})
	}
	return all, nil
}

func (k kind) exportNames(ctx context.Context, requested []string) ([]string, error) {
	if len(requested) == 0 {
		return k.systemd.listEnabledOrMasked(ctx)
	}
	var names []string
	for _, name := range requested {
		if !isUnitName(unitName(name)) {
			return nil, fmt.Errorf("%q is not the name of a unit", name)
		}
		names = append(names, unitName(name))
	}
	return names, nil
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
