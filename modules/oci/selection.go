package oci

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

// selector is the `tags` field.
type selector struct {
	Match   textlist.List `json:"match,omitempty"`
	Exclude textlist.List `json:"exclude,omitempty"`
	Semver  string        `json:"semver,omitempty"`
	Latest  int           `json:"latest,omitzero"`
}

// selection is a selector ready for use.
type selection struct {
	match, exclude patterns
	versions       *semver.Constraints
	latest         int
}

type patterns []*regexp.Regexp

func compile(field string, texts textlist.List) (patterns, error) {
	all := make(patterns, len(texts))
	for i, text := range texts {
		var err error
		all[i], err = regexp.Compile(text)
		if err != nil {
			return nil, modules.Fail(field, "%q is not an RE2 pattern: %v", text, err)
		}
	}
	return all, nil
}

func (ps patterns) hit(tag string) bool {
	return slices.ContainsFunc(ps, func(p *regexp.Regexp) bool { return p.MatchString(tag) })
}

func (s selector) compile() (c selection, err error) {
	c.match, err = compile("tags.match", s.Match)
	if err != nil {
		return c, err
	}
	c.exclude, err = compile("tags.exclude", s.Exclude)
	if err != nil {
		return c, err
	}
	c.latest = s.Latest
	if s.Semver != "" {
		c.versions, err = semver.NewConstraint(s.Semver)
		if err != nil {
			return c, modules.Fail("tags.semver", "%q is not a range of versions such as \">=1.2 <2\"", s.Semver)
		}
	}
	return c, nil
}

// version reads a tag as a version, or gives nil. A bare number of five digits or more is a date, a build or a commit.
func version(tag string) *semver.Version {
	v, err := semver.NewVersion(tag)
	if err != nil {
		return nil
	}
	if !strings.Contains(tag, ".") && v.Major() >= 10000 {
		return nil
	}
	return v
}

// covers reports whether a tag is of the sort that the selection chooses among. Only such a tag may be purged.
func (s selection) covers(tag string) bool {
	matches := len(s.match) == 0 || s.match.hit(tag)
	if !matches || s.exclude.hit(tag) {
		return false
	}
	return s.versions == nil || version(tag) != nil
}

// admits reports whether a tag is selected, if it is new enough.
func (s selection) admits(tag string) bool {
	return !IsAttachment(tag) && s.covers(tag) && (s.versions == nil || s.versions.Check(version(tag)))
}

// choose gives the selected tags, sorted by name.
func (s selection) choose(tags []string) []string {
	chosen := slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return !s.admits(tag) })
	if s.latest == 0 {
		return chosen
	}
	versions := make(map[string]*semver.Version, len(chosen))
	for _, tag := range chosen {
		versions[tag] = version(tag)
	}
	// Beside a release, other tags count only if a range has asked for them.
	other := func(tag string) bool { return versions[tag] == nil || versions[tag].Prerelease() != "" }
	releases := slices.DeleteFunc(slices.Clone(chosen), other)
	if s.versions == nil && len(releases) > 0 {
		chosen = releases
	}
	// A tag with no digit, such as "latest", says nothing of its age, and comes last.
	rank := func(tag string) int {
		if versions[tag] != nil {
			return 2
		}
		if strings.ContainsAny(tag, digits) {
			return 1
		}
		return 0
	}
	slices.SortFunc(chosen, func(a, b string) int {
		order := cmp.Compare(rank(a), rank(b))
		x := versions[a]
		y := versions[b]
		if x != nil && y != nil {
			order = compareVersions(x, y)
		}
		return cmp.Or(order, naturally(a, b), cmp.Compare(a, b))
	})
	return slices.Sorted(slices.Values(chosen[max(0, len(chosen)-s.latest):]))
}

func compareVersions(a, b *semver.Version) int {
	return cmp.Or(
		cmp.Compare(a.Major(), b.Major()),
		cmp.Compare(a.Minor(), b.Minor()),
		cmp.Compare(a.Patch(), b.Patch()),
		comparePrerelease(a.Prerelease(), b.Prerelease()),
	)
}

// comparePrerelease puts a release after its candidates, and rc10 after rc9, which strict semver does not.
func comparePrerelease(a, b string) int {
	if a == "" || b == "" {
		return cmp.Compare(b, a)
	}
	return naturally(a, b)
}

const digits = "0123456789"

// naturally compares text with its runs of digits taken as numbers.
func naturally(a, b string) int {
	for a != "" && b != "" {
		x, restA := cutNumber(a)
		y, restB := cutNumber(b)
		var order int
		if x != "" && y != "" {
			order = compareNumbers(x, y)
			a = restA
			b = restB
		} else {
			order = cmp.Compare(a[0], b[0])
			a = a[1:]
			b = b[1:]
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Compare(a, b)
}

// cutNumber splits off the digits that text starts with.
func cutNumber(text string) (number, rest string) {
	rest = strings.TrimLeft(text, digits)
	return text[:len(text)-len(rest)], rest
}

// compareNumbers compares runs of digits of any length.
func compareNumbers(a, b string) int {
	a = strings.TrimLeft(a, "0")
	b = strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
