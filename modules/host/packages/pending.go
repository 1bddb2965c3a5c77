package packages

import (
	"cmp"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// foreignSpace lists, as "NAME ARCH", the foreign packages that have an effect.
// Their own keys have a second colon, so Pending does not list them among the children of keySpace.
const foreignSpace = "foreign-package:"

// effectsOf tells later plans how some packages will be.
func effectsOf(after map[string]Package) []modules.Effect {
	var effects []modules.Effect
	for name, state := range after {
		effects = append(effects, modules.Effect{
			Key:   keySpace + name,
			Gone:  state.Version == "",
			Value: modules.JSON(state),
		})
		bare, arch, isForeign := strings.Cut(name, ":")
		if isForeign {
			effects = append(effects, modules.Effect{Key: foreignSpace + bare + " " + arch})
		}
	}
	slices.SortFunc(effects, func(a, b modules.Effect) int { return cmp.Compare(a.Key, b.Key) })
	return effects
}

// overlayPending changes an inventory as the effects of earlier plans say. It gives the targets that would do the same.
func overlayPending(inventory *Inventory, pending *modules.Pending) ([]Target, error) {
	var targets []Target
	for _, key := range pendingKeys(pending) {
		effect, ok := pending.Get(key)
		if !ok {
			continue
		}
		var after Package
		if !effect.Gone {
			if err := json.Unmarshal(effect.Value, &after); err != nil {
				return nil, err
			}
		}
		name := strings.TrimPrefix(key, keySpace)
		before := inventory.Packages[name]
		if !after.hasSameVersions(before) || before.ConfigOnly {
			targets = append(targets, Target{Name: name, Version: after.Version, Arch: after.Arch, Remove: effect.Gone})
		}
		inventory.Packages[name] = after
	}
	return targets, nil
}

func pendingKeys(pending *modules.Pending) []string {
	keys := pending.Children(keySpace)
	for _, key := range pending.Children(foreignSpace) {
		name := strings.Replace(strings.TrimPrefix(key, foreignSpace), " ", ":", 1)
		keys = append(keys, keySpace+name)
	}
	return tool.SortedSet(keys)
}
