//go:build real

package testbed

import (
	"strings"
	"testing"
)

func TestRealVMKeepsItsDiskThroughAReboot(t *testing.T) {
	v := NewVM(t)
	v.Offer("testbed")
	v.Install("hello")
	v.KernelArgs = []string{"testbed.word=first"}
	disk := v.AddDisk(1 << 20)
	v.Boot()
	Equal(t, "the greeting", v.Run("hello", "--greeting", "it's $here"), "it's $here\n")
	Equal(t, "the size of the disk", v.Run("blockdev", "--getsize64", disk), "1048576\n")
	Equal(t, "the kernel has its argument", strings.Contains(v.Run("cat", "/proc/cmdline"), "testbed.word=first"), true)
	v.Write("/srv/new/script", "#!/bin/sh\necho $WORD $(cat /run/mark)\nexit 3\n", 0o755)
	v.Write("/run/mark", "marked", 0o644)
	out, code := v.Try("WORD=hello", "/srv/new/script")
	Equal(t, "the script's output", out, "hello marked\n")
	Equal(t, "its exit code", code, 3)
	v.Reboot()
	v.Run("sh", "-ec", "test -x /srv/new/script; test ! -e /run/mark")
}
