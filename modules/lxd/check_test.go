package lxd

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest"
)

func TestRefusedSpecs(t *testing.T) {
	long := strings.Repeat("a", 250)
	for line, want := range map[string]string{
		`storage_pool {name: pool-a` + long + `}`:                        "the server can store 255",
		`volume {pool: p, name: ` + long + `}`:                           "the server can store 247",
		`instance {name: webserver, project: ` + long + `}`:              "the server can store 4",
		`snapshot {instance: a, every: 1d, prefix: ` + long + `}`:        "the server can store 236",
		`file {instance: a, path: /new/longer` + long + `}`:              "the kernel allows 255",
		`file {instance: a, path: ` + strings.Repeat("/"+long, 17) + `}`: "the kernel allows 4095",
		`file {instance: a, path: "/a\0b"}`:                              "holds a NUL",
		`instance {name: web_1, image: a}`:                               "cannot name an instance",
		`instance {name: a, ephemeral: true, status: stopped}`:           "cannot be stopped",
		`instance {name: a, rebuild: true}`:                              "needs an `image`",
		`instance {name: a, source: {server: "https://a.test"}}`:         "an `alias` or a `fingerprint`",
		`instance {name: a, config: {user.trueup.source: x}}`:            "cannot be declared",
		`instance {name: a, config: [{key: a}, {key: a}]}`:               "listed twice",
		`instance {name: a, architecture: z80}`:                          "no known architecture",
		`network {name: far-too-long-for-a-bridge}`:                      "cannot name a bridge",
		`profile {name: a/b}`:                                            "cannot name a profile",
		`profile {name: default, state: absent}`:                         "cannot be removed",
		`project {name: a_b}`:                                            "cannot name a project",
		`image {public: true}`:                                           "say which image",
		`image {aliases: [a], auto_update: true, source: {file: f}}`:     "follows an alias",
		`trust {name: a}`:                                                "`certificate`",
		`file {instance: a, path: /a, source: "https://a.test/"}`:        "needs `sha256`",
		`snapshot {instance: a, name: "1.0+a"}`:                          "cannot name a snapshot",
		`network {name: "a:b", type: macvlan}`:                           "cannot name a network",
		`snapshot {instance: a, name: "a b"}`:                            "cannot name a snapshot",
	} {
		kind, spec, _ := strings.Cut(line, " ")
		problems := (&moduletest.Driver{T: t, Family: Family(), Kind: "lxd." + kind}).Check(spec).Problems
		if len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s has the problems %v; want %q", line, problems, want)
		}
	}
}

func TestAMissingServerIsNeverAbsence(t *testing.T) {
	for kind, spec := range map[string]string{
		"instance": `{name: a, state: absent}`, "image": `{aliases: [a], state: absent}`, "volume": `{name: a, pool: p, state: absent}`,
		"file": `{instance: a, path: /a, state: absent}`, "fetch": `{instance: a, source: /a, path: a}`, "trust": `{name: a, state: absent}`,
	} {
		d := moduletest.Driver{T: t, Family: Family(), Kind: "lxd." + kind, Preamble: "connections: {c: {default: true, lxd: {socket: missing.socket}}}"}
		plan := d.Plan(spec)
		if plan.Error == nil || plan.Error.Missing == "" || !strings.Contains(plan.Error.Message, "cannot reach LXD at "+d.Dir) {
			t.Errorf("%s: the plan is %s, error %+v; want a missing prerequisite", kind, plan.Action, plan.Error)
		}
	}
}
