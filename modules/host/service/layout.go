package service

import "github.com/trueup-dev/trueup/modules/host/tool"

// layout is where a service manager keeps its units: the system's, or a user's.
type layout struct {
	// user is empty for the system's.
	user string

	// adminDir gets the links that enable and mask, and runtimeDir those that last for this boot.
	adminDir, runtimeDir string
	// unitDirs are where a state file may put a unit, the one that wins first.
	unitDirs []string
	// generatedDir holds what generators have made, as do the two folders that add ".early" and ".late" to its name.
	generatedDir string
	transientDir string
	// containersDir is what Podman's generator makes a user's units from.
	containersDir string
	// folders gives, for each setting that names folders of a unit's own, the folder that those are in.
	folders map[string]string
}

func systemLayout() *layout {
	const adminDir, runtimeDir = "/etc/systemd/system", "/run/systemd/system"
	return &layout{
		adminDir:     adminDir,
		runtimeDir:   runtimeDir,
		unitDirs:     []string{adminDir, runtimeDir, "/usr/local/lib/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system"},
		generatedDir: "/run/systemd/generator",
		transientDir: "/run/systemd/transient",
		folders:      tool.UnitFolders,
	}
}

// everyUserDir holds the administrator's units and links for all users.
const everyUserDir = "/etc/systemd/user"

// userLayout takes the user's folder below /run.
func userLayout(user, home, runDir string) *layout {
	adminDir := home + "/.config/systemd/user"
	runtimeDir := runDir + "/systemd/user"
	return &layout{
		user:       user,
		adminDir:   adminDir,
		runtimeDir: runtimeDir,
		unitDirs: []string{
			adminDir, everyUserDir, runtimeDir, home + "/.local/share/systemd/user", "/usr/local/lib/systemd/user", "/usr/lib/systemd/user",
		},
		generatedDir:  runDir + "/systemd/generator",
		transientDir:  runDir + "/systemd/transient",
		containersDir: home + "/.config/containers/systemd",
		folders: map[string]string{
			"RuntimeDirectory": runDir,
			"StateDirectory":   home + "/.local/state",
			"LogsDirectory":    home + "/.local/state/log",
			"CacheDirectory":   home + "/.cache",
		},
	}
}

func (l *layout) isUsers() bool { return l.user != "" }

// key names a unit in the graph.
func (l *layout) key(name string) string {
	if l.isUsers() {
		return keySpace + name + " of " + l.user
	}
	return keySpace + name
}

// linkedUnits gives the units that have a link which enables them for good.
func (l *layout) linkedUnits(system *tool.System) map[string]bool {
	if l.isUsers() {
		return linkedUnits(system, l.adminDir, everyUserDir)
	}
	return linkedUnits(system, l.adminDir)
}
