package authorizedkey

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
)

// entry is a line of an authorized_keys file that holds a key.
type entry struct {
	options   string
	algorithm string
	material  string
	comment   string
	// fingerprint is that of the material, as ssh-keygen spells it. It is what the key is known by.
	fingerprint string
	// garbled is set if sshd cannot read the line, for a byte order mark or a space that is not ASCII's.
	// String gives the line without those.
	garbled bool
}

// label names the key in a report.
func (e entry) label() string {
	if e.comment == "" {
		return e.fingerprint
	}
	return fmt.Sprintf("%s %q", e.fingerprint, e.comment)
}

func (e entry) String() string {
	return strings.TrimSpace(strings.Join([]string{e.options, e.algorithm, e.material, e.comment}, " "))
}

// byteOrderMark is what some editors put at the start of a file. Files that were joined have it on later lines too.
const byteOrderMark = "\ufeff"

func trimLine(line string) string {
	return strings.TrimSpace(strings.TrimPrefix(line, byteOrderMark))
}

func isBlankOrComment(line string) bool {
	line = trimLine(line)
	return line == "" || line[0] == '#'
}

// parseEntry reads a line as a key, or else as options and then a key.
// It takes more than sshd does, and marks that as garbled.
func parseEntry(line string) (entry, bool) {
	if isBlankOrComment(line) {
		return entry{}, false
	}
	text := trimLine(line)
	e, ok := parseKey(text)
	if !ok {
		options, rest := cutUnquoted(text, " \t")
		e, ok = parseKey(rest)
		e.options = options
	}
	startsPlainly := strings.HasPrefix(strings.TrimLeft(line, " \t"), text)
	if !startsPlainly {
		e.garbled = true
	}
	return e, ok
}

// parseKey reads "ALGORITHM MATERIAL COMMENT", of which the comment may be left out.
func parseKey(text string) (entry, bool) {
	words := strings.Fields(text)
	if len(words) < 2 {
		return entry{}, false
	}
	algorithm, material := words[0], words[1]
	blob, err := base64.StdEncoding.DecodeString(material)
	if err != nil {
		return entry{}, false
	}
	fields := splitBlob(blob)
	if len(fields) < 2 || fields[0] != keyType(algorithm) {
		return entry{}, false
	}
	before, after, _ := strings.Cut(text, material)
	plainBefore := strings.Trim(before, " \t") == algorithm
	plainAfter := after == "" || strings.ContainsAny(after[:1], " \t\r")
	sum := sha256.Sum256(blob)
	return entry{
		algorithm:   algorithm,
		material:    material,
		comment:     strings.TrimSpace(after),
		fingerprint: "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:]),
		garbled:     !plainBefore || !plainAfter,
	}, true
}

// PublicKey is a key as OpenSSH's files hold it.
type PublicKey struct {
	Type, Material, Comment string
	// Fingerprint is as ssh-keygen spells it.
	Fingerprint string
}

// ParsePublicKey reads "TYPE MATERIAL COMMENT", of which the comment may be left out. It reports false for anything but a whole key.
func ParsePublicKey(text string) (PublicKey, bool) {
	e, ok := parseKey(text)
	return PublicKey{Type: keyType(e.algorithm), Material: e.material, Comment: e.comment, Fingerprint: e.fingerprint}, ok
}

// keyType is the type that a key's material names. sshd also takes the name of a signature for it.
func keyType(algorithm string) string {
	if algorithm == "rsa-sha2-256" || algorithm == "rsa-sha2-512" {
		return "ssh-rsa"
	}
	return algorithm
}

// splitBlob gives the name of a key's type and then its numbers, each of which follows its length.
// It is nil for a key that was cut short.
func splitBlob(blob []byte) []string {
	const lengthSize = 4
	var fields []string
	for len(blob) > 0 {
		if len(blob) < lengthSize {
			return nil
		}
		length := binary.BigEndian.Uint32(blob)
		blob = blob[lengthSize:]
		if uint64(length) > uint64(len(blob)) {
			return nil
		}
		fields = append(fields, string(blob[:length]))
		blob = blob[length:]
	}
	return fields
}

// cutUnquoted cuts text at the first of the separators that is outside double quotes.
func cutUnquoted(text, separators string) (before, after string) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], `\"`):
			i++
		case text[i] == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(separators, text[i]) >= 0:
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}
