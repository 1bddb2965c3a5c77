package dnf

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
)

// inventoryFormat is the line that readDatabase reads.
const inventoryFormat = `%{NAME} %{EVR} %{ARCH}[ %{PROVIDENAME}]\n`

// knownArchs are those of the family's distributions.
var knownArchs = []string{"noarch", "x86_64", "x86_64_v2", "i686", "aarch64", "armv7hl", "ppc64le", "s390x", "riscv64", "loongarch64"}

// database is what rpm has installed.
type database struct {
	// builds holds them by the name that an inventory gives them, the oldest first.
	builds   map[string][]build
	provides map[build][]string
	native   []string
}

// nameOf gives the name that an inventory has for a build.
func (db *database) nameOf(b build) string {
	if slices.Contains(db.native, b.arch) {
		return b.name
	}
	return b.name + ":" + b.arch
}

// find gives the installed build that has a name of the inventory and a version.
func (db *database) find(name, version string) (build, bool) {
	i := slices.IndexFunc(db.builds[name], func(b build) bool { return b.version == version })
	if i < 0 {
		return build{}, false
	}
	return db.builds[name][i], true
}

// Installed reads rpm's database, and the file of versionlocks.
func (m *Manager) Installed(ctx context.Context) (*packages.Inventory, error) {
	db, err := m.readDatabase(ctx)
	if err != nil {
		return nil, err
	}
	locks, err := m.readLocks()
	if err != nil {
		return nil, fmt.Errorf("cannot read dnf's versionlocks: %w", err)
	}
	inventory := &packages.Inventory{
		Packages:    make(map[string]packages.Package, len(db.builds)),
		NativeArchs: db.native,
		DottedArchs: slices.Concat(knownArchs, db.native),
	}
	for name, builds := range db.builds {
		newest := builds[len(builds)-1]
		inventory.Packages[name] = packages.Package{
			Version:  newest.version,
			Arch:     newest.arch,
			Others:   versionsOf(builds[:len(builds)-1]),
			Held:     slices.ContainsFunc(builds, locks.hold),
			Provides: db.provides[newest],
		}
	}
	return inventory, nil
}

func versionsOf(builds []build) []string {
	var versions []string
	for _, b := range builds {
		versions = append(versions, b.version)
	}
	return versions
}

func byVersion(a, b build) int { return rpmversion.Compare(a.version, b.version) }

// queryRPM asks rpm's database. It spares rpm the check of each header's signature, which takes most of the time.
func (m *Manager) queryRPM(ctx context.Context, format string, args ...string) (string, error) {
	argv := append([]string{"rpm", "--query", "--nodigest", "--nosignature", "--queryformat", format}, args...)
	result, err := m.system.Try(ctx, proc.Command{Argv: argv})
	if err == nil && (result.ExitCode != 0 || reportsDamage(result)) {
		err = tool.Refused("rpm", result)
	}
	return string(result.Stdout), err
}

func (m *Manager) readDatabase(ctx context.Context) (*database, error) {
	if !m.system.IsFile(program) {
		return nil, &packages.NoManagerError{Programs: "dnf and rpm"}
	}
	out, err := m.queryRPM(ctx, inventoryFormat, "--all")
	if err != nil {
		return nil, fmt.Errorf("cannot read rpm's database: %w", err)
	}
	db := &database{builds: map[string][]build{}, provides: map[build][]string{}}
	var all []build
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			return nil, fmt.Errorf("cannot read rpm's database: rpm printed %q", line)
		}
		b := newBuild(fields[0], fields[1], fields[2])
		// rpm keeps each key that it trusts as a package of this name.
		if b.name != "gpg-pubkey" {
			all = append(all, b)
			db.provides[b] = capabilities(b.name, fields[3:])
		}
	}
	db.native = nativeArchs(all)
	slices.SortFunc(all, byVersion)
	for _, b := range all {
		name := db.nameOf(b)
		db.builds[name] = append(db.builds[name], b)
	}
	return db, nil
}

// capabilities leaves out of what a package provides its own name, and the symbols of which a kernel has tens of thousands.
func capabilities(name string, provides []string) []string {
	return slices.DeleteFunc(provides, func(capability string) bool {
		return capability == name || strings.HasPrefix(capability, "kernel(") || strings.HasPrefix(capability, "ksym(")
	})
}

// nativeArchs takes the architecture of rpm itself for the system's own, or else that of this program.
func nativeArchs(installed []build) []string {
	rpmNames := map[string]string{"amd64": "x86_64", "386": "i686", "arm64": "aarch64", "arm": "armv7hl", "loong64": "loongarch64"}
	arch, isRenamed := rpmNames[runtime.GOARCH]
	if !isRenamed {
		arch = runtime.GOARCH
	}
	for _, b := range installed {
		if b.name == "rpm" {
			arch = b.arch
		}
	}
	// A level such as x86_64_v2 also runs the packages of x86_64.
	base, _, _ := strings.Cut(arch, "_v")
	return slices.Compact([]string{arch, base, "noarch"})
}

// Manual lists the packages that dnf's history has as installed by the user.
func (m *Manager) Manual(ctx context.Context, env modules.Env) ([]string, error) {
	db, err := m.readDatabase(ctx)
	if err != nil {
		return nil, err
	}
	records, err := m.repoquery(ctx, env, nil, "--disablerepo=*", "--userinstalled")
	var names []string
	for _, r := range records {
		names = append(names, db.nameOf(r.build))
	}
	return tool.SortedSet(names), err
}

// databasePath asks rpm where its database is, with further environment variables.
func (m *Manager) databasePath(ctx context.Context, variables ...string) (string, error) {
	out, err := m.system.RunExplained(ctx, "rpm", proc.Command{Argv: []string{"rpm", "--eval", "%{_dbpath}"}, Env: variables})
	return strings.TrimSpace(out), err
}
