package authorizedkey

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/schema"
)

// checkOptions refuses what sshd would: it then passes over the key, and says so only in its log.
func checkOptions(options string) error {
	flags := []string{"restrict", "cert-authority"}
	for name := range strings.FieldsSeq("agent-forwarding port-forwarding x11-forwarding pty user-rc touch-required verify-required") {
		flags = append(flags, name, "no-"+name)
	}
	single := []string{"command", "from", "principals"}
	valued := append(strings.Fields("environment expiry-time permitlisten permitopen tunnel"), single...)
	seen := map[string]bool{}
	for options != "" {
		var option string
		option, options = cutUnquoted(options, ",")
		name, value, hasValue := strings.Cut(option, "=")
		name = strings.ToLower(name)
		switch {
		case seen[name] && slices.Contains(single, name):
			return fmt.Errorf("sshd takes the option %s only once, and would ignore the key", name)
		case slices.Contains(valued, name):
			if !isQuoted(value) {
				return fmt.Errorf(`the option %s needs a value, which in front of a key is in quotes: %[1]s="…"`, name)
			}
		case !slices.Contains(flags, name):
			return fmt.Errorf("sshd has no option %q, and would ignore the key%s", name, schema.DidYouMean(name, slices.Concat(valued, flags)))
		case hasValue:
			return fmt.Errorf("the option %s takes no value", name)
		}
		seen[name] = true
	}
	return nil
}

// isQuoted reports whether a value is one quoted text, with a backslash before each quote inside it.
func isQuoted(value string) bool {
	bare := strings.ReplaceAll(value, `\"`, "")
	return strings.Count(bare, `"`) == 2 && bare[0] == '"' && bare[len(bare)-1] == '"'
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
