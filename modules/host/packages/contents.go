package packages

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/shellscan"
)

// Contents is what an operation on one package does to the system, as far as that can be read.
type Contents struct {
	// Files are those of the new version, each folder before what it holds.
	Files []File
	// Old lists the paths of the version that is installed.
	Old []string
	// OldConfig is those of Old that are configuration files.
	OldConfig []string

	// SetsFolders is set if a shipped folder that is there already gets the package's mode and owner.
	SetsFolders bool

	// Scripted is set if the operation runs scripts, and Script is what they say.
	Scripted bool
	Script   shellscan.Script
	// Opaque is set if one of them is not a shell script, so that Script lacks it.
	Opaque bool
	// Enables and Starts name the units to which the scripts do that.
	Enables, Starts []string
}

// File is a file, a folder or a link that a package ships. Its node may have only the names of its owner and group.
type File struct {
	Path string       `json:"path"`
	Node *hostfs.Node `json:"node"`
	// Config is set if the manager leaves a file that is there already.
	Config bool `json:"config,omitzero"`
}

// settingsDirs hold the shipped files that a plan is likely to read.
var settingsDirs = []string{"/etc/", "/lib/systemd/system/", "/lib/sysusers.d/", "/lib/tmpfiles.d/"}

// IsSettings reports whether a shipped file is one whose bytes are worth keeping in memory.
func IsSettings(path string) bool {
	path = strings.TrimPrefix(path, "/usr")
	return slices.ContainsFunc(settingsDirs, func(dir string) bool { return strings.HasPrefix(path, dir) })
}
