package apt

import (
	"cmp"
	"strings"
)

// version is a Debian version, which is spelled [EPOCH:]UPSTREAM[-REVISION].
type version struct {
	epoch    string
	upstream string
	revision string
}

// Compare orders two versions as dpkg does: by epoch, upstream version and revision.
func (*Manager) Compare(a, b string) int {
	x := parseVersion(a)
	y := parseVersion(b)
	return cmp.Or(
		comparePart(x.epoch, y.epoch),
		comparePart(x.upstream, y.upstream),
		comparePart(x.revision, y.revision),
	)
}

// Abridge changes nothing, since dpkg takes a part that is left out for 0.
func (*Manager) Abridge(version, _ string) string { return version }

func parseVersion(text string) version {
	var v version
	epoch, rest, hasEpoch := strings.Cut(text, ":")
	if hasEpoch {
		v.epoch = epoch
		text = rest
	}
	v.upstream, v.revision, _ = strings.CutLast(text, "-")
	return v
}

// comparePart compares runs of other characters and runs of digits in turn.
func comparePart(a, b string) int {
	for a != "" || b != "" {
		for weight(a) != 0 || weight(b) != 0 {
			order := cmp.Compare(weight(a), weight(b))
			if order != 0 {
				return order
			}
			a = a[1:]
			b = b[1:]
		}
		var x, y string
		x, a = cutNumber(a)
		y, b = cutNumber(b)
		order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		if order != 0 {
			return order
		}
	}
	return 0
}

// weight ranks the first character of a text: a tilde, then the end of a run, then letters, then the rest.
func weight(text string) int {
	if text == "" {
		return 0
	}
	c := text[0]
	switch {
	case '0' <= c && c <= '9':
		return 0
	case c == '~':
		return -1
	case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
		return int(c)
	}
	return int(c) + 256
}

// cutNumber splits off the leading digits, less their leading zeros. They may be too many for an int.
func cutNumber(text string) (number, rest string) {
	rest = strings.TrimLeft(text, "0123456789")
	digits := text[:len(text)-len(rest)]
	return strings.TrimLeft(digits, "0"), rest
}
