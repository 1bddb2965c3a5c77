package sandbox

import (
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"
)

// keptCapabilities are what dpkg, adduser and su need. None of them reaches past the sandbox's files and processes.
const keptCapabilities uint64 = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETPCAP | 1<<unix.CAP_SETFCAP |
	1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_NET_BIND_SERVICE

// confine restricts the calling thread, and whatever it starts, for good.
func confine() error {
	// This closes /proc/1 to the programs. Its links lead to the host, and the other threads keep their capabilities.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot protect the init process: %w", err)
	}
	if err := installFilter(); err != nil {
		return fmt.Errorf("cannot filter system calls: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("cannot drop capabilities: %w", err)
	}
	return nil
}

func dropCapabilities() error {
	for capability := range uintptr(64) {
		if keptCapabilities&(1<<capability) != 0 {
			continue
		}
		// EINVAL is for a capability that this kernel does not have.
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var halves [2]unix.CapUserData
	if err := unix.Capget(&header, &halves[0]); err != nil {
		return err
	}
	for i, half := range halves {
		kept := half.Permitted & uint32(keptCapabilities>>(32*i))
		// An empty inheritable set empties the ambient one too.
		halves[i] = unix.CapUserData{Permitted: kept, Effective: kept}
	}
	return unix.Capset(&header, &halves[0])
}

// closeInherited keeps the descriptors that this process was started with from its programs.
func closeInherited() error {
	names, err := namesIn("/proc/self/fd")
	for _, name := range names {
		fd, _ := strconv.Atoi(name) // All are numbers.
		if fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback)
}
