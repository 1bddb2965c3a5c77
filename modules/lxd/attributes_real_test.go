//go:build real

package lxd

import (
	"encoding/binary"
	"fmt"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// attributesAreCarriedOver lends the instance web this machine's cp, and reads the attributes from outside.
func attributesAreCarriedOver(u user) {
	u.converge(one("file", `{instance: web, path: /tool, content: none, mode: "0750"}`), "x:create")
	// An instance without any cp gets its file all the same.
	u.sh("web", "mv /bin/cp /bin/cp.away")
	u.run("apply", one("file", `{instance: web, path: /tool, content: one}`), "x:update")
	u.sh("web", "mv /bin/cp.away /bin/cp")

	u.LXC("file", "push", "--create-dirs", "/bin/cp", "web/usr/local/bin/cp")
	defer u.sh("web", "rm /usr/local/bin/cp")
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(testbed.Run(u.T, "ldd", "/bin/cp"), -1) {
		u.LXC("file", "push", "--create-dirs", "--mode=0755", library, "web"+library)
	}

	// The kernel's own forms: a user who may read, and cap_net_raw=p for the instance's root.
	path := u.Dir + "/containers/web/rootfs/tool"
	var stat unix.Stat_t
	testbed.Must(u.T, unix.Stat(path, &stat))
	number := func(n uint32) string { return string(binary.LittleEndian.AppendUint32(nil, n)) }
	entry := func(tag, rights, id uint32) string { return number(rights<<16|tag) + number(id) }
	const nobody = 1<<32 - 1
	attributes := map[string]string{
		"user.origin":             "vendor",
		"security.capability":     number(0x03000000) + number(1<<unix.CAP_NET_RAW) + number(0) + number(0) + number(0) + number(stat.Uid),
		"system.posix_acl_access": number(2) + entry(1, 7, nobody) + entry(2, 4, stat.Uid+1000) + entry(4, 0, nobody) + entry(16, 5, nobody) + entry(32, 0, nobody),
	}
	for name, value := range attributes {
		testbed.Must(u.T, unix.Setxattr(path, name, []byte(value), 0))
	}
	read := func() string {
		all := map[string]string{}
		for name := range attributes {
			value := make([]byte, 256)
			size, err := unix.Getxattr(path, name, value)
			testbed.Must(u.T, err)
			all[name] = string(value[:size])
		}
		return fmt.Sprintf("%q", all)
	}
	before := read()
	u.converge(one("file", `{instance: web, path: /tool, content: two}`), "x:update")
	u.equal(read(), before)
	u.converge(one("file", `{instance: web, path: /tool, mode: "0550"}`), "x:update")
	u.converge(one("file", `{instance: web, path: /tool, mode: "0750"}`), "x:update")
	u.equal(read(), before)
	u.equal(u.sh("web", "cat /tool; stat -c ' %a' /tool"), "two 750")
}
