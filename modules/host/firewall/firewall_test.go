package firewall_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/firewall"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestFirewallConforms(t *testing.T) {
	eachBackend(t, func(_ *testing.T, h *host) {
		const spec = "{port: [8000-8100, 80], from: 192.0.2.0/24, action: reject, comment: Web}"
		moduletest.Run(moduletest.Scenario{
			Driver:  h.Driver.Driver,
			Spec:    spec,
			Absent:  "{port: '80,8000:8100', protocol: tcp, from: 192.0.2.9/24, state: absent}",
			Observe: func() string { return h.Tree() + strings.Join(slices.Sorted(slices.Values(h.live)), "\n") },
			Verify: func() error {
				if !strings.Contains(h.listing(), "8100") {
					return errors.New("it is not loaded")
				}
				return nil
			},
			Drifts: map[string]moduletest.Drift{
				"action":  {Do: func() { h.lose("8100") }, Paths: []string{"live"}},
				"comment": {Do: func() { h.Converge(strings.Replace(spec, "Web", "Other", 1)) }},
			},
			Break:  h.Failing(h.program),
			Export: []string{"80"},
		})
	})
}

func TestTheResultDependsOnNoOrder(t *testing.T) {
	specs := []string{
		"{from: 192.0.2.7, action: deny}",
		"{from: 192.0.2.0/24, port: 22}",
		"{port: 80, interface: eth0}",
		"{port: 80, to: 192.0.2.1}",
		"{port: 80, action: deny}",
		"{port: 80-90, action: reject}",
		"{port: 85-95}",
		"{protocol: gre}",
		"{interface: eth1, action: deny}",
	}
	want := []string{
		"ip saddr 192.0.2.7 drop",
		"ip saddr 192.0.2.0/24 tcp dport 22 accept",
		`iifname "eth0" tcp dport 80 accept`,
		"ip daddr 192.0.2.1 tcp dport 80 accept",
		"tcp dport 80 drop",
		"tcp dport 80-90 goto refuse",
		"tcp dport 85-95 accept",
		"meta l4proto 47 accept",
		`iifname "eth1" drop`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3 {
		h := withNftables(t)
		for _, i := range random.Perm(len(specs)) {
			h.Converge(specs[i])
		}
		if !strings.Contains(h.listing(), strings.Join(want, "\n\t\t")) {
			t.Fatalf("the table is\n%s", h.listing())
		}
	}
}

func TestABatchIsOneTransaction(t *testing.T) {
	h := withNftables(t)
	batch := h.PlanBatch("{default: deny}", "{port: 22}", "{port: 80}")
	h.Calls()
	testbed.Same(t, "the results", batch.Apply(), "ok", "ok", "ok")
	testbed.Same(t, "the calls that load", h.Calls()[1:], "nft -f -")
	h.PlanBatch("{default: deny}", "{port: 22}", "{port: 80}")
	testbed.Equal(t, "the calls of a plan", len(h.Calls()), 1)

	before := h.Tree()
	batch = h.PlanBatch("{port: 443}", "{port: 80, state: absent}")
	h.Install("nft", func(command proc.Command, stdout io.Writer) error {
		if command.Stdin != nil {
			return &hosttest.Exit{Code: 1, Stderr: "refused"}
		}
		return h.list(stdout)
	})
	testbed.Same(t, "the results", batch.Apply(), "nft: refused", "nft: refused")
	testbed.Equal(t, "the files", h.Tree(), before)
}

func TestWhatClosesWaitsForTheRulesBelowIt(t *testing.T) {
	waits := func(specs ...string) bool {
		var resources []modules.Resource
		for _, spec := range specs {
			resources = append(resources, modules.Resource{Spec: []byte(spec)})
		}
		all := firewall.Kind(nil).Check(resources)
		return slices.ContainsFunc(all[1].Provides, func(key string) bool { return slices.Contains(all[0].Prefers, key) }) ||
			slices.ContainsFunc(all[0].Provides, func(key string) bool { return slices.Contains(all[1].Prefers, key) })
	}
	const policy, ssh = `{"default":"deny"}`, `{"port":"22"}`
	testbed.Equal(t, "a policy above", waits(policy, ssh), true)
	testbed.Equal(t, "a policy below", waits(ssh, policy), false)
	testbed.Equal(t, "a removal", waits(`{"port":"2222","state":"absent"}`, ssh), true)
	testbed.Equal(t, "a rule that loses", waits(`{"port":"22","action":"deny"}`, `{"port":"22","from":"192.0.2.7"}`), true)
	testbed.Equal(t, "a rule that wins", waits(`{"port":"23","action":"deny"}`, `{"port":"20-30"}`), false)
}

func TestAPlanSeesPendingWork(t *testing.T) {
	h := withNftables(t)
	h.Converge("{port: 80}")
	h.Remove("/etc/systemd/system/sysinit.target.wants")
	h.live = nil
	h.Plans("{port: 80}", "update: live missing -> loaded; at boot other rules -> the declared rules")
	h.After(h.Plan("{port: 22}").Effects...)
	h.Plans("{port: 80}", "none")
	h.Plans("{default: deny}", "create: default + deny")
}

func TestNftablesMustBeThereOrPending(t *testing.T) {
	h := newHost(t, "nft")
	h.PlanFails("{port: 22}", "nft does not exist", "declare the package nftables")
	h.Plans("{port: 22, state: absent}", "none")
	testbed.Same(t, "the export", h.Exports())
	h.After(modules.Effect{Key: "path:" + h.Path("/usr/sbin/nft")})
	h.Plans("{port: 22}", "create: action + allow")
}

func TestUFWKeepsTheRulesOfOthers(t *testing.T) {
	h := withUFW(t)
	h.Applies("{port: 80}", "create: action + allow")
	h.Applies("{port: 80, state: absent}", "delete: action - allow")
	testbed.Equal(t, "the file", h.Read(ufwRules), ufwFile)
	testbed.Equal(t, "it says that another rule wins", h.Plan("{port: 22, from: 192.0.2.7, action: deny}").Notice != "", true)
	h.Write(ufwRules, strings.Replace(ufwFile, "\n### END", "\n### tuple ### allow tcp 80,90:99 0.0.0.0/0 any 0.0.0.0/0 in\n\n### END", 1))
	h.Applies("{port: [90-99, 80], state: absent}", "delete: rule - in tcp 80,90-99")
	testbed.Equal(t, "the file", h.Read(ufwRules), ufwFile)
	h.PlanFails("{port: 80, from: '2001:db8::1'}", "IPV6=yes")
	h.Plans("{port: 22, protocol: any, action: deny, state: absent}", "none")
	h.PlanFails("{port: 22, protocol: any, state: absent}", "shut out port 22")
	h.Applies("{port: 22, protocol: any, action: limit}", "update: action + limit")
	testbed.Equal(t, "the old rule is left", strings.Contains(h.Read(ufwRules), "allow any"), false)
	h.Applies("{default: allow}", "create: default + allow")
	testbed.Equal(t, "the policy", h.live[0], "-P INPUT ACCEPT")
}

func TestUFWSavesNoRulesThatTheKernelRefuses(t *testing.T) {
	for _, spec := range []string{"{port: 80}", "{default: allow}"} {
		h := withUFW(t)
		h.Install("iptables-restore", func(command proc.Command, _ io.Writer) error {
			if slices.Contains(command.Argv, "--test") {
				return nil
			}
			return &hosttest.Exit{Code: 1, Stderr: "Message too long"}
		})
		moduletest.Fails(t, h.Apply(spec, h.Plan(spec)).Error, "too long")
		testbed.Equal(t, "the file", h.Read(ufwRules), ufwFile)
	}
}

func TestFirewalldOpensBeforeItCloses(t *testing.T) {
	h := withFirewalld(t)
	h.PlanBatch("{port: 22}", "{port: 80, action: deny}", "{default: deny}").Apply()
	batch := h.PlanBatch("{port: 22, state: absent}", "{port: 443, action: deny}", "{port: 80, state: absent}", "{port: 22, from: 192.0.2.7}")
	batch.Apply()
	var steps []string
	for _, step := range regexp.MustCompile(`--(add|remove).* port="(\d+)"`).FindAllStringSubmatch(strings.Join(h.Calls(), "\n"), -1) {
		steps = append(steps, step[1]+" "+step[2])
	}
	testbed.Same(t, "the steps", steps, "add 22", "remove 80", "add 443", "remove 22")

	plans := h.PlanBatch("{port: 8000, action: limit}", "{port: 8001}").Plans
	moduletest.Fails(t, plans[0].Error, "firewalld")
	moduletest.Fails(t, plans[1].Error, "change together")
}

func TestRulesMoveToTheBackendThatBecomesActive(t *testing.T) {
	h := withNftables(t)
	h.PlanBatch("{port: 80}", "{port: 81, interface: eth0}").Apply()
	h.MarkRunning("firewalld.service")
	h.Install("firewall-cmd", func(proc.Command, io.Writer) error { return nil })
	h.Write("/etc/firewalld/zones/public.xml", `<zone><port port="22" protocol="tcp"/></zone>`)
	h.PlanFails("{port: 80}", `the earlier rule "in tcp 81 via eth0"`, "cannot match an interface")
	testbed.Same(t, "the results", h.PlanBatch("{port: 80}", "{port: 81, interface: eth0, state: absent}").Apply(), "ok", "ok")
	testbed.Equal(t, "the table", h.listing()+h.Read("/etc/trueup-firewall/table.nft"), "")
	testbed.Equal(t, "the policy has the rule", strings.Contains(h.Read("/etc/firewalld/policies/trueup-in.xml"), `port="80"`), true)
}

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	newHost(t, "nft").Checks([]hosttest.CheckCase{
		{Spec: "{port: any, from: any, protocol: udp}"},
		{Spec: "{action: deny}", Field: "action"},
		{Spec: "{default: deny, port: 22}", Field: "default"},
		{Spec: "{protocol: icmp}", Field: "protocol"},
		{Spec: "{protocol: tpc, port: 22}", Field: "protocol"},
		{Spec: "{port: 0}", Field: "port"},
		{Spec: "{port: 65536}", Field: "port"},
		{Spec: "{port: 90-80}", Field: "port"},
		{Spec: "{port: 22/tcp}", Field: "port"},
		{Spec: "{port: 22, protocol: gre}", Field: "port"},
		{Spec: "{port: 22, from: ''}", Field: "from"},
		{Spec: "{port: 22, from: example.com}", Field: "from"},
		{Spec: "{from: 192.0.2.7, to: '2001:db8::1'}", Field: "to"},
		{Spec: `{interface: 'a" accept'}`, Field: "interface"},
		{Spec: `{port: 22, comment: "a\nb"}`, Field: "comment"},
		{Spec: "{port: 22, direction: out, action: limit}", Field: "action"},
	})
}
