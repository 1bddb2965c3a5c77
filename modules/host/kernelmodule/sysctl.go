package kernelmodule

import (
	"strings"

	"github.com/trueup-dev/trueup/modules"
)

// BeforeSysctl gives the sysctl kind, with each parameter ordered after the module that brings it, if that is declared.
func BeforeSysctl(sysctl modules.Kind) modules.Kind { return afterModules{sysctl} }

type afterModules struct{ modules.Kind }

func (k afterModules) Check(resources []modules.Resource) []modules.Checked {
	all := k.Kind.Check(resources)
	for i := range all {
		for _, name := range providersOf(strings.TrimPrefix(all[i].Object, "sysctl:")) {
			all[i].Prefers = append(all[i].Prefers, keySpace+name)
		}
	}
	return all
}

// providersOf names the modules that may bring a kernel parameter. Most have the name of its first or second part.
func providersOf(parameter string) []string {
	parts := strings.Split(canonical(parameter), ".")
	switch {
	case strings.HasPrefix(parameter, "net.bridge."):
		return []string{"br_netfilter"}
	case strings.Contains(parameter, ".nf_conntrack_"):
		return []string{"nf_conntrack"}
	case strings.HasPrefix(parameter, "net.ipv4.vs."):
		return []string{"ip_vs"}
	case strings.HasPrefix(parameter, "net.mpls."):
		return []string{"mpls_router"}
	case strings.HasPrefix(parameter, "fs.nfs."):
		return []string{"nfs", "lockd"}
	}
	return parts[:min(2, len(parts))]
}
