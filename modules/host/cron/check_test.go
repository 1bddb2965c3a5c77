package cron_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/cron"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
)

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	const job = "name: a, schedule: '@daily'"
	m := hosttest.New(t)
	m.Driver(cron.Kind(m.System)).Checks([]hosttest.CheckCase{
		{Spec: "{name: a, schedule: '*/60 */24 * * *', command: a}"},
		{Spec: "{name: a, schedule: '*/90 * * * *', command: a}", Field: "schedule"},
		{Spec: "{name: a_b-c, schedule: '*/5 1,3-5 * JAN 7', command: a}"},
		{Spec: "{name: backup.daily, schedule: '@daily', command: a}", Field: "name"},
		{Spec: "{name: a, schedule: '* * * * * root', command: a}", Field: "schedule"},
		{Spec: "{name: a, schedule: '60 * * * *', command: a}", Field: "schedule"},
		{Spec: "{name: a, schedule: '*/0 * * * *', command: a}", Field: "schedule"},
		{Spec: "{name: a, schedule: '* 5-1 * * *', command: a}", Field: "schedule"},
		{Spec: "{" + job + `, command: "a\n* * * * * root b"}`, Field: "command"},
		{Spec: "{" + job + `, command: [a, "b\nc"]}`, Field: "command"},
		{Spec: "{" + job + ", command: " + strings.Repeat("a", 1000) + "}", Field: "command"},
		{Spec: "{" + job + ", command: a, user: 'root b;'}", Field: "user"},
		{Spec: "{" + job + `, command: a, env: {A: "1\n* * * * * root b"}}`, Field: "env"},
		{Spec: "{" + job + ", command: a, env: {'@daily root b': c}}", Field: "env"},
		{Spec: "{" + job + ", command: a, env: {A: 'b '}}", Field: "env"},
	})
}
