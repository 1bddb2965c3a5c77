package facts

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/python"
	"golang.org/x/sys/unix"
)

// Kernel is what uname says, and which of the kernel's modes of security are on.
type Kernel struct {
	Name    string `json:"name"`
	Release string `json:"release"`
	Version string `json:"version"`
	Machine string `json:"machine"`
	// SELinux is disabled, permissive or enforcing.
	SELinux  string `json:"selinux"`
	AppArmor bool   `json:"apparmor"`
	FIPS     bool   `json:"fips"`
}

func kernel() (Kernel, error) {
	var name unix.Utsname
	err := unix.Uname(&name)
	return Kernel{
		Name:     unix.ByteSliceToString(name.Sysname[:]),
		Release:  unix.ByteSliceToString(name.Release[:]),
		Version:  unix.ByteSliceToString(name.Version[:]),
		Machine:  unix.ByteSliceToString(name.Machine[:]),
		SELinux:  map[string]string{"": "disabled", "0": "permissive", "1": "enforcing"}[textOf("/sys/fs/selinux/enforce")],
		AppArmor: isThere("/sys/kernel/security/apparmor"),
		FIPS:     textOf("/proc/sys/crypto/fips_enabled") == "1",
	}, err
}

// Machine is the hardware. Cores are those of a socket, and Threads those of a core. Swap is in bytes.
type Machine struct {
	ID      string `json:"id"`
	Vendor  string `json:"vendor"`
	Product string `json:"product"`
	Sockets int    `json:"sockets"`
	Cores   int    `json:"cores"`
	Threads int    `json:"threads"`
	Swap    int    `json:"swap"`
	// Processors holds the number, the vendor and the model of each in turn, as far as the kernel tells them.
	Processors []string `json:"processors"`
}

// valuesOf reads a file of the kernel's whose lines are `NAME: VALUE`. It gives the first word of each value, by name.
func valuesOf(path string) map[string][]string {
	values := map[string][]string{}
	for line := range strings.Lines(textOf(path)) {
		name, rest, _ := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		values[name] = append(values[name], append(strings.Fields(rest), "")[0])
	}
	return values
}

func firstNumber(texts []string) int {
	n, _ := strconv.Atoi(cmp.Or(texts...)) // What the kernel does not tell is 0.
	return n
}

func machine() (Machine, error) {
	cpus := valuesOf("/proc/cpuinfo")
	m := Machine{
		ID:      textOf("/etc/machine-id"),
		Vendor:  textOf("/sys/class/dmi/id/sys_vendor"),
		Product: textOf("/sys/class/dmi/id/product_name"),
		Sockets: len(slices.Compact(slices.Sorted(slices.Values(cpus["physical id"])))),
		Cores:   max(firstNumber(cpus["cpu cores"]), 1),
		Swap:    firstNumber(valuesOf("/proc/meminfo")["SwapTotal"]) << 10,
	}
	for line := range strings.Lines(textOf("/proc/cpuinfo")) {
		name, text, _ := strings.Cut(line, ":")
		if slices.Contains([]string{"processor", "vendor_id", "model name"}, strings.TrimSpace(name)) {
			m.Processors = append(m.Processors, strings.TrimSpace(text))
		}
	}
	m.Sockets = cmp.Or(m.Sockets, len(cpus["processor"]))
	m.Threads = max(firstNumber(cpus["siblings"])/m.Cores, 1)
	return m, nil
}

// Virtualization says what the machine runs in. Its Role is "guest", or "host" with the Type "kvm", or else both are empty.
type Virtualization struct {
	Type      string `json:"type"`
	Role      string `json:"role"`
	Container bool   `json:"container"`
}

// hypervisors gives the type for a word in the names of the machine's vendor and product.
var hypervisors = [][2]string{
	{"openstack", "openstack"}, {"vmware", "vmware"}, {"virtualbox", "virtualbox"}, {"xen", "xen"}, {"hvm domu", "xen"},
	{"microsoft corporation virtual", "hyperv"}, {"parallels", "parallels"},
	{"kvm", "kvm"}, {"qemu", "kvm"}, {"bochs", "kvm"}, {"amazon ec2", "kvm"}, {"google", "kvm"}, {"digitalocean", "kvm"},
	{"hetzner vserver", "kvm"}, {"linode", "kvm"},
}

func virtualization() (Virtualization, error) {
	container := containerType()
	if container != "" {
		return Virtualization{Type: container, Role: "guest", Container: true}, nil
	}
	m, err := machine()
	names := strings.ToLower(m.Vendor + " " + m.Product)
	for _, known := range hypervisors {
		if strings.Contains(names, known[0]) {
			return Virtualization{Type: known[1], Role: "guest"}, err
		}
	}
	switch {
	case slices.Contains(strings.Fields(textOf("/proc/cpuinfo")), "hypervisor"):
		return Virtualization{Type: "other", Role: "guest"}, err
	case isThere("/dev/kvm"):
		return Virtualization{Type: "kvm", Role: "host"}, err
	}
	return Virtualization{}, err
}

// containerType is empty outside one.
func containerType() string {
	for entry := range strings.SplitSeq(textOf("/proc/1/environ"), "\x00") {
		if name, ok := strings.CutPrefix(entry, "container="); ok {
			return name
		}
	}
	switch {
	case isThere("/.dockerenv"):
		return "docker"
	case isThere("/run/.containerenv"):
		return "podman"
	}
	return textOf("/run/systemd/container")
}

// Mount is a file system that has a device or a server. Its size is in bytes, and is 0 for one on a server, which may hang.
type Mount struct {
	Path    string `json:"path"`
	Source  string `json:"source"`
	Type    string `json:"type"`
	Options string `json:"options"`
	Size    int    `json:"size"`
}

func mounts() ([]Mount, error) {
	var list []Mount
	for _, row := range rowsOf("/proc/self/mounts") {
		// The kernel writes a space as \040, just as Python may.
		m := Mount{Source: python.Unescape(row[0]), Path: python.Unescape(row[1]), Type: row[2], Options: row[3]}
		isRemote := strings.Contains(m.Source, ":/") || strings.HasPrefix(m.Source, "//")
		hasDevice := strings.HasPrefix(m.Source, "/") || m.Type == "zfs"
		var usage unix.Statfs_t
		if hasDevice && !isRemote && unix.Statfs(m.Path, &usage) == nil {
			m.Size = int(usage.Blocks) * int(usage.Bsize)
		}
		if hasDevice || isRemote {
			list = append(list, m)
		}
	}
	return list, nil
}
