package hosttest

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// aptFailure is the exit code of all of apt's errors.
const aptFailure = 100

func (a *Apt) aptGet(command proc.Command, stdout io.Writer) error {
	words, options := splitArgs(command)
	var out strings.Builder
	var err error
	switch words[0] {
	case "update":
		err = a.update(&out)
		if !usesCopy(command) {
			a.machine.Write(aptListsDir+"/main_Packages", "")
			a.AgeIndex(0)
		}
	case "download":
		err = a.download(command.Dir, words[1:])
	case "install":
		err = a.install(&out, command, words[1:], options)
	default:
		return fmt.Errorf("it has no verb %s", words[0])
	}
	_, _ = io.WriteString(stdout, out.String())
	return err
}

// update reads the sources that it can reach, and fails if there is any other.
func (a *Apt) update(out *strings.Builder) error {
	a.index = nil
	var complaints string
	for _, source := range a.sources() {
		published, reachable := a.repositories[source.address]
		a.index = append(a.index, published...)
		if !reachable {
			fmt.Fprintf(out, "Err:1 %s %s Release\n  404  Not Found\n", source.address, source.suite)
			complaints += fmt.Sprintf("E: The repository '%s %s Release' does not have a Release file.\n", source.address, source.suite)
		}
	}
	if complaints != "" {
		return &Exit{Code: aptFailure, Stderr: complaints}
	}
	return nil
}

// AgeIndex makes the index, and the sources that it was made from, as old as a duration.
func (a *Apt) AgeIndex(age time.Duration) {
	m := a.machine
	then := time.Now().Add(-age)
	paths := []string{aptListsDir}
	if age > 0 {
		paths = append(paths, m.System.Glob("/etc/apt/*")...)
	}
	for _, path := range paths {
		testbed.Must(m.t, os.Chtimes(m.Path(path), then, then))
	}
}

type aptSource struct {
	address string
	suite   string
}

// sources reads the first address and suite of sources.list, and of each file in sources.list.d.
func (a *Apt) sources() []aptSource {
	m := a.machine
	words := strings.Fields(m.Read("/etc/apt/sources.list"))
	sources := []aptSource{{address: words[1], suite: words[2]}}
	for _, file := range m.System.Glob("/etc/apt/sources.list.d/*.sources") {
		words := strings.Fields(m.Read(file))
		sources = append(sources, aptSource{
			address: words[slices.Index(words, "URIs:")+1],
			suite:   words[slices.Index(words, "Suites:")+1],
		})
	}
	return sources
}

// transaction works out what one call of `apt-get install` does.
type transaction struct {
	*Apt
	recommends bool
	// wanted holds the packages that are to be on the system afterwards.
	wanted map[string]*Deb
	// named holds those that the call asks for, and banned those that it asks to remove.
	named  map[string]bool
	banned map[string]bool
}

func (a *Apt) install(out *strings.Builder, command proc.Command, targets, options []string) error {
	t := &transaction{
		Apt:        a,
		recommends: !slices.Contains(options, "--no-install-recommends"),
		wanted:     map[string]*Deb{},
		named:      map[string]bool{},
		banned:     map[string]bool{},
	}
	for name, p := range a.installed {
		if a.isPresent(name) {
			t.wanted[name] = p.Deb
		}
	}
	if err := t.resolve(targets); err != nil {
		return err
	}
	removals, installs := t.changes()
	switch {
	case removals != nil && slices.Contains(options, "--no-remove"):
		return exitf(aptFailure, "E: Packages need to be removed but remove is disabled.")
	case slices.Contains(options, "--simulate"):
		t.print(out, removals, installs)
		return nil
	}
	return t.commit(command, removals, installs)
}

func (t *transaction) resolve(targets []string) error {
	var added []*Deb
	for _, target := range targets {
		name, isRemoval := strings.CutSuffix(target, "-")
		if isRemoval {
			t.banned[name] = true
			delete(t.wanted, name)
			continue
		}
		deb, err := t.choose(target)
		if err != nil {
			return err
		}
		t.named[deb.Name] = true
		t.wanted[deb.Name] = deb
		added = append(added, deb)
	}
	for _, deb := range added {
		t.addRelations(deb)
	}
	t.removeBroken()
	for _, deb := range added {
		if t.wanted[deb.Name] == nil {
			return exitf(aptFailure, "E: Unable to correct problems, you have held broken packages.")
		}
	}
	return nil
}

