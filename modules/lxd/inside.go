package lxd

import (
	"context"

	"github.com/trueup-dev/trueup/modules"
)

// inside is the fields of a kind that works on an instance.
type inside struct {
	where
	Instance string `json:"instance"`
}

// check orders a resource after its instance, and puts it in that scope. It is in the host's too, where a command may do anything to LXD.
func (i inside) check(at site, c *modules.Checked, barrier bool) {
	checkInstanceName(c, "instance", i.Instance)
	scope := at.key(instances, i.Instance)
	if c.Needs, c.Scopes = append(c.Needs, scope), []string{modules.Host, scope}; barrier {
		c.Barrier = scope
	}
}

// locate gives the instance. For a removal it may be nil, since nothing is in an instance that does not exist.
func (i inside) locate(ctx context.Context, at site, absent bool) (*object, error) {
	if !absent {
		return at.existing(ctx, "instance", instances, i.Instance)
	}
	if gone, err := at.projectGone(ctx); gone || err != nil {
		return nil, err
	}
	return at.find(ctx, instances, i.Instance)
}

// awaited is the plan of what cannot be read until a pending instance is in place.
func (o *object) awaited() modules.Plan {
	verb := "started"
	if o.New {
		verb = "created"
	} else if o.Elsewhere {
		verb = "renamed or moved"
	}
	return modules.Plan{Action: modules.Deferred, Reason: "the instance " + o.Name + " is still to be " + verb}
}
