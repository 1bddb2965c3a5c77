package testbed

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"
)

// OVNUplink is the bridge of Open vSwitch that StartOVN makes, as the parent of a physical network.
const OVNUplink = "br-ex"

// StartOVN starts Open vSwitch and OVN's databases where a daemon that is started afterwards looks for them. They take
// OVN networks and all that belongs to those. No traffic flows, since the kernel may lack Open vSwitch.
func StartOVN(t testing.TB) {
	t.Helper()
	RequireIsolation(t)
	home := Root(t) + "/.tools/ovn"
	t.Setenv("PATH", home+"/bin:"+os.Getenv("PATH"))
	Must(t, syscall.Mount("none", "/run", "tmpfs", 0, ""))
	t.Cleanup(func() { Must(t, syscall.Unmount("/run", syscall.MNT_DETACH)) })
	Must(t, os.Mkdir("/run/openvswitch", 0o755))
	Must(t, os.Mkdir("/run/ovn", 0o755))
	for name, schema := range map[string]string{
		"/run/openvswitch/db": "openvswitch/vswitch",
		"/run/ovn/ovnnb_db":   "ovn/ovn-nb",
		"/run/ovn/ovnsb_db":   "ovn/ovn-sb",
	} {
		Run(t, "ovsdb-tool", "create", name+".db", home+"/usr/share/"+schema+".ovsschema")
		Serve(t, "ovsdb-server", name+".db", "--remote=punix:"+name+".sock", "--unixctl="+name+".ctl")
		Eventually(t, time.Minute, "the socket of "+name, func() bool {
			_, err := os.Stat(name + ".sock")
			return err == nil
		})
	}
	Run(t, "ovs-vsctl", "--retry", "--no-wait", "init", "--", "set", "open_vswitch", ".", "external_ids:system-id=test",
		"external_ids:ovn-remote=unix:/run/ovn/ovnsb_db.sock", "external_ids:ovn-encap-type=geneve", "external_ids:ovn-encap-ip=127.0.0.1")
	t.Cleanup(func() {
		for _, link := range []string{OVNUplink, "br-int", "ovs-netdev"} {
			_ = Command(context.WithoutCancel(t.Context()), "ip", "link", "delete", link).Run() // it may never have been made
		}
	})
	Serve(t, "ovs-vswitchd")
	Serve(t, "ovn-northd")
	for _, bridge := range []string{OVNUplink, "br-int"} {
		Run(t, "ovs-vsctl", "add-br", bridge, "--", "set", "bridge", bridge, "datapath_type=netdev")
	}
}
