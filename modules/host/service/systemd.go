package service

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// unit is what systemd says of one.
type unit struct {
	id, load, active, sub, fileState string
	fragment, source, invocation     string
	// serves is the service that a socket hands itself to. One that starts a service for each connection has none.
	serves                      string
	dropIns                     []string
	oneshot, remains, canReload bool
	// refusesStart and refusesStop are set if only a dependency may do that.
	refusesStart, refusesStop bool
	// stale is set if its files have changed since systemd read them.
	stale bool
	// skipped is set if a condition kept it from starting.
	skipped bool
}

func (u *unit) missing() bool { return u.load == "not-found" }
func (u *unit) masked() bool  { return u.load == "masked" || strings.HasPrefix(u.fileState, "masked") }
func (u *unit) running() bool {
	return u.active == "active" || u.active == "reloading" || u.active == "refreshing"
}
func (u *unit) stopped() bool { return u.active == "inactive" || u.active == "failed" }

// isEnabled reports whether it is, for good or for this boot.
func (u *unit) isEnabled() bool { return strings.HasPrefix(u.fileState, "enabled") }

// momentary reports whether the unit ends as soon as it has done its work.
func (u *unit) momentary() bool { return u.oneshot && !u.remains }

func (u *unit) status() string {
	switch {
	case u.running():
		return "running"
	case u.stopped():
		return "stopped"
	}
	return u.active + " (" + u.sub + ")"
}

func systemctl(ctx context.Context, args ...string) (string, error) {
	result, err := trySystemctl(ctx, args...)
	if err == nil && result.ExitCode != 0 {
		err = tool.Refused("systemctl "+args[0], result)
	}
	return string(result.Stdout), err
}

func trySystemctl(ctx context.Context, args ...string) (proc.Result, error) {
	return tool.Try(ctx, proc.Command{Argv: append([]string{"systemctl", "--no-ask-password", "--no-pager"}, args...), Dir: "/"})
}

// probeInstance is an instance that nothing uses, through which a template is seen.
const probeInstance = "trueup-probe"

// show asks about units in one query.
func show(ctx context.Context, names []string) (map[string]*unit, error) {
	units := make(map[string]*unit, len(names))
	if len(names) == 0 {
		return units, nil
	}
	args := []string{"show", "--property=Id,LoadState,ActiveState,SubState,UnitFileState,FragmentPath,SourcePath,DropInPaths,InvocationID," +
		"Triggers,Accept,Type,RemainAfterExit,CanReload,RefuseManualStart,RefuseManualStop,NeedDaemonReload,ConditionResult,ConditionTimestampMonotonic", "--"}
	for _, name := range names {
		if isTemplate(name) {
			name = strings.Replace(name, "@", "@"+probeInstance, 1)
		}
		args = append(args, name)
	}
	out, err := systemctl(ctx, args...)
	if err != nil {
		return nil, err
	}
	blocks := strings.Split(strings.TrimSpace(out), "\n\n")
	for i, name := range names {
		p := map[string]string{}
		for line := range strings.SplitSeq(blocks[min(i, len(blocks)-1)], "\n") {
			key, value, _ := strings.Cut(line, "=")
			p[key] = value
		}
		if len(blocks) != len(names) || p["LoadState"] == "" {
			return nil, &modules.Failure{Message: "systemd did not describe the units; is it running on this system?", Output: out}
		}
		units[name] = &unit{
			id: p["Id"], load: p["LoadState"], active: p["ActiveState"], sub: p["SubState"], fileState: p["UnitFileState"],
			fragment: p["FragmentPath"], source: p["SourcePath"], invocation: p["InvocationID"], dropIns: strings.Fields(p["DropInPaths"]),
			oneshot: p["Type"] == "oneshot", remains: p["RemainAfterExit"] == "yes", canReload: p["CanReload"] == "yes",
			refusesStart: p["RefuseManualStart"] == "yes", refusesStop: p["RefuseManualStop"] == "yes",
			stale: p["NeedDaemonReload"] == "yes", skipped: p["ConditionResult"] == "no" && p["ConditionTimestampMonotonic"] != "0",
		}
		if p["Accept"] == "no" {
			units[name].serves = p["Triggers"]
		}
		if isTemplate(name) {
			units[name].id = templateOf(p["Id"])
		}
	}
	return units, nil
}

// read is show, with the state of each unit's file as it is on the disk. systemd remembers that state until
// it reloads, and has none for a template; so where the links say otherwise, a second query asks about those units.
func read(ctx context.Context, names []string) (map[string]*unit, error) {
	units, err := show(ctx, names)
	if err != nil {
		return nil, err
	}
	linked := linkedUnits(adminDir)
	args := []string{"is-enabled", "--"}
	var doubtful []*unit
	for _, name := range names {
		switch u := units[name]; {
		case u.load != "loaded":
		case u.isScript():
			u.fileState = scriptState(u.source)
		case u.stale && !tool.IsFile(u.fragment): // is-enabled has no answer for it
		case isTemplate(name) || u.stale || slices.Contains([]string{"enabled", "disabled"}, u.fileState) && linked[u.id] != (u.fileState == "enabled"):
			args, doubtful = append(args, u.id), append(doubtful, u)
		}
	}
	if doubtful == nil {
		return units, nil
	}
	result, err := trySystemctl(ctx, args...)
	states := strings.Fields(string(result.Stdout))
	if err == nil && len(states) != len(doubtful) {
		err = tool.Failed("systemctl is-enabled", result)
	}
	if err != nil {
		return nil, err
	}
	for i, u := range doubtful {
		u.fileState = states[i]
	}
	return units, nil
}
