// Package privacy is the one notion of "private" that values, files and reports share.
package privacy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Level says who may see a value.
type Level int

// The levels, from the most open.
const (
	Public Level = iota
	// Internal is shown to whoever runs trueup, and left out of a plan that is made to be posted.
	Internal
	// Private is hidden in every report, and a new file that holds it is closed to others.
	Private
	// Secret is Private, and also cannot name an object.
	Secret
)

// HiddenFrom is the lowest level that a report hides. A public one is made to be posted.
func HiddenFrom(public bool) Level {
	if public {
		return Internal
	}
	return Private
}

// Mark is the privacy of a value. The zero Mark is Public.
type Mark struct {
	Level Level `json:"level,omitzero"`
	// Reason completes "hidden, since".
	Reason string `json:"reason,omitempty"`
}

// Join is the mark of a value that was made from two.
func (m Mark) Join(other Mark) Mark {
	if other.Level > m.Level {
		return other
	}
	return m
}

// Shields reports whether a folder of this mode keeps a file below it private. Paths are real ones.
//
// It does if others cannot enter it, unless it is closed around one of the state's own folders, as a
// temporary folder or a CI job's is: that says nothing of any one file in it. A home folder holds more than
// the state, so there only the state's own part is let off.
func Shields(folder string, mode uint32, file string, stateFolders []string) bool {
	if mode&0o001 != 0 {
		return false
	}
	return !slices.ContainsFunc(stateFolders, func(state string) bool {
		switch {
		case !holds(folder, state):
			return false
		case !isHome(folder):
			return true
		case folder == state:
			return !strings.HasPrefix(entryOf(folder, file), ".")
		}
		return entryOf(folder, file) == entryOf(folder, state)
	})
}

func holds(folder, path string) bool { return strings.HasPrefix(path+"/", folder+"/") }

// entryOf is the name in a folder by which a path below it is reached.
func entryOf(folder, path string) string {
	name, _, _ := strings.Cut(path[len(folder)+1:], "/")
	return name
}

func isHome(folder string) bool {
	parent := filepath.Dir(folder)
	return folder == "/root" || parent == "/home" || parent == "/Users" || folder == os.Getenv("HOME")
}
