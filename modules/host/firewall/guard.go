package firewall

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// entrance is a way to sshd that must stay open. It is if any part of any of its packets gets through.
type entrance struct {
	// name completes "this would shut out".
	name    string
	packets []rule
}

// guardSSH fails the resource that is to blame if the batch would leave an entrance shut.
func (t *transaction) guardSSH(ctx context.Context) error {
	closes := slices.ContainsFunc(t.entries, func(e *entry) bool { return e.verdict().closes() })
	if !closes && !t.hasWork() {
		return nil
	}
	entrances, err := findEntrances(ctx, t.view)
	if err != nil {
		return fmt.Errorf("cannot tell where sshd listens: %w", err)
	}
	before := t.backend.path(t.before)
	after := t.backend.path(t.after)
	devices := devicesFor(t.view.System, slices.Concat(before, after))
	for _, way := range entrances {
		way = way.through(devices)
		if way.isOpen(after) {
			continue
		}
		culprit := firstMatch(after, way.packets[0]).owner
		// The live rules may well be open where those that are to be restored are not.
		wasOpen := t.drifted || way.isOpen(before)
		blamed := t.blame(culprit, wasOpen, way)
		if blamed >= 0 && !t.isDeclaredShut(culprit) && t.plans[blamed].Error == nil {
			t.plans[blamed].Error = t.lockout(way, culprit)
		}
	}
	return nil
}

// devicesFor names the interfaces by which a packet can come from another machine, if any of some rules tells them apart.
func devicesFor(system *tool.System, rules []rule) []string {
	if !slices.ContainsFunc(rules, func(r rule) bool { return r.device != "" }) {
		return nil
	}
	var names []string
	for _, dir := range system.Glob("/sys/class/net/*") {
		state, err := os.ReadFile(system.Path(dir + "/operstate"))
		if err == nil && string(state) != "down\n" && filepath.Base(dir) != "lo" {
			names = append(names, filepath.Base(dir))
		}
	}
	return names
}

// through parts the packets by the interface that they come in by, so that rules for each of those add up.
func (way entrance) through(devices []string) entrance {
	parted := entrance{name: way.name}
	for _, packets := range way.packets {
		if packets.device != "" || devices == nil {
			parted.packets = append(parted.packets, packets)
			continue
		}
		for _, packets.device = range devices {
			parted.packets = append(parted.packets, packets)
		}
	}
	return parted
}

// firstMatch gives the rule that decides on some packets, but for those that a narrower one takes.
func firstMatch(path []rule, packets rule) rule {
	return path[slices.IndexFunc(path, func(r rule) bool { return r.covers(packets) })]
}

func (way entrance) isOpen(path []rule) bool {
	for _, r := range path {
		if !r.action.admits() || r.isForLoopback() {
			continue
		}
		for _, packets := range way.packets {
			part, meets := r.intersect(packets)
			if meets && firstMatch(path, part).action.admits() {
				return true
			}
		}
	}
	return false
}

// isForLoopback reports whether a rule matches no packet from another machine.
func (r rule) isForLoopback() bool {
	return r.device == "lo" || r.from.Addr().IsLoopback() || r.to.Addr().IsLoopback()
}

// blame finds the resource that shuts an entrance, or else one whose work has that result. It is -1 if the batch has no part in it.
func (t *transaction) blame(culprit string, wasOpen bool, way entrance) int {
	own := slices.IndexFunc(t.entries, func(e *entry) bool { return e.key == culprit && !e.State.Absent() })
	blamed := -1
	for i, e := range t.entries {
		switch {
		case !wasOpen || !t.plans[i].Action.Works():
		case i == own, e.State.Absent() && way.meets(e):
			return i
		case blamed < 0:
			blamed = i
		}
	}
	if own >= 0 {
		return own
	}
	return blamed
}

func (way entrance) meets(e *entry) bool {
	return slices.ContainsFunc(e.rules, func(r rule) bool {
		return slices.ContainsFunc(way.packets, func(packets rule) bool {
			_, meets := r.intersect(packets)
			return meets
		})
	})
}

// isDeclaredShut reports whether the entry that shuts an entrance says so. For the backend's own policy, any of the batch may.
func (t *transaction) isDeclaredShut(culprit string) bool {
	if culprit != "" {
		return t.after.entries[culprit].ShutsOutSSH
	}
	return slices.ContainsFunc(t.entries, func(e *entry) bool { return e.ShutsOutSSH })
}

func (t *transaction) lockout(way entrance, culprit string) *modules.Failure {
	where := "this resource"
	if culprit != "" {
		where = fmt.Sprintf("the one that closes it (%s)", strings.TrimPrefix(culprit, keySpace))
	}
	failure := modules.Fail("", "this would shut out %s; allow that with a rule, or if it is meant, declare `shuts_out_ssh: true` on %s", way.name, where)
	// A rule that is declared and has not had its turn may yet open it. The engine then gives this resource another.
	for _, declared := range t.items[0].Declared {
		if !declared.Absent && t.after.entries[declared.Key] == nil {
			failure.Missing = declared.Key
		}
	}
	return failure
}
