package command

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/shellscan"
)

// Surroundings say how the words of a command become keys, where it runs.
type Surroundings struct {
	// Dir is the folder that it runs in, if that is known.
	Dir string
	// Key gives the key of an absolute path.
	Key func(path string) string
	// Spaces are the key spaces, such as "user:", in which a word may be a name.
	Spaces []string
}

// keysOf gives the keys of some paths. That of a pattern is its folder's.
func (s Surroundings) keysOf(paths ...string) []string {
	var keys []string
	for _, path := range paths {
		if path != "" {
			keys = append(keys, s.Key(strings.TrimSuffix(path, "/")))
		}
	}
	return keys
}

// AddReach says what a command may change, and what its guards look at.
// Unless it declares `affects`, it is taken to change all that it names.
func (s *Spec) AddReach(r *modules.Resource, around Surroundings, reach *modules.Reach) {
	reach.Reads = around.keysOf(s.Creates)
	for _, guard := range s.guards() {
		script := guard.script.scan(s.Env)
		reach.Probes = append(reach.Probes, around.keysOf(script.Paths(around.Dir)...)...)
	}
	if r.Waits("creates") || r.Waits("affects") || slices.Contains(s.Affects, "/") {
		return
	}
	if s.Affects != nil {
		reach.Affects = &modules.Extent{Keys: append(around.keysOf(s.Affects...), reach.Reads...), Complete: true}
		for _, key := range around.keysOf(s.Affects...) {
			// All below a match is affected, so "**" says no more than "*".
			fixed, _, isDeep := strings.Cut(key, "**")
			if isDeep {
				key = fixed + "*"
			}
			if strings.ContainsAny(key, "*?[") {
				reach.Affects.Patterns = append(reach.Affects.Patterns, key)
			}
		}
		return
	}
	reach.Affects = around.namedBy(s.Run.scan(s.Env))
	reach.Affects.Keys = append(reach.Affects.Keys, reach.Reads...)
}

// namedBy is all that a script names: its paths, the public half of each in case it is a key, and what has one of its words for a name.
func (s Surroundings) namedBy(script shellscan.Script) *modules.Extent {
	extent := &modules.Extent{Keys: s.keysOf(script.Paths(s.Dir)...)}
	extent.Folders = append(slices.Clip(s.Spaces), s.Key("/home")+"/")
	for _, key := range extent.Keys {
		extent.Keys = append(extent.Keys, key+".pub")
	}
	for _, word := range script.Words {
		for _, name := range strings.Fields(word) {
			if !strings.Contains(name, "/") {
				extent.Names = append(extent.Names, name)
			}
		}
	}
	return extent
}

// scan finds what a script names. Text that the shell would refuse names its words.
func (s Script) scan(variables map[string]string) shellscan.Script {
	isShell := len(s) >= 3 && strings.HasSuffix(s[0], "sh") && strings.HasPrefix(s[1], "-") && strings.HasSuffix(s[1], "c")
	if !isShell {
		return shellscan.OfCall(s)
	}
	script, err := shellscan.Parse(s[2], variables)
	if err != nil {
		return shellscan.OfCall(s)
	}
	script.Words = append(script.Words, s[3:]...)
	return script
}
