// Package rpmversion orders the versions of RPM packages, which are spelled [EPOCH:]VERSION[-RELEASE].
package rpmversion

import (
	"cmp"
	"strings"
)

// Version is one in its parts. A part that is left out is empty.
type Version struct {
	Epoch, Version, Release string
}

// Parse splits a version.
func Parse(text string) Version {
	var v Version
	epoch, rest, hasEpoch := strings.Cut(text, ":")
	if hasEpoch {
		v.Epoch = epoch
		text = rest
	}
	v.Version, v.Release, _ = strings.CutLast(text, "-")
	return v
}

// String spells it with the parts that it has.
func (v Version) String() string {
	text := v.Version
	if v.Epoch != "" {
		text = v.Epoch + ":" + text
	}
	if v.Release != "" {
		text += "-" + v.Release
	}
	return text
}

// Compare orders two versions as rpm does. A missing epoch is 0, and a missing release comes before any other.
func Compare(a, b string) int {
	x := Parse(a)
	y := Parse(b)
	return cmp.Or(
		comparePart(cmp.Or(x.Epoch, "0"), cmp.Or(y.Epoch, "0")),
		comparePart(x.Version, y.Version),
		cmp.Compare(min(len(x.Release), 1), min(len(y.Release), 1)),
		comparePart(x.Release, y.Release),
	)
}

// class is the sort of a segment. Segments of different classes compare as their classes do.
type class int

const (
	tilde class = iota
	end
	caret
	letters
	digits
	separator
)

func classOf(r rune) class {
	switch {
	case r == '~':
		return tilde
	case r == '^':
		return caret
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z':
		return letters
	case '0' <= r && r <= '9':
		return digits
	}
	return separator
}

// segment is a run of letters or of digits, a tilde, a caret, or the end. A number is without its leading zeros.
type segment struct {
	class class
	text  string
}

func cutSegment(text string) (first segment, rest string) {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return classOf(r) == separator })
	if text == "" {
		return segment{class: end}, ""
	}
	first.class = classOf(rune(text[0]))
	if first.class == tilde || first.class == caret {
		return first, text[1:]
	}
	rest = strings.TrimLeftFunc(text, func(r rune) bool { return classOf(r) == first.class })
	first.text = strings.TrimLeft(text[:len(text)-len(rest)], "0")
	return first, rest
}

func comparePart(a, b string) int {
	for {
		var x, y segment
		x, a = cutSegment(a)
		y, b = cutSegment(b)
		order := cmp.Compare(x.class, y.class)
		if order == 0 && x.class == digits {
			// A number may be too long for an int.
			order = cmp.Compare(len(x.text), len(y.text))
		}
		order = cmp.Or(order, cmp.Compare(x.text, y.text))
		if order != 0 || x.class == end {
			return order
		}
	}
}
