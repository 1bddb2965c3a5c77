package pip

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// requirement is a package by its canonical name. Its version may be empty, or a series such as 2.*.
type requirement struct{ name, version string }

var (
	namePattern      = tool.Pattern(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	separatorPattern = tool.Pattern(`[-_.]+`)
	seriesPattern    = tool.Pattern(`^(\d+\.)+\*$`)
	// versionPattern gives the epoch, the release, the rest of the public version, and the local one, as in PEP 440.
	versionPattern = tool.Pattern(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)((?:[-_.]?(?:a|b|c|rc|alpha|beta|pre|preview|post|rev|r|dev)[-_.]?\d*|-\d+)*)(?:\+([a-z0-9._-]+))?$`)
	phasePattern   = tool.Pattern(`([a-z]+)[-_.]?(\d*)|-(\d+)`)
)

func canonicalName(name string) string {
	return separatorPattern().ReplaceAllString(strings.ToLower(name), "-")
}

func (r requirement) String() string {
	if r.version == "" {
		return r.name
	}
	return r.name + "==" + r.version
}

// isMetBy reports whether pip would take an installed version for the required one.
func (r requirement) isMetBy(installed string) bool {
	if r.version == "" || r.version == installed {
		return true
	}
	series, isSeries := strings.CutSuffix(r.version, ".*")
	want := parseVersion(series)
	have := parseVersion(strings.TrimSuffix(installed, ".*"))
	if have.release == nil || have.epoch != want.epoch {
		return false
	}
	if isSeries {
		return slices.Equal(have.padded(len(want.release)), want.release)
	}
	length := max(len(have.release), len(want.release))
	sameLocal := want.local == "" || want.local == have.local
	return slices.Equal(have.padded(length), want.padded(length)) && have.phases == want.phases && sameLocal
}

// version has each part in one spelling.
type version struct {
	epoch   string
	release []string
	// phases is such as "rc1" or "post2dev0".
	phases, local string
}

// parseVersion gives zero for a text that is no version.
func parseVersion(text string) version {
	parts := versionPattern().FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return version{}
	}
	v := version{epoch: number(parts[1]), local: canonicalName(parts[4])}
	for digits := range strings.SplitSeq(parts[2], ".") {
		v.release = append(v.release, number(digits))
	}
	usual := map[string]string{"alpha": "a", "beta": "b", "c": "rc", "pre": "rc", "preview": "rc", "rev": "post", "r": "post", "": "post"}
	for _, phase := range phasePattern().FindAllStringSubmatch(parts[3], -1) {
		v.phases += cmp.Or(usual[phase[1]], phase[1]) + number(phase[2]+phase[3])
	}
	return v
}

func number(digits string) string { return cmp.Or(strings.TrimLeft(digits, "0"), "0") }

// padded gives the release in some number of parts.
func (v version) padded(length int) []string {
	return slices.Concat(v.release, slices.Repeat([]string{"0"}, length))[:length]
}
