package firewall_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
)

func TestATranslationIsApartFromTheRuleForItsPackets(t *testing.T) {
	h := withNftables(t)
	h.Converge("{port: 80}")
	h.Applies("{port: 80, redirect_to: 8080}", "create: redirect_to + 8080")
	h.Applies("{port: 80, redirect_to: '192.0.2.7:80'}", "update: redirect_to 8080 -> 192.0.2.7:80")
	h.lose("dnat")
	h.Applies("{port: 80, redirect_to: '192.0.2.7:80'}", "update: live missing -> loaded")
	h.Applies("{masquerade: true, out_interface: eth0}", "create: masquerade + true")
	for _, spec := range h.Exports() {
		h.RequireEmpty(spec, "after export")
	}
	h.Applies("{port: 80, redirect_to: 8080, state: absent}", "delete: redirect_to - 192.0.2.7:80")
	h.Plans("{port: 80}", "none")
}

func TestTheSmallerDestinationWinsAmongForwardedPackets(t *testing.T) {
	h := withNftables(t)
	h.Converge("{direction: forward, to: 192.0.2.0/24, action: deny}")
	h.Converge("{direction: forward, to: 192.0.2.7}")
	if !strings.Contains(h.listing(), "ip daddr 192.0.2.7 accept\n\t\tip daddr 192.0.2.0/24 drop") {
		t.Fatalf("the table is\n%s", h.listing())
	}
}

func TestRedirectingSSHShutsItOut(t *testing.T) {
	h := withNftables(t)
	h.PlanFails("{port: 22, redirect_to: 192.0.2.7}", "shut out port 22")
	h.Converge("{port: 22, redirect_to: 192.0.2.7, from: 198.51.100.0/24}")
	h.Converge("{direction: forward, default: deny}")
	h.Converge("{port: 22, redirect_to: 192.0.2.7, shuts_out_ssh: true}")
}

func TestOnlyNftablesRoutes(t *testing.T) {
	for name, setUp := range map[string]func(*testing.T) *host{"ufw": withUFW, "firewalld": withFirewalld} {
		h := setUp(t)
		for _, fields := range []string{"direction: forward, port: 22", "direction: forward, default: deny", "masquerade: true, from: 192.0.2.0/24", "port: 22, redirect_to: 80"} {
			h.PlanFails("{"+fields+"}", name+" is active", "only with nftables")
			h.Plans("{"+fields+", state: absent}", "none")
		}
	}
}

func TestRoutingFieldsAreChecked(t *testing.T) {
	withNftables(t).Checks([]hosttest.CheckCase{
		{Spec: "{port: 80, redirect_to: '[2001:db8::7]:80'}"},
		{Spec: "{masquerade: true}", Field: "masquerade"},
		{Spec: "{masquerade: true, out_interface: eth0, action: deny}", Field: "action"},
		{Spec: "{masquerade: true, out_interface: 'a\" b'}", Field: "out_interface"},
		{Spec: "{port: 80, out_interface: eth0}", Field: "out_interface"},
		{Spec: "{from: 192.0.2.7, redirect_to: 80}", Field: "port"},
		{Spec: "{port: 80, redirect_to: 80-90}", Field: "redirect_to"},
		{Spec: "{port: 80, redirect_to: '127.0.0.1:80'}", Field: "redirect_to"},
		{Spec: "{port: 80, from: '2001:db8::/32', redirect_to: 192.0.2.7}", Field: "redirect_to"},
		{Spec: "{port: 80, direction: forward, action: limit}", Field: "action"},
	})
}
