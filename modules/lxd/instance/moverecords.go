package instance

import (
	"strings"

	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// The records of a move. They are on the source before anything else happens, and on the copy from its creation.
const (
	movePrefix = project.RecordPrefix + "move."
	// moveIDKey is the same on an instance and its copy, which tells them from two that only share a name.
	moveIDKey = movePrefix + "id"
	// movePhaseKey is phaseCopying, or on the copy phaseArrived once there is no way back.
	movePhaseKey = movePrefix + "phase"
	// moveStatusKey and moveAutostartKey hold what the source had, and on the copy what that is to have.
	moveStatusKey    = movePrefix + "status"
	moveAutostartKey = movePrefix + "autostart"
	// moveUsedKey, on the copy, is when the source was last started.
	moveUsedKey = movePrefix + "used"
	// moveLiveKey, on the copy, is set if the source was left running.
	moveLiveKey = movePrefix + "live"

	phaseCopying = "copying"
	phaseArrived = "arrived"
)

// autostartKey is turned off during a move, so that no reboot of a server starts both instances.
const autostartKey = "boot.autostart"

// isMoving reports whether an instance carries the records of a move. It may be nil.
func isMoving(o *project.Object) bool { return o != nil && o.Config[moveIDKey] != "" }

// sameMove reports whether two instances carry the records of the same move, or both carry none.
func sameMove(a, b *project.Object) bool { return a.Config[moveIDKey] == b.Config[moveIDKey] }

// hasArrived reports whether a copy may hold data that its source has not, so that the move can only go forward.
func hasArrived(copied *project.Object) bool {
	neverStarted := copied.LastUsed == "" || project.HasPrefix(copied.LastUsed, "0001-", "1970-", "1969-")
	return copied.Config[movePhaseKey] == phaseArrived || copied.PowerState() != project.Stopped || !neverStarted
}

// withoutMove gives a copy of an instance as it would be without the records of a move.
func withoutMove(o *project.Object) *project.Object {
	plain := *o
	if isMoving(o) {
		plain.Config = project.Without(o.Config, func(key string) bool { return strings.HasPrefix(key, movePrefix) })
		project.SetKey(plain.Config, autostartKey, o.Config[moveAutostartKey])
	}
	return &plain
}

// statusWithoutMove is the status that an instance would have if it were not moving.
func statusWithoutMove(o *project.Object) string {
	if isMoving(o) {
		return o.Config[moveStatusKey]
	}
	return o.PowerState()
}
