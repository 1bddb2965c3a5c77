package facts

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// translator gives the facts of a Set in Ansible's spelling. It keeps its first failure, and goes on with empty values.
type translator struct {
	*Set
	err error
	// lacking is set if the source has not given a fact.
	lacking bool
}

func read[T any](t *translator, name string) T {
	var fact T
	raw, err := t.raw(name)
	if raw != nil {
		err = json.Unmarshal(raw, &fact)
	}
	t.err = cmp.Or(t.err, err)
	t.lacking = t.lacking || (raw == nil && err == nil)
	return fact
}

type (
	translation  func(t *translator) any
	translations = map[string]translation
	// fields is a mapping among the values.
	fields = map[string]any
)

// from makes an Ansible fact of one of ours.
func from[T any](name string, convert func(fact T) any) translation {
	return func(t *translator) any { return convert(read[T](t, name)) }
}

func asIs(name string) translation { return from(name, func(text string) any { return text }) }

var inAnsible = sync.OnceValue(func() translations {
	all := translations{
		"nodename": asIs("hostname"),
		"hostname": from("hostname", func(name string) any { return strings.Split(name, ".")[0] }),
		"fqdn":     asIs("fqdn"),
		"domain":   from("fqdn", domainOf),

		"distribution":               func(t *translator) any { return t.distribution()[0] },
		"os_family":                  func(t *translator) any { return t.distribution()[1] },
		"distribution_version":       from("os", func(s System) any { return cmp.Or(s.Release, s.Version, "NA") }),
		"distribution_major_version": from("os", func(s System) any { return majorOf(s) }),
		"distribution_release":       from("os", func(s System) any { return cmp.Or(s.Codename, "NA") }),
		"lsb":                        (*translator).lsb,
		"service_mgr":                asIs("service_manager"),
		"pkg_mgr":                    from("package_manager", func(name string) any { return cmp.Or(name, "unknown") }),
		"packages":                   (*translator).packages,
		"python":                     (*translator).python,
		"python_version":             func(t *translator) any { return t.interpreter().Version },
		"local":                      (*translator).localFacts,

		"user_id":       from("login", func(u User) any { return u.Name }),
		"user_uid":      from("login", func(u User) any { return u.UID }),
		"user_gid":      from("login", func(u User) any { return u.GID }),
		"user_gecos":    from("login", func(u User) any { return u.Comment }),
		"user_dir":      from("login", func(u User) any { return u.Home }),
		"user_shell":    from("login", func(u User) any { return u.Shell }),
		"getent_passwd": from("users", entriesOf(passwdRow)),
		"getent_group":  from("groups", entriesOf(groupRow)),
	}
	maps.Copy(all, hardwareInAnsible())
	maps.Copy(all, networkInAnsible())
	return all
})

func hardwareInAnsible() translations {
	orNA := func(text string) string { return cmp.Or(text, "NA") }
	otherNames := map[string]string{"vmware": "VMware", "hyperv": "VirtualPC", "other": "kvm"}
	return translations{
		"system":         from("kernel", func(k Kernel) any { return k.Name }),
		"kernel":         from("kernel", func(k Kernel) any { return k.Release }),
		"kernel_version": from("kernel", func(k Kernel) any { return k.Version }),
		"machine":        from("kernel", func(k Kernel) any { return k.Machine }),
		"architecture":   from("kernel", func(k Kernel) any { return strings.Replace(k.Machine, "i686", "i386", 1) }),
		"fips":           from("kernel", func(k Kernel) any { return k.FIPS }),
		"selinux":        from("kernel", seLinux),
		"apparmor":       from("kernel", func(k Kernel) any { return fields{"status": statusOf(k.AppArmor)} }),

		"machine_id":                 from("machine", func(m Machine) any { return m.ID }),
		"system_vendor":              from("machine", func(m Machine) any { return orNA(m.Vendor) }),
		"product_name":               from("machine", func(m Machine) any { return orNA(m.Product) }),
		"processor":                  from("machine", func(m Machine) any { return m.Processors }),
		"processor_count":            from("machine", func(m Machine) any { return m.Sockets }),
		"processor_cores":            from("machine", func(m Machine) any { return m.Cores }),
		"processor_threads_per_core": from("machine", func(m Machine) any { return m.Threads }),
		"processor_vcpus":            from("machine", func(m Machine) any { return m.Sockets * m.Cores * m.Threads }),
		"processor_nproc":            from("cpus", func(count int) any { return count }),
		"memtotal_mb":                from("memory", func(bytes int) any { return bytes >> 20 }),
		"swaptotal_mb":               from("machine", func(m Machine) any { return m.Swap >> 20 }),
		"mounts":                     from("mounts", mountsInAnsible),

		"virtualization_type": from("virtualization", func(v Virtualization) any { return cmp.Or(otherNames[v.Type], v.Type, "NA") }),
		"virtualization_role": from("virtualization", func(v Virtualization) any { return orNA(v.Role) }),
	}
}

// notGathered are facts that Ansible always has, so that a template must not find them undefined. A name stands for all that start with it.
var notGathered = strings.Fields(`bios_ board_ chassis_ cmdline date_time device_links devices distribution_ effective_ form_factor
	hostnqn is_chroot iscsi_iqn loadavg lvm memfree_mb memory_mb proc_cmdline product_ real_ selinux_ ssh_host_key_
	swapfree_mb system_capabilities uptime_seconds userspace_ virtualization_tech_`)

