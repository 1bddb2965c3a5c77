// Package filemode reads permissions as chmod takes them: in octal, or symbolic, as in u=rw,go=.
package filemode

import (
	"fmt"
	"strconv"
	"strings"
)

// Mode is a change of permissions. The zero Mode changes nothing.
type Mode struct {
	isOctal bool
	octal   uint32
	actions []action
}

// action is one operator of a symbolic mode, with the letters that follow it.
type action struct {
	// who holds the bits of the classes that are named. It is zero if none is.
	who      uint32
	operator byte
	letters  string
}

const (
	allBits  = 0o7777
	setIDs   = 0o6000
	executes = 0o111
	// umask limits an action that names no class. It is fixed, so that a state means the same from cron and by hand.
	umask = 0o022
)

var (
	classBits  = map[rune]uint32{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': allBits}
	classShift = map[string]uint32{"u": 6, "g": 3, "o": 0}
	letterBits = map[rune]uint32{'r': 0o444, 'w': 0o222, 'x': executes, 's': setIDs, 't': 0o1000}
)

// Parse reads a mode. It refuses one that would change its own result.
func Parse(text string) (Mode, error) {
	octal, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 12)
	if err == nil {
		return Mode{isOctal: true, octal: uint32(octal)}, nil
	}
	var m Mode
	for clause := range strings.SplitSeq(text, ",") {
		actions, ok := parseClause(strings.TrimSpace(clause))
		if !ok {
			return Mode{}, fmt.Errorf("%q is not a mode; write octal digits, as in 0644, or as chmod takes it, as in u=rw,go=r", text)
		}
		m.actions = append(m.actions, actions...)
	}
	if !m.settles() {
		return Mode{}, fmt.Errorf("the mode %q would change its own result on the next run; put what copies or tests a permission last", text)
	}
	return m, nil
}

// Of is Parse for a field that the loader has checked. An empty one changes nothing.
func Of(text string) Mode {
	if text == "" {
		return Mode{}
	}
	m, _ := Parse(text)
	return m
}

func parseClause(clause string) ([]action, bool) {
	rest := strings.TrimLeft(clause, "ugoa")
	var who uint32
	for _, class := range clause[:len(clause)-len(rest)] {
		who |= classBits[class]
	}
	var actions []action
	for rest != "" {
		if strings.IndexByte("+-=", rest[0]) < 0 {
			return nil, false
		}
		end := strings.IndexAny(rest[1:]+"=", "+-=") + 1
		a := action{who: who, operator: rest[0], letters: rest[1:end]}
		_, copies := classShift[a.letters]
		if !copies && strings.Trim(a.letters, "rwxXst") != "" {
			return nil, false
		}
		actions = append(actions, a)
		rest = rest[end:]
	}
	return actions, actions != nil
}

// settles reports whether applying the mode twice always gives what applying it once does.
func (m Mode) settles() bool {
	readsOld := false
	for _, a := range m.actions {
		readsOld = readsOld || strings.ContainsAny(a.letters, "ugoX")
	}
	if !readsOld {
		return true
	}
	for old := range uint32(0o1000) {
		file := m.ForFile(old)
		folder := m.ForFolder(old)
		if m.ForFile(file) != file || m.ForFolder(folder) != folder {
			return false
		}
	}
	return true
}

// IsSymbolic reports whether the mode is given in letters.
func (m Mode) IsSymbolic() bool { return m.actions != nil }

// ForFile gives the permissions that the mode makes of a file's.
func (m Mode) ForFile(old uint32) uint32 { return m.apply(old, false) }

// ForFolder gives the permissions that the mode makes of a folder's.
func (m Mode) ForFolder(old uint32) uint32 { return m.apply(old, true) }

func (m Mode) apply(mode uint32, isFolder bool) uint32 {
	if m.isOctal {
		return m.octal
	}
	for _, a := range m.actions {
		mode = a.apply(mode, isFolder)
	}
	return mode
}

func (a action) apply(mode uint32, isFolder bool) uint32 {
	cleared, reached := a.who, a.who
	if a.who == 0 {
		cleared, reached = allBits, allBits&^umask
	}
	bits := a.bits(mode, isFolder) & reached
	switch a.operator {
	case '+':
		return mode | bits
	case '-':
		return mode &^ bits
	}
	if isFolder {
		// As with chmod, a folder loses setuid and setgid only to -s.
		cleared &^= setIDs
	}
	return mode&^cleared | bits
}

// bits gives what the letters stand for, in every class.
func (a action) bits(mode uint32, isFolder bool) uint32 {
	if shift, copies := classShift[a.letters]; copies {
		return (mode >> shift & 7) * executes
	}
	var bits uint32
	for _, letter := range a.letters {
		bits |= letterBits[letter]
	}
	isExecutable := isFolder || mode&executes != 0
	if isExecutable && strings.Contains(a.letters, "X") {
		bits |= executes
	}
	return bits
}

// SaysWhoReads reports whether the mode settles if others may read a file. One such as u+x leaves that open.
func (m Mode) SaysWhoReads() bool { return (m.ForFile(0o600)^m.ForFile(0o604))&0o004 == 0 }

// SaysWhoEnters is SaysWhoReads for a folder.
func (m Mode) SaysWhoEnters() bool { return (m.ForFolder(0o700)^m.ForFolder(0o701))&0o001 == 0 }
