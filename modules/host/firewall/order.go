package firewall

import (
	"slices"

	"github.com/trueup-dev/trueup/modules"
)

// A resource that closes must not have its turn ahead of the rules that keep something open, wherever those are
// written. It prefers one of these keys, and they provide it.
const (
	// anyRule is provided by all that waits for no other rule.
	anyRule = "firewall-order:the rules"
	// peerRule is provided by those of them that name the other side's address. They outrank a rule that only names a port.
	peerRule = "firewall-order:the rules for an address"
)

func addOrder(c *modules.Checked, e *entry) {
	switch {
	case e.State.Absent():
		c.Prefers = append(c.Prefers, anyRule)
	case e.namesPeer():
		c.Provides = []string{anyRule, peerRule}
	case e.verdict().admits() || e.translates():
		c.Provides = []string{anyRule}
	case e.Port != nil:
		c.Prefers = append(c.Prefers, peerRule)
	default:
		c.Prefers = append(c.Prefers, anyRule)
	}
}

// ordered is the kind, less the edges that the written order makes needless. An edge parts two resources into
// two transactions, and without one neighbours share theirs.
type ordered struct{ modules.Kind }

func (k ordered) Check(resources []modules.Resource) []modules.Checked {
	all := k.Kind.Check(resources)
	providedBelow := map[string]bool{}
	isNeedless := func(key string) bool { return (key == anyRule || key == peerRule) && !providedBelow[key] }
	for i := range slices.Backward(all) {
		all[i].Prefers = slices.DeleteFunc(all[i].Prefers, isNeedless)
		for _, key := range all[i].Provides {
			providedBelow[key] = true
		}
	}
	return all
}
