package firewall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// export describes the rules that trueup has made, and then its policies. A name is a port, or "default".
func (k *kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	set, err := readRuleset(ctx, k.system.View(env))
	if err != nil {
		return nil, err
	}
	var rules, policies []modules.Exported
	found := map[string]bool{}
	for _, key := range lists.SortedKeys(set.entries) {
		e := set.entries[key]
		names := e.Port
		if e.Default != "" {
			names = []string{"default"}
		}
		isNamed := slices.ContainsFunc(names, func(name string) bool { return slices.Contains(request.Names, name) })
		if len(request.Names) > 0 && !isNamed {
			continue
		}
		for _, name := range names {
			found[name] = true
		}
		exported := modules.Exported{ID: strings.TrimPrefix(key, keySpace), Object: key, Spec: modules.JSON(e.spec)}
		if e.Default == "" {
			rules = append(rules, exported)
		} else {
			policies = append(policies, exported)
		}
	}
	for _, name := range request.Names {
		if !found[name] {
			return nil, fmt.Errorf("trueup has made no rule for %q; name a port, or `default`", name)
		}
	}
	return append(rules, policies...), nil
}
