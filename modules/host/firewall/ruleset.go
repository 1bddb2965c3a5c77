package firewall

import (
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

const (
	ownDir = "/etc/trueup-firewall"
	// rulesetFile holds the spec of each entry, as a line of JSON.
	rulesetFile = ownDir + "/rules.jsonl"
	// effectSpace starts the key of an effect, which holds a spec. An entry's own key may have a ":" or a "/", so could not be listed.
	effectSpace = "firewall-entry:"
)

// ruleset is all of the firewall that is trueup's.
type ruleset struct {
	entries map[string]*entry
	// removals are the entries that are declared absent. A backend that shares its rules with others removes theirs too.
	removals []*entry
}

// readRuleset reads what has been applied, and adds what is pending.
func readRuleset(ctx context.Context, view *tool.View) (ruleset, error) {
	text, err := view.Text(ctx, rulesetFile)
	if err != nil {
		return ruleset{}, err
	}
	specs := slices.Collect(strings.Lines(text))
	for _, key := range view.Pending.Children(effectSpace) {
		effect, _ := view.Pending.Get(key)
		specs = append(specs, string(effect.Value))
	}
	var entries []*entry
	for i, line := range specs {
		if strings.TrimSpace(line) == "" {
			continue
		}
		e, err := decodeEntry(line)
		if err != nil {
			return ruleset{}, fmt.Errorf("line %d of %s is damaged; remove it, and apply each state again: %w", i+1, rulesetFile, err)
		}
		entries = append(entries, e)
	}
	return ruleset{}.with(entries), nil
}

func decodeEntry(line string) (*entry, error) {
	var s spec
	if err := json.Unmarshal([]byte(line), &s, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	return s.parse()
}

func (e *entry) effect() modules.Effect {
	return modules.Effect{Key: fmt.Sprintf("%s%x", effectSpace, sha256.Sum256([]byte(e.key))), Value: modules.JSON(e.spec)}
}

// with gives the ruleset that some entries make of this one.
func (s ruleset) with(entries []*entry) ruleset {
	next := ruleset{entries: map[string]*entry{}, removals: slices.Clone(s.removals)}
	maps.Copy(next.entries, s.entries)
	for _, e := range entries {
		if !e.State.Absent() {
			next.entries[e.key] = e
			continue
		}
		next.removals = append(next.removals, e)
		old := next.entries[e.key]
		if old != nil && e.removes(old.Action) {
			delete(next.entries, e.key)
		}
	}
	return next
}

// removes reports whether an absent entry means a rule that has some action.
func (e *entry) removes(a action) bool { return e.Action == "" || e.Action == a }

func (s ruleset) isEmpty() bool { return len(s.entries) == 0 }

// sorted lists the entries by their keys.
func (s ruleset) sorted() []*entry {
	var all []*entry
	for _, key := range lists.SortedKeys(s.entries) {
		all = append(all, s.entries[key])
	}
	return all
}

// text is the content of rulesetFile.
func (s ruleset) text() string {
	var text strings.Builder
	for _, e := range s.sorted() {
		text.Write(modules.JSON(e.spec))
		text.WriteByte('\n')
	}
	return text.String()
}

// policy is empty if none has been declared.
func (s ruleset) policy(d direction) action {
	e := s.entries[policyKey(d)]
	if e == nil {
		return ""
	}
	return e.Default
}

// rules lists those of a direction, the one that wins first. A policy that closes brings those that keep DHCP working.
func (s ruleset) rules(d direction) []rule {
	var all []rule
	for _, e := range s.sorted() {
		if e.Direction == d {
			all = append(all, e.rules...)
		}
	}
	if s.policy(d).closes() && d != forwarded {
		all = append(all, dhcpRules(d)...)
	}
	slices.SortStableFunc(all, compareRules)
	return all
}

func dhcpRules(d direction) []rule {
	four := rule{direction: d, protocol: "udp", to: ipv4.everywhere(), action: allow, comment: "DHCP", owner: policyKey(d)}
	six := four
	six.to = ipv6.everywhere()
	if d == incoming {
		four.ports = onePort(68)
		six.ports = onePort(546)
	} else {
		four.ports = onePort(67)
		six.ports = onePort(547)
	}
	return []rule{four, six}
}

// path lists the rules that an incoming packet meets, and last the policy if there is one.
func (s ruleset) path() []rule {
	path := s.rules(incoming)
	policy := s.policy(incoming)
	if policy == "" {
		return path
	}
	return append(path, rule{direction: incoming, action: policy, owner: policyKey(incoming)})
}
