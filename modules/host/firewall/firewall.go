// Package firewall holds the firewall kind, which manages a rule or a default policy of the host's packet filter.
//
// What has been applied, by any state, is kept in one file (ruleset.go). A backend turns the whole of that into its own
// files and live rules, so the result depends on no history, and whatever differs from it is drift.
package firewall

import (
	_ "embed"
	"slices"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the firewall kind.
func Kind(system *tool.System) modules.Kind {
	k := &kind{system: system}
	return ordered{modules.Define(modules.Definition[spec, step]{
		Info: modules.Info{
			Name:    "firewall",
			Schema:  schemas.Of("firewall"),
			Aliases: []string{"ufw", "firewalld", "iptables"},
			Prune:   modules.PruneDeletes,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})}
}

type kind struct {
	system *tool.System
	// applying lets one batch at a time read the ruleset and write it back.
	applying sync.Mutex
}

// keySpace starts the key of a rule or a policy.
const keySpace = "firewall:"

// step is empty: the resources of a batch make one change together, which only the whole batch tells.
type step struct{}

type (
	item  = modules.Item[spec, step]
	batch = modules.Batch[spec, step]
)

func check(it *item) modules.Checked {
	// All get the same prerequisites, so that their turns come together.
	c := modules.Checked{Absent: it.Spec.State.Absent(), Surveys: keySpace, Prefers: prerequisites()}
	e, err := it.Spec.parse()
	if err != nil {
		c.Problems = append(c.Problems, *modules.AsFailure(err))
		return c
	}
	if it.Secret {
		c.Refuse("comment", "everyone can read the firewall's files, so a secret cannot go into them")
	}
	c.Object = e.key
	for _, path := range slices.Concat([]string{rulesetFile, unitLink}, nftablesFiles(), policyFiles()) {
		c.Spares = append(c.Spares, fileplan.Key(path))
	}
	addOrder(&c, e)
	c.Provides = append(c.Provides, tool.FirewallChecked)
	return c
}

// prerequisites are the keys of what decides which backend is active, and where sshd listens.
func prerequisites() []string {
	keys := []string{
		"package:nftables", "package:ufw", "package:firewalld", "package:openssh-server",
		tool.UnitSpace + "ufw.service", tool.UnitSpace + firewalldUnit,
	}
	paths := []string{ufwConfig, ufwDefaults, sshdConfig, sshdConfig + ".d/", systemDir + "/ssh.socket", systemDir + "/ssh.socket.d/"}
	for _, path := range paths {
		keys = append(keys, fileplan.Key(path))
	}
	return keys
}
