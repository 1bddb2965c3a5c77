package pip

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// version is one of PEP 440. A part that it lacks has the number by which that sorts.
type version struct {
	epoch   int
	release []int
	// phase goes with the number pre, as in rc1.
	phase, pre int
	post, dev  int
	local      string
}

// The phases, in order.
const (
	onlyDev = iota
	alpha
	beta
	candidate
	final
)

const (
	noPost = -1
	noDev  = math.MaxInt
)

var versionPattern = tool.Pattern(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)` +
	`(?:[-_.]?(alpha|a|beta|b|rc|c|preview|pre)[-_.]?(\d*))?` +
	`(-\d+|[-_.]?(?:post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(?:\+([a-z0-9._-]+))?$`)

// parseVersion gives zero for a text that is no version.
func parseVersion(text string) version {
	parts := versionPattern().FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return version{}
	}
	phase, post, dev := parts[3], parts[5], parts[6]
	v := version{epoch: numberIn(parts[1]), phase: final, pre: numberIn(parts[4]), post: noPost, dev: noDev, local: canonicalName(parts[7])}
	for digits := range strings.SplitSeq(parts[2], ".") {
		v.release = append(v.release, numberIn(digits))
	}
	if post != "" {
		v.post = numberIn(post)
	}
	if dev != "" {
		v.dev = numberIn(dev)
	}
	switch {
	case strings.HasPrefix(phase, "a"):
		v.phase = alpha
	case strings.HasPrefix(phase, "b"):
		v.phase = beta
	case phase != "":
		v.phase = candidate
	case dev != "" && post == "":
		v.phase = onlyDev
	}
	return v
}

// numberIn gives the number with which a part ends. One that is left out is 0.
func numberIn(part string) int {
	number, _ := strconv.Atoi(strings.TrimLeft(part, "-_.postrevd"))
	return number
}

func (v version) isPrerelease() bool { return v.phase != final || v.dev != noDev }

// padded gives the release in some number of parts.
func (v version) padded(length int) []int {
	return slices.Concat(v.release, make([]int, length))[:length]
}

// startsLike reports whether two releases agree in their first parts.
func (v version) startsLike(other version, length int) bool {
	return v.epoch == other.epoch && slices.Equal(v.padded(length), other.padded(length))
}

func (v version) compareRelease(other version) int {
	length := max(len(v.release), len(other.release))
	return cmp.Or(cmp.Compare(v.epoch, other.epoch), slices.Compare(v.padded(length), other.padded(length)))
}

// compare leaves out the local parts.
func (v version) compare(other version) int {
	return cmp.Or(v.compareRelease(other), slices.Compare([]int{v.phase, v.pre, v.post, v.dev}, []int{other.phase, other.pre, other.post, other.dev}))
}
