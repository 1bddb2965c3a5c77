package authorizedkey

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
)

// keyLine is an entry of an authorized_keys file.
type keyLine struct {
	options, algorithm, material, comment string
	// fingerprint is that of the material, as ssh-keygen spells it. It is what the key is known by.
	fingerprint string
	// garbled is set if sshd cannot read the line, for a byte order mark or a space that is not ASCII's. String has neither.
	garbled bool
}

func (k keyLine) label() string {
	if k.comment == "" {
		return k.fingerprint
	}
	return fmt.Sprintf("%s %q", k.fingerprint, k.comment)
}

func (k keyLine) String() string {
	return strings.TrimSpace(strings.Join([]string{k.options, k.algorithm, k.material, k.comment}, " "))
}

// byteOrderMark is what some editors put at the start of a file. Files that were joined have it on later lines too.
const byteOrderMark = "\ufeff"

func trimLine(line string) string {
	return strings.TrimSpace(strings.TrimPrefix(line, byteOrderMark))
}

// isRemark reports whether a line is blank or a comment.
func isRemark(line string) bool {
	line = trimLine(line)
	return line == "" || line[0] == '#'
}

// parseKey reads a line as a key, or else as options and then a key. It takes more than sshd does, and marks that as garbled.
func parseKey(line string) (keyLine, bool) {
	if isRemark(line) {
		return keyLine{}, false
	}
	text := trimLine(line)
	key, ok := parseBareKey(text)
	if !ok {
		options, rest := cutUnquoted(text, " \t")
		key, ok = parseBareKey(rest)
		key.options = options
	}
	key.garbled = key.garbled || !strings.HasPrefix(strings.TrimLeft(line, " \t"), text)
	return key, ok
}

func parseBareKey(text string) (keyLine, bool) {
	words := strings.Fields(text)
	if len(words) < 2 {
		return keyLine{}, false
	}
	blob, err := base64.StdEncoding.DecodeString(words[1])
	fields := splitMaterial(blob)
	if err != nil || len(fields) < 2 || fields[0] != keyType(words[0]) {
		return keyLine{}, false
	}
	before, comment, _ := strings.Cut(text, words[1])
	endsPlainly := comment == "" || strings.ContainsAny(comment[:1], " \t\r")
	sum := sha256.Sum256(blob)
	return keyLine{
		algorithm: words[0], material: words[1], comment: strings.TrimSpace(comment),
		fingerprint: "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:]),
		garbled:     strings.Trim(before, " \t") != words[0] || !endsPlainly,
	}, true
}

// keyType is the type that a key's material names. sshd also takes the name of a signature for it.
func keyType(algorithm string) string {
	if algorithm == "rsa-sha2-256" || algorithm == "rsa-sha2-512" {
		return "ssh-rsa"
	}
	return algorithm
}

// splitMaterial gives the name of a key's algorithm and then its numbers, each of which follows its length. A key that was cut short has none.
func splitMaterial(blob []byte) (fields []string) {
	for len(blob) > 0 {
		if len(blob) < 4 || int(binary.BigEndian.Uint32(blob)) > len(blob)-4 {
			return nil
		}
		end := 4 + int(binary.BigEndian.Uint32(blob))
		fields, blob = append(fields, string(blob[4:end])), blob[end:]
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
