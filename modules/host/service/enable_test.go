package service_test

import (
	"os"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestALinkForThisBootIsNeitherEnabledNorDisabled(t *testing.T) {
	h := setUp(t)
	h.Run("systemctl enable --runtime web.service")
	h.Applies("{name: web, enabled: true}", "update: enabled false -> true")
	h.Applies("{name: web, enabled: false}", "update: enabled true -> false")
	testbed.Equal(t, "the link is left", h.Exists("/run/systemd/system/multi-user.target.wants/web.service"), false)
}

func TestAStaticUnitSatisfiesEitherValue(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"static.service", daemon)
	testbed.Equal(t, "the reason", h.Plans("{name: static, enabled: true}", "none").Reason, "it has nothing to enable")
	h.Plans("{name: static, enabled: false}", "none")
}

func TestAUnitWithOnlyAlsoStandsForThoseItNames(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"suite.service", daemon+"[Install]\nAlso=web.service\n")
	h.Applies("{name: suite, enabled: true}", "update: enabled false -> true")
	testbed.Equal(t, "the state of web", h.Run("systemctl is-enabled web.service"), "enabled")
	h.Applies("{name: suite, enabled: false}", "update: enabled true -> false")
}

func TestOnlyAnInstanceOfATemplateCanBeEnabled(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"worker@.service", daemon+install)
	h.PlanFails("{name: worker@, enabled: true}", "enable an instance, as in worker@main.service")
	h.Applies("{name: worker@main, enabled: true}", "update: enabled false -> true")
}

func TestDisablingKeepsTheLinkToAFileElsewhere(t *testing.T) {
	h := setUp(t)
	h.Write("/opt/app.service", daemon+install)
	h.Link("/etc/systemd/system/app.service", "/opt/app.service")
	h.Run("systemctl enable app.service")
	h.Applies("{name: app, enabled: false}", "update: enabled true -> false")
	testbed.Equal(t, "the link is left", h.Exists("/etc/systemd/system/app.service"), true)
}

func TestADisableThatCannotWorkIsRefused(t *testing.T) {
	h := setUp(t)
	h.Link("/run/systemd/generator/multi-user.target.wants/web.service", vendorDir+"web.service")
	h.PlanFails("{name: web, enabled: false}", "a generator enables web.service at every boot")

	h.Write(vendorDir+"ssh.service", daemon+install+"Alias=sshd.service\n")
	h.Run("systemctl enable ssh.service")
	h.PlanFails("{name: sshd, enabled: false, status: running}", "is an alias that goes when the unit is disabled")
}

func TestAnInitScriptIsEnabledThroughItsRunlevels(t *testing.T) {
	h := setUp(t)
	h.Write("/lib/systemd/system-generators/systemd-sysv-generator", "")
	testbed.Write(t, h.Path("/etc/init.d/old"), "#!/bin/sh\n", 0o755)
	h.PlanFails("{name: old, enabled: true}", "its header has no `# Default-Start:`")

	testbed.Write(t, h.Path("/etc/init.d/old"), "#!/bin/sh\n# Default-Start: 2 3 4 5\n", 0o755)
	h.Applies("{name: old, enabled: true}", "update: enabled false -> true")
	h.Applies("{name: old, enabled: false}", "update: enabled true -> false")
}

func TestAMaskMustBeLiftedInWords(t *testing.T) {
	h := setUp(t)
	h.started("web.service")
	h.Applies("{name: web, masked: true, status: stopped}", "update: status running -> stopped; masked false -> true")
	h.PlanFails(running, "web.service is masked; `masked: false` lifts that")
	h.Applies("{name: web, masked: false, enabled: true, status: running, settle: 0s}",
		"update: masked true -> false; status stopped -> running")
	testbed.Equal(t, "the state", h.Run("systemctl is-enabled web.service"), "enabled")
}

func TestAMaskThatSystemctlCannotChangeIsRefused(t *testing.T) {
	h := setUp(t)
	h.Write("/etc/systemd/system/local.service", daemon)
	h.PlanFails("{name: local, masked: true}", "a mask would take the place of")

	h.Link(vendorDir+"vendor.service", os.DevNull)
	h.PlanFails("{name: vendor, masked: false}", "is masked by /lib/systemd/system/vendor.service")
}
