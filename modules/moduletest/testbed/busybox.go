package testbed

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// busyboxInit counts its starts in /boots, asks for an address, and stops at once when it is told to.
const busyboxInit = `#!/bin/sh
trap 'exit 0' PWR TERM
echo boot >> /boots
if [ -e /sys/class/net/eth0 ]; then ip link set eth0 up; udhcpc -q -T 1 -t 30 -s /etc/udhcpc > /dev/null 2>&1 & fi
while :; do sleep 3600 & wait; done
`

// kernelArchitectures gives the kernel's names for Go's.
var kernelArchitectures = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// Busybox is the files of a tiny LXD image, whole and split.
type Busybox struct{ Whole, Metadata, Rootfs string }

// BusyboxImage builds an image whose /etc/release and `release` property tell it from others.
func BusyboxImage(t testing.TB, release string) Busybox {
	t.Helper()
	const program = "/bin/busybox"
	architecture := kernelArchitectures[runtime.GOARCH]
	metadata := fmt.Sprintf("architecture: %s\ncreation_date: 1700000000\nproperties: {os: busybox, release: %q}\n", architecture, release)
	files := map[string]string{
		"bin/busybox": Read(t, program),
		"sbin/init":   busyboxInit,
		"etc/release": release,
		"etc/passwd":  "root:x:0:0::/root:/bin/sh\napp:x:1000:1001::/tmp:/bin/sh\n",
		"etc/udhcpc":  "#!/bin/sh\n[ \"$1\" != bound ] || ip address add \"$ip/$mask\" dev \"$interface\"\n",
	}
	applets := strings.Fields(Run(t, program, "--list"))
	applets = slices.DeleteFunc(applets, func(applet string) bool { return applet == "busybox" })
	pack := func(name string, withMetadata bool, root string) string {
		var data bytes.Buffer
		w := tar.NewWriter(&data)
		add := func(header tar.Header, text string) {
			header.Mode = 0o755
			header.Size = int64(len(text))
			Must(t, w.WriteHeader(&header))
			_, err := w.Write([]byte(text))
			Must(t, err)
		}
		if withMetadata {
			add(tar.Header{Name: "metadata.yaml"}, metadata)
		}
		if root != "" {
			for _, dir := range []string{"", "bin/", "dev/", "etc/", "proc/", "root/", "sbin/", "sys/", "tmp/"} {
				add(tar.Header{Name: root + dir, Typeflag: tar.TypeDir}, "")
			}
			for _, file := range slices.Sorted(maps.Keys(files)) {
				add(tar.Header{Name: root + file}, files[file])
			}
			for _, applet := range applets {
				add(tar.Header{Name: root + "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, "")
			}
		}
		Must(t, w.Close())
		path := filepath.Join(t.TempDir(), name)
		Must(t, os.WriteFile(path, data.Bytes(), 0o644))
		return path
	}
	return Busybox{
		Whole:    pack("busybox.tar", true, "rootfs/"),
		Metadata: pack("metadata.tar", true, ""),
		Rootfs:   pack("rootfs.tar", false, "./"),
	}
}
