package firewall

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// ufw's file has a block for each rule: a "tuple", which is all that ufw reads, and then the lines for iptables.
// trueup writes its blocks just as ufw would write them again, and knows them by their comment.
const (
	rulesStart = "### RULES ###\n"
	rulesEnd   = "\n### END RULES ###\n"
	tupleStart = "\n### tuple ### "
	ownComment = "trueup"
)

// ufwTable is ufw's rules for one family.
type ufwTable struct {
	family family
	// prefix starts the names of its chains.
	prefix  string
	program string
	path    string

	// head and tail are the file's text around the blocks.
	head, tail string
	foreign    []block
	// foreignActions holds the action of each of those by its match.
	foreignActions map[string]action

	liveFrame, liveRules []string
	// liveHooks are the jumps from the kernel's chains to ufw's. hasChains is set if ufw has ever made those.
	liveHooks []string
	hasChains bool
}

// block is one rule of the file.
type block struct {
	// text is all of it that follows tupleStart.
	text   string
	action action
	// match is the rest of the tuple, less the comment. ufw keeps one rule for each.
	match string
	owner string
}

func (t *ufwTable) readFile(ctx context.Context, view *tool.View) error {
	text, err := view.Text(ctx, t.path)
	if err != nil {
		return err
	}
	if text == "" {
		return modules.Lacks("", fileplan.Key(t.path), "ufw's file "+t.path)
	}
	head, rest, hasStart := strings.Cut(text, rulesStart)
	body, tail, hasEnd := strings.Cut(rest, rulesEnd)
	isUnused := !hasEnd && !strings.Contains(rest, strings.TrimSpace(tupleStart))
	if isUnused {
		body, tail = "", rest
	}
	if !hasStart || !strings.Contains(tail, "COMMIT") {
		return fmt.Errorf("%s is not as ufw writes it; `ufw logging low` has it written again", t.path)
	}
	pieces := strings.Split(body, tupleStart)
	t.head = head + rulesStart + pieces[0]
	t.tail = tail
	t.foreignActions = map[string]action{}
	for _, piece := range pieces[1:] {
		b, comment := parseBlock(piece)
		if comment != ownComment && !strings.HasPrefix(comment, ownComment+": ") {
			t.foreign = append(t.foreign, b)
			t.foreignActions[b.match] = b.action
		}
	}
	return nil
}

func parseBlock(text string) (b block, comment string) {
	tuple, _, _ := strings.Cut(text, "\n")
	tuple, encoded, _ := strings.Cut(tuple, " comment=")
	decoded, _ := hex.DecodeString(encoded) // A comment that is garbled is not trueup's.
	verb, match, _ := strings.Cut(tuple, " ")
	verb, _, _ = strings.Cut(verb, "_") // what follows is about logging
	if strings.HasPrefix(verb, "route:") {
		match = "route " + match
	}
	return block{text: text, action: action(verb), match: match}, string(decoded)
}

// matchesOf gives the matches under which ufw may have an entry's rules. Its own rule may have a list of ports, or both protocols.
func (t *ufwTable) matchesOf(e *entry) []string {
	var matches []string
	allPorts := strings.Join(e.Port, ",")
	for _, r := range e.rules {
		if !r.fits(t.family) {
			continue
		}
		matches = append(matches, t.match(r))
		if len(e.Port) > 1 && r.ports == e.rules[0].ports {
			matches = append(matches, t.matchWithPorts(r, allPorts))
		}
		if e.Protocol == "any" {
			r.protocol = ""
			matches = append(matches, t.match(r))
		}
	}
	return matches
}

func (t *ufwTable) hasOwn(e *entry) bool {
	return slices.ContainsFunc(t.matchesOf(e), func(match string) bool {
		verb, found := t.foreignActions[match]
		return found && (!e.State.Absent() || e.removes(verb))
	})
}

// keptBlocks are the others' blocks that a ruleset neither replaces nor removes.
func (t *ufwTable) keptBlocks(set ruleset) []block {
	goes := map[string]bool{}
	for _, e := range set.entries {
		for _, match := range t.matchesOf(e) {
			goes[match] = true
		}
	}
	for _, e := range set.removals {
		if e.routes() {
			continue
		}
		for _, match := range t.matchesOf(e) {
			goes[match] = goes[match] || e.removes(t.foreignActions[match])
		}
	}
	return slices.DeleteFunc(slices.Clone(t.foreign), func(b block) bool { return goes[b.match] })
}

