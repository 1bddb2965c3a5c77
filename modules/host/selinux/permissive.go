package selinux

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// Permissive is the selinux_permissive kind.
func Permissive(system *tool.System) modules.Kind {
	return modules.Define(modules.Definition[domainSpec, semanageLine]{
		Info:  modules.Info{Name: "selinux_permissive", Schema: schemas.Of("selinux_permissive"), Prune: modules.PruneDeletes},
		Check: func(it *domainItem) modules.Checked { return checkLocal(domainKey(it.Spec.Domain), it.Spec.State) },
		Plan: func(ctx context.Context, b modules.Batch[domainSpec, semanageLine]) []modules.Plan {
			return planLocal(ctx, system, b, planDomain)
		},
		Apply: applyBySemanage[domainSpec](system),
		Export: func(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
			return exportLocal(ctx, system.View(env), request, exportDomains)
		},
	})
}

type domainSpec struct {
	Domain string        `json:"domain"`
	State  modules.State `json:"state,omitempty"`
}

type domainItem = modules.Item[domainSpec, semanageLine]

func domainKey(domain string) string { return "selinux_permissive:" + domain }

// permissiveDomains lists those for which semanage has installed a module, which it does at the priority 400.
func (h *host) permissiveDomains() ([]string, error) {
	entries, err := os.ReadDir(h.system.Path(h.storeDir() + "/modules/400"))
	var domains []string
	for _, entry := range entries {
		if domain, ok := strings.CutPrefix(entry.Name(), "permissive_"); ok {
			domains = append(domains, domain)
		}
	}
	return domains, tool.IgnoreNotExist(err)
}

func planDomain(o *tool.Outline, h *host, it *domainItem) error {
	s := &it.Spec
	domains, err := h.permissiveDomains()
	isPermissive := slices.Contains(domains, s.Domain)
	switch {
	case err != nil || isPermissive != s.State.Absent():
		return err
	case isPermissive:
		o.Plan.Action = modules.Delete
		o.Show("mode", permissive, "")
		it.Step = semanageLine("permissive -d " + s.Domain)
	default:
		o.Plan.Action = modules.Create
		o.Show("mode", "", permissive)
		it.Step = semanageLine("permissive -a " + s.Domain)
	}
	return requireSemanage(o.View)
}

func exportDomains(h *host) (map[string]modules.Exported, error) {
	domains, err := h.permissiveDomains()
	all := map[string]modules.Exported{}
	for _, domain := range domains {
		all[domain] = modules.Exported{ID: domain, Object: domainKey(domain), Spec: modules.JSON(domainSpec{Domain: domain})}
	}
	return all, err
}
