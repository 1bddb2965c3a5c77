package firewall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

const (
	ufwConfig   = "/etc/ufw/ufw.conf"
	ufwDefaults = "/etc/default/ufw"
)

// ufw gets the rules in its own files, after those that others have added. Its command would load them one at a time,
// and leave nothing to undo.
type ufw struct {
	system *tool.System
	// defaults is the text of ufwDefaults.
	defaults string
	// tables are that of IPv4, and that of IPv6 unless ufw is told to leave it out.
	tables []*ufwTable
}

func ufwIsEnabled(ctx context.Context, view *tool.View) (bool, error) {
	program, err := view.Find("", "/usr/sbin/ufw")
	if err != nil || program.Node == nil {
		return false, err
	}
	config, err := view.Text(ctx, ufwConfig)
	return strings.EqualFold(variable(config, "ENABLED"), "yes"), err
}

func openUFW(ctx context.Context, view *tool.View) (backend, error) {
	defaults, err := view.Text(ctx, ufwDefaults)
	if err != nil {
		return nil, err
	}
	u := &ufw{system: view.System, defaults: defaults}
	u.tables = []*ufwTable{{family: ipv4, prefix: "ufw", program: "iptables", path: "/etc/ufw/user.rules"}}
	if strings.EqualFold(variable(defaults, "IPV6"), "yes") {
		u.tables = append(u.tables, &ufwTable{family: ipv6, prefix: "ufw6", program: "ip6tables", path: "/etc/ufw/user6.rules"})
	}
	for _, table := range u.tables {
		if err := table.readFile(ctx, view); err != nil {
			return nil, err
		}
		if err := table.readLive(ctx, view); err != nil {
			return nil, err
		}
	}
	return u, nil
}

// variable gives the last value that a file of NAME=VALUE lines has for a name.
func variable(text, name string) string {
	value := ""
	for line := range strings.Lines(text) {
		rest, assigns := strings.CutPrefix(strings.TrimSpace(line), name+"=")
		if assigns {
			rest, _, _ = strings.Cut(rest, "#")
			value = strings.Trim(rest, "\"' \t")
		}
	}
	return value
}

func withVariable(text, name, value string) string {
	if variable(text, name) == value {
		return text
	}
	assignment := fmt.Sprintf("%s=%q\n", name, value)
	lines := slices.Collect(strings.Lines(text))
	for i, line := range slices.Backward(lines) {
		if strings.HasPrefix(strings.TrimSpace(line), name+"=") {
			lines[i] = assignment
			return strings.Join(lines, "")
		}
	}
	return strings.TrimSuffix(text, "\n") + "\n" + assignment
}

func policyVariable(d direction) string { return "DEFAULT_" + strings.ToUpper(d.chain()) + "_POLICY" }

// defaultsFor gives the text of ufwDefaults. A direction without a policy of trueup's keeps the one that it has.
func (u *ufw) defaultsFor(set ruleset) string {
	text := u.defaults
	for _, d := range directions {
		if set.policy(d) != "" {
			text = withVariable(text, policyVariable(d), iptablesTarget(set.policy(d)))
		}
	}
	return text
}

func (u *ufw) check(e *entry) error {
	if e.routes() {
		return refuseRouting("ufw", e)
	}
	needsIPv6 := slices.ContainsFunc(e.rules, func(r rule) bool { return !r.fits(ipv4) })
	if needsIPv6 && len(u.tables) == 1 {
		return modules.Fail("", "ufw takes no IPv6 address unless %s has IPV6=yes", ufwDefaults)
	}
	return nil
}

func (u *ufw) hasOwn(e *entry) bool {
	return !e.routes() && slices.ContainsFunc(u.tables, func(table *ufwTable) bool { return table.hasOwn(e) })
}

func (u *ufw) notice(e *entry) string {
	if e.State.Absent() && e.Default != "" {
		return "ufw keeps the policy that it has now"
	}
	if e.State.Absent() {
		return ""
	}
	for _, table := range u.tables {
		for _, other := range table.foreignRules(ruleset{}.with([]*entry{e})) {
			if slices.ContainsFunc(e.rules, other.overrides) {
				return "a rule that was added to ufw by other means comes first, and decides otherwise for some of these packets"
			}
		}
	}
	return ""
}

// overrides reports whether a rule that comes first does the opposite of another with some of its packets.
func (r rule) overrides(later rule) bool {
	_, meets := r.intersect(later)
	return meets && r.action.admits() != later.action.admits()
}

func (u *ufw) path(set ruleset) []rule {
	var path []rule
	if len(u.tables) == 1 {
		path = append(path, rule{direction: incoming, from: ipv6.everywhere(), action: deny})
	}
	for _, table := range u.tables {
		path = append(path, table.foreignRules(set)...)
	}
	fallback := rule{direction: incoming, action: deny}
	if variable(u.defaults, policyVariable(incoming)) == "ACCEPT" {
		fallback.action = allow
	}
	return append(append(path, set.path()...), fallback)
}

func (u *ufw) files(set ruleset) []file {
	var files []file
	for _, table := range u.tables {
		files = append(files, file{path: table.path, text: table.fileText(set)})
	}
	return append(files, file{path: ufwDefaults, text: u.defaultsFor(set)})
}

func (u *ufw) liveLines() []string {
	var lines []string
	for _, table := range u.tables {
		lines = slices.Concat(lines, table.liveFrame, table.liveRules)
	}
	return lines
}

func (u *ufw) lines(set ruleset) []line {
	var lines []line
	for _, table := range u.tables {
		lines = slices.Concat(lines, table.frame(u.defaultsFor(set)), table.ruleLines(set))
	}
	return lines
}

// load replaces the rules of each family in one transaction. So it does with a new policy. Only if its chains are
// damaged does ufw start again: it lets everything in meanwhile, and closes last.
func (u *ufw) load(ctx context.Context, set ruleset, save func() error) error {
	restarts := slices.ContainsFunc(u.tables, (*ufwTable).lacksJumps)
	for _, table := range u.tables {
		if err := table.restore(ctx, u.system, table.fileText(set), "--test"); err != nil {
			return modules.Untouched(err)
		}
	}
	// The test does not ask the kernel. Rules that it refuses must not be saved: ufw would boot with its policy and no rule at all.
	for _, table := range u.tables {
		if restarts && !table.hasChains {
			continue // ufw would take the chains of these rules for a sign that it has made all the others.
		}
		if err := table.restore(ctx, u.system, table.fileText(set)); err != nil {
			return err
		}
	}
	if err := save(); err != nil {
		return err
	}
	if restarts {
		return u.restart(ctx)
	}
	defaults := u.defaultsFor(set)
	for _, table := range u.tables {
		if slices.Equal(table.liveFrame, textsOf(table.frame(defaults))) {
			continue
		}
		if err := table.restore(ctx, u.system, table.policyScript(defaults)); err != nil {
			return err
		}
	}
	return nil
}

func (u *ufw) restart(ctx context.Context) error {
	for _, table := range u.tables {
		if err := table.restore(ctx, u.system, table.hookScript()); err != nil {
			return err
		}
	}
	// `ufw reload` would mark ufw as disabled for the time, and stay so if it were killed.
	_, err := u.system.RunExplained(ctx, "ufw-init", proc.Command{Argv: []string{"/lib/ufw/ufw-init", "force-reload"}})
	return err
}
