package kernelmodule

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes the named modules, or else those that a file in /etc loads or keeps from loading.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	r := k.newReader(ctx, k.system.View(env))
	boot, err := r.boot()
	if err != nil {
		return nil, err
	}
	names := request.Names
	if len(names) == 0 {
		names = chosenByAdmin(boot)
	}
	return tool.ExportEach(request, names, func(name string) (modules.Exported, error) {
		for _, s := range describe(name, boot[canonical(name)]) {
			it := &item{Resource: &modules.Resource{}, Spec: s}
			if check(it).Problems == nil && tool.IsSettled(r.plan(ctx, it)) {
				return modules.Exported{ID: name, Object: keySpace + canonical(name), Spec: modules.JSON(s)}, nil
			}
		}
		return modules.Exported{Note: "the module " + name + " is not plainly loaded, blacklisted or disabled"}, nil
	})
}

func chosenByAdmin(boot map[string]directives) []string {
	var names []string
	for name, all := range boot {
		isInEtc := slices.ContainsFunc(all, func(d directive) bool { return strings.HasPrefix(d.file, "/etc/") })
		if isInEtc && all.status() != "" {
			names = append(names, name)
		}
	}
	return tool.SortedSet(names)
}

// describe gives specs that may fit a module, the best first.
func describe(name string, atBoot directives) []spec {
	s := spec{Name: name, State: modules.State(atBoot.status())}
	if !s.isBarred() {
		s.State = ""
		s.Parameters = map[string]string{}
		for parameter, setting := range atBoot.parameters() {
			s.Parameters[parameter] = setting.value
		}
	}
	filesOnly := s
	filesOnly.Live = new(false)
	return []spec{s, filesOnly, {Name: name, Persistent: new(false)}}
}
