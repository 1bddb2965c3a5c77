package authorizedkey_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/authorizedkey"
	"github.com/trueup-dev/trueup/modules/host/hosttest"
)

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	m := hosttest.New(t)
	m.Driver(authorizedkey.Kind(m.System)).Checks([]hosttest.CheckCase{
		{Spec: `{user: a, key: "` + annsKey + `\n", options: [no-pty, 'from="a,b"', 'command=echo "x"']}`},
		{Spec: `{user: a, key: "` + annsKey + `\n` + annsKey + `"}`},
		{Spec: `{user: a, key: "` + annsKey + `\r` + annsKey + `"}`, Field: "key"},
		{Spec: `{user: a, key: "` + annsKey + `\nnot a key"}`, Field: "key"},
		{Spec: `{user: a, key: "# nobody\n\n", exclusive: true}`, Field: "key"},
		{Spec: `{user: a, key: "", exclusive: true}`, Field: "key"},
		{Spec: `{user: a, key: [], exclusive: true}`},
		{Spec: `{user: a, key: 'command="a"b"c" ` + annsKey + `'}`, Field: "key"},
		{Spec: "{user: a, key: " + annsKey + ", options: [from=a, from=b]}", Field: "options"},
		{Spec: "{user: a, key: ssh-rsa " + strings.Fields(annsKey)[1] + "}", Field: "key"},
		{Spec: "{user: a, key: " + annsKey + `, options: ["command=a\nb"]}`, Field: "options"},
		{Spec: "{user: a, key: " + annsKey + `, options: ['command=a\']}`, Field: "options"},
		{Spec: "{user: a, key: " + annsKey + `, options: ['from="a",command="b"']}`, Field: "options"},
		{Spec: "{user: a, key: " + annsKey + ", options: ['no-pty ssh-rsa']}", Field: "options"},
		{Spec: "{user: a, key: " + annsKey + ", options: [no-X11-forwarding, no-touch-required, cert-authority]}"},
		{Spec: "{user: a, key: " + annsKey + ", options: [no-port-forward]}", Field: "options"},
		{Spec: "{user: a, key: " + annsKey + ", options: [from]}", Field: "options"},
		{Spec: "{user: a, key: " + annsKey + ", options: [pty=no]}", Field: "options"},
		{Spec: "{user: a, key: from=192.0.2.7 " + annsKey + "}", Field: "key"},
		{Spec: "{user: a, key: " + annsKey[:60] + "}", Field: "key"},
	})
}
