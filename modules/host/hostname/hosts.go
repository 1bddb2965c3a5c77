package hostname

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

const (
	hostsFile = "/etc/hosts"
	// ownAddress is the one that Debian gives to the name of a host.
	ownAddress = "127.0.1.1"
)

// planHosts has /etc/hosts list the name, in place of the old ones.
func planHosts(ctx context.Context, o *tool.Outline, it *item, oldNames []string) error {
	text, err := o.KnownText(ctx, hostsFile)
	if err != nil {
		return err
	}
	lines := tool.SplitLines(text)
	own, isListed := findOwnLine(lines, it.Spec.Name)
	if isListed {
		return nil
	}
	if own < 0 {
		resolves, err := resolvesItself(ctx, o.View)
		if resolves || err != nil {
			return err
		}
		own = lines.Len()
		lines.Insert(own, ownAddress)
	}
	entry, _, _ := strings.Cut(lines.At(own), "#")
	entry = strings.TrimRight(entry, " \t")
	comment := lines.At(own)[len(entry):]
	before := strings.Fields(entry)[1:]
	after := strings.Join(renamedAliases(before, oldNames, it.Spec.Name), " ")
	lead := ownAddress + "\t"
	if len(before) > 0 {
		names := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(entry, " \t"), ownAddress), " \t")
		lead = strings.TrimSuffix(entry, names)
	}
	lines.Set(own, lead+after+comment)
	o.Show("hosts", strings.Join(before, " "), after)
	return o.Write(ctx, &it.Step.Files, hostsFile, lines.String())
}

// findOwnLine gives the first line of ownAddress, or -1, and reports whether any line lists a name.
func findOwnLine(lines *tool.Lines, name string) (own int, isListed bool) {
	own = -1
	for i := range lines.Len() {
		entry, _, _ := strings.Cut(lines.At(i), "#")
		words := strings.Fields(entry)
		if len(words) == 0 {
			continue
		}
		if own < 0 && words[0] == ownAddress {
			own = i
		}
		isListed = isListed || slices.ContainsFunc(words[1:], func(word string) bool { return strings.EqualFold(word, name) })
	}
	return own, isListed
}

// renamedAliases gives the names of a line with a new one first and the old ones gone.
// A short name takes over the domain that the old one had there.
func renamedAliases(aliases, oldNames []string, name string) []string {
	short, _, isFull := strings.Cut(name, ".")
	var full, others []string
	for _, alias := range aliases {
		label, domain, hasDomain := strings.Cut(alias, ".")
		isOld := slices.ContainsFunc(oldNames, func(old string) bool {
			oldLabel, _, _ := strings.Cut(old, ".")
			return strings.EqualFold(label, oldLabel)
		})
		switch {
		case !isOld || label == "localhost":
			others = append(others, alias)
		case hasDomain && !isFull:
			full = append(full, short+"."+domain)
		}
	}
	var renamed []string
	for _, alias := range slices.Concat(full, []string{name, short}, others) {
		renamed = lists.AppendNew(renamed, alias)
	}
	return renamed
}

// resolvesItself reports whether the name service answers for the host's own name, as on Red Hat's family.
func resolvesItself(ctx context.Context, view *tool.View) (bool, error) {
	text, err := view.KnownText(ctx, "/etc/nsswitch.conf")
	return myHostname().MatchString(text), err
}

var myHostname = tool.Pattern(`(?m)^\s*hosts:[^#\n]*\bmyhostname\b`)
