package planfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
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

// Join makes one plan of those of several machines. A --var that any of them withholds is withheld by all, unless another shows it.
func Join(request Request, targets Targets, hosts map[string]*Plan) *Plan {
	p := &Plan{Format: version, Request: request.portable(), Hosts: hosts, Targets: &targets}
	p.Targets.Inventories = relativeToHere(targets.Inventories)
	var withheld []string
	var shown strings.Builder
	for name := range hosts {
		withheld = append(withheld, hosts[name].Request.Withheld...)
		shown.Write(modules.JSON(hosts[name].Entries))
	}
	p.Request.Vars = nil
	for _, flag := range request.Vars {
		name, text, _ := strings.Cut(flag, "=")
		if slices.Contains(withheld, name) && !strings.Contains(shown.String(), asInJSON(text)) {
			p.Request.Withheld = append(p.Request.Withheld, name)
		} else {
			p.Request.Vars = append(p.Request.Vars, flag)
		}
	}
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
