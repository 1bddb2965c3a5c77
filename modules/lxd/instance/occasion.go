package instance

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// occasion is the field with which an action happens without a trigger, as in `trueup ensure`.
type occasion struct {
	Always bool `json:"always,omitzero"`
}

// requireOccasion refuses an action that could never happen.
func (o occasion) requireOccasion(client project.Client, checked *modules.Checked, action string) {
	if !o.Always && !client.Resource.Waits("always") {
		checked.NeedsTrigger = action + " happens only when it is triggered: give it a `watch`, or for each run `always: true`"
	}
}

func (o occasion) isDue(client project.Client) bool {
	return o.Always || len(client.Resource.Triggers) > 0
}