// isSetting matches the variables that say how to reach a host, and those of roles with a name such as ansible__version.
var isSetting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((ssh_)?(host|port|user|pass|password|private_key_file|\w*args)|connection|become\w*|\w+_interpreter|_\w*)$`)
})

// AnsibleNames lists the facts under Ansible's names, with one for each interface.
func (s *Set) AnsibleNames() []string {
	names := lists.SortedKeys(inAnsible())
	for _, device := range lists.SortedKeys(read[devices](&translator{Set: s}, "interfaces")) {
		names = append(names, spelledInAnsible(device))
	}
	return names
}

// Ansible gives a fact by Ansible's name, without "ansible_", and in its spelling.
func (s *Set) Ansible(name string) (v any, found bool, err error) {
	t := &translator{Set: s}
	convert := inAnsible()[name]
	isNotGathered := slices.ContainsFunc(notGathered, func(start string) bool { return strings.HasPrefix(name, start) })
	switch {
	case convert != nil:
		v = convert(t)
	case isSetting().MatchString(name):
	case isNotGathered:
		return nil, true, fmt.Errorf("the fact ansible_%s is not supported; `trueup facts` shows those that are", name)
	default:
		v = t.device(name)
	}
	if t.lacking {
		return nil, false, nil
	}
	return v, v != nil || t.err != nil, t.err
}

// distributions gives Ansible's names of each distribution and of its family.
var distributions = map[string][2]string{
	"debian": {"Debian", "Debian"}, "raspbian": {"Debian", "Debian"}, "ubuntu": {"Ubuntu", "Debian"}, "devuan": {"Devuan", "Debian"},
	"linuxmint": {"Linux Mint", "Debian"}, "pop": {"Pop!_OS", "Debian"}, "kali": {"Kali", "Debian"},
	"rhel": {"RedHat", "RedHat"}, "fedora": {"Fedora", "RedHat"}, "centos": {"CentOS", "RedHat"}, "rocky": {"Rocky", "RedHat"},
	"almalinux": {"AlmaLinux", "RedHat"}, "ol": {"OracleLinux", "RedHat"}, "amzn": {"Amazon", "RedHat"},
	"sles": {"SLES", "Suse"}, "opensuse-leap": {"openSUSE Leap", "Suse"}, "opensuse-tumbleweed": {"openSUSE Tumbleweed", "Suse"},
	"alpine": {"Alpine", "Alpine"}, "arch": {"Archlinux", "Archlinux"}, "gentoo": {"Gentoo", "Gentoo"},
}

func (t *translator) distribution() [2]string {
	id := read[System](t, "os").ID
	names, known := distributions[id]
	if !known {
		t.err = cmp.Or(t.err, fmt.Errorf("what Ansible calls the distribution %q is not known; use facts.os", id))
	}
	return names
}

func domainOf(name string) any {
	_, domain, _ := strings.Cut(name, ".")
	return domain
}

func majorOf(s System) string { return cmp.Or(strings.Split(s.Version, ".")[0], "NA") }

func (t *translator) lsb() any {
	s := read[System](t, "os")
	return fields{"id": t.distribution()[0], "codename": s.Codename, "release": s.Version, "major_release": majorOf(s)}
}

func (t *translator) packages() any {
	manager := read[string](t, "package_manager")
	byName := fields{}
	for name, version := range read[map[string]string](t, "packages") {
		entry := fields{"name": name, "version": version, "source": "apt"}
		if manager != "apt" {
			entry["version"], entry["release"], _ = strings.Cut(version, "-")
			entry["source"] = "rpm"
		}
		byName[name] = []any{entry}
	}
	return byName
}

func (t *translator) interpreter() Interpreter {
	found := read[Interpreter](t, "python")
	if found.Path == "" {
		t.err = cmp.Or(t.err, errors.New("this host has no Python 3, of which ansible_python could tell"))
	}
	return found
}

func (t *translator) python() any {
	found := t.interpreter()
	var major, minor, micro int
	_, _ = fmt.Sscanf(found.Version, "%d.%d.%d", &major, &minor, &micro) // Without a version there is a fault already.
	return fields{
		"executable":   found.Path,
		"type":         "cpython",
		"version":      fields{"major": major, "minor": minor, "micro": micro, "releaselevel": "final", "serial": 0},
		"version_info": []any{major, minor, micro, "final", 0},
	}
}

func (t *translator) localFacts() any {
	if len(read[[]string](t, Glob+"/etc/ansible/facts.d/*.fact")) > 0 {
		t.err = errors.New("the facts in /etc/ansible/facts.d are not supported; read them with a `probe`")
	}
	return fields{}
}

func entriesOf[T any](row func(entry T) []any) func(map[string]T) any {
	return func(entries map[string]T) any {
		byName := fields{}
		for name, entry := range entries {
			byName[name] = row(entry)
		}
		return byName
	}
}

func passwdRow(u User) []any {
	return []any{"x", strconv.Itoa(u.UID), strconv.Itoa(u.GID), u.Comment, u.Home, u.Shell}
}

func groupRow(g Group) []any { return []any{"x", strconv.Itoa(g.GID), strings.Join(g.Members, ",")} }

func statusOf(enabled bool) string {
	return map[bool]string{true: "enabled", false: "disabled"}[enabled]
}

func seLinux(k Kernel) any {
	if k.SELinux == "disabled" {
		return fields{"status": "disabled"}
	}
	return fields{"status": "enabled", "mode": k.SELinux}
}

func mountsInAnsible(mounts []Mount) any {
	list := []any{}
	for _, m := range mounts {
		list = append(list, fields{
			"mount": m.Path, "device": m.Source, "fstype": m.Type, "options": m.Options, "size_total": m.Size,
		})
	}
	return list
}
