package roletest

import (
	"testing"

	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestDepartures(t *testing.T) {
	type entries = []report.Resource
	to := func(value string) []report.Change { return []report.Change{{Path: "mode", To: &value}} }
	const nothingButRan = "a: the plan said that it would do nothing, but the apply had it run"
	const createButNothing = "a: the plan said that it would create, but the apply had it do nothing"
	for name, c := range map[string]struct {
		said, did entries
		want      string
	}{
		"the same":       {entries{{Action: "create", Changes: to("0644")}}, entries{{Action: "create", Changes: to("0644")}}, ""},
		"more":           {entries{{Action: "none"}}, entries{{Action: "run"}}, nothingButRan},
		"less":           {entries{{Action: "create"}}, entries{{Action: "none"}}, createButNothing},
		"not planned":    {nil, entries{{Action: "run"}}, nothingButRan},
		"not applied":    {entries{{Action: "create"}}, nil, createButNothing},
		"idle in one":    {nil, entries{{Action: "none"}}, ""},
		"rechecked":      {entries{{Action: "none", Recheck: true}}, entries{{Action: "run"}}, nothingButRan},
		"provisional":    {entries{{Action: "none", Provisional: true}}, entries{{Action: "run"}}, ""},
		"deferred":       {entries{{Action: "deferred"}}, entries{{Action: "run"}}, ""},
		"known later":    {entries{{Action: "update", Changes: to(modules.KnownAfterApply)}}, entries{{Action: "none"}}, ""},
		"other changes":  {entries{{Action: "update", Changes: to("0644")}}, entries{{Action: "update", Changes: to("0600")}}, "a: the apply made other changes than the plan said"},
		"other removals": {entries{{Action: "update"}}, entries{{Action: "update", Removes: []string{"path:/x"}}}, "a: the apply removed other objects than the plan said"},
	} {
		for _, list := range []entries{c.said, c.did} {
			for i := range list {
				list[i].ID = "a"
			}
		}
		found := departures(&report.Document{Resources: c.said}, &report.Document{Resources: c.did})
		testbed.Equal(t, name, found.Error(), c.want)
	}
}

func TestLeftoversPutCausesFirst(t *testing.T) {
	found := leftovers(&report.Document{Resources: []report.Resource{
		{ID: "waits", Status: report.Pending, Action: "deferred"},
		{ID: "reacts", Status: report.Pending, Action: "run", TriggeredBy: []string{"cause"}},
		{ID: "idle", Status: report.Unchanged, Action: "none", Provisional: true},
		{ID: "cause", Status: report.Pending, Action: "update", Source: "site.yaml:3"},
	}})
	testbed.Equal(t, "the findings", found.Error(), `site.yaml:3: cause: it is not idempotent: a second apply would have it update
waits: a second plan still defers it
reacts: a second apply would trigger it again`)
}
