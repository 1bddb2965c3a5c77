package hosttest

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
)

// VersionLocks is the list of the fake dnf's versionlock plugin.
const VersionLocks = "/etc/dnf/plugins/versionlock.list"

// RPM is a package for any architecture, without dependencies or files.
type RPM struct {
	Name, Version string
}

func (r RPM) withEpoch() string {
	if strings.Contains(r.Version, ":") {
		return r.Name + "-" + r.Version
	}
	return r.Name + "-0:" + r.Version
}

func (r RPM) isNamedBy(word string) bool { return word == r.Name || word == r.withEpoch()+".noarch" }

// Dnf stands in for dnf 4 and rpm, as far as the package kind needs them for packages that stand alone.
type Dnf struct {
	// Installed holds the version of each package by its name.
	Installed map[string]string
	// Offered is what the repositories have. It gets into the index with a refresh.
	Offered []RPM
	// Unreachable names the repositories that cannot be fetched.
	Unreachable []string

	m     *Machine
	index []RPM
}

// InstallDnf makes the machine one of Red Hat's family.
func (m *Machine) InstallDnf(offered ...RPM) *Dnf {
	d := &Dnf{m: m, Installed: map[string]string{}, Offered: offered}
	m.Write("/etc/os-release", "ID=rocky\nID_LIKE=\"rhel centos fedora\"\n")
	m.Write("/usr/bin/dnf", "")
	m.Write("/etc/dnf/dnf.conf", "[main]\ngpgcheck=1\n")
	m.Write("/etc/dnf/plugins/versionlock.conf", "[main]\nenabled = 1\nlocklist = "+VersionLocks+"\n")
	m.Write(VersionLocks, "")
	m.Mkdir("/etc/yum.repos.d")
	m.Install("rpm", d.rpm)
	m.Install("dnf", d.dnf)
	return d
}

func (d *Dnf) rpm(command proc.Command, stdout io.Writer) error {
	var out strings.Builder
	switch {
	case slices.Contains(command.Argv, "--eval"):
		out.WriteString("/var/lib/rpm\n")
	case slices.Contains(command.Argv, "--all"):
		for _, name := range lists.SortedKeys(d.Installed) {
			fmt.Fprintf(&out, "%s %s noarch %[1]s\n", name, d.Installed[name])
		}
	}
	_, err := io.WriteString(stdout, out.String())
	return err
}

func (d *Dnf) dnf(command proc.Command, stdout io.Writer) error {
	words := slices.DeleteFunc(slices.Clone(command.Argv[1:]), func(word string) bool { return word[0] == '-' })
	switch words[0] {
	case "makecache":
		return d.makeCache(command.Argv)
	case "repoquery":
		return d.query(words[1:], stdout)
	case "install", "remove":
		return d.transact(words, slices.Contains(command.Argv, "--assumeyes"), stdout)
	case "versionlock":
		d.lock(words[1], words[2:])
		return nil
	}
	return fmt.Errorf("dnf has no command %s", words[0])
}

func (d *Dnf) makeCache(argv []string) error {
	for _, id := range d.Unreachable {
		if slices.Contains(argv, "--repo="+id) {
			return exitf(1, "Error: Failed to download metadata for repo '%s': Cannot download repomd.xml", id)
		}
	}
	d.index = slices.Clone(d.Offered)
	return nil
}

func (d *Dnf) query(names []string, stdout io.Writer) error {
	var out strings.Builder
	for _, r := range d.index {
		if slices.ContainsFunc(names, r.isNamedBy) {
			fmt.Fprintf(&out, "@build %s %s noarch main\n\n", r.Name, r.Version)
		}
	}
	_, err := io.WriteString(stdout, out.String())
	return err
}

func (d *Dnf) transact(words []string, commits bool, stdout io.Writer) error {
	var out strings.Builder
	for _, r := range d.index {
		if !slices.ContainsFunc(words[1:], r.isNamedBy) {
			continue
		}
		fmt.Fprintf(&out, "%s:\n %s noarch %s main 6.1 k\n", d.heading(words[0], r), r.Name, r.Version)
		switch {
		case !commits:
		case words[0] == "remove":
			delete(d.Installed, r.Name)
		default:
			d.Installed[r.Name] = r.Version
		}
	}
	_, err := io.WriteString(stdout, out.String()+"\nTransaction Summary\n")
	if err != nil || commits {
		return err
	}
	return exitf(1, "Operation aborted.")
}

func (d *Dnf) heading(verb string, r RPM) string {
	switch {
	case verb == "remove":
		return "Removing"
	case d.Installed[r.Name] == "":
		return "Installing"
	case rpmversion.Compare(r.Version, d.Installed[r.Name]) > 0:
		return "Upgrading"
	}
	return "Downgrading"
}

func (d *Dnf) lock(verb string, names []string) {
	entries := strings.Fields(d.m.Read(VersionLocks))
	for _, name := range names {
		if verb == "add" {
			entries = append(entries, RPM{Name: name, Version: d.Installed[name]}.withEpoch()+".*")
		} else {
			entries = slices.DeleteFunc(entries, func(entry string) bool { return strings.HasPrefix(entry, name+"-") })
		}
	}
	d.m.Write(VersionLocks, strings.Join(entries, "\n"))
}
