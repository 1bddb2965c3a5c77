package apt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/shellscan"
)

// infoDir holds the lists and scripts of the installed packages.
const infoDir = "/var/lib/dpkg/info"

// The scripts that dpkg runs of a version that comes, and of one that goes.
var (
	installScripts = []string{"preinst", "postinst"}
	removalScripts = []string{"prerm", "postrm"}
)

// Prefetch leaves all to Inspect, since each call of apt costs little.
func (*Manager) Prefetch(context.Context, modules.Env, []packages.Operation) {}

// Inspect reads the files of the versions that come, and what dpkg keeps of those that go.
func (m *Manager) Inspect(ctx context.Context, env modules.Env, options packages.Options, operations []packages.Operation) ([]packages.Contents, error) {
	archives, err := m.archivesOf(ctx, env, operations)
	if err != nil {
		return nil, err
	}
	if err := m.fetch(ctx, env, archives); err != nil {
		return nil, err
	}
	// The system's own policy may forbid any start. It is a program, which a plan does not run.
	mayStart := !options.NoStart && !m.system.IsFile(policyPath)
	all := make([]packages.Contents, len(operations))
	errs := make([]error, len(operations))
	parallel.Each(len(operations), runtime.GOMAXPROCS(0), func(i int) {
		op := operations[i]
		err := errors.Join(ctx.Err(), m.readInstalled(op, &all[i]))
		if err == nil && op.To != "" {
			err = readArchive(archives[op.Name].pathIn(env), &all[i])
		}
		if err != nil {
			errs[i] = fmt.Errorf("cannot read the package %s: %w", op.Name, err)
		}
		readUnits(&all[i])
		if !mayStart {
			all[i].Starts = nil
		}
	})
	return all, cmp.Or(errs...)
}

func readArchive(deb string, contents *packages.Contents) error {
	found, err := listingOf(deb)
	contents.Files = found.Files
	for _, name := range installScripts {
		addScript(contents, found.Control[name])
	}
	return err
}

// readInstalled reads what dpkg keeps of a package, which may be only its configuration, or nothing.
func (m *Manager) readInstalled(op packages.Operation, contents *packages.Contents) error {
	lists := m.system.Glob(infoDir + "/" + op.Name + ".list")
	if lists == nil {
		// One that can be installed for several architectures has that in its name.
		lists = m.system.Glob(infoDir + "/" + op.Name + ":*.list")
	}
	if lists == nil {
		return nil
	}
	var err error
	read := func(suffix string) []byte {
		data, readErr := m.system.ReadFile(strings.TrimSuffix(lists[0], "list") + suffix)
		err = errors.Join(err, tool.IgnoreNotExist(readErr))
		return data
	}
	contents.Old = pathsIn(read("list"))
	contents.OldConfig = pathsIn(read("conffiles"))
	// All that is left of one that was removed is its configuration.
	if op.From == "" {
		contents.OldConfig = contents.Old
	}
	for _, name := range removalScripts {
		addScript(contents, read(name))
	}
	return err
}

func pathsIn(list []byte) []string {
	return slices.DeleteFunc(strings.Split(string(list), "\n"), func(line string) bool { return !path.IsAbs(line) || line == "/." })
}

func addScript(contents *packages.Contents, text []byte) {
	if text == nil {
		return
	}
	contents.Scripted = true
	script, err := shellscan.Parse(string(text), map[string]string{"DPKG_ROOT": ""})
	if err != nil || !shellscan.IsShell(text) {
		contents.Opaque = true
		return
	}
	contents.Script.Add(script)
}

// readUnits finds the calls by which Debian's helpers enable and start units.
func readUnits(contents *packages.Contents) {
	var keptDisabled []string
	for _, call := range contents.Script.Calls {
		args := slices.DeleteFunc(slices.Clone(call[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
		if len(args) < 2 || slices.Contains(call, "--user") {
			continue
		}
		switch {
		case call[0] == "deb-systemd-helper" && args[0] == "enable":
			contents.Enables = append(contents.Enables, args[1:]...)
		case call[0] == "deb-systemd-helper" && args[0] == "debian-installed":
			// It is enabled again only if it was before.
			keptDisabled = append(keptDisabled, args[1:]...)
		case call[0] == "deb-systemd-invoke" && strings.HasSuffix(args[0], "start") && args[0] != "try-restart":
			contents.Starts = append(contents.Starts, args[1:]...)
		case call[0] == "invoke-rc.d" && strings.HasSuffix(args[1], "start"):
			contents.Starts = append(contents.Starts, args[0]+".service")
		}
	}
	contents.Enables = slices.DeleteFunc(contents.Enables, func(name string) bool { return slices.Contains(keptDisabled, name) })
}
