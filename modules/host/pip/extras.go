package pip

import (
	"context"
	"strings"
)

// hasExtra reports whether all that an extra of an installed package asks for is there. pip keeps no record of extras.
// seen holds those that are being looked at, since two may ask for each other.
func (d *draft) hasExtra(ctx context.Context, name, extra string, seen map[string]bool) (bool, error) {
	found, isThere := d.find(name)
	if !isThere || found.Path == "" {
		return false, nil
	}
	key := name + "[" + extra + "]"
	if seen[key] {
		return true, nil
	}
	seen[key] = true
	lines, err := d.dependencies(ctx, found.Path)
	if err != nil {
		return false, err
	}
	for _, line := range lines {
		// What a plan cannot judge, such as a URL, is left to pip.
		r, parseErr := parseRequirement(line)
		applies, markerErr := d.live.markers.withExtra(extra).holds(r.marker)
		if parseErr != nil || markerErr != nil || !applies || !strings.Contains(r.marker, "extra") {
			continue
		}
		isMet, err := d.isWhollyMet(ctx, r, seen)
		if !isMet {
			return false, err
		}
	}
	return true, nil
}

func (d *draft) isWhollyMet(ctx context.Context, r requirement, seen map[string]bool) (bool, error) {
	found, isThere := d.find(r.name)
	if !isThere || !r.isMetBy(found.Version) {
		return false, nil
	}
	for _, extra := range r.extras {
		has, err := d.hasExtra(ctx, r.name, extra, seen)
		if !has {
			return false, err
		}
	}
	return true, nil
}

// dependencies lists what an installed package asks for, each with its marker.
func (d *draft) dependencies(ctx context.Context, metadata string) ([]string, error) {
	if strings.HasSuffix(metadata, ".egg-info") {
		text, err := d.Text(ctx, metadata+"/requires.txt")
		return eggDependencies(text), err
	}
	text, err := d.Text(ctx, metadata+"/METADATA")
	var all []string
	for line := range strings.Lines(text) {
		if strings.TrimRight(line, "\r\n") == "" {
			break
		}
		dependency, ok := strings.CutPrefix(line, "Requires-Dist:")
		if ok {
			all = append(all, strings.TrimSpace(dependency))
		}
	}
	return all, err
}

// eggDependencies reads the older format, in which a heading such as [extra:marker] holds for the lines below it.
func eggDependencies(text string) []string {
	var all []string
	var marker string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "[") {
			all = append(all, line+marker)
			continue
		}
		extra, condition, hasCondition := strings.Cut(line[1:len(strings.TrimSuffix(line, "]"))], ":")
		marker = `; extra == "` + extra + `"`
		if hasCondition {
			marker += " and (" + condition + ")"
		}
	}
	return all
}
