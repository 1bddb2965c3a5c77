package sysctl

import (
	"context"
	"fmt"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes the named parameters, or else those that the files in /etc set, with their live values.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	boot, err := readBootSettings(ctx, k.system.View(env))
	if err != nil {
		return nil, err
	}
	names := request.Names
	if len(names) == 0 {
		names = k.setByAdmin(boot)
	}
	var all []modules.Exported
	for _, name := range names {
		if !namePattern().MatchString(name) {
			return nil, fmt.Errorf("%q is not the name of a kernel parameter", name)
		}
		live, err := k.kernel.read(name)
		if err != nil {
			return nil, err
		}
		s := spec{Name: canonical(name), Value: &live}
		atBoot, isSet := boot.outcome(s.Name)
		if !isSet || !k.kernel.satisfies(s.Name, atBoot.value, live) {
			s.Persistent = new(false)
		}
		all = append(all, modules.Exported{ID: s.Name, Object: keySpace + s.Name, Spec: modules.JSON(s)})
	}
	return all, nil
}

// setByAdmin names the readable parameters on which a file in /etc has the last word.
func (k kind) setByAdmin(boot settings) []string {
	var names []string
	for _, s := range boot {
		last, _ := boot.outcome(s.name)
		if last.dir == adminDir && k.kernel.has(s.name) && !k.kernel.isWriteOnly(s.name) {
			names = append(names, s.name)
		}
	}
	return tool.SortedSet(names)
}
