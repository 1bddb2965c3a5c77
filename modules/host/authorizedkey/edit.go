package authorizedkey

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// keyEdit is an authorized_keys file as a resource rewrites it. The lines that it has no say over stay as they are.
type keyEdit struct {
	text    []byte
	changes []modules.Change
	// purged is set if `exclusive` has removed anything.
	purged bool

	spec *keySpec
	// grants holds the resource's own keys, and spared those that any resource declares, both by fingerprint.
	grants map[string]*grant
	spared map[string]bool
}

// grant is the entries that are declared for one key. sshd uses the first whose options admit the client, so their order counts.
type grant struct {
	entries []keyLine
	// placed counts the entries that are in the new text so far.
	placed int
}

func hasOptions(entries []keyLine, options string) bool {
	return slices.ContainsFunc(entries, func(entry keyLine) bool { return entry.options == options })
}

func editKeys(old string, it *keyItem) (*keyEdit, error) {
	e := &keyEdit{spec: &it.Spec, grants: map[string]*grant{}, spared: map[string]bool{}}
	keys, _ := it.Spec.keys() // Check has seen them
	for _, key := range keys {
		g := e.grants[key.fingerprint]
		if g == nil {
			g = &grant{}
			e.grants[key.fingerprint] = g
		}
		if !hasOptions(g.entries, key.options) {
			g.entries = append(g.entries, key)
		}
	}
	for _, d := range it.Declared {
		e.spared[strings.TrimPrefix(d.Key, keyPrefix(it.Spec.User))] = true
	}
	for line := range strings.Lines(old) {
		e.text = append(e.text, e.revise(line)...)
	}
	if it.Spec.State.Absent() {
		return e, nil
	}
	if err := e.checkIgnored(); err != nil {
		return nil, err
	}
	for _, key := range keys {
		e.addMissing(key)
	}
	return e, nil
}

// revise gives what takes the place of a line of the file.
func (e *keyEdit) revise(line string) string {
	have, isKey := parseKey(line)
	g := e.grants[have.fingerprint]
	switch {
	case isRemark(line):
		return line
	case g != nil && e.spec.State.Absent():
		return e.remove(have.label())
	case g != nil:
		return e.conform(line, have, g)
	case !e.spec.Exclusive || e.spared[have.fingerprint]:
		return line
	}
	e.purged = true
	if !isKey {
		return e.remove("a line that is not a key")
	}
	return e.remove(have.label())
}

func (e *keyEdit) remove(what string) string {
	e.changes = append(e.changes, modules.Removed("key", what))
	return ""
}

// conform makes a line of a declared key the next of its entries.
func (e *keyEdit) conform(line string, have keyLine, g *grant) string {
	want := have
	anyOptions := e.spec.Options == nil && len(g.entries) == 1 && g.entries[0].options == ""
	switch {
	case anyOptions && checkOptions(have.options) != nil: // sshd passes it over, so it does not count
		return line
	case anyOptions:
		g.placed = 1
	case hasOptions(g.entries[:g.placed], have.options): // a repetition allows nothing more
	case g.placed == len(g.entries):
		return e.remove(have.label() + ", with other options")
	default:
		want.options = g.entries[g.placed].options
		g.placed++
	}
	switch {
	case want.options != have.options:
		change := modules.Changed("options of "+have.label(), strings.ToValidUTF8(have.options, "\ufffd"), want.options)
		change.PrivateFrom = true
		e.changes = append(e.changes, change)
	case have.garbled:
		e.changes = append(e.changes, modules.Changed("line of "+have.label(), "unreadable to sshd", "readable"))
	default:
		return line
	}
	return want.String() + "\n"
}

// checkIgnored fails if a key is in the file only with options that sshd refuses. To add it bare would lift what they were to restrict.
func (e *keyEdit) checkIgnored() error {
	for line := range strings.Lines(string(e.text)) {
		have, _ := parseKey(line)
		g := e.grants[have.fingerprint]
		if g != nil && g.placed == 0 {
			return modules.Fail("key", "sshd ignores %s for a fault in its options in the file; mend them there, or declare `options`", have.label())
		}
	}
	return nil
}

// addMissing appends a declared entry, unless the file has it.
func (e *keyEdit) addMissing(key keyLine) {
	g := e.grants[key.fingerprint]
	if hasOptions(g.entries[:g.placed], key.options) {
		return
	}
	g.placed++
	if len(e.text) > 0 && e.text[len(e.text)-1] != '\n' {
		e.text = append(e.text, '\n')
	}
	e.text = append(e.text, key.String()+"\n"...)
	e.changes = append(e.changes, modules.Added("key", strings.TrimSpace(key.label()+" "+key.options)))
}
