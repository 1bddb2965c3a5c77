package apt

import (
	"cmp"
	"strings"
)

// Compare orders two versions as dpkg does: by epoch, upstream version and revision.
func (*Manager) Compare(a, b string) int {
	x, y := splitVersion(a), splitVersion(b)
	return cmp.Or(comparePart(x[0], y[0]), comparePart(x[1], y[1]), comparePart(x[2], y[2]))
}

func splitVersion(version string) (parts [3]string) {
	if epoch, rest, ok := strings.Cut(version, ":"); ok {
		parts[0], version = epoch, rest
	}
	if i := strings.LastIndexByte(version, '-'); i >= 0 {
		version, parts[2] = version[:i], version[i+1:]
	}
	parts[1] = version
	return parts
}

// comparePart takes runs of other characters and runs of digits in turn.
func comparePart(a, b string) int {
	for a != "" || b != "" {
		for weight(a) != 0 || weight(b) != 0 {
			if order := cmp.Compare(weight(a), weight(b)); order != 0 {
				return order
			}
			a, b = a[1:], b[1:]
		}
		var x, y string
		x, a = cutNumber(a)
		y, b = cutNumber(b)
		if order := cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y)); order != 0 {
			return order
		}
	}
	return 0
}

// weight ranks the first character: a tilde, then the end of a run, then letters, then the rest.
func weight(s string) int {
	switch {
	case s == "" || '0' <= s[0] && s[0] <= '9':
		return 0
	case s[0] == '~':
		return -1
	case 'a' <= s[0]|0x20 && s[0]|0x20 <= 'z':
		return int(s[0])
	}
	return int(s[0]) + 256
}

// cutNumber splits off the leading digits, less their leading zeros. They may be too many for an int.
func cutNumber(s string) (number, rest string) {
	rest = strings.TrimLeft(s, "0123456789")
	return strings.TrimLeft(s[:len(s)-len(rest)], "0"), rest
}
