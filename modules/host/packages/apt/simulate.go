package apt

import (
	"context"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
)

// Offers asks the index.
func (m *Manager) Offers(
	ctx context.Context, env modules.Env, options packages.Options, names []string,
) (map[string]packages.Offer, error) {
	policy := append([]string{"policy", "--"}, names...)
	out, err := m.query(ctx, env, command("apt-cache", options), policy...)
	offers := parsePolicy(out)
	if err != nil || !mentionsPhasing(out) {
		return offers, err
	}
	// An install takes an update that is being rolled out. An upgrade waits until it is this machine's turn.
	phasedPolicy := append([]string{"-o", "APT::Get::Phase-Policy=true"}, policy...)
	out, err = m.query(ctx, env, command("apt-cache", options), phasedPolicy...)
	for name, phased := range parsePolicy(out) {
		offer := offers[name]
		offer.Upgrade = phased.Candidate
		offers[name] = offer
	}
	return offers, err
}

// Simulate has apt resolve a request.
func (m *Manager) Simulate(ctx context.Context, env modules.Env, request packages.Request) ([]packages.Operation, error) {
	args := append([]string{"--simulate"}, installArguments(request)...)
	out, err := m.query(ctx, env, command("apt-get", request.Options), args...)
	if err != nil {
		return nil, err
	}
	operations := parseSimulation(out, request.Targets)
	// apt has nothing to do for a package that has left only its configuration.
	for _, name := range purges(request) {
		listed := slices.ContainsFunc(operations, func(op packages.Operation) bool { return op.Name == name })
		if !listed {
			operations = append(operations, packages.Operation{Name: name})
		}
	}
	if err := m.addRelations(ctx, env, operations); err != nil {
		return nil, err
	}
	return operations, nil
}

// installArguments are the arguments of apt-get that a simulation and the real call share.
func installArguments(request packages.Request) []string {
	args := []string{
		"-q", "-y",
		// The plan has refused the downgrades and the changes to held packages that were not declared.
		"--allow-downgrades", "--allow-change-held-packages",
		"-o", "APT::Get::AutomaticRemove=false",
		"-o", "APT::Get::Purge=false",
	}
	if request.NoRecommends {
		args = append(args, "--no-install-recommends")
	}
	if request.NoRemove {
		args = append(args, "--no-remove")
	}
	args = append(args, "install", "--")
	for _, target := range request.Targets {
		switch {
		case target.Remove:
			args = append(args, target.Name+"-")
		case target.Version != "":
			args = append(args, target.Name+"="+target.Version)
		default:
			args = append(args, target.Name)
		}
	}
	return args
}

// purges lists the packages whose configuration files are to go.
// They get a call of their own, since apt's --purge would also take the files of what depends on them.
func purges(request packages.Request) []string {
	var names []string
	for _, target := range request.Targets {
		if target.Purge {
			names = append(names, target.Name)
		}
	}
	return names
}

// addRelations fills in what the package of each operation provides, needs and excludes.
func (m *Manager) addRelations(ctx context.Context, env modules.Env, operations []packages.Operation) error {
	var versions []string
	byName := map[string][]*packages.Operation{}
	for i, op := range operations {
		if op.To != "" {
			versions = append(versions, op.Name+"="+op.To)
		} else if op.From != "" {
			versions = append(versions, op.Name+"="+op.From)
		}
		name := packages.WithoutArch(op.Name)
		byName[name] = append(byName[name], &operations[i])
	}
	if versions == nil {
		return nil
	}
	show := append([]string{"show", "--"}, versions...)
	out, err := m.query(ctx, env, command("apt-cache", packages.Options{}), show...)
	if err != nil {
		return err
	}
	for _, record := range ParseStanzas(out) {
		for _, op := range byName[record["package"]] {
			op.Provides = relationNames(record["provides"])
			op.Needs = needsOf(record)
			op.Excludes = relationNames(record["conflicts"] + "," + record["breaks"])
		}
	}
	return nil
}

func needsOf(record Stanza) [][]string {
	var needs [][]string
	for _, field := range []string{"pre-depends", "depends", "recommends"} {
		for alternatives := range strings.SplitSeq(record[field], ",") {
			needs = append(needs, relationNames(alternatives))
		}
	}
	return needs
}
