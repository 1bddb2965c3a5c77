package mount

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
)

// settings holds, for each thing that all file systems have a flag for, the option that is in force: "exec" → "noexec".
type settings map[string]string

// settingOf names the thing that an option is a flag for, if it is one.
func settingOf(option string) string {
	switch option {
	case "ro", "rw":
		return "write"
	case "atime", "noatime", "relatime", "strictatime":
		return "atime"
	case "sync", "async":
		return "sync"
	case "suid", "nosuid", "dev", "nodev", "exec", "noexec", "diratime", "nodiratime", "symfollow", "nosymfollow", "lazytime", "nolazytime":
		return strings.TrimPrefix(option, "no")
	}
	return ""
}

// usualFlags are in force unless another is given. The kernel names only some of them.
var usualFlags = []string{"rw", "relatime", "async", "suid", "dev", "exec", "diratime", "symfollow", "nolazytime"}

// settingsIn gives what some options say. The last word on each thing counts.
func settingsIn(options []string) settings {
	all := settings{}
	for _, option := range options {
		flags := []string{option}
		switch option {
		case "user", "users":
			flags = []string{"noexec", "nosuid", "nodev"}
		case "owner", "group":
			flags = []string{"nosuid", "nodev"}
		case "atime":
			flags = []string{"relatime"}
		}
		for _, flag := range flags {
			all[settingOf(flag)] = flag
		}
	}
	delete(all, "")
	return all
}

// settings gives all that is in force. What belongs to the whole file system is not a bind mount's.
func (m *mounted) settings(isBind bool) settings {
	flags := slices.Concat(usualFlags, []string{"strictatime"}, m.flags)
	for _, option := range m.options {
		if !isBind && slices.Contains([]string{"ro", "sync", "lazytime"}, option) {
			flags = append(flags, option)
		}
	}
	return settingsIn(flags)
}

// wantedSettings gives what some options say, and the usual flag for each thing that only the former options spoke of.
// All else stays as it is, since the system sets flags of its own, and makes a damaged file system read-only.
func wantedSettings(options, former []string, isBind bool) settings {
	wanted := settingsIn(options)
	usual := settingsIn(usualFlags)
	for setting := range settingsIn(former) {
		wanted[setting] = cmp.Or(wanted[setting], usual[setting])
	}
	if isBind {
		delete(wanted, "sync")
		delete(wanted, "lazytime")
	}
	return wanted
}

func nameOf(option string) string {
	name, _, _ := strings.Cut(option, "=")
	return name
}

// isPassword reports whether an option gives one, as those of CIFS and Ceph can.
func isPassword(option string) bool {
	name, value, _ := strings.Cut(option, "=")
	isWithUser := slices.Contains([]string{"user", "username"}, name) && strings.Contains(value, "%")
	isAlone := slices.Contains([]string{"pass", "pass2", "password", "password2", "secret"}, name) && value != ""
	return isWithUser || isAlone
}

func isBind(options []string) bool {
	return slices.Contains(options, "bind") || slices.Contains(options, "rbind")
}

// mayBeMissing reports whether a boot goes on without a mount that has some options.
func mayBeMissing(options []string) bool {
	return slices.Contains(options, "nofail") || slices.Contains(options, "noauto")
}

// ownOptions picks those that go to the file system itself. The rest are flags, or are for mount and systemd.
func ownOptions(options []string) []string {
	const forPrograms = "defaults auto noauto nofail _netdev nouser users owner group comment bind rbind loop offset sizelimit " +
		"bg fg nobootwait shared rshared private rprivate slave rslave unbindable runbindable"
	return slices.DeleteFunc(slices.Clone(options), func(option string) bool {
		isExtension := strings.HasPrefix(strings.ToLower(option), "x-")
		return settingOf(option) != "" || isExtension || option == "user" || slices.Contains(strings.Fields(forPrograms), nameOf(option))
	})
}

// reported gives an option of a file system as the kernel would report it, if that is known for sure and a remount changes it.
// It is "NAME=" for a value that the kernel leaves out.
func reported(fsType, option string) (spelling string, isKnown bool) {
	name, value, _ := strings.Cut(option, "=")
	switch fsType + " " + name {
	case "tmpfs size":
		bytes, ok := parseQuantity(value)
		page := uint64(os.Getpagesize())
		return "size=" + strconv.FormatUint((bytes+page-1)/page*page/1024, 10) + "k", ok
	case "tmpfs nr_inodes":
		count, ok := parseQuantity(value)
		return "nr_inodes=" + strconv.FormatUint(count, 10), ok
	case "proc hidepid":
		return "hidepid=" + hiding(value), true
	}
	return "", false
}

// hiding spells a value of hidepid in words, as kernels since 5.8 do.
func hiding(value string) string {
	switch value {
	case "0", "off":
		return ""
	case "1":
		return "noaccess"
	case "2":
		return "invisible"
	case "4":
		return "ptraceable"
	}
	return value
}

// parseQuantity reads a number with the kernel's suffixes, from k to e.
func parseQuantity(text string) (quantity uint64, ok bool) {
	text = strings.ToLower(text)
	digits := strings.TrimRight(text, "kmgtpe")
	suffix := text[len(digits):]
	quantity, err := strconv.ParseUint(digits, 0, 64)
	if suffix != "" {
		quantity <<= 10 * (strings.Index("kmgtpe", suffix) + 1)
	}
	return quantity, err == nil && len(suffix) <= 1
}

// compare gives the live spelling of an option, and whether that is known to differ.
// tmpfs leaves out a limit that is its default, which depends on the memory, so a missing one tells nothing.
func (m *mounted) compare(option string) (live string, differs, isKnown bool) {
	name := nameOf(option)
	value, isReported := m.value(name)
	if isReported {
		live = name + "=" + value
	}
	want, isKnown := reported(m.fsType, option)
	if !isKnown {
		return live, false, false
	}
	if m.fsType == "tmpfs" && !isReported {
		return live, false, false
	}
	have, _ := reported(m.fsType, name+"="+value)
	return live, have != want, true
}

// needsFreshMount reports whether a remount would pass over an option in silence.
func needsFreshMount(fsType, option string) bool {
	isOfTmpfsRoot := fsType == "tmpfs" && slices.Contains([]string{"mode", "uid", "gid"}, nameOf(option))
	return isOfTmpfsRoot || fsType == "overlay"
}
