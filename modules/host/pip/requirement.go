package pip

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// requirement is a package by its canonical name, and the clauses that its version must all meet.
type requirement struct {
	name    string
	extras  []string
	clauses []clause
	// marker, if there is one, says where it applies.
	marker string
}

// clause is such as ">=" and "2.1". After "==" or "!=" the version may be a series, such as 2.*.
type clause struct{ operator, version string }

const operatorCharacters = "=<>!~"

var (
	requirementPattern = tool.Pattern(`^\s*([A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?)\s*(?:\[([\w.,\s-]*)\])?\s*\(?([=<>!~][^;@()]*)?\)?\s*(?:;(.*))?$`)
	clausePattern      = tool.Pattern(`^\s*(===?|!=|~=|<=|>=|<|>)\s*(\S+)\s*$`)
	separatorPattern   = tool.Pattern(`[-_.]+`)
	seriesPattern      = tool.Pattern(`^(\d+\.)+\*$`)
	// ignoredPattern matches what in a line of a requirements file says nothing of the version.
	ignoredPattern = tool.Pattern(`(^|\s)#.*|\s--hash[= ]\S+`)
)

func canonicalName(name string) string {
	return separatorPattern().ReplaceAllString(strings.ToLower(name), "-")
}

func parseRequirement(text string) (requirement, error) {
	parts := requirementPattern().FindStringSubmatch(text)
	if parts == nil {
		return requirement{}, fmt.Errorf("%q is not a name with versions, such as flask>=3; options, files and URLs take a `command`", text)
	}
	r := requirement{name: canonicalName(parts[1]), marker: strings.TrimSpace(parts[4])}
	r.extras = strings.Fields(canonicalName(strings.ReplaceAll(parts[2], ",", " ")))
	if parts[3] == "" {
		return r, nil
	}
	for spelled := range strings.SplitSeq(parts[3], ",") {
		found := clausePattern().FindStringSubmatch(spelled)
		if found == nil || !(clause{found[1], found[2]}).isValid() {
			return r, fmt.Errorf("%q does not give versions, as ==2.31.0, ==2.* and >=2,<3 do", parts[3])
		}
		r.clauses = append(r.clauses, clause{found[1], found[2]})
	}
	return r, nil
}

// parseRequirements reads a requirements file. No error quotes it, since a URL there may hold a password.
func parseRequirements(text string) ([]requirement, error) {
	var all []requirement
	var line string
	for i, part := range strings.Split(strings.TrimPrefix(text, "\uFEFF")+"\n", "\n") {
		part, continues := strings.CutSuffix(ignoredPattern().ReplaceAllString(strings.TrimRight(part, "\r"), ""), `\`)
		line += part
		if continues || strings.TrimSpace(line) == "" {
			continue
		}
		r, err := parseRequirement(line)
		if err != nil {
			return nil, fmt.Errorf("line %d is not a name with versions; options, files and URLs take a `command`", i+1)
		}
		line = ""
		all = append(all, r)
	}
	return all, nil
}

func (r requirement) isSamePackage(other requirement) bool { return r.name == other.name }

// String leaves out the marker, which a plan has judged by then.
func (r requirement) String() string {
	if len(r.extras) == 0 {
		return r.name + r.versions()
	}
	return r.name + "[" + strings.Join(r.extras, ",") + "]" + r.versions()
}

func (r requirement) versions() string {
	spelled := make([]string, len(r.clauses))
	for i, c := range r.clauses {
		spelled[i] = c.operator + c.version
	}
	return strings.Join(spelled, ",")
}

// shownVersion is how a plan words the versions.
func (r requirement) shownVersion() string { return strings.TrimLeft(r.versions(), "=") }

// isMetBy reports whether pip would be content with an installed version, or with one that is pending for the same clauses.
func (r requirement) isMetBy(installed string) bool {
	have := parseVersion(installed)
	fails := func(c clause) bool { return have.release == nil || !c.isMetBy(have) }
	return installed == r.shownVersion() || !slices.ContainsFunc(r.clauses, fails)
}

func (c clause) isValid() bool {
	v := parseVersion(c.version)
	switch c.operator {
	case "===":
		return v.release != nil
	case "==", "!=":
		return v.release != nil || seriesPattern().MatchString(c.version)
	case "~=":
		return len(v.release) > 1 && v.local == ""
	}
	return v.release != nil && v.local == ""
}

func (c clause) isMetBy(have version) bool {
	text, isSeries := strings.CutSuffix(c.version, ".*")
	want := parseVersion(text)
	order := have.compare(want)
	sameRelease := have.compareRelease(want) == 0
	switch c.operator {
	case "===":
		return order == 0 && want.local == have.local
	case "~=":
		return order >= 0 && have.startsLike(want, len(want.release)-1)
	case "<=":
		return order <= 0
	case ">=":
		return order >= 0
	case "<":
		// 2.0rc1 is not below 2.0, nor 2.0.post1 above it.
		leadsUpToIt := sameRelease && have.isPrerelease() && !want.isPrerelease()
		return order < 0 && !leadsUpToIt
	case ">":
		amendsIt := sameRelease && have.post != noPost && want.post == noPost
		return order > 0 && !amendsIt
	}
	matches := order == 0 && (want.local == "" || want.local == have.local)
	if isSeries {
		matches = have.startsLike(want, len(want.release))
	}
	return matches == (c.operator == "==")
}
