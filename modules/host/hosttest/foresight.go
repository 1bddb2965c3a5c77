package hosttest

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// Foresight is a modules.Foresight in words, with paths in place of their keys.
type Foresight struct {
	// Effects are such as "/etc/app/", "/etc/app/conf=TEXT", "-/etc/gone" and "user:app". A "?" follows a path whose access is in doubt.
	Effects []string
	// Doubts are the keys of the extent, and Patterns its patterns.
	Doubts, Patterns []string
	Complete         bool
	Notice           string
}

// Foresee plans a spec that has work, and looks ahead as a dry run does, by default into packages.
func (d *Driver) Foresee(spec string) Foresight {
	d.t.Helper()
	sight := d.Env.Sight
	d.Env.Sight = cmp.Or(sight, modules.SeesPackages)
	defer func() { d.Env.Sight = sight }()
	plan := d.Plan(spec)
	if !plan.Action.Works() {
		d.t.Fatalf("the plan of %s is %s; want work", spec, d.Describe(plan))
	}
	seen := d.kind.(modules.Foreseer).Foresee(d.t.Context(), d.Env, []modules.Resource{d.loaded}, []jsontext.Value{plan.Steps})[0]
	words := Foresight{Notice: seen.Notice}
	for _, effect := range seen.Effects {
		words.Effects = append(words.Effects, d.describeEffect(effect))
	}
	if seen.Affects == nil {
		return words
	}
	for _, key := range seen.Affects.Keys {
		words.Doubts = append(words.Doubts, d.nameOf(key))
	}
	slices.Sort(words.Doubts)
	words.Doubts = slices.Compact(words.Doubts)
	for _, pattern := range seen.Affects.Patterns {
		words.Patterns = append(words.Patterns, d.nameOf(pattern))
	}
	words.Complete = seen.Affects.Complete
	return words
}

func (d *Driver) nameOf(key string) string {
	path, isPath := modules.PathOf(key)
	if !isPath {
		return key
	}
	return strings.TrimPrefix(path, d.root)
}

func (d *Driver) describeEffect(effect modules.Effect) string {
	name := d.nameOf(effect.Key)
	if effect.Gone {
		return "-" + name
	}
	if !modules.IsPath(effect.Key) {
		return name
	}
	var node hostfs.Node
	testbed.Must(d.t, lossless.Unmarshal(effect.Value, &node))
	if node.Unsure {
		name += "?"
	}
	if node.Is(hostfs.Dir) {
		return name + "/"
	}
	return fmt.Sprintf("%s=%s", name, node.Content.Bytes)
}
