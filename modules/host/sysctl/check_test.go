package sysctl_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/sysctl"
)

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	m := hosttest.New(t)
	m.Driver(sysctl.Kind(m.System)).Checks([]hosttest.CheckCase{
		{Spec: "{name: net/ipv4/conf/eth0.100/forwarding, value: 1}"},
		{Spec: "{name: net/../../etc/passwd, value: 1}", Field: "name"},
		{Spec: `{name: a.b, value: "1\nc.d = 2"}`, Field: "value"},
	})
}
