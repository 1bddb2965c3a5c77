package terraform

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestSavedPlanIsDescribedWithoutItsSecrets(t *testing.T) {
	saved := &savedPlan{hasWork: true}
	testbed.Must(t, json.Unmarshal([]byte(`{"resource_changes": [
		{"address": "a.same", "change": {"actions": ["no-op"]}},
		{"address": "ephemeral.a.b", "change": {"actions": ["open"]}},
		{"address": "a.left", "action_reason": "delete_because_no_resource_config", "change": {"actions": ["forget"], "before": {"key": "SECRET"}}},
		{"address": "a.found", "change": {"actions": ["no-op"], "importing": {"id": "SECRET"}}},
		{"address": "a.new", "previous_address": "a.old", "change": {"actions": ["no-op"]}},
		{"address": "a.gone", "deposed": "01", "change": {"actions": ["delete"], "before": {"key": "SECRET"}}},
		{"address": "a.b", "action_reason": "replace_because_cannot_update", "change": {"actions": ["create", "delete"],
			"before": {"id": "1", "same": "SECRET", "was": "SECRET", "becomes": "SECRET", "map": {"SECRET": 1}, "list": [1, {"k": "SECRET"}], "shape": {"k": "SECRET"}},
			"after": {"same": "SECRET", "was": "SECRET2", "becomes": "SECRET2", "map": {"SECRET": 2}, "list": [2], "shape": "text"},
			"after_unknown": {"id": true},
			"before_sensitive": {"same": true, "was": true, "map": true, "list": [false, {"k": true}], "shape": {"k": true}},
			"after_sensitive": {"same": true, "becomes": true, "map": true}}}],
		"action_invocations": [{"address": "action.a.reboot", "config_values": {"key": "SECRET"}, "lifecycle_action_trigger": {"triggering_resource_address": "a.b"}}],
		"output_changes": {
			"later": {"actions": ["update"], "before": "x", "after_unknown": true},
			"key": {"actions": ["create"], "after": "SECRET"},
			"big": {"actions": ["no-op"], "before": 12345678901234567890, "after": 12345678901234567890}},
		"planned_values": {"outputs": {"key": {"sensitive": true}}}}`), saved))
	plan, _ := saved.describe(false)
	got := fmt.Sprintln(plan.Action, saved.destroyed(), plan.SecretOutputs, string(modules.JSON(plan.Outputs)))
	for _, c := range plan.Changes {
		got += fmt.Sprintf("%s: %s > %s\n", c.Path, *cmp.Or(c.From, new("-")), *cmp.Or(c.To, new("-")))
	}
	const want = `replace [delete a.gone (deposed 01) replace a.b] [key] {"big":12345678901234567890,"key":"SECRET"}
a.left: forget (because no resource config) > -
a.found: - > import
a.new: - > move from a.old
a.gone (deposed 01): delete > -
a.b: present > replace (because cannot update)
a.b.becomes: (sensitive) > (sensitive)
a.b.id: (sensitive) > (computed)
a.b.list[0]: 1 > 2
a.b.list[1].k: (sensitive) > -
a.b.map: (sensitive) > (sensitive)
a.b.shape: (sensitive) > (sensitive)
a.b.was: (sensitive) > (sensitive)
action.a.reboot for a.b: - > invoke
output.key: - > (sensitive)
output.later: x > (computed)
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestKeysAreHidden(t *testing.T) {
	const want = "module.m[(sensitive)].a.b[(sensitive)].list[0]"
	if got := withoutKeys(`module.m["x"].a.b["SE\"]CRET"].list[0]`); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
