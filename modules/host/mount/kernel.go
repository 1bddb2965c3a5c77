package mount

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/fstab"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// mounted is a mount as the kernel reports it.
type mounted struct {
	id, point string
	// device is MAJOR:MINOR.
	device         string
	source, fsType string
	// flags are the options of this mount, and options those of its file system.
	flags, options []string
	// depth counts the mounts on its point, itself included.
	depth int
}

// mountTable is the mounts of this process.
type mountTable struct {
	// on holds each mount by the one that it lies on, and its point. Those that lie on nothing known are under "".
	on map[[2]string]*mounted
	// children holds the mounts that lie on each.
	children map[string][]*mounted
}

func readMounts(system *tool.System) (*mountTable, error) {
	data, err := system.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	parents := map[*mounted]string{}
	known := map[string]bool{}
	var all []*mounted
	for line := range strings.Lines(string(data)) {
		head, tail, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " - ")
		place := strings.Split(head, " ")
		filesystem := strings.SplitN(tail, " ", 3)
		if len(place) < 6 || len(filesystem) < 3 {
			continue
		}
		m := &mounted{
			id:      place[0],
			device:  place[2],
			point:   fstab.Unescape(place[4]),
			flags:   strings.Split(place[5], ","),
			fsType:  filesystem[0],
			source:  fstab.Unescape(filesystem[1]),
			options: fstab.SplitOptions(fstab.Unescape(filesystem[2])),
		}
		all = append(all, m)
		parents[m] = place[1]
		known[m.id] = true
	}
	t := &mountTable{on: map[[2]string]*mounted{}, children: map[string][]*mounted{}}
	for _, m := range all {
		parent := parents[m]
		if !known[parent] || parent == m.id {
			parent = ""
		}
		t.on[[2]string{parent, m.point}] = m
		t.children[parent] = append(t.children[parent], m)
	}
	return t, nil
}

// at gives what is to be seen at a real path, if that is a mount point. It follows the mounts down as the kernel
// does, so one that a later mount above it has covered does not count.
func (t *mountTable) at(point string) *mounted {
	var top mounted
	for end := 1; end <= len(point); end++ {
		endsName := end == 1 || end == len(point) || point[end] == '/'
		if !endsName {
			continue
		}
		for depth := 1; t.on[[2]string{top.id, point[:end]}] != nil; depth++ {
			top = *t.on[[2]string{top.id, point[:end]}]
			top.depth = depth
		}
	}
	if top.point != point {
		return nil
	}
	return &top
}

// isAutomatic reports whether it only waits to mount something at first use.
func (m *mounted) isAutomatic() bool { return m.fsType == "autofs" }

// value gives that of an option of its file system.
func (m *mounted) value(name string) (value string, ok bool) {
	i := slices.IndexFunc(m.options, func(option string) bool { return strings.HasPrefix(option, name+"=") })
	if i < 0 {
		return "", false
	}
	return m.options[i][len(name)+1:], true
}
