package sysctl

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// kernel is the live parameters, in /proc/sys.
type kernel struct {
	system *tool.System
}

func (k kernel) path(name string) string {
	return k.system.Path("/proc/sys/" + swapSeparators(canonical(name)))
}

func (k kernel) has(name string) bool {
	_, err := os.Stat(k.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// isWriteOnly reports whether a parameter keeps no value, but acts when it is written, as net.ipv4.route.flush does.
func (k kernel) isWriteOnly(name string) bool {
	info, err := os.Stat(k.path(name))
	return err == nil && info.Mode().Perm()&0o444 == 0
}

func (k kernel) read(name string) (string, error) {
	data, err := os.ReadFile(k.path(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", &modules.Failure{
			Field:   "name",
			Missing: keySpace + canonical(name),
			Message: "the kernel has no parameter " + name + "; is its module loaded?",
		}
	case errors.Is(err, unix.EIO):
		return "", nil // It is a secret that has not been set.
	case err != nil:
		return "", err
	}
	return trimValue(string(data)), nil
}

// checkWritable fails if not even root can write a parameter. Anyone else is let through, so as to plan as root would.
func (k kernel) checkWritable(name string) error {
	if !k.system.Privileged {
		return nil
	}
	if err := unix.Access(k.path(name), unix.W_OK); err != nil {
		return modules.Fail("name",
			"%s cannot be changed here (%v); in a container, most parameters belong to the host", name, err)
	}
	return nil
}

func (k kernel) write(name, value string) error {
	if err := os.WriteFile(k.path(name), []byte(value+"\n"), 0); err != nil {
		refusal := modules.Fail("value", "the kernel refuses that value for %s: %v", name, errors.Unwrap(err))
		return modules.Untouched(refusal)
	}
	return nil
}

// satisfies reports whether a parameter that has one value needs no change to have the wanted one.
func (k kernel) satisfies(name, have, want string) bool {
	f := formatOf(name)
	haveParts := f.split(have)
	wantParts := f.split(want)
	// Fewer numbers than a parameter has set only its first ones.
	if f == formatWords && areNumbers(wantParts) && len(wantParts) < len(haveParts) {
		haveParts = haveParts[:len(wantParts)]
	}
	if slices.Equal(haveParts, wantParts) {
		return true
	}
	// A container has no ids for the host's groups 1 and 0.
	if f == formatGroups && k.areUnmapped(haveParts) {
		haveParts = emptyGroupRange
	}
	return slices.Equal(haveParts, f.rounded(wantParts, ticksPerSecond()))
}

// areUnmapped reports whether a range of groups is what the kernel shows for ids that this user namespace lacks.
func (k kernel) areUnmapped(groups []string) bool {
	if !slices.Equal(groups, []string{"65534", "65534"}) {
		return false
	}
	mapping, err := os.ReadFile(k.system.Path("/proc/self/gid_map"))
	if err != nil {
		return false
	}
	mapsAllGroups := slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
	return !mapsAllGroups
}
