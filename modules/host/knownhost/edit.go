package knownhost

import (
	"crypto/sha1"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// edit is a file as one resource changes it.
type edit struct {
	spec *spec
	keys []entry
	// lines keep their endings.
	lines   []string
	hashed  hashedNames
	changes []modules.Change
	// revoked is set if the file revokes a key that is to be trusted.
	revoked bool
}

// editLines makes the changes of one resource. It takes the lines over.
func editLines(lines []string, hashed hashedNames, s *spec) (*edit, error) {
	names, keys, err := s.parse()
	if err != nil {
		return nil, err
	}
	e := &edit{spec: s, keys: keys, lines: lines, hashed: hashed}
	for _, name := range names {
		e.settle(name)
	}
	return e, nil
}

// settle takes a name out of the entries that must go, and adds those that are missing.
func (e *edit) settle(name string) {
	var kept, dropped []entry
	for i, line := range e.lines {
		if !e.mayMatter(line, name) {
			continue
		}
		have, isEntry := parseEntry(line)
		e.revoked = e.revoked || e.isRevokedBy(have)
		switch {
		case !isEntry || !have.names(name):
		case e.drops(have):
			e.lines[i] = have.without(line, name)
			dropped = append(dropped, have)
		default:
			kept = append(kept, have)
		}
	}
	hashes := e.spec.Hash || slices.ContainsFunc(dropped, entry.isHashed)
	for _, key := range e.keys {
		if e.spec.State.Absent() || slices.ContainsFunc(kept, key.sameKey) {
			continue
		}
		change := modules.Added(key.label(name), key.key.Fingerprint)
		old := slices.IndexFunc(dropped, key.replaces)
		if old >= 0 {
			change.From = new(dropped[old].key.Fingerprint)
			dropped = slices.Delete(dropped, old, old+1)
		}
		e.changes = append(e.changes, change)
		e.add(name, key, hashes)
	}
	for _, old := range dropped {
		e.changes = append(e.changes, modules.Removed(old.label(name), old.key.Fingerprint))
	}
}

// mayMatter tells from its first word whether a line may be about a name. Decoding a key is the dear part, and most
// lines are about other servers.
func (e *edit) mayMatter(line, name string) bool {
	first, _ := cutWord(line)
	if strings.HasPrefix(first, hashPrefix) {
		return e.hashed.parse(first).is(name)
	}
	return strings.HasPrefix(first, "@") || strings.Contains(strings.ToLower(first), name)
}

func (e *edit) drops(have entry) bool {
	isDeclared := slices.ContainsFunc(e.keys, have.sameKey)
	switch {
	case !e.spec.State.Absent():
		return !isDeclared && slices.ContainsFunc(e.keys, have.replaces)
	case e.keys == nil:
		return have.marker == ""
	}
	return isDeclared
}

func (e *edit) isRevokedBy(have entry) bool {
	return have.marker == "@revoked" && slices.ContainsFunc(e.keys, func(key entry) bool {
		return key.marker != have.marker && key.key.Fingerprint == have.key.Fingerprint
	})
}

// replaces reports whether two keys have one place. A server has one key of a type, but may have many authorities or revoked keys.
func (e entry) replaces(other entry) bool {
	return e.marker == "" && other.marker == "" && e.key.Type == other.key.Type
}

// label names the entry in a report.
func (e entry) label(name string) string {
	return strings.TrimSpace(e.marker + " " + name + " " + e.key.Type)
}

// add appends an entry, with the line ending that the file has.
func (e *edit) add(name string, key entry, hashes bool) {
	key.hosts = name
	if hashes && !isPattern(name) {
		// A salt need only differ between entries. This one is the same in a plan and its apply.
		salt := sha256.Sum256([]byte(name + " " + key.key.Material))
		key.hosts = hashName(name, salt[:sha1.Size])
	}
	e.lines = slices.DeleteFunc(e.lines, func(line string) bool { return line == "" })
	ending := "\n"
	if len(e.lines) > 0 && strings.HasSuffix(e.lines[0], "\r\n") {
		ending = "\r\n"
	}
	last := len(e.lines) - 1
	if last >= 0 && !strings.HasSuffix(e.lines[last], "\n") {
		e.lines[last] += ending
	}
	e.lines = append(e.lines, key.String()+ending)
}
