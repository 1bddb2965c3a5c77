//go:build real

package lxd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestRealExportPlansAgainstTheServerThatItRead(t *testing.T) {
	u, edge := newUser(t, testbed.StartLXD(t)), testbed.StartLXD(t).Init()
	address := edge.Listen()
	edge.LXC("config", "trust", "add", clientCert(t, u.dir, "client"))
	t.Setenv("PASSPHRASE", "hunter2")
	t.Setenv("EDGE_PASSWORD", "hunter2")
	for _, c := range []struct{ password, more, flags, want string }{
		{`"${{ secrets.phrase }}"`, "", "--connection=edge", "env: PASSPHRASE"},
		{`"x${{ secrets.phrase }}"`, "", "--connection=edge", "env: EDGE_PASSWORD"},
		{"hunter2", "default: true", "--sensitive=false", "default: true"},
	} {
		testbed.Write(t, u.dir+"/from.yaml", fmt.Sprintf(`
secrets: {phrase: {env: PASSPHRASE}}
connections:
  edge: {lxd: {address: %q, cert: client.crt, key: client.key, server_cert: %s/server.crt, password: %s}, %s}
  unused: {lxd: {socket: /unused.socket}}
`, address, edge.Dir, c.password, c.more), 0o600)
		exported := testbed.Run(t, u.argv("export", "lxd", "--from", u.dir+"/from.yaml", c.flags)...)
		u.contains(exported, c.want)
		if strings.Contains(exported, "hunter2") || strings.Contains(exported, "unused") {
			t.Fatalf("the export holds a password, or a connection that it does not need:\n%s", exported)
		}
		newUser(t, u.LXD).run("plan", exported, "")
	}
}

func TestRealExportNamesWhatItLeavesOut(t *testing.T) {
	u := newUser(t, testbed.StartLXD(t).Init())
	for _, line := range []string{
		"project create shop",
		"network acl create web",
		"network zone create lab.test",
		"network create br0 ipv4.address=192.0.2.1/24 ipv6.address=none",
		"network forward create br0 198.51.100.1",
		"storage volume create default data --project shop",
		"storage volume snapshot default data monday --project shop",
		"storage volume set default data snapshots.expiry=1d --project shop",
		"storage volume snapshot default data hourly --project shop",
		"init --empty idle",
		"snapshot idle nightly-20260101-000000.000",
		`query -X POST --wait /1.0/instances/idle/backups -d {"name":"kept"}`,
		"config trust add --type metrics --name scraper " + clientCert(t, u.dir, "scraper"),
	} {
		u.LXC(strings.Fields(line)...)
	}
	exported := testbed.Run(t, u.argv("export", "lxd")...)
	omitted := []string{"the backup kept of the instance idle.", "the metrics certificate scraper",
		"the snapshots hourly of the volume shop:default/data.", "the snapshots nightly-20260101-000000.000 of the instance idle."}
	u.contains(exported, "name: monday")
	for _, object := range omitted {
		u.contains(exported, object)
	}
	if got := strings.Count(exported, "# Left out"); got != len(omitted) {
		t.Errorf("%d objects are said to be left out; want %d\n%s", got, len(omitted), exported)
	}
	u.run("plan", exported, "")
}
