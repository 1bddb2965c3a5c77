package timezone_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/timezone"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Write("/usr/share/zoneinfo/UTC", "TZif utc")
	m.Write("/usr/share/zoneinfo/Asia/Tokyo", "TZif tokyo")
	m.Write("/usr/share/zoneinfo/leapseconds", "# text")
	m.Link("/etc/localtime", "/usr/share/zoneinfo/UTC")
	return m, m.Driver(timezone.Kind(m.System))
}

func TestTimezoneConforms(t *testing.T) {
	m, d := setUp(t)
	m.Write("/etc/timezone", "UTC\n")
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: Asia/Tokyo}",
		Observe: m.Tree,
		Verify: func() error {
			return hosttest.Compare(m.Read("/etc/timezone")+m.Read("/etc/localtime"), "Asia/Tokyo\nTZif tokyo")
		},
		Drifts: map[string]moduletest.Drift{"name": {Do: func() { m.Write("/etc/timezone", "UTC") }, Paths: []string{"/etc/timezone"}}},
		Break:  m.Unreadable("/etc/timezone"),
		Export: []string{},
	})
}

func TestACopyBecomesALinkAndNoNameFileIsMade(t *testing.T) {
	m, d := setUp(t)
	m.Remove("/etc/localtime")
	m.Write("/etc/localtime", "TZif utc")
	d.Applies("{name: Asia/Tokyo}", "update: name a file -> Asia/Tokyo")
	testbed.Equal(t, "there is an /etc/timezone", m.Exists("/etc/timezone"), false)
}

func TestWhatIsNoZoneIsRefused(t *testing.T) {
	_, d := setUp(t)
	d.Checks([]hosttest.CheckCase{{Spec: "{name: Etc/GMT+5}"}, {Spec: "{name: ../../etc/passwd}", Field: "name"}, {Spec: "{name: localtime}", Field: "name"}})
	d.PlanFails("{name: Asia}", "is a region")
	d.PlanFails("{name: leapseconds}", "is not a time zone")
	testbed.Equal(t, "what is missing", d.PlanFails("{name: US/Eastern}", "tzdata-legacy").Missing, "path:/usr/share/zoneinfo/US/Eastern")
}
