package planfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// Targets is the part of a command line that names other machines.
type Targets struct {
	Hosts       []string `json:"hosts,omitempty"`
	Inventories []string `json:"inventories,omitempty"`
	Limit       *string  `json:"limit,omitzero"`
	Shard       string   `json:"shard,omitempty"`
	Sudo        bool     `json:"sudo,omitzero"`
	SSHConfig   string   `json:"ssh_config,omitempty"`
}

// Join makes one plan of those of several machines. A --var that any of them withholds is withheld by all.
func Join(request Request, targets Targets, hosts map[string]*Plan) *Plan {
	p := &Plan{Format: version, Request: request.portable(), Hosts: hosts, Targets: &targets}
	p.Targets.Inventories = relativeToHere(targets.Inventories)
	for _, name := range slices.Sorted(maps.Keys(hosts)) {
		for _, withheld := range hosts[name].Request.Withheld {
			p.Request.Withheld = lists.AppendNew(p.Request.Withheld, withheld)
		}
	}
	p.Request.Vars = slices.DeleteFunc(slices.Clone(request.Vars), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return slices.Contains(p.Request.Withheld, name)
	})
	return p
}

// CheckHosts refuses to hold other machines to a plan than those that it was made for.
func (p *Plan) CheckHosts(names []string) error {
	for _, name := range names {
		if p.Hosts[name] == nil {
			return fmt.Errorf("the saved plan no longer holds, so plan again: it was not made for the host %s", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Hosts)) {
		if len(names) != len(p.Hosts) && !slices.Contains(names, name) {
			return fmt.Errorf("the saved plan no longer holds, so plan again: it was also made for the host %s", name)
		}
	}
	return nil
}