// foreignRules reads the kept blocks. It passes over those for routed packets or for a source port, which decide no login.
func (t *ufwTable) foreignRules(set ruleset) []rule {
	var rules []rule
	for _, b := range t.keptBlocks(set) {
		words := strings.Fields(b.match)
		if len(words) < 6 || words[0] == "route" || words[3] != "any" {
			continue
		}
		way, device, _ := strings.Cut(words[len(words)-1], "_")
		s := spec{Protocol: words[0], Port: words[1:2], To: words[2:3], From: words[4:5], Direction: direction(way), Interface: device, Action: b.action}
		e, err := s.parseRule()
		if err != nil {
			continue
		}
		for _, r := range e.rules {
			r.owner = ""
			rules = append(rules, r)
		}
	}
	return rules
}

func (t *ufwTable) blocks(set ruleset) []block {
	blocks := t.keptBlocks(set)
	isTaken := map[string]bool{}
	for _, b := range blocks {
		isTaken[b.match] = true
	}
	for _, r := range slices.Concat(set.rules(incoming), set.rules(outgoing)) {
		match := t.match(r)
		if r.fits(t.family) && !isTaken[match] {
			isTaken[match] = true
			blocks = append(blocks, block{text: t.blockText(r), match: match, owner: r.owner})
		}
	}
	return blocks
}

func (t *ufwTable) fileText(set ruleset) string {
	blocks := t.blocks(set)
	var text strings.Builder
	for _, b := range blocks {
		text.WriteString(tupleStart + b.text)
	}
	head, tail := t.head, t.tail
	// A file that ufw has never written again lacks the chains of `limit` for IPv6.
	accepts := t.prefix + "-user-limit-accept"
	if strings.Contains(text.String(), accepts) && !strings.Contains(tail, accepts) {
		chains := fmt.Sprintf(":%s-user-limit - [0:0]\n:%s - [0:0]\n", t.prefix, accepts)
		verdicts := fmt.Sprintf("-A %s-user-limit -j REJECT\n-A %s -j ACCEPT\n", t.prefix, accepts)
		head = strings.Replace(head, rulesStart, chains+rulesStart, 1)
		tail = strings.Replace(tail, "COMMIT", verdicts+"COMMIT", 1)
	}
	return head + text.String() + rulesEnd + tail
}

func (t *ufwTable) match(r rule) string {
	if r.ports.first == 0 {
		return t.matchWithPorts(r, "any")
	}
	return t.matchWithPorts(r, r.ports.String())
}

func (t *ufwTable) matchWithPorts(r rule, ports string) string {
	ports = strings.ReplaceAll(ports, "-", ":")
	way := string(r.direction)
	if r.device != "" {
		way += "_" + r.device
	}
	everywhere := t.family.everywhere()
	return joinWords(cmp.Or(r.protocol, "any"), ports, networkText(cmp.Or(r.to, everywhere)), "any", networkText(cmp.Or(r.from, everywhere)), way)
}

func (t *ufwTable) blockText(r rule) string {
	comment := ownComment
	if r.comment != "" {
		comment += ": " + r.comment
	}
	text := fmt.Sprintf("%s %s comment=%x\n", r.action, t.match(r), comment)
	start := "-A " + t.prefix + "-user-" + r.direction.chain() + " " + iptablesMatch(r)
	for _, verdict := range t.verdicts(r) {
		text += joinWords(strings.TrimSpace(start), verdict) + "\n"
	}
	return text
}

func iptablesMatch(r rule) string {
	var words []string
	if r.device != "" {
		words = append(words, "-"+string(r.direction[0]), r.device)
	}
	if r.protocol != "" {
		words = append(words, "-p", r.protocol)
	}
	isRange := r.ports.first != r.ports.last
	if isRange {
		words = append(words, fmt.Sprintf("-m multiport --dports %d:%d", r.ports.first, r.ports.last))
	}
	if r.to.Bits() > 0 {
		words = append(words, "-d", networkText(r.to))
	}
	if r.ports.first != 0 && !isRange {
		words = append(words, "--dport", r.ports.String())
	}
	if r.from.Bits() > 0 {
		words = append(words, "-s", networkText(r.from))
	}
	return joinWords(words...)
}

func (t *ufwTable) verdicts(r rule) []string {
	const recent = "-m conntrack --ctstate NEW -m recent"
	switch {
	case r.action == limit:
		return []string{
			recent + " --set",
			recent + " --update --seconds 30 --hitcount 6 -j " + t.prefix + "-user-limit",
			"-j " + t.prefix + "-user-limit-accept",
		}
	case r.action == reject && r.protocol == "tcp":
		return []string{"-j REJECT --reject-with tcp-reset"}
	}
	return []string{"-j " + iptablesTarget(r.action)}
}

func iptablesTarget(a action) string {
	return map[action]string{allow: "ACCEPT", deny: "DROP", reject: "REJECT"}[a]
}
