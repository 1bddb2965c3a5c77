package authorizedkey

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/schema/source"
)

// These are the options that sshd knows, in lower case.
var (
	flagOptions = []string{
		"restrict", "cert-authority",
		"agent-forwarding", "no-agent-forwarding",
		"port-forwarding", "no-port-forwarding",
		"x11-forwarding", "no-x11-forwarding",
		"pty", "no-pty",
		"user-rc", "no-user-rc",
		"touch-required", "no-touch-required",
		"verify-required", "no-verify-required",
	}
	valueOptions = []string{
		"environment", "expiry-time", "permitlisten", "permitopen", "tunnel", "command", "from", "principals",
	}
	onceOnlyOptions = []string{"command", "from", "principals"}
)

// checkOptions refuses what sshd would. sshd then passes over the key, and says so only in its log.
func checkOptions(options string) error {
	seen := map[string]bool{}
	for options != "" {
		var option string
		option, options = cutUnquoted(options, ",")
		name, value, hasValue := strings.Cut(option, "=")
		name = strings.ToLower(name)
		if seen[name] && slices.Contains(onceOnlyOptions, name) {
			return fmt.Errorf("sshd takes the option %s only once, and would ignore the key", name)
		}
		seen[name] = true
		if err := checkOption(name, value, hasValue); err != nil {
			return err
		}
	}
	return nil
}

func checkOption(name, value string, hasValue bool) error {
	takesValue := slices.Contains(valueOptions, name)
	isFlag := slices.Contains(flagOptions, name)
	switch {
	case takesValue && !isQuoted(value):
		return fmt.Errorf(`the option %s needs a value, which in front of a key is in quotes: %[1]s="…"`, name)
	case isFlag && hasValue:
		return fmt.Errorf("the option %s takes no value", name)
	case !takesValue && !isFlag:
		suggestion := source.DidYouMean(name, slices.Concat(valueOptions, flagOptions))
		return fmt.Errorf("sshd has no option %q, and would ignore the key%s", name, suggestion)
	}
	return nil
}

// isQuoted reports whether a value is one quoted text, with a backslash before each quote inside it.
func isQuoted(value string) bool {
	bare := withoutEscapedQuotes(value)
	return strings.Count(bare, `"`) == 2 && bare[0] == '"' && bare[len(bare)-1] == '"'
}

func withoutEscapedQuotes(value string) string {
	return strings.ReplaceAll(value, `\"`, "")
}

var optionNamePattern = tool.Pattern(`^[A-Za-z][A-Za-z0-9-]*$`)

// renderOptions joins the items of `options` so that each stays one option.
func renderOptions(options []string) (string, error) {
	var rendered []string
	for _, option := range options {
		text, err := renderOption(option)
		if err != nil {
			return "", err
		}
		rendered = append(rendered, text)
	}
	return strings.Join(rendered, ","), nil
}

// renderOption quotes the value of an option, unless it is quoted already.
func renderOption(option string) (string, error) {
	name, value, hasValue := strings.Cut(option, "=")
	escaped, err := escapeValue(value)
	switch {
	case err != nil:
		return "", err
	case !optionNamePattern().MatchString(name):
		return "", errors.New("each option must be an item of the list, of the form NAME or NAME=VALUE")
	case !tool.OneLine(escaped) || strings.HasSuffix(escaped, `\`):
		return "", errors.New("the value of an option cannot hold a line break, or end in a backslash")
	case !hasValue:
		return name, nil
	}
	return name + `="` + escaped + `"`, nil
}

// escapeValue gives what goes between the quotes.
func escapeValue(value string) (string, error) {
	hasQuotes := len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"'
	if !hasQuotes {
		return strings.ReplaceAll(value, `"`, `\"`), nil
	}
	inside := value[1 : len(value)-1]
	if strings.Contains(withoutEscapedQuotes(inside), `"`) {
		return "", errors.New("each option must be an item of the list, with no bare quote inside its quoted value")
	}
	return inside, nil
}
