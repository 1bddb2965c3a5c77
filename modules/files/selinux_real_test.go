//go:build real

package files_test

import (
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/selinux"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// The machine runs Debian's policy. It is permissive, since its disk was made without labels.
func TestRealSELinux(t *testing.T) {
	if !testbed.InsideVM(t, func(v *testbed.VM) {
		v.KernelArgs = []string{"security=selinux", "enforcing=0", "audit=0"}
		v.Offer("selinux")
		v.Offer("semanage")
		v.Install("selinux-policy-default", "selinux-utils", "policycoreutils", "policycoreutils-python-utils", "netbase")
		changePolicy(v)
		v.Write("/etc/selinux/default/contexts/files/file_contexts.local", "/srv/site(/.*)? system_u:object_r:httpd_sys_content_t:s0\n", 0o644)
		v.Write("/etc/selinux/default/contexts/files/file_contexts.subs", "/opt/logs /var/log\n", 0o644)
		v.Run("sh", "-ec", `find / -xdev -type f | awk 'NR % 12 == 0' > /root/paths
			printf '%s\n' /home/app/.ssh/config /root/.ssh /tmp/a /opt/logs/wtmp /srv/site/a /etc/shadow /var/www/cgi-bin/a >> /root/paths
			for class in file dir lnk_file; do xargs -d '\n' matchpathcon -n -m $class < /root/paths > /root/labels-$class; done`)
	}, nil) {
		return
	}
	t.Run("Lookup", testLookupIsMatchpathcons)
	t.Run("Labels", testFilesGetTheirLabels)
	t.Run("Policy", testThePolicyIsLive)
}

// changePolicy applies the examples of the host kinds ahead of the boot, since emulation takes minutes to build a policy.
func changePolicy(v *testbed.VM) {
	state := `resources:
  range: {selinux_port: {port: 9000-9010, protocol: udp, type: http_port_t}}
  taken: {selinux_port: {port: 8080, type: http_port_t}}
`
	for _, kind := range []string{"selinux", "selinux_boolean", "selinux_port", "selinux_permissive"} {
		state += strings.TrimPrefix(testbed.Manual(v.T(), "docs/kinds/host/"+kind+".md").Take(kind+":"), "resources:\n")
	}
	v.Write("/root/policy.yaml", state, 0o644)
	v.Run("trueup", "apply", "/root/policy.yaml")
}

func testThePolicyIsLive(t *testing.T) {
	s := newSite(t)
	s.sh("trueup plan --detailed-exitcode /root/policy.yaml >&2")
	testbed.Equal(t, "the boolean after the boot", s.sh("getsebool httpd_can_network_connect"), "httpd_can_network_connect --> on")
	// The last word of the kernel's answer holds the flags of the domain, of which the first is that it is permissive.
	const flags = `ask() { exec 3<>/sys/fs/selinux/access; printf "system_u:system_r:$1:s0 system_u:object_r:etc_t:s0 1" >&3; awk '{ print $NF }' <&3; }; ask httpd_t; ask named_t`
	testbed.Equal(t, "the flags", s.sh(flags), "1 0")

	s.sh("setsebool httpd_can_network_connect off; echo SELINUX=enforcing >>/etc/selinux/config")
	s.sh("trueup apply /root/policy.yaml >&2")
	testbed.Equal(t, "the repairs", s.sh("getsebool httpd_can_network_connect; grep -c ^SELINUX=enforcing /etc/selinux/config || true"), "httpd_can_network_connect --> on 0")
}

func testLookupIsMatchpathcons(t *testing.T) {
	contexts := testbed.Sure(selinux.Load("/etc/selinux"))
	paths := strings.Split(strings.TrimSpace(testbed.Read(t, "/root/paths")), "\n")
	for name, class := range map[string]selinux.Class{"file": selinux.File, "dir": selinux.Folder, "lnk_file": selinux.Symlink} {
		labels := strings.Fields(testbed.Read(t, "/root/labels-"+name))
		testbed.Equal(t, "the number of labels", len(labels), len(paths))
		for i, path := range paths {
			testbed.Equal(t, name+" "+path, testbed.Sure(contexts.Lookup(path, class)), strings.TrimPrefix(labels[i], "<<none>>"))
		}
	}
}

func testFilesGetTheirLabels(t *testing.T) {
	s := newSite(t)
	s.write("trueup.yaml", `resources:
  site: {directory: {path: /srv/site/static}}
  page: {file: {path: /srv/site/index.html, content: new}}
  link: {symlink: {path: /srv/site/current, target: static}}
  keys: {file: {path: /root/.ssh/config, parents: true}}
  kept: {file: {path: /srv/kept, content: new}}
  bare: {line: {path: /etc/hosts, line: 192.0.2.1 db}}
  typed: {file: {path: /srv/site/upload, selinux_type: httpd_sys_rw_content_t}}
  wrong: {directory: {path: /var/www, selinux_type: policy, recurse: true}}`, 0o644)
	s.sh("mkdir -p /var/www; touch /srv/kept /var/www/page; chcon system_u:object_r:etc_t:s0 /srv/kept /var/www /var/www/page")
	s.sh("trueup apply >&2; trueup plan --detailed-exitcode >&2")
	types := func(paths string) string { return s.sh("stat -c %C " + paths + " | cut -d : -f 3") }
	testbed.Equal(t, "what restorecon would change", s.sh("restorecon -Rnv /srv/site /root/.ssh/config /etc/hosts /var/www | cut -d ' ' -f 3"), "/srv/site/upload")
	testbed.Equal(t, "the types", types("/srv/site/index.html /root/.ssh/config /srv/kept /srv/site/upload /var/www/page"),
		"httpd_sys_content_t ssh_home_t etc_t httpd_sys_rw_content_t httpd_sys_content_t")
	s.sh("trueup undo >&2")
	testbed.Equal(t, "the types after an undo", types("/srv/kept /var/www/page"), "etc_t etc_t")
}
