package authorizedkey

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// edit is an authorized_keys file as a resource rewrites it. The lines that it has no say over stay as they are.
type edit struct {
	text    []byte
	changes []modules.Change
	// purged is set if `exclusive` has removed anything.
	purged bool

	spec *spec
	// own holds the resource's own keys, by fingerprint.
	own map[string]*declaredKey
	// spared holds the fingerprints of the keys that any resource declares.
	spared map[string]bool
}

// declaredKey is the entries that are declared for one key.
// sshd uses the first whose options admit the client, so their order counts.
type declaredKey struct {
	entries []entry
	// written counts the entries that are in the new text so far.
	written int
}

func hasOptions(entries []entry, options string) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return e.options == options })
}

// isWritten reports whether the new text has the key with some options already.
func (k *declaredKey) isWritten(options string) bool {
	return hasOptions(k.entries[:k.written], options)
}

// editKeys gives what a resource makes of the text of a file.
func editKeys(oldText string, it *item) (*edit, error) {
	entries, err := it.Spec.entries()
	if err != nil {
		return nil, err
	}
	e := &edit{spec: &it.Spec, own: groupByKey(entries), spared: map[string]bool{}}
	for _, declaration := range it.Declared {
		fingerprint := strings.TrimPrefix(declaration.Key, keyObjectPrefix(it.Spec.User))
		e.spared[fingerprint] = true
	}
	for line := range strings.Lines(oldText) {
		e.text = append(e.text, e.revise(line)...)
	}
	if it.Spec.State.Absent() {
		return e, nil
	}
	if err := e.checkIgnored(); err != nil {
		return nil, err
	}
	for _, declared := range entries {
		e.addIfMissing(declared)
	}
	return e, nil
}

// groupByKey gathers entries by their fingerprints, and drops those that are repeated.
func groupByKey(entries []entry) map[string]*declaredKey {
	keys := map[string]*declaredKey{}
	for _, e := range entries {
		key := keys[e.fingerprint]
		if key == nil {
			key = &declaredKey{}
			keys[e.fingerprint] = key
		}
		if !hasOptions(key.entries, e.options) {
			key.entries = append(key.entries, e)
		}
	}
	return keys
}

// revise gives what takes the place of a line of the file.
func (e *edit) revise(line string) string {
	have, isKey := parseEntry(line)
	declared := e.own[have.fingerprint]
	switch {
	case isBlankOrComment(line):
		return line
	case declared != nil && e.spec.State.Absent():
		return e.remove(have.label())
	case declared != nil:
		return e.reviseDeclared(line, have, declared)
	case !e.spec.Exclusive || e.spared[have.fingerprint]:
		return line
	}
	e.purged = true
	if !isKey {
		return e.remove("a line that is not a key")
	}
	return e.remove(have.label())
}

// remove lists a removal, and gives the nothing that takes the line's place.
func (e *edit) remove(what string) string {
	e.changes = append(e.changes, modules.Removed("key", what))
	return ""
}

// reviseDeclared makes a line of a declared key the next of that key's entries.
func (e *edit) reviseDeclared(line string, have entry, key *declaredKey) string {
	want := have
	anyOptionsWillDo := e.spec.Options == nil && len(key.entries) == 1 && key.entries[0].options == ""
	switch {
	case anyOptionsWillDo && checkOptions(have.options) != nil:
		// sshd passes the line over, so it does not count.
		return line
	case anyOptionsWillDo:
		key.written = 1
	case key.isWritten(have.options):
		// A repetition allows nothing more, so it may stay.
	case key.written == len(key.entries):
		return e.remove(have.label() + ", with other options")
	default:
		want.options = key.entries[key.written].options
		key.written++
	}
	switch {
	case want.options != have.options:
		oldOptions := strings.ToValidUTF8(have.options, "\ufffd")
		change := modules.Changed("options of "+have.label(), oldOptions, want.options)
		change.PrivateFrom = true
		e.changes = append(e.changes, change)
	case have.garbled:
		e.changes = append(e.changes, modules.Changed("line of "+have.label(), "unreadable to sshd", "readable"))
	default:
		return line
	}
	return want.String() + "\n"
}

// checkIgnored fails if a key is in the file only with options that sshd refuses.
// To add it without options would lift the restriction that they were meant to be.
func (e *edit) checkIgnored() error {
	for line := range strings.Lines(string(e.text)) {
		have, _ := parseEntry(line)
		key := e.own[have.fingerprint]
		if key != nil && key.written == 0 {
			return modules.Fail("key",
				"sshd ignores %s for a fault in its options in the file; mend them there, or declare `options`", have.label())
		}
	}
	return nil
}

// addIfMissing appends a declared entry, unless the file has it.
func (e *edit) addIfMissing(declared entry) {
	key := e.own[declared.fingerprint]
	if key.isWritten(declared.options) {
		return
	}
	key.written++
	if len(e.text) > 0 && e.text[len(e.text)-1] != '\n' {
		e.text = append(e.text, '\n')
	}
	e.text = append(e.text, declared.String()+"\n"...)
	e.changes = append(e.changes, modules.Added("key", strings.TrimSpace(declared.label()+" "+declared.options)))
}
