package packages_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
)

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	m := hosttest.New(t)
	m.Driver(packages.Kind(m.System, apt.New(m.System))).Checks([]hosttest.CheckCase{
		{Spec: "{name: [g++, libstdc++6, 'libc6:i386', python3.11]}"},
		{Spec: "{name: -oAPT}", Field: "name"},
		{Spec: "{name: " + strings.Repeat("a", 256) + "}", Field: "name"},
		{Spec: "{name: bash-}", Field: "name"},
		{Spec: "{name: 'a=1'}", Field: "name"},
		{Spec: "{name: 'lib*'}", Field: "name"},
		{Spec: "{name: ./x.deb}", Field: "name"},
		{Spec: "{name: ab, state: latest, version: 1}", Field: "version"},
		{Spec: "{name: ab, purge: true}", Field: "purge"},
	})
}
