package hosttest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// MainRepository is the source that /etc/apt/sources.list names.
const MainRepository = "http://deb.example/debian"

const aptListsDir = "/var/lib/apt/lists"

// Apt is a machine's packages, behind apt-get, apt-cache, apt-mark, dpkg and dpkg-query.
// Of two versions it takes the one that was published later for the newer.
type Apt struct {
	machine *Machine
	// repositories holds what is published now, by address, and index what the last update has found.
	repositories map[string][]*Deb
	index        []*Deb
	// copied is the index that an update has put in another folder.
	copied    []*Deb
	installed map[string]*installedDeb
}

// Deb is one version of a package. Its relations are names without versions.
type Deb struct {
	Name    string
	Version string
	// Each of Depends and Recommends may offer alternatives, as in "a | b".
	Depends    []string
	Recommends []string
	Provides   []string
	Conflicts  []string
	// HasConfig is set if a removal leaves configuration files.
	HasConfig bool
	// Files are what it ships, by path. Those in /etc are configuration files.
	Files map[string]string
	// Script is the text of its postinst. The fake does not run it.
	Script string
	// Postinst, if set, is given the command that installs the package, and reports whether it succeeds.
	Postinst func(proc.Command) bool
}

type installedDeb struct {
	*Deb
	// status is dpkg's word: installed, half-configured or config-files.
	status string
	held   bool
	manual bool
}

// InstallApt gives the machine apt and dpkg, with MainRepository as its source and an empty index.
func (m *Machine) InstallApt() *Apt {
	dpkg := &installedDeb{Deb: &Deb{Name: "dpkg", Version: "1.21"}, status: "installed"}
	a := &Apt{
		machine:      m,
		repositories: map[string][]*Deb{MainRepository: nil},
		installed:    map[string]*installedDeb{"dpkg": dpkg},
	}
	m.Write("/etc/apt/sources.list", "deb "+MainRepository+" stable main\n")
	m.Mkdir("/etc/apt/sources.list.d")
	m.Mkdir("/etc/apt/keyrings")
	m.Mkdir("/usr/sbin")
	m.Mkdir(aptListsDir)
	m.Write(aptMarks, "")
	m.Mkdir("/var/cache/apt/archives")
	for _, method := range []string{"file", "http", "https"} {
		m.Write("/usr/lib/apt/methods/"+method, "")
	}
	m.Install("apt-get", a.withIndex(a.aptGet))
	m.Install("apt-cache", a.withIndex(a.aptCache))
	m.Install("apt-mark", a.aptMark)
	m.Install("dpkg", a.dpkg)
	m.Install("dpkg-query", a.dpkgQuery)
	return a
}

// withIndex has a program use the copy of the index, if its command line names another folder for that.
func (a *Apt) withIndex(program Program) Program {
	return func(command proc.Command, stdout io.Writer) error {
		if usesCopy(command) {
			own := a.index
			a.index = a.copied
			defer func() { a.index, a.copied = own, a.index }()
		}
		return program(command, stdout)
	}
}

func usesCopy(command proc.Command) bool {
	return slices.ContainsFunc(command.Argv, func(arg string) bool { return strings.HasPrefix(arg, "Dir::State::Lists=") })
}

// Publish adds packages to the repository at an address. The index knows of them only after an update.
// A package without a version gets 1.0.
func (a *Apt) Publish(address string, debs ...Deb) {
	published := a.repositories[address]
	for _, deb := range debs {
		if deb.Version == "" {
			deb.Version = "1.0"
		}
		published = append(published, &deb)
	}
	a.repositories[address] = published
}

// Withdraw takes all versions of a package off the repository at an address.
func (a *Apt) Withdraw(address, name string) {
	a.repositories[address] = slices.DeleteFunc(a.repositories[address], func(deb *Deb) bool { return deb.Name == name })
}

