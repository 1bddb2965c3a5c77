package apt

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
)

// installing is the arguments of apt-get that a simulation and the real call share.
func installing(request packages.Request) []string {
	// The plan has refused the downgrades and the changes to held packages that were not declared.
	argv := []string{"-q", "-y", "--allow-downgrades", "--allow-change-held-packages", "-o", "APT::Get::AutomaticRemove=false", "-o", "APT::Get::Purge=false"}
	if request.NoRecommends {
		argv = append(argv, "--no-install-recommends")
	}
	if request.NoRemove {
		argv = append(argv, "--no-remove")
	}
	argv = append(argv, "install", "--")
	for _, t := range request.Targets {
		switch {
		case t.Remove:
			argv = append(argv, t.Name+"-")
		case t.Version != "":
			argv = append(argv, t.Name+"="+t.Version)
		default:
			argv = append(argv, t.Name)
		}
	}
	return argv
}

// Simulate has apt resolve a request.
func (*Manager) Simulate(ctx context.Context, env modules.Env, request packages.Request) ([]packages.Move, error) {
	result, err := run(ctx, slices.Concat(reading(env, "apt-get", request.Options), []string{"--simulate"}, installing(request)))
	if err != nil {
		return nil, err
	}
	moves := parseMoves(string(result.Stdout), request.Targets)
	for _, name := range purged(request) { // apt has nothing to do for one that has left only its configuration
		if !slices.ContainsFunc(moves, func(m packages.Move) bool { return m.Name == name }) {
			moves = append(moves, packages.Move{Name: name})
		}
	}
	return moves, relate(ctx, env, moves)
}

// purged lists the packages whose configuration files are to go. apt's own --purge would also take those of their dependants.
func purged(request packages.Request) (names []string) {
	for _, t := range request.Targets {
		if t.Purge {
			names = append(names, t.Name)
		}
	}
	return names
}

// parseMoves reads lines such as "Inst a [1.0] (2.0 stable [all])" and "Remv b [1.0]".
func parseMoves(out string, targets []packages.Target) (moves []packages.Move) {
	seen, named := map[string]bool{}, map[string]bool{}
	for _, t := range targets {
		named[t.Name] = true
	}
	for line := range strings.Lines(out) {
		words := strings.Fields(line)
		// apt also tries to configure whatever else is half done, which is not the work of this request.
		if len(words) < 2 || seen[words[1]] || !slices.Contains([]string{"Inst", "Remv", "Purg"}, words[0]) && (words[0] != "Conf" || !named[words[1]]) {
			continue
		}
		m := packages.Move{Name: words[1]}
		if len(words) > 2 && words[2][0] == '[' {
			m.From = strings.Trim(words[2], "[]")
		}
		if _, rest, ok := strings.Cut(line, " ("); ok && (words[0] == "Inst" || words[0] == "Conf") {
			m.To, _, _ = strings.Cut(rest, " ")
		}
		moves, seen[m.Name] = append(moves, m), true
	}
	return moves
}

// relate fills in how each package that moves is related to others.
func relate(ctx context.Context, env modules.Env, moves []packages.Move) error {
	var versions []string
	byName := map[string][]*packages.Move{}
	for i, m := range moves {
		if m.To != "" {
			versions = append(versions, m.Name+"="+m.To)
		} else if m.From != "" {
			versions = append(versions, m.Name+"="+m.From)
		}
		name, _, _ := strings.Cut(m.Name, ":")
		byName[name] = append(byName[name], &moves[i])
	}
	if versions == nil {
		return nil
	}
	result, err := run(ctx, slices.Concat(reading(env, "apt-cache", packages.Options{}), []string{"show", "--"}, versions))
	for _, fields := range Stanzas(string(result.Stdout)) {
		for _, m := range byName[fields["package"]] {
			m.Provides = relations(fields["provides"])
			m.Needs = nil
			for need := range strings.SplitSeq(fields["pre-depends"]+","+fields["depends"]+","+fields["recommends"], ",") {
				m.Needs = append(m.Needs, relations(need))
			}
			m.Excludes = relations(fields["conflicts"] + "," + fields["breaks"])
		}
	}
	return err
}
