package main

import (
	"net/http"
	"strings"
	"testing"
)

func TestStatusAndHistoryNameTheBundle(t *testing.T) {
	p := newPuller(t)
	_, digest, _ := strings.Cut(p.publish("good", ""), "@")
	p.write("state/schedules/site.json", `{"trueup_schedule": 1, "name": "site", "backend": "cron", "every": "5m", "argv": ["trueup", "apply", "--quiet"]}`)
	for _, want := range []string{digest, digest + " (stale: the last good one, since the registry was down)"} {
		p.run(0, "apply", p.ref, "--scheduled", "site")
		if status, _ := p.run(0, "schedule", "status"); !strings.HasSuffix(status, want) {
			t.Errorf("the status does not end in %q:\n%s", want, status)
		}
		p.answer(http.StatusBadGateway)
	}
	if history, _ := p.run(0, "history"); !strings.Contains(history, " at "+digest[:19]+": 1 changed") {
		t.Errorf("the history does not name the bundle:\n%s", history)
	}
}
