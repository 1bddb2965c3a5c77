package firewall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// The live rules have two parts. The frame is the policies, and the jumps that lead packets to the user's rules.

func (t *ufwTable) readLive(ctx context.Context, view *tool.View) error {
	out, err := view.System.RunExplained(ctx, t.program, proc.Command{Argv: []string{t.program, "--wait", "--list-rules"}})
	if tool.IsMissing(err) && view.IsPending("/usr/sbin/ufw") {
		return nil
	}
	if err != nil {
		return err
	}
	hooks := t.hooks("INPUT", "OUTPUT", "FORWARD")
	// These two have all the lines of any frame between them.
	possible := textsOf(slices.Concat(t.frame(framePolicies("ACCEPT")), t.frame(framePolicies("REJECT"))))
	for text := range strings.Lines(out) {
		text = strings.TrimSpace(text)
		summary := t.summarise(text)
		t.hasChains = t.hasChains || text == "-N "+t.prefix+"-before-logging-input"
		if slices.Contains(hooks, text) {
			t.liveHooks = append(t.liveHooks, text)
		}
		if slices.Contains(possible, summary) {
			t.liveFrame = append(t.liveFrame, summary)
		}
		if t.isUserRule(text, incoming) || t.isUserRule(text, outgoing) {
			t.liveRules = append(t.liveRules, summary)
		}
	}
	t.liveFrame = tool.SortedSet(t.liveFrame)
	return nil
}

func framePolicies(target string) string {
	return fmt.Sprintf("%s=%s\n%s=%[2]s\n", policyVariable(incoming), target, policyVariable(outgoing))
}

func (t *ufwTable) isUserRule(text string, d direction) bool {
	return strings.HasPrefix(text, "-A "+t.prefix+"-user-"+d.chain()+" ")
}

// summarise keeps of a rule the options that say what it matches and does, in one order and spelling. iptables lists
// a rule with more than it was given.
func (t *ufwTable) summarise(text string) string {
	if !strings.HasPrefix(text, "-A ") {
		return t.program + " " + text
	}
	words := strings.Fields(text)
	summary := []string{t.program}
	for _, option := range []string{"-A", "-i", "-o", "-p", "-s", "-d", "--sport", "--sports", "--dport", "--dports", "-j"} {
		i := slices.Index(words, option)
		if i < 0 || i+1 == len(words) {
			continue
		}
		value := words[i+1]
		switch option {
		case "-p":
			value = protocolNumber(value)
		case "-s", "-d":
			network, _ := parseNetwork(value) // Both sides have the same for a mask that is no prefix.
			value = networkText(network)
		}
		if i > 0 && words[i-1] == "!" {
			option = "! " + option
		}
		summary = append(summary, option, value)
	}
	return joinWords(summary...)
}

// hooks are the jumps from some of the kernel's chains, in their order.
func (t *ufwTable) hooks(chains ...string) []string {
	var jumps []string
	for _, chain := range chains {
		for _, stage := range []string{"before-logging", "before", "after", "after-logging", "reject", "track"} {
			jumps = append(jumps, fmt.Sprintf("-A %s -j %s-%s-%s", chain, t.prefix, stage, strings.ToLower(chain)))
		}
	}
	return jumps
}

// frame is the one that ufw makes from the text of its defaults, sorted.
func (t *ufwTable) frame(defaults string) []line {
	var lines []line
	add := func(owner, text string) { lines = append(lines, line{text: t.summarise(text), owner: owner}) }
	for _, d := range directions {
		builtIn := strings.ToUpper(d.chain())
		target := variable(defaults, policyVariable(d))
		if target == "REJECT" {
			add(policyKey(d), fmt.Sprintf("-A %s-reject-%s -j REJECT", t.prefix, d.chain()))
			target = "DROP"
		}
		add(policyKey(d), "-P "+builtIn+" "+target)
		add("", fmt.Sprintf("-A %s-before-%s -j %[1]s-user-%[2]s", t.prefix, d.chain()))
		for _, jump := range t.hooks(builtIn) {
			add("", jump)
		}
	}
	slices.SortFunc(lines, func(a, b line) int { return strings.Compare(a.text, b.text) })
	return lines
}

// lacksJumps reports whether any part of the live frame is missing that no policy decides.
func (t *ufwTable) lacksJumps() bool {
	return slices.ContainsFunc(t.frame(framePolicies("ACCEPT")), func(l line) bool {
		return l.owner == "" && !slices.Contains(t.liveFrame, l.text)
	})
}

// policyScript sets the policies in the text of ufw's defaults, with the three chains that ufw fills from each at its start.
func (t *ufwTable) policyScript(defaults string) string {
	var chains, rules []string
	for _, d := range directions {
		target := variable(defaults, policyVariable(d))
		chain := func(stage string) string { return t.prefix + "-" + stage + "-" + d.chain() }
		rules = append(rules, "-A "+chain("skip-to-policy")+" -j "+target)
		switch target {
		case "REJECT":
			rules = append(rules, "-A "+chain("reject")+" -j REJECT")
			target = "DROP"
		case "ACCEPT":
			for _, protocol := range []string{"tcp", "udp"} {
				rules = append(rules, "-A "+chain("track")+" -p "+protocol+" -m conntrack --ctstate NEW -j ACCEPT")
			}
		}
		chains = append(chains, ":"+strings.ToUpper(d.chain())+" "+target+" [0:0]")
		for _, stage := range []string{"skip-to-policy", "reject", "track"} {
			chains = append(chains, ":"+chain(stage)+" - [0:0]")
		}
	}
	return "*filter\n" + strings.Join(append(chains, rules...), "\n") + "\nCOMMIT\n"
}

// ruleLines summarises the user's rules as iptables lists them, a chain at a time.
func (t *ufwTable) ruleLines(set ruleset) []line {
	blocks := t.blocks(set)
	var lines []line
	for _, d := range directions {
		for _, b := range blocks {
			for text := range strings.Lines(b.text) {
				if t.isUserRule(text, d) {
					lines = append(lines, line{text: t.summarise(text), owner: b.owner})
				}
			}
		}
	}
	return lines
}

// hookScript puts back the jumps that `iptables --flush` has taken. ufw makes them only along with its chains, so
// it would set a policy of DROP with no way to the rules.
func (t *ufwTable) hookScript() string {
	hooks := t.hooks("INPUT", "OUTPUT", "FORWARD")
	lines := []string{"*filter"}
	if t.hasChains && !slices.Equal(tool.SortedSet(t.liveHooks), tool.SortedSet(hooks)) {
		for _, jump := range t.liveHooks {
			lines = append(lines, "-D"+strings.TrimPrefix(jump, "-A"))
		}
		lines = append(lines, hooks...)
	}
	return strings.Join(lines, "\n") + "\nCOMMIT\n"
}

// restore runs a script as one transaction. It empties only the chains that the script declares.
func (t *ufwTable) restore(ctx context.Context, system *tool.System, script string, options ...string) error {
	program := t.program + "-restore"
	_, err := system.RunExplained(ctx, program, proc.Command{Argv: append([]string{program, "--wait", "--noflush"}, options...), Stdin: []byte(script)})
	return err
}
