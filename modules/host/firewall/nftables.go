package firewall

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

const (
	nftProgram = "/usr/sbin/nft"
	tableFile  = ownDir + "/table.nft"
	systemDir  = "/etc/systemd/system"
	unitFile   = systemDir + "/trueup-firewall.service"
	unitLink   = systemDir + "/sysinit.target.wants/trueup-firewall.service"
	dropInFile = systemDir + "/nftables.service.d/trueup-firewall.conf"
)

const unitText = `# Managed by trueup.
[Unit]
Description=trueup's table of nftables
DefaultDependencies=no
After=nftables.service local-fs.target
Before=network-pre.target
Wants=network-pre.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=` + nftProgram + ` -f ` + tableFile + `

[Install]
WantedBy=sysinit.target
`

const dropInText = `# Managed by trueup. This unit flushes all tables when it starts, reloads or stops, so trueup's is loaded again.
[Service]
ExecStartPost=-` + nftProgram + ` -f ` + tableFile + `
ExecReload=-` + nftProgram + ` -f ` + tableFile + `
ExecStopPost=-` + nftProgram + ` -f ` + tableFile + `
`

func nftablesFiles() []string { return []string{tableFile, unitFile, dropInFile} }

// nftables keeps the rules in a table of their own, which is replaced whole in one transaction.
type nftables struct {
	system *tool.System
	live   []string
	// missing is the failure of a host that lacks nft, and is not about to get it.
	missing error
}

func openNftables(ctx context.Context, view *tool.View) (backend, error) {
	n := &nftables{system: view.System}
	result, err := view.System.Try(ctx, proc.Command{Argv: []string{"nft", "--terse", "--numeric-protocol", "list", "table", "inet", "trueup"}})
	switch {
	case tool.IsMissing(err) && view.IsPending(nftProgram):
	case tool.IsMissing(err):
		missing := modules.Lacks("", "package:nftables", "the program nft")
		missing.Advise("declare the package nftables")
		n.missing = missing
	case err != nil:
		return nil, err
	case result.ExitCode != 0 && !strings.Contains(string(result.Stderr), "No such file or directory"):
		return nil, tool.Refused("nft", result)
	}
	for text := range strings.Lines(string(result.Stdout)) {
		if strings.TrimSpace(text) != "" {
			n.live = append(n.live, listed(text))
		}
	}
	return n, nil
}

// listed gives a line of a table the form in which it is compared.
func listed(text string) string { return strings.Join(strings.Fields(text), " ") }

func (n *nftables) check(*entry) error       { return n.missing }
func (n *nftables) hasOwn(*entry) bool       { return false }
func (n *nftables) notice(*entry) string     { return "" }
func (n *nftables) liveLines() []string      { return n.live }
func (n *nftables) files(set ruleset) []file { return tableFiles(set) }

func (n *nftables) path(set ruleset) []rule {
	return slices.Concat(set.translations(incoming), set.path(), []rule{{direction: incoming, action: allow}})
}

func (n *nftables) lines(set ruleset) []line {
	lines := tableLines(set)
	for i := range lines {
		lines[i].text = listed(lines[i].text)
	}
	return lines
}

func tableFiles(set ruleset) []file {
	if set.isEmpty() {
		return []file{{path: unitLink}, {path: dropInFile}, {path: unitFile}, {path: tableFile}}
	}
	return []file{
		{path: tableFile, text: tableScript(set)},
		{path: unitFile, text: unitText},
		{path: dropInFile, text: dropInText},
		{path: unitLink, linksTo: unitFile},
	}
}

// load gives the kernel the table first, so that one that it refuses is not kept for the next boot.
func (n *nftables) load(ctx context.Context, set ruleset, save func() error) error {
	if n.missing == nil {
		if err := loadTable(ctx, n.system, set); err != nil {
			return modules.Untouched(err)
		}
	}
	dropIn, _ := n.system.ReadFile(dropInFile) // One that cannot be read counts as changed.
	if err := save(); err != nil {
		return err
	}
	_, err := n.system.Stat("/run/systemd/system")
	hasSystemd := err == nil
	unitsChanged := string(dropIn) != dropInText || set.isEmpty()
	if !hasSystemd || !unitsChanged {
		return nil
	}
	// A run that is interrupted must not leave systemd without the drop-in, since no later plan would see that.
	_, err = n.system.RunExplained(context.WithoutCancel(ctx), "systemctl daemon-reload", proc.Command{Argv: []string{"systemctl", "daemon-reload"}})
	return err
}

func loadTable(ctx context.Context, system *tool.System, set ruleset) error {
	_, err := system.RunExplained(ctx, "nft", proc.Command{Argv: []string{"nft", "-f", "-"}, Stdin: []byte(tableScript(set))})
	return err
}

// dropTable removes the live table. A host that has lost nft is taken to have none.
func dropTable(ctx context.Context, system *tool.System) error {
	err := loadTable(ctx, system, ruleset{})
	if tool.IsMissing(err) {
		return nil
	}
	return err
}
