package files

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
)

// referencePattern matches what may mean more than itself in a replacement: \1, \g<name>, another escape, and a dollar sign.
var referencePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\(\d\d?)|\\g<(\w+)>|\\([\\nrt$])|\$(?:(\d)|\{(\w+)\})?`)
})

// escapes gives each letter after a backslash as regexp.Expand takes it.
var escapes = map[string]string{`\`: `\`, "n": "\n", "r": "\r", "t": "\t", "$": "$$"}

// templateOf turns a replacement as sed and Ansible spell it into a template for regexp.Expand.
// Its errors quote nothing but the names of the pattern's groups, since the replacement may hold a secret.
func templateOf(replacement string, match *regexp.Regexp) (string, error) {
	var failure error
	var dollarGroup string
	refers := false
	template := referencePattern().ReplaceAllStringFunc(replacement, func(token string) string {
		parts := referencePattern().FindStringSubmatch(token)
		group, escape := parts[1]+parts[2], parts[3]
		switch {
		case escape != "":
			return escapes[escape]
		case group == "":
			if hasGroup(match, parts[4]+parts[5]) {
				dollarGroup = parts[4] + parts[5]
			}
			return "$" + token
		case !hasGroup(match, group):
			failure = errors.New(`it refers to a group that the pattern does not have; write \\ for a backslash, and \g<1> before a digit`)
		}
		refers = true
		return "${" + cmp.Or(strings.TrimLeft(group, "0"), "0") + "}"
	})
	if dollarGroup != "" && dollarGroup != "0" && !refers {
		failure = fmt.Errorf(`$%s could be meant as a group or as text; write \g<%[1]s> for the group, or \$ for a dollar sign`, dollarGroup)
	}
	return template, failure
}

func hasGroup(match *regexp.Regexp, name string) bool {
	number, err := strconv.Atoi(name)
	if err == nil {
		return number <= match.NumSubexp()
	}
	return match.SubexpIndex(name) >= 0
}

func checkReferences(field, replacement, match string, c *modules.Checked) {
	if _, err := templateOf(replacement, regexp.MustCompile(match)); err != nil {
		c.Refuse(field, "%s: %v", field, err)
	}
}

// exception gives the test of an `except` field, which may be empty.
func exception(pattern string) func(line string) bool {
	if pattern == "" {
		return func(string) bool { return false }
	}
	return regexp.MustCompile("(?m)" + pattern).MatchString
}
