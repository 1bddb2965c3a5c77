package service_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/service"
)

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	m := hosttest.New(t)
	m.Driver(service.Kind(m.System, nil)).Checks([]hosttest.CheckCase{
		{Spec: `{name: 'getty@tty1.service', status: running}`},
		{Spec: "{name: --now}", Field: "name"},
		{Spec: "{name: " + strings.Repeat("a", 247) + "}"},
		{Spec: "{name: " + strings.Repeat("a", 248) + "}", Field: "name"},
		{Spec: "{name: 'ssh*'}", Field: "name"},
		{Spec: "{name: a, validate: [echo, " + strings.Repeat("a", 128<<10) + "]}", Field: "validate"},
		{Spec: "{name: ../a}", Field: "name"},
		{Spec: "{name: a@, status: running}", Field: "status"},
		{Spec: "{name: a, masked: true, enabled: true}", Field: "masked"},
		{Spec: `{name: a, validate: ["nginx -t"]}`, Field: "validate"},
	})
}
