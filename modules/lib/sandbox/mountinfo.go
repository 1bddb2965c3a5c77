package sandbox

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// mount is a file system of the host.
type mount struct {
	Point, Type string
	// Options are those of the mount point, such as ro and noexec.
	Options []string

	id, parent string
}

// replaced are the folders of which the sandbox has its own.
var replaced = []string{"/dev", "/proc", "/run", "/sys"}

// kernelTypes are the file systems that are interfaces to the kernel or to a daemon, wherever they are mounted.
var kernelTypes = []string{
	"autofs", "binder", "binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "cpuset", "debugfs", "devpts", "devtmpfs",
	"efivarfs", "fuse.lxcfs", "fusectl", "hugetlbfs", "mqueue", "nfsd", "nsfs", "proc", "pstore", "rpc_pipefs",
	"securityfs", "selinuxfs", "sysfs", "tracefs",
}

// chooseMounts picks the mounts to bring in from the text of /proc/self/mountinfo. Parents come first.
func chooseMounts(mountinfo string) ([]mount, error) {
	all := parseMounts(mountinfo)
	children := map[string][]mount{}
	for _, m := range all {
		if m.id != m.parent {
			children[m.parent] = append(children[m.parent], m)
		}
	}
	root := slices.IndexFunc(all, func(m mount) bool { return m.Point == "/" })
	if root < 0 {
		return nil, errors.New("/ is not a mount point; run this outside the chroot")
	}
	chosen := slices.DeleteFunc(visibleMounts(all[root], children), func(m mount) bool {
		isReplaced := slices.ContainsFunc(replaced, func(dir string) bool { return m.Point == dir || isBelow(m.Point, dir) })
		return isReplaced || slices.Contains(kernelTypes, m.Type)
	})
	slices.SortFunc(chosen, func(a, b mount) int { return strings.Compare(a.Point, b.Point) })
	return chosen, nil
}

// visibleMounts gives a mount and those below it, less the ones that others cover.
func visibleMounts(m mount, children map[string][]mount) []mount {
	visible := []mount{m}
	for _, child := range children[m.id] {
		if child.Point == m.Point {
			return visibleMounts(child, children)
		}
		covered := slices.ContainsFunc(children[m.id], func(sibling mount) bool { return isBelow(child.Point, sibling.Point) })
		if !covered {
			visible = append(visible, visibleMounts(child, children)...)
		}
	}
	return visible
}

func isBelow(path, dir string) bool { return strings.HasPrefix(path, dir+"/") }

func parseMounts(mountinfo string) []mount {
	var mounts []mount
	for line := range strings.Lines(mountinfo) {
		head, tail, ok := strings.Cut(line, " - ")
		fields := strings.Split(head, " ")
		if !ok || len(fields) < 6 {
			continue
		}
		kind, _, _ := strings.Cut(tail, " ")
		mounts = append(mounts, mount{
			id:      fields[0],
			parent:  fields[1],
			Point:   unescape(fields[4]),
			Options: strings.Split(fields[5], ","),
			Type:    kind,
		})
	}
	return mounts
}

var octalEscape = regexp.MustCompile(`\\[0-3][0-7]{2}`)

func unescape(field string) string {
	return octalEscape.ReplaceAllStringFunc(field, func(escape string) string {
		code, _ := strconv.ParseUint(escape[1:], 8, 8) // The pattern admits only what fits.
		return string([]byte{byte(code)})
	})
}