// Describe lists the packages but dpkg, as in "a=1.0 b=2.0(held) c=1.0(config-files)". It suits Scenario.Observe.
func (a *Apt) Describe() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(a.installed)) {
		p := a.installed[name]
		word := name + "=" + p.Version
		if p.status != "installed" {
			word += "(" + p.status + ")"
		}
		if p.held {
			word += "(held)"
		}
		if name != "dpkg" {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// splitArgs parts a command line into its words and its options. It drops the settings that follow -o.
func splitArgs(command proc.Command) (words, options []string) {
	args := command.Argv[1:]
	for i := 0; i < len(args); i++ {
		switch {
		case args[i] == "-o":
			i++
		case strings.HasPrefix(args[i], "-"):
			options = append(options, args[i])
		default:
			words = append(words, args[i])
		}
	}
	return words, options
}

func (a *Apt) dpkgQuery(command proc.Command, stdout io.Writer) error {
	format := command.Argv[slices.Index(command.Argv, "--showformat")+1]
	for _, name := range slices.Sorted(maps.Keys(a.installed)) {
		p := a.installed[name]
		arch := "all"
		if name == "dpkg" {
			arch = "amd64"
		}
		fields := strings.NewReplacer(
			"${Package}", name,
			"${Architecture}", arch,
			"${Version}", p.Version,
			"${Status}", p.selection()+" ok "+p.status,
			"${Provides}", strings.Join(p.Provides, ", "),
		)
		if _, err := fields.WriteString(stdout, format); err != nil {
			return err
		}
	}
	return nil
}

func (p *installedDeb) selection() string {
	switch {
	case p.held:
		return "hold"
	case p.status == "config-files":
		return "deinstall"
	}
	return "install"
}

func (a *Apt) dpkg(command proc.Command, _ io.Writer) error {
	names, options := splitArgs(command)
	if !slices.Contains(options, "--purge") {
		return errors.New("it can only purge")
	}
	for _, name := range names {
		delete(a.installed, name)
	}
	return nil
}

func (a *Apt) aptMark(command proc.Command, stdout io.Writer) error {
	words, _ := splitArgs(command)
	verb, names := words[0], words[1:]
	if verb == "showmanual" {
		manual := slices.DeleteFunc(slices.Sorted(maps.Keys(a.installed)), func(name string) bool {
			return !a.installed[name].manual
		})
		_, err := fmt.Fprintln(stdout, strings.Join(manual, "\n"))
		return err
	}
	for _, name := range names {
		if a.installed[name] == nil {
			return exitf(100, "E: Unable to locate package %s", name)
		}
		if verb == "manual" {
			a.installed[name].manual = true
		} else {
			a.installed[name].held = verb == "hold"
		}
	}
	a.writeMarks()
	return nil
}

const aptMarks = "/var/lib/apt/extended_states"

func (a *Apt) writeMarks() {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(a.installed)) {
		if name != "dpkg" && !a.installed[name].manual {
			fmt.Fprintf(&text, "Package: %s\nArchitecture: amd64\nAuto-Installed: 1\n\n", name)
		}
	}
	a.machine.Write(aptMarks, text.String())
}

// versions lists those of a package in the index and on the system, the newest first.
func (a *Apt) versions(name string) []*Deb {
	var debs []*Deb
	for _, deb := range slices.Backward(a.index) {
		if deb.Name == name {
			debs = append(debs, deb)
		}
	}
	have := a.installed[name]
	if have != nil && !slices.Contains(debs, have.Deb) {
		debs = append(debs, have.Deb)
	}
	return debs
}

// providers lists the newest version of each package in the index that provides a name.
func (a *Apt) providers(name string) []*Deb {
	var debs []*Deb
	for _, deb := range a.index {
		if slices.Contains(deb.Provides, name) && a.versions(deb.Name)[0] == deb {
			debs = append(debs, deb)
		}
	}
	return debs
}

// isKnown reports whether a name is that of a package, or one that a package provides or depends on.
func (a *Apt) isKnown(name string) bool {
	mentions := func(deb *Deb) bool { return slices.Contains(deb.Provides, name) || slices.Contains(deb.Depends, name) }
	return a.versions(name) != nil || slices.ContainsFunc(a.index, mentions)
}

func (a *Apt) aptCache(command proc.Command, stdout io.Writer) error {
	words, _ := splitArgs(command)
	var out strings.Builder
	for _, name := range words[1:] {
		if words[0] == "policy" {
			a.writePolicy(&out, name)
		} else {
			a.writeRecord(&out, name)
		}
	}
	_, err := io.WriteString(stdout, out.String())
	return err
}

func (a *Apt) writePolicy(out *strings.Builder, name string) {
	if !a.isKnown(name) {
		return
	}
	versions := a.versions(name)
	installed := "(none)"
	if a.isPresent(name) {
		installed = a.installed[name].Version
	}
	candidate := "(none)"
	if versions != nil {
		candidate = versions[0].Version
	}
	fmt.Fprintf(out, "%s:\n  Installed: %s\n  Candidate: %s\n  Version table:\n", name, installed, candidate)
	for _, deb := range versions {
		mark := "   "
		if deb.Version == installed {
			mark = "***"
		}
		fmt.Fprintf(out, " %s %s 500\n        500 %s stable/main all Packages\n", mark, deb.Version, MainRepository)
	}
}

func (a *Apt) writeRecord(out *strings.Builder, nameAndVersion string) {
	name, version, _ := strings.Cut(nameAndVersion, "=")
	deb := a.version(name, version)
	if deb == nil {
		return
	}
	field := func(name string, values ...string) {
		if len(values) > 0 {
			fmt.Fprintf(out, "%s: %s\n", name, strings.Join(values, ", "))
		}
	}
	field("Package", deb.Name)
	field("Version", deb.Version)
	field("Architecture", "all")
	field("SHA256", fmt.Sprintf("%x", sha256.Sum256(a.archive(deb))))
	field("Provides", deb.Provides...)
	field("Depends", deb.Depends...)
	field("Recommends", deb.Recommends...)
	field("Conflicts", deb.Conflicts...)
	out.WriteString("\n")
}

func (a *Apt) version(name, version string) *Deb {
	for _, deb := range a.versions(name) {
		if deb.Version == version {
			return deb
		}
	}
	return nil
}

func (a *Apt) isPresent(name string) bool {
	return a.installed[name] != nil && a.installed[name].status != "config-files"
}
