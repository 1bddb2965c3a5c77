package aptrepository_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/host/aptrepository"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
)

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	const source = "name: a, uris: 'http://h/d', components: main"
	m := hosttest.New(t)
	m.Driver(aptrepository.Kind(m.System, apt.New(m.System))).Checks([]hosttest.CheckCase{
		{Spec: "{" + source + ", suites: stable}"},
		{Spec: "{" + source + `, suites: "stable\nTrusted:yes"}`, Field: "suites"},
		{Spec: "{" + source + ", suites: ./}", Field: "suites"},
		{Spec: "{" + source + ", suites: s, key: /etc/key.gpg}", Field: "key"},
		{Spec: "{" + source + ", suites: s, key_source: 'https://h/key'}", Field: "key_source"},
		{Spec: "{" + source + ", suites: s, types: src}", Field: "types"},
		{Spec: "{name: a, uris: 'ppa:a/b', suites: s, components: main}", Field: "uris"},
	})
}
