package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// systemd runs systemctl and journalctl. It is the one place that reads what they print.
type systemd struct {
	system *tool.System
	*layout
	// account is the user whose manager this is, and groups are all that user's. It is nil for the system's.
	account *account.User
	groups  []uint32
	// isDown is set for a user's manager that is not running. Unless pending work starts it, unreachable says so.
	isDown      bool
	unreachable *modules.Failure
}

func (s systemd) systemctlCommand(args []string) proc.Command {
	argv := []string{"systemctl", "--no-ask-password", "--no-pager"}
	if s.isUsers() {
		argv = append(argv, "--user")
	}
	return s.asOwner(proc.Command{Argv: append(argv, args...), Dir: "/"})
}

// systemctl makes a call that must succeed, and gives its standard output.
func (s systemd) systemctl(ctx context.Context, args ...string) (string, error) {
	return s.system.RunExplained(ctx, "systemctl "+args[0], s.systemctlCommand(args))
}

func (s systemd) daemonReload(ctx context.Context) error {
	_, err := s.systemctl(ctx, "daemon-reload")
	return err
}

// shownProperties are those that parseUnit reads.
const shownProperties = "Id,LoadState,ActiveState,SubState,UnitFileState,FragmentPath,SourcePath,DropInPaths," +
	"InvocationID,Triggers,Accept,Type,RemainAfterExit,CanReload,RefuseManualStart,RefuseManualStop," +
	"NeedDaemonReload,ConditionResult,ConditionTimestampMonotonic"

// show asks about units in one query, and gives them by the names that were asked for.
func (s systemd) show(ctx context.Context, names []string) (map[string]*unit, error) {
	units := make(map[string]*unit, len(names))
	if len(names) == 0 {
		return units, nil
	}
	if s.isDown {
		return s.showDown(names), nil
	}
	args := []string{"show", "--property=" + shownProperties, "--"}
	for _, name := range names {
		args = append(args, queryName(name))
	}
	out, err := s.systemctl(ctx, args...)
	if err != nil {
		return nil, err
	}
	blocks := strings.Split(strings.TrimSpace(out), "\n\n")
	if len(blocks) != len(names) {
		return nil, notDescribed(out)
	}
	for i, name := range names {
		u := parseUnit(blocks[i])
		if u.loadState == "" {
			return nil, notDescribed(out)
		}
		if isTemplate(name) {
			u.id = templateOf(u.id)
		}
		units[name] = u
	}
	return units, nil
}

func (s systemd) showOne(ctx context.Context, name string) (*unit, error) {
	units, err := s.show(ctx, []string{name})
	return units[name], err
}

func notDescribed(out string) error {
	return &modules.Failure{Message: "systemd did not describe the units; is it running on this system?", Output: out}
}

func parseUnit(block string) *unit {
	properties := map[string]string{}
	for line := range strings.SplitSeq(block, "\n") {
		name, value, _ := strings.Cut(line, "=")
		properties[name] = value
	}
	conditionWasTested := properties["ConditionTimestampMonotonic"] != "0"
	u := &unit{
		id:                properties["Id"],
		loadState:         properties["LoadState"],
		activeState:       properties["ActiveState"],
		subState:          properties["SubState"],
		fileState:         properties["UnitFileState"],
		fragmentPath:      properties["FragmentPath"],
		sourcePath:        properties["SourcePath"],
		dropInPaths:       strings.Fields(properties["DropInPaths"]),
		invocationID:      properties["InvocationID"],
		oneshot:           properties["Type"] == "oneshot",
		remainAfterExit:   properties["RemainAfterExit"] == "yes",
		canReload:         properties["CanReload"] == "yes",
		refusesStart:      properties["RefuseManualStart"] == "yes",
		refusesStop:       properties["RefuseManualStop"] == "yes",
		needsDaemonReload: properties["NeedDaemonReload"] == "yes",
		conditionFailed:   conditionWasTested && properties["ConditionResult"] == "no",
	}
	if properties["Accept"] == "no" {
		u.socketService = properties["Triggers"]
	}
	return u
}

// read is show, with the state of each unit's file as it is on the disk. systemd remembers that state until
// it reloads, and has none for a template. So where it may be wrong, a second query asks about those units.
func (s systemd) read(ctx context.Context, names []string) (map[string]*unit, error) {
	units, err := s.show(ctx, names)
	if err != nil {
		return nil, err
	}
	linked := s.linkedUnits(s.system)
	var doubtful []*unit
	for _, name := range names {
		u := units[name]
		switch {
		case !u.loaded():
		case u.isScript():
			u.fileState = scriptState(s.system, u.sourcePath)
		case u.needsDaemonReload && !s.system.IsFile(u.fragmentPath):
			// Its file is gone, so is-enabled has no answer for it.
		case isTemplate(name) || u.needsDaemonReload || contradictsLinks(u.fileState, linked[u.id]):
			doubtful = append(doubtful, u)
		}
	}
	if err := s.rereadFileStates(ctx, doubtful); err != nil {
		return nil, err
	}
	return units, nil
}

func contradictsLinks(fileState string, isLinked bool) bool {
	if isLinked {
		return fileState == "disabled"
	}
	return fileState == "enabled"
}

// rereadFileStates asks `systemctl is-enabled`, which looks at the disk. Its exit code only repeats its answer.
func (s systemd) rereadFileStates(ctx context.Context, units []*unit) error {
	if len(units) == 0 {
		return nil
	}
	args := []string{"is-enabled", "--"}
	for _, u := range units {
		args = append(args, u.id)
	}
	result, err := s.system.Try(ctx, s.systemctlCommand(args))
	if err != nil {
		return err
	}
	states := strings.Fields(string(result.Stdout))
	if len(states) != len(units) {
		return tool.Failed("systemctl is-enabled", result)
	}
	for i, u := range units {
		u.fileState = states[i]
	}
	return nil
}

// listEnabledOrMasked names the services, timers and sockets that are either.
func (s systemd) listEnabledOrMasked(ctx context.Context) ([]string, error) {
	out, err := s.systemctl(ctx,
		"list-unit-files", "--no-legend", "--full", "--type=service,timer,socket", "--state=enabled,masked")
	if err != nil {
		return nil, err
	}
	var names []string
	for line := range strings.Lines(out) {
		words := strings.Fields(line)
		if len(words) > 1 {
			names = append(names, words[0])
		}
	}
	return names, nil
}

// withLog adds a unit's last log lines to its failure. The failure stands without them, so errors are ignored here.
func (s systemd) withLog(ctx context.Context, name string, err error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_, _ = s.system.Try(ctx, proc.Command{Argv: []string{"journalctl", "--sync"}})
	matches := []string{"--unit=" + name}
	if s.account != nil {
		// --user-unit would look only among the units of whoever asks.
		owner := fmt.Sprint("_UID=", s.account.UID)
		matches = []string{"_SYSTEMD_USER_UNIT=" + name, owner, "+", "USER_UNIT=" + name, owner}
	}
	out, _ := s.system.Run(ctx, proc.Command{
		Argv: append([]string{"journalctl", "--no-pager", "--quiet", "--boot", "--lines=20", "--output=cat"}, matches...),
	})
	failure := modules.AsFailure(err)
	log := strings.TrimSpace(out)
	if log != "" {
		failure.Output = log
	}
	return failure
}
