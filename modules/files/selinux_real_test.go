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
	if !testbed.InsideEachVM(t, func(v *testbed.VM) {
		v.KernelArgs = []string{"security=selinux", "enforcing=0", "audit=0"}
		v.Offer("selinux")
		v.Install("selinux-policy-default", "selinux-utils", "policycoreutils")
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
