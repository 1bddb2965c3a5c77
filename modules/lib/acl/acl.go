// Package acl reads and writes POSIX access control lists: as setfacl spells an entry, and as Linux stores a list.
package acl

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// The extended attributes that hold a list. Only a folder has a default one, which what is made in it inherits.
const (
	AccessAttribute  = "system.posix_acl_access"
	DefaultAttribute = "system.posix_acl_default"
)

// Tag says whom an entry is for.
type Tag uint16

// The tags, in the order of a list.
const (
	Owner       Tag = 0x01
	User        Tag = 0x02
	OwningGroup Tag = 0x04
	Group       Tag = 0x08
	Mask        Tag = 0x10
	Others      Tag = 0x20
)

// IsNamed reports whether an entry with the tag has an id.
func (t Tag) IsNamed() bool { return t == User || t == Group }

// Word is what setfacl calls the tag.
func (t Tag) Word() string {
	switch t {
	case Owner, User:
		return "user"
	case OwningGroup, Group:
		return "group"
	case Mask:
		return "mask"
	}
	return "other"
}

// Entry is one of a list, as it is stored.
type Entry struct {
	Tag         Tag
	Permissions uint16
	ID          uint32
}

const (
	version    = 2
	headerSize = 4
	entrySize  = 8
	noID       = ^uint32(0)
)

// List is an ACL by its effect: the mask has been applied to each entry, and is not kept.
type List struct {
	// Mode holds the permissions of the owner, the owning group and others.
	Mode uint32
	// Named are the entries of other users and groups.
	Named []Entry
}

func decodeEntries(stored []byte) []Entry {
	body := stored[min(headerSize, len(stored)):]
	entries := make([]Entry, len(body)/entrySize)
	_, _ = binary.Decode(body, binary.LittleEndian, entries) // The body is long enough for them.
	return entries
}

func encodeEntries(entries []Entry) []byte {
	stored := binary.LittleEndian.AppendUint32(nil, version)
	stored, _ = binary.Append(stored, binary.LittleEndian, entries) // An Entry has a fixed size.
	return stored
}

// Decode reads a stored list.
func Decode(stored []byte) List {
	entries := decodeEntries(stored)
	mask := uint16(7)
	for _, entry := range entries {
		if entry.Tag == Mask {
			mask = entry.Permissions
		}
	}
	var list List
	for _, entry := range entries {
		switch entry.Tag {
		case Owner:
			list.Mode |= uint32(entry.Permissions) << 6
		case OwningGroup:
			list.Mode |= uint32(entry.Permissions&mask) << 3
		case Others:
			list.Mode |= uint32(entry.Permissions)
		case User, Group:
			entry.Permissions &= mask
			list.Named = append(list.Named, entry)
		}
	}
	return list
}

// Encode gives the stored form, with a mask that takes nothing away. Storing a list with no Named entry removes the ACL.
func (l List) Encode() []byte {
	entries := append([]Entry{
		{Tag: Owner, Permissions: uint16(l.Mode >> 6 & 7), ID: noID},
		{Tag: OwningGroup, Permissions: uint16(l.Mode >> 3 & 7), ID: noID},
		{Tag: Others, Permissions: uint16(l.Mode & 7), ID: noID},
	}, l.Named...)
	if len(l.Named) > 0 {
		entries = append(entries, Entry{Tag: Mask, Permissions: uint16(l.FileMode() >> 3 & 7), ID: noID})
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.ID, b.ID)) })
	return encodeEntries(entries)
}

// FileMode gives the permissions that stat shows of a file with the list: those of the group are the mask.
func (l List) FileMode() uint32 {
	mode := l.Mode & 0o777
	for _, entry := range l.Named {
		mode |= uint32(entry.Permissions) << 3
	}
	return mode
}

// Chmod gives a stored list as chmod would leave it. A file with none gets the list that its mode stands for.
func Chmod(stored []byte, mode uint32) []byte {
	entries := decodeEntries(stored)
	if !slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Tag == Mask }) {
		return List{Mode: mode}.Encode()
	}
	for i, entry := range entries {
		switch entry.Tag {
		case Owner:
			entries[i].Permissions = uint16(mode >> 6 & 7)
		case Mask:
			entries[i].Permissions = uint16(mode >> 3 & 7)
		case Others:
			entries[i].Permissions = uint16(mode & 7)
		}
	}
	return encodeEntries(entries)
}

// Rule is an entry as setfacl spells it: [default:]user:NAME:rwx.
type Rule struct {
	Default bool
	Tag     Tag
	// Name is a name or a number, if the tag is named.
	Name string
	// Letters are any of r, w, x, X and -.
	Letters string
}

var tagsByWord = map[string]Tag{
	"u": Owner, "user": Owner, "g": OwningGroup, "group": OwningGroup, "o": Others, "other": Others, "m": Mask, "mask": Mask,
}

// ParseRule reads a rule.
func ParseRule(text string) (Rule, error) {
	parts := strings.Split(strings.TrimSpace(text), ":")
	rule := Rule{Default: parts[0] == "default" || parts[0] == "d"}
	if rule.Default {
		parts = parts[1:]
	}
	malformed := fmt.Errorf("%q is not an entry of an ACL; write user:NAME:rw, group:NAME:rx, or default:user:NAME:rw", text)
	if len(parts) != 3 {
		return rule, malformed
	}
	rule.Tag = tagsByWord[parts[0]]
	rule.Name = parts[1]
	rule.Letters = parts[2]
	switch {
	case rule.Tag == 0 || strings.Trim(rule.Letters, "rwxX-") != "":
		return rule, malformed
	case rule.Name == "":
		// It is for the file's own user or group, or for others.
	case rule.Tag == Owner:
		rule.Tag = User
	case rule.Tag == OwningGroup:
		rule.Tag = Group
	default:
		return rule, malformed
	}
	return rule, nil
}

// Permissions gives the rule's bits. X counts for a folder, and for a file that its owner may run.
func (r Rule) Permissions(executable bool) uint16 {
	var bits uint16
	for i, letter := range "rwx" {
		if strings.ContainsRune(r.Letters, letter) {
			bits |= 4 >> i
		}
	}
	if executable && strings.Contains(r.Letters, "X") {
		bits |= 1
	}
	return bits
}

// Letters spells three bits as getfacl does.
func Letters(permissions uint16) string {
	letters := []byte("rwx")
	for i := range letters {
		if permissions&(4>>i) == 0 {
			letters[i] = '-'
		}
	}
	return string(letters)
}

func (r Rule) String() string {
	text := r.Tag.Word() + ":" + r.Name + ":" + r.Letters
	if r.Default {
		return "default:" + text
	}
	return text
}
