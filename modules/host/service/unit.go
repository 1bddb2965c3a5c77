package service

import "strings"

// unit is the state of a unit. The fields are named after systemd's properties, and hold its words.
type unit struct {
	// id is the unit's own name, which an alias is not.
	id string

	loadState   string
	activeState string
	subState    string
	fileState   string

	// fragmentPath is the file that defines it, and sourcePath what a generator has made that from.
	fragmentPath string
	sourcePath   string
	dropInPaths  []string

	// invocationID changes with each start.
	invocationID string
	// socketService is the service that a socket is handed to. A socket that starts one for each connection has none.
	socketService string

	oneshot         bool
	remainAfterExit bool
	canReload       bool
	// refusesStart and refusesStop are set if only a dependency may do that.
	refusesStart bool
	refusesStop  bool
	// needsDaemonReload is set if its files have changed since systemd read them.
	needsDaemonReload bool
	// conditionFailed is set if a condition kept it from starting.
	conditionFailed bool
	// mayRunOrNot is set if activeState is what a pending install is only expected to leave.
	mayRunOrNot bool
}

func (u *unit) loaded() bool  { return u.loadState == "loaded" }
func (u *unit) missing() bool { return u.loadState == "not-found" }

func (u *unit) masked() bool {
	return u.loadState == "masked" || strings.HasPrefix(u.fileState, "masked")
}

// enabled reports whether it is, for good or for this boot.
func (u *unit) enabled() bool { return strings.HasPrefix(u.fileState, "enabled") }

// A unit on its way up or down is neither running nor stopped.
func (u *unit) running() bool {
	return u.activeState == "active" || u.activeState == "reloading" || u.activeState == "refreshing"
}

func (u *unit) stopped() bool { return u.activeState == "inactive" || u.activeState == "failed" }

// exitsWhenDone reports whether the unit ends as soon as it has done its work.
func (u *unit) exitsWhenDone() bool { return u.oneshot && !u.remainAfterExit }

// isScript reports whether the unit is made from an init script.
func (u *unit) isScript() bool { return strings.HasPrefix(u.sourcePath, scriptDir+"/") }

// status is the state in the words of `status`, or in systemd's if it is between the two.
func (u *unit) status() string {
	switch {
	case u.running():
		return statusRunning
	case u.stopped():
		return statusStopped
	}
	return u.activeState + " (" + u.subState + ")"
}
