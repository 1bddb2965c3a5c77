package sandbox

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestChooseMounts(t *testing.T) {
	const mountinfo = `20 30 0:1 / /proc rw - proc proc rw
21 30 0:2 / /run rw shared:2 - tmpfs tmpfs rw
22 21 0:3 / /run/user/0 rw - tmpfs tmpfs rw
23 33 8:3 / /var/log rw - xfs /dev/sda3 rw
30 1 8:1 / / rw shared:1 master:4 - ext4 /dev/sda1 rw
31 30 8:4 / /var/covered rw - ext4 /dev/sda4 rw
33 30 8:2 / /var rw - ext4 /dev/sda2 rw
34 30 0:4 / /boot rw - autofs systemd-1 rw
35 34 8:5 / /boot ro,noexec - vfat /dev/sda5 rw
36 30 0:5 / /srv rw - tmpfs tmpfs rw
37 36 0:6 / /srv/covered rw - tmpfs tmpfs rw
38 36 8:6 / /srv rw - btrfs /dev/sda6 rw
39 38 0:7 / /srv/chroot/proc rw - proc proc rw
40 30 8:2 /hosts /etc/hosts rw - ext4 /dev/sda2 rw
41 30 0:8 / /running\040-\040a\134b rw - tmpfs  rw
`
	mounts, err := chooseMounts(mountinfo)
	testbed.Must(t, err)
	var got []string
	for _, m := range mounts {
		got = append(got, m.Point+" "+m.Type+" "+m.Options[0])
	}
	testbed.Same(t, "mounts", got,
		"/ ext4 rw", "/boot vfat ro", "/etc/hosts ext4 rw", `/running - a\b tmpfs rw`, "/srv btrfs rw", "/var ext4 rw", "/var/log xfs rw")
}

func TestChrootIsRefused(t *testing.T) {
	_, err := chooseMounts("20 30 0:1 / /proc rw - proc proc rw\n")
	testbed.Equal(t, "refused", err != nil, true)
}
