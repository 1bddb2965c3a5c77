package accounts

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/schema"
)

// keyLine is an entry of an authorized_keys file.
type keyLine struct {
	options, algorithm, material, comment string
	// fingerprint is that of the material, as ssh-keygen spells it. It is what the key is known by.
	fingerprint string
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

// parseKey reads a line as sshd does: as a key, or else as options and then a key.
func parseKey(line string) (keyLine, bool) {
	line = strings.TrimSpace(line)
	if key, ok := parseBareKey(line); ok || strings.HasPrefix(line, "#") {
		return key, ok
	}
	options, rest := cutUnquoted(line, " \t")
	key, ok := parseBareKey(rest)
	key.options = options
	return key, ok
}

func parseBareKey(text string) (keyLine, bool) {
	words := strings.Fields(text)
	if len(words) < 2 {
		return keyLine{}, false
	}
	blob, err := base64.StdEncoding.DecodeString(words[1])
	if fields := splitMaterial(blob); err != nil || len(fields) < 2 || fields[0] != words[0] {
		return keyLine{}, false
	}
	_, comment, _ := strings.Cut(text, words[1])
	sum := sha256.Sum256(blob)
	return keyLine{
		algorithm: words[0], material: words[1], comment: strings.TrimSpace(comment),
		fingerprint: "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:]),
	}, true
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

// checkOptions refuses what sshd would: it then passes over the key, and says so only in its log.
func checkOptions(options string) error {
	flags := []string{"restrict", "cert-authority"}
	for name := range strings.FieldsSeq("agent-forwarding port-forwarding x11-forwarding pty user-rc touch-required verify-required") {
		flags = append(flags, name, "no-"+name)
	}
	valued := strings.Fields("command environment expiry-time from permitlisten permitopen principals tunnel")
	for options != "" {
		var option string
		option, options = cutUnquoted(options, ",")
		name, value, hasValue := strings.Cut(option, "=")
		switch name = strings.ToLower(name); {
		case slices.Contains(valued, name):
			if len(value) < 2 || value[0] != '"' || value[len(value)-1] != '"' {
				return fmt.Errorf(`the option %s needs a value, which in front of a key is in quotes: %[1]s="…"`, name)
			}
		case !slices.Contains(flags, name):
			return fmt.Errorf("sshd has no option %q, and would ignore the key%s", name, schema.DidYouMean(name, slices.Concat(valued, flags)))
		case hasValue:
			return fmt.Errorf("the option %s takes no value", name)
		}
	}
	return nil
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

var optionName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`) })

// renderOptions joins options so that each stays one. A value is quoted, unless it is already.
func renderOptions(options []string) (string, error) {
	rendered := make([]string, len(options))
	for i, option := range options {
		name, value, valued := strings.Cut(option, "=")
		if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			if value = value[1 : len(value)-1]; strings.Contains(strings.ReplaceAll(value, `\"`, ""), `"`) {
				return "", errors.New("each option must be an item of the list, with no bare quote inside its quoted value")
			}
		} else {
			value = strings.ReplaceAll(value, `"`, `\"`)
		}
		switch rendered[i] = name; {
		case !optionName().MatchString(name):
			return "", errors.New("each option must be an item of the list, of the form NAME or NAME=VALUE")
		case !tool.OneLine(value) || strings.HasSuffix(value, `\`):
			return "", errors.New("the value of an option cannot hold a line break, or end in a backslash")
		case valued:
			rendered[i] += `="` + value + `"`
		}
	}
	return strings.Join(rendered, ","), nil
}
