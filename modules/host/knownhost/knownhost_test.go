package knownhost_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/host/hosttest"
	"github.com/trueup-dev/trueup/modules/host/knownhost"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

const (
	file = "/etc/ssh/ssh_known_hosts"

	newKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	oldKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	rsaKey = "ssh-rsa AAAAB3NzaC1yc2EAAAABIwAAAAEF"
	// hashedName is a hash of "git".
	hashedName = "|1|AAECAwQFBgcICQoLDA0ODxAREhM=|1iLCCYXWk3MZtv14nM8LtzoFqk4="
)

func setUp(t *testing.T) (*hosttest.Machine, *hosttest.Driver) {
	m := hosttest.New(t)
	m.Mkdir("/etc/ssh")
	return m, m.Driver(knownhost.Kind(m.System))
}

func TestKnownHostConforms(t *testing.T) {
	m, d := setUp(t)
	moduletest.Run(moduletest.Scenario{
		Driver:  d.Driver,
		Spec:    "{name: git, port: 2222, key: " + newKey + "}",
		Absent:  "{name: '[git]:2222', state: absent}",
		Observe: m.Tree,
		Verify:  func() error { return hosttest.Compare(m.Read(file), "[git]:2222 "+newKey+"\n") },
		Drifts: map[string]moduletest.Drift{
			"key": {Do: func() { m.Write(file, "[git]:2222 "+oldKey+"\n") }, Paths: []string{"[git]:2222 ssh-ed25519"}},
		},
		Break:  m.Unreadable(file),
		Export: []string{file},
	})
}

func TestOnlyTheServersOwnKeyChanges(t *testing.T) {
	m, d := setUp(t)
	keys := strings.NewReplacer("NEW", newKey, "OLD", oldKey, "RSA", rsaKey, "HASH", hashedName)
	const others = "# git OLD\n\n@cert-authority git OLD\n@revoked git OLD\ngit RSA\n* OLD\ngit,!git OLD\n[git]:2 OLD\ngit garbage\n"
	for _, c := range []struct{ before, fields, after string }{
		{others, "key: NEW", others + "git NEW\n"},
		{" a,GIT,b\tOLD  note\r\nc OLD", "key: NEW", " a,b\tOLD  note\r\nc OLD\r\ngit NEW\r\n"},
		{"a,git NEW\nHASH OLD\n", "key: NEW", "a,git NEW\n"},
		{"HASH NEW", "key: NEW", "HASH NEW"},
		{"git OLD\n", "key: [NEW, OLD]", "git OLD\ngit NEW\n"},
		{"git OLD\n", `key: "\ufeff# git:22 SSH-2.0\r\ngit NEW\r\n"`, "git NEW\n"},
		{"@cert-authority git OLD\n", "key: '@cert-authority NEW'", "@cert-authority git OLD\n@cert-authority git NEW\n"},
		{"HASH NEW\ngit,a RSA\n@revoked git OLD\n", "state: absent", "a RSA\n@revoked git OLD\n"},
		{"git NEW\ngit OLD\n@revoked git OLD\n", "key: OLD, state: absent", "git NEW\n@revoked git OLD\n"},
	} {
		m.Write(file, keys.Replace(c.before))
		d.Converge(keys.Replace("{name: git, " + c.fields + "}"))
		testbed.Equal(t, fmt.Sprintf("%q with %s", c.before, c.fields), m.Read(file), keys.Replace(c.after))
		for _, exported := range d.Exports() {
			if strings.HasPrefix(exported, "{") {
				d.RequireEmpty(exported, "after an export")
			}
		}
	}
	m.Write(file, hashedName+" "+oldKey+"\n")
	d.Converge("{name: git, key: " + newKey + "}")
	testbed.Equal(t, "the name is given away", strings.Contains(m.Read(file), "git "), false)
}

func TestAUsersFileIsMadeWithItsFolder(t *testing.T) {
	m, d := setUp(t)
	spec := "{name: git, user: app, key: " + newKey + "}"
	d.PlanFails(spec, `user "app" does not exist`)
	d.Plans("{name: git, user: app, state: absent}", "none")
	m.Mkdir("/root")
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file to root")
	}
	d.Converge(strings.Replace(spec, "app", "root", 1))
	testbed.Equal(t, "the modes", fmt.Sprint(m.Mode("/root/.ssh"), m.Mode("/root/.ssh/known_hosts")), "-rwx------ -rw-------")
}

func TestSpecsThatCouldBeMisreadAreRefused(t *testing.T) {
	_, d := setUp(t)
	d.Checks([]hosttest.CheckCase{
		{Spec: "{name: ['2001:db8::1', '*.example.com'], key: " + newKey + "}"},
		{Spec: "{name: git}", Field: "name"},
		{Spec: "{name: 'git:22', key: " + newKey + "}", Field: "name"},
		{Spec: `{name: "a\n* b", key: ` + newKey + "}", Field: "name"},
		{Spec: "{name: '[git]:2', port: 3, key: " + newKey + "}", Field: "port"},
		{Spec: "{name: '*', hash: true, key: " + newKey + "}", Field: "hash"},
		{Spec: "{name: git, key: other " + newKey + "}", Field: "key"},
		{Spec: "{name: git, key: " + newKey[:60] + "}", Field: "key"},
		{Spec: "{name: git, key: '# nothing', state: absent}", Field: "key"},
	})
}
