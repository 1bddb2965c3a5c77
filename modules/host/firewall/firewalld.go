package firewall

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

const firewalldUnit = "firewalld.service"

// firewalld gets the rules as two policies of trueup's own, one for each direction, which come before all zones.
type firewalld struct {
	system *tool.System
	// zone is what the default zone lets in.
	zone []rule
	// live holds the rich rules of each policy that firewalld has loaded, by its name.
	live map[string][]string
	// extras are what else those have been given while it runs.
	extras []string
}

func policyName(d direction) string { return "trueup-" + string(d) }
func policyFile(d direction) string { return "/etc/firewalld/policies/" + policyName(d) + ".xml" }
func policyFiles() []string         { return []string{policyFile(incoming), policyFile(outgoing)} }

func openFirewalld(ctx context.Context, view *tool.View) (backend, error) {
	zone, err := readDefaultZone(ctx, view)
	if err != nil {
		return nil, err
	}
	f := &firewalld{system: view.System, zone: zone, live: map[string][]string{}}
	if !view.System.IsRunning(firewalldUnit) {
		// It is still to start, and will then read its files.
		return f, f.predictLive(ctx, view)
	}
	out, err := f.command(ctx, "--list-all-policies")
	f.parseLive(out)
	return f, err
}

func (f *firewalld) command(ctx context.Context, args ...string) (string, error) {
	return f.system.RunExplained(ctx, "firewall-cmd", proc.Command{Argv: append([]string{"firewall-cmd"}, args...)})
}

func (f *firewalld) predictLive(ctx context.Context, view *tool.View) error {
	set, err := readRuleset(ctx, view)
	for _, d := range directions {
		if view.System.IsFile(policyFile(d)) {
			f.live[policyName(d)] = richTexts(richRules(set, d))
		}
	}
	return err
}

// parseLive reads a listing, in which each policy's name is followed by its indented settings.
func (f *firewalld) parseLive(out string) {
	policy := ""
	for text := range strings.Lines(out) {
		setting := strings.TrimSpace(text)
		name, value, _ := strings.Cut(setting, ":")
		isHeading := setting != "" && strings.HasPrefix(text, setting)
		if isHeading {
			policy, _, _ = strings.Cut(setting, " ")
		}
		switch {
		case policy != policyName(incoming) && policy != policyName(outgoing):
		case isHeading:
			f.live[policy] = []string{}
			if !strings.Contains(setting, "(active)") {
				f.extras = append(f.extras, policy+" is not active")
			}
		case strings.HasPrefix(setting, "rule "):
			f.live[policy] = append(f.live[policy], setting)
		case value != "" && slices.Contains([]string{"services", "ports", "protocols", "source-ports", "icmp-blocks"}, name):
			f.extras = append(f.extras, policy+" "+setting)
		}
	}
}

func (f *firewalld) check(e *entry) error {
	switch {
	case e.routes():
		return refuseRouting("firewalld", e)
	case e.Interface != "":
		return modules.Fail("interface", "firewalld is active, and its rules cannot match an interface; match that one's address with `from` or `to`")
	case e.Action == limit:
		return modules.Fail("action", "firewalld is active, and can limit only all clients together, so that one could shut out the rest; use `allow`")
	}
	return nil
}

func (f *firewalld) hasOwn(*entry) bool { return false }

func (f *firewalld) notice(*entry) string { return "" }

func (f *firewalld) path(set ruleset) []rule { return append(set.path(), f.zone...) }

func (f *firewalld) files(set ruleset) []file {
	var files []file
	for _, d := range directions {
		policy := file{path: policyFile(d)}
		if !set.isEmpty() {
			policy.text = policyXML(d, richRules(set, d))
		}
		files = append(files, policy)
	}
	return files
}

func (f *firewalld) liveLines() []string {
	var lines []string
	for _, d := range directions {
		for _, text := range tool.SortedSet(f.live[policyName(d)]) {
			lines = append(lines, policyName(d)+" "+text)
		}
	}
	return append(lines, f.extras...)
}

func (f *firewalld) lines(set ruleset) []line {
	var lines []line
	for _, d := range directions {
		for _, r := range richRules(set, d) {
			lines = append(lines, line{text: policyName(d) + " " + r.text, owner: r.owner})
		}
	}
	return lines
}

// load changes the running policies a rule at a time. A reload would hold up new connections, and drop what others have
// added only for now, so it is left for when nothing else will do: firewalld learns of a new policy no other way.
func (f *firewalld) load(ctx context.Context, set ruleset, save func() error) error {
	if err := save(); err != nil {
		return err
	}
	lacksPolicy := len(f.live) < len(directions) && !set.isEmpty()
	if lacksPolicy || f.extras != nil {
		_, err := f.command(ctx, "--reload")
		return err
	}
	for _, d := range directions {
		if err := f.update(ctx, policyName(d), richTexts(richRules(set, d))); err != nil {
			return err
		}
	}
	return nil
}

// update takes all the steps that open before any that closes, so that no moment is more closed than both the start and the end.
func (f *firewalld) update(ctx context.Context, policy string, wanted []string) error {
	addedAccepts, addedOthers := difference(wanted, f.live[policy])
	goneAccepts, goneOthers := difference(f.live[policy], wanted)
	steps := []struct {
		option string
		rules  []string
	}{
		{"--add-rich-rule=", addedAccepts},
		{"--remove-rich-rule=", goneOthers},
		{"--add-rich-rule=", addedOthers},
		{"--remove-rich-rule=", goneAccepts},
	}
	const rulesPerCall = 500
	for _, step := range steps {
		for rules := range slices.Chunk(step.rules, rulesPerCall) {
			args := []string{"--policy=" + policy}
			for _, text := range rules {
				args = append(args, step.option+text)
			}
			if _, err := f.command(ctx, args...); err != nil {
				return err
			}
		}
	}
	return nil
}

// difference gives the rich rules of one list that another lacks.
func difference(rules, without []string) (accepts, others []string) {
	without = tool.SortedSet(without)
	for _, text := range rules {
		_, isInBoth := slices.BinarySearch(without, text)
		switch {
		case isInBoth:
		case strings.HasSuffix(text, " accept"):
			accepts = append(accepts, text)
		default:
			others = append(others, text)
		}
	}
	return accepts, others
}