// choose finds the package for NAME or NAME=VERSION.
func (t *transaction) choose(target string) (*Deb, error) {
	name, version, hasVersion := strings.Cut(target, "=")
	versions := t.versions(name)
	providers := t.providers(name)
	switch {
	case !t.isKnown(name):
		return nil, exitf(aptFailure, "E: Unable to locate package %s", name)
	case hasVersion && t.version(name, version) == nil:
		return nil, exitf(aptFailure, "E: Version '%s' for '%s' was not found", version, name)
	case hasVersion:
		return t.version(name, version), nil
	case versions != nil:
		return versions[0], nil
	case len(providers) != 1:
		return nil, exitf(aptFailure, "E: Package '%s' has no installation candidate", name)
	}
	return providers[0], nil
}

// addRelations removes what a new package conflicts with, and adds the first alternative there is for each of its needs.
func (t *transaction) addRelations(deb *Deb) {
	for _, name := range deb.Conflicts {
		delete(t.wanted, name)
	}
	needs := deb.Depends
	if t.recommends {
		needs = slices.Concat(needs, deb.Recommends)
	}
	for _, need := range needs {
		if t.isMet(need) {
			continue
		}
		for name := range strings.SplitSeq(need, " | ") {
			alternative, err := t.choose(name)
			if err == nil && !t.banned[alternative.Name] {
				t.wanted[alternative.Name] = alternative
				t.addRelations(alternative)
				break
			}
		}
	}
}

func (t *transaction) isMet(need string) bool {
	for name := range strings.SplitSeq(need, " | ") {
		for _, deb := range t.wanted {
			if deb.Name == name || slices.Contains(deb.Provides, name) {
				return true
			}
		}
	}
	return false
}

// removeBroken removes each package that has lost a dependency, and then those that depended on it.
func (t *transaction) removeBroken() {
	for name, deb := range t.wanted {
		if slices.ContainsFunc(deb.Depends, func(need string) bool { return !t.isMet(need) }) {
			delete(t.wanted, name)
			t.removeBroken()
			return
		}
	}
}

// changes lists the packages that go, and those that come, change their version or are to be configured again.
func (t *transaction) changes() (removals, installs []*Deb) {
	for _, name := range slices.Sorted(maps.Keys(t.installed)) {
		if t.isPresent(name) && t.wanted[name] == nil {
			removals = append(removals, t.installed[name].Deb)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.wanted)) {
		have := t.installed[name]
		isDone := have != nil && have.Deb == t.wanted[name] && have.status == "installed"
		if !isDone {
			installs = append(installs, t.wanted[name])
		}
	}
	return removals, installs
}

func (t *transaction) print(out *strings.Builder, removals, installs []*Deb) {
	for _, deb := range removals {
		fmt.Fprintf(out, "Remv %s [%s]\n", deb.Name, deb.Version)
	}
	for _, deb := range installs {
		switch {
		case !t.isPresent(deb.Name):
			fmt.Fprintf(out, "Inst %s (%s stable [all])\n", deb.Name, deb.Version)
		case t.installed[deb.Name].Deb != deb:
			fmt.Fprintf(out, "Inst %s [%s] (%s stable [all])\n", deb.Name, t.installed[deb.Name].Version, deb.Version)
		}
	}
	for _, deb := range installs {
		fmt.Fprintf(out, "Conf %s (%s stable [all])\n", deb.Name, deb.Version)
	}
}

func (t *transaction) commit(command proc.Command, removals, installs []*Deb) error {
	if slices.ContainsFunc(installs, t.isWithdrawn) {
		return exitf(aptFailure, "E: Unable to fetch some archives, maybe run apt-get update or try with --fix-missing?")
	}
	for _, deb := range removals {
		delete(t.installed, deb.Name)
		if deb.HasConfig {
			t.installed[deb.Name] = &installedDeb{Deb: deb, status: "config-files"}
		}
	}
	var complaints string
	for _, deb := range installs {
		p := &installedDeb{Deb: deb, status: "installed", manual: t.named[deb.Name]}
		old := t.installed[deb.Name]
		if old != nil && old.status != "config-files" {
			p.manual = old.manual
		}
		t.installed[deb.Name] = p
		t.unpack(deb)
		if deb.Postinst != nil && !deb.Postinst(command) {
			p.status = "half-configured"
			complaints += fmt.Sprintf("dpkg: error processing package %s (--configure):\n", deb.Name)
		}
	}
	t.writeMarks()
	if complaints != "" {
		return exitf(aptFailure, "%sE: Sub-process /usr/bin/dpkg returned an error code (1)", complaints)
	}
	return nil
}

// isWithdrawn reports whether the index lists a file that no repository has any more.
func (a *Apt) isWithdrawn(deb *Deb) bool {
	for _, published := range a.repositories {
		if slices.Contains(published, deb) {
			return false
		}
	}
	return true
}
