package apt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// dpkgFormat is the line that parseDpkgEntry reads.
const dpkgFormat = "${Package}\t${Architecture}\t${Version}\t${Status}\t${Provides}\n"

// dpkgEntry is what dpkg knows of a package for one architecture.
type dpkgEntry struct {
	name  string
	arch  string
	state packages.Package
}

// Installed reads dpkg's state.
func (m *Manager) Installed(ctx context.Context) (*packages.Inventory, error) {
	out, err := m.system.Run(ctx, proc.Command{Argv: []string{"dpkg-query", "--show", "--showformat", dpkgFormat}})
	if tool.IsMissing(err) {
		return nil, &packages.NoManagerError{Programs: "apt and dpkg"}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read dpkg's state: %w", err)
	}
	return parseInventory(out)
}

// Manual lists the packages that apt has marked as installed by hand.
func (m *Manager) Manual(ctx context.Context, env modules.Env) ([]string, error) {
	out, err := m.query(ctx, env, command("apt-mark", packages.Options{}), "showmanual")
	if err != nil {
		return nil, err
	}
	return strings.Fields(out), nil
}

// marksPath is where apt records which packages it has installed on its own account.
const marksPath = "/var/lib/apt/extended_states"

// Automatic reads apt's marks.
func (m *Manager) Automatic(context.Context, modules.Env) ([]string, error) {
	text, err := m.system.ReadFile(marksPath)
	if err != nil {
		return nil, tool.IgnoreNotExist(err)
	}
	var names []string
	for _, stanza := range ParseStanzas(string(text)) {
		if stanza["auto-installed"] == "1" {
			names = append(names, stanza["package"]+":"+cmp.Or(stanza["architecture"], "all"))
		}
	}
	return names, nil
}

// parseInventory takes the architecture of dpkg itself for the system's own.
func parseInventory(out string) (*packages.Inventory, error) {
	entries := make([]dpkgEntry, 0, strings.Count(out, "\n"))
	nativeArch := ""
	for line := range strings.Lines(out) {
		entry, ok := parseDpkgEntry(line)
		if !ok {
			return nil, fmt.Errorf("cannot read dpkg's state: dpkg-query printed %q", line)
		}
		entries = append(entries, entry)
		if entry.name == "dpkg" {
			nativeArch = entry.arch
		}
	}
	if nativeArch == "" {
		return nil, errors.New("dpkg's state does not list dpkg itself, so it is lost, or this system is not managed with apt")
	}
	inventory := &packages.Inventory{
		Packages:    make(map[string]packages.Package, len(entries)),
		NativeArchs: []string{nativeArch, "all"},
	}
	for _, entry := range entries {
		name := entry.name
		isForeign := entry.arch != nativeArch && entry.arch != "all" && entry.arch != ""
		if isForeign {
			name += ":" + entry.arch
		}
		inventory.Packages[name] = entry.state
	}
	return inventory, nil
}

func parseDpkgEntry(line string) (dpkgEntry, bool) {
	columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
	if len(columns) != 5 {
		return dpkgEntry{}, false
	}
	// A status is three words, as in "install ok installed".
	words := strings.Fields(columns[3])
	if len(words) != 3 {
		return dpkgEntry{}, false
	}
	selection, flag, status := words[0], words[1], words[2]
	state := packages.Package{
		Version:  columns[2],
		Held:     selection == "hold",
		Provides: relationNames(columns[4]),
	}
	isConfigured := status == "installed" || strings.HasPrefix(status, "triggers-")
	switch {
	case status == "not-installed":
		state.Version = ""
	case status == "config-files":
		state.ConfigOnly = true
	case flag != "ok" || !isConfigured:
		state.Broken = status
	}
	return dpkgEntry{name: columns[0], arch: columns[1], state: state}, true
}
