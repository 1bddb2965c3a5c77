package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// architectures are those that the filter suits: little-endian, with clone's flags first and no socketcall.
var architectures = map[string]uint32{
	"amd64":   unix.AUDIT_ARCH_X86_64,
	"arm":     unix.AUDIT_ARCH_ARM,
	"arm64":   unix.AUDIT_ARCH_AARCH64,
	"riscv64": unix.AUDIT_ARCH_RISCV64,
}

// The offsets in the kernel's struct seccomp_data.
const (
	callNumber    = 0
	architecture  = 4
	firstArgument = 16
	thirdArgument = 32
)

// x32Bit marks the calls of amd64's second numbering.
const x32Bit = 1 << 30

// installFilter shuts the ways out that take no capability, and that no namespace covers.
func installFilter() error {
	native, ok := architectures[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("there is no filter for %s", runtime.GOARCH)
	}
	absent := refuse(unix.ENOSYS)
	// In a user namespace of its own, a program would have every capability again.
	noUserNamespace := slices.Concat(load(firstArgument), ifSet(unix.CLONE_NEWUSER, refuse(unix.EPERM)), allow())
	code := slices.Concat(
		load(architecture),
		unlessEqual(native, absent),
		load(callNumber),
		ifSet(x32Bit, absent),
		// Root's keyrings are the host's.
		ifEqual(unix.SYS_ADD_KEY, absent),
		ifEqual(unix.SYS_KEYCTL, absent),
		ifEqual(unix.SYS_REQUEST_KEY, absent),
		// A filter cannot see the arguments of these two.
		ifEqual(unix.SYS_CLONE3, absent),
		ifEqual(unix.SYS_IO_URING_SETUP, absent),
		ifEqual(unix.SYS_CLONE, noUserNamespace),
		ifEqual(unix.SYS_UNSHARE, noUserNamespace),
		ifEqual(unix.SYS_SOCKET, socketRules()),
		allow(),
	)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

// socketRules admit the families that a network namespace holds in, which vsock is not among. The audit log is the
// host's too: useradd and su carry on where the kernel seems to have none, but su fails if it is merely forbidden.
func socketRules() instructions {
	noAudit := slices.Concat(load(thirdArgument), ifEqual(unix.NETLINK_AUDIT, refuse(unix.EPROTONOSUPPORT)), allow())
	return slices.Concat(
		load(firstArgument),
		ifEqual(unix.AF_UNIX, allow()),
		ifEqual(unix.AF_INET, allow()),
		ifEqual(unix.AF_INET6, allow()),
		ifEqual(unix.AF_NETLINK, noAudit),
		refuse(unix.EAFNOSUPPORT),
	)
}

// instructions are classic BPF. The body of a condition must end in allow or refuse.
type instructions = []unix.SockFilter

func load(offset uint32) instructions {
	return instructions{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func allow() instructions { return instructions{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}} }

func refuse(errno unix.Errno) instructions {
	return instructions{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

func ifEqual(value uint32, body instructions) instructions {
	return append(instructions{{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jf: uint8(len(body))}}, body...)
}

func unlessEqual(value uint32, body instructions) instructions {
	return append(instructions{{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: uint8(len(body))}}, body...)
}

func ifSet(bits uint32, body instructions) instructions {
	return append(instructions{{Code: unix.BPF_JMP | unix.BPF_JSET, K: bits, Jf: uint8(len(body))}}, body...)
}
