package pip

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// markerValues are those of the variables that a marker, such as `python_version < "3.12"`, may ask for.
type markerValues map[string]string

// valuesFor describes CPython on this machine. Its version is 3.11, or where that is known 3.11.2.
func valuesFor(version string) markerValues {
	values := markerValues{
		"os_name": "posix", "sys_platform": "linux", "platform_system": "Linux", "extra": "",
		"implementation_name": "cpython", "platform_python_implementation": "CPython",
	}
	machines := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "ppc64le": "ppc64le", "s390x": "s390x", "riscv64": "riscv64"}
	if machine, ok := machines[runtime.GOARCH]; ok {
		values["platform_machine"] = machine
	}
	parts := strings.Split(version, ".")
	if len(parts) >= 2 {
		values["python_version"] = parts[0] + "." + parts[1]
		values["python_full_version"] = version
	}
	return values
}

func (v markerValues) withExtra(extra string) markerValues {
	values := maps.Clone(v)
	values["extra"] = extra
	return values
}

var (
	markerToken  = tool.Pattern(`"[^"]*"|'[^']*'|[=<>!~]+|not\s+in\b|[\w.]+|\S`)
	errBadMarker = errors.New("its marker cannot be read")
)

// holds evaluates a marker. An empty one holds.
func (v markerValues) holds(marker string) (bool, error) {
	if marker == "" {
		return true, nil
	}
	r := &markerReader{values: v, tokens: markerToken().FindAllString(marker, -1)}
	holds := r.either()
	if len(r.tokens) > 0 {
		r.fail(errBadMarker)
	}
	return holds, r.err
}

// markerReader evaluates a marker as it reads it, and keeps the first error.
type markerReader struct {
	values markerValues
	tokens []string
	err    error
}

func (r *markerReader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *markerReader) next() string {
	if len(r.tokens) == 0 {
		r.fail(errBadMarker)
		return ""
	}
	token := r.tokens[0]
	r.tokens = r.tokens[1:]
	return token
}

func (r *markerReader) takes(token string) bool {
	if len(r.tokens) == 0 || r.tokens[0] != token {
		return false
	}
	r.next()
	return true
}

func (r *markerReader) either() bool {
	holds := r.both()
	for r.takes("or") {
		holds = r.both() || holds
	}
	return holds
}

func (r *markerReader) both() bool {
	holds := r.comparison()
	for r.takes("and") {
		holds = r.comparison() && holds
	}
	return holds
}

func (r *markerReader) comparison() bool {
	if r.takes("(") {
		holds := r.either()
		if !r.takes(")") {
			r.fail(errBadMarker)
		}
		return holds
	}
	leftToken := r.next()
	operator := strings.Join(strings.Fields(r.next()), " ")
	rightToken := r.next()
	left := r.value(leftToken)
	right := r.value(rightToken)
	if leftToken == "extra" || rightToken == "extra" {
		left = canonicalName(left)
		right = canonicalName(right)
	}
	// With only 3.11 known, a comparison with 3.11.4 could go either way.
	isFiner := strings.HasPrefix(right, left+".") && right != left+".0" && right != left+".*"
	if leftToken == "python_full_version" && isFiner && left == r.values["python_version"] {
		r.fail(errors.New("its marker asks for the exact version of Python, which only a virtual environment that exists tells"))
	}
	return r.compare(left, operator, right)
}

func (r *markerReader) compare(left, operator, right string) bool {
	versions := clause{operator, right}
	switch {
	case operator == "in" || operator == "not in":
		return strings.Contains(right, left) == (operator == "in")
	case clausePattern().MatchString(operator+right) && versions.isValid() && parseVersion(left).release != nil:
		return versions.isMetBy(parseVersion(left))
	case operator != "==" && operator != "!=":
		r.fail(errBadMarker)
	}
	return (left == right) == (operator == "==")
}

func (r *markerReader) value(token string) string {
	if len(token) >= 2 && strings.ContainsAny(token[:1], `"'`) {
		return token[1 : len(token)-1]
	}
	value, isKnown := r.values[token]
	if !isKnown {
		r.fail(fmt.Errorf("its marker asks for %s, which a plan does not know", token))
	}
	return value
}
