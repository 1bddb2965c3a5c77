// Package apt is the package manager of Debian and Ubuntu, and holds the apt_repository kind.
package apt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// Manager drives apt and dpkg. It is safe for concurrent use.
type Manager struct {
	mu sync.Mutex
	// refreshed is when this process last refreshed the index, and trouble what it could not fetch then.
	refreshed time.Time
	trouble   string
	// behind is set once a package's file could not be fetched, as when a mirror has moved on to a newer version.
	behind atomic.Bool
}

// Installed reads dpkg's state.
func (*Manager) Installed(ctx context.Context) (*packages.Inventory, error) {
	const format = "${Package}\t${Architecture}\t${Version}\t${Status}\t${Provides}\n"
	out, err := tool.Run(ctx, proc.Command{Argv: []string{"dpkg-query", "--show", "--showformat", format}})
	if failure, ok := errors.AsType[*modules.Failure](err); ok && failure.Missing != "" {
		return nil, errors.New("this system has no apt and dpkg, and `package` supports no other package manager")
	} else if err != nil {
		return nil, fmt.Errorf("cannot read dpkg's state: %w", err)
	}
	inv := &packages.Inventory{Packages: map[string]packages.Package{}}
	var rows [][]string
	for line := range strings.Lines(out) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(row) != 5 || len(strings.Fields(row[3])) != 3 {
			return nil, fmt.Errorf("cannot read dpkg's state: dpkg-query printed %q", line)
		}
		if rows = append(rows, row); row[0] == "dpkg" {
			inv.Arch = row[1]
		}
	}
	if inv.Arch == "" {
		return nil, errors.New("dpkg's state does not list dpkg itself, so it is lost, or this system is not managed with apt")
	}
	for _, row := range rows {
		name, status := row[0], strings.Fields(row[3])
		if row[1] != inv.Arch && row[1] != "all" && row[1] != "" {
			name += ":" + row[1]
		}
		p := packages.Package{Version: row[2], Held: status[0] == "hold", Provides: relations(row[4])}
		switch state := status[2]; {
		case state == "not-installed":
			p.Version = ""
		case state == "config-files":
			p.Residue = true
		case status[1] != "ok" || state != "installed" && !strings.HasPrefix(state, "triggers-"):
			p.Broken = state
		}
		inv.Packages[name] = p
	}
	return inv, nil
}

// relations lists the names in a field such as Depends.
func relations(field string) (names []string) {
	for relation := range strings.FieldsFuncSeq(field, func(r rune) bool { return r == ',' || r == '|' }) {
		if words := strings.FieldsFunc(relation, func(r rune) bool { return strings.ContainsRune(" (:", r) }); len(words) > 0 {
			names = append(names, words[0])
		}
	}
	return names
}

// reading starts the command line of a call that must write nothing outside trueup's cache.
func reading(env modules.Env, program string, options packages.Options) []string {
	cache, sources := "", ""
	if dir := filepath.Join(env.CacheDir, "apt"); filepath.IsAbs(dir) && os.MkdirAll(dir, 0o700) == nil { // it only saves time
		cache, sources = dir+"/pkgcache.bin", dir+"/srcpkgcache.bin"
	}
	return append(common(program, options), "-o", "Dir::Cache::pkgcache="+cache, "-o", "Dir::Cache::srcpkgcache="+sources, "-o", "Dir::Log::Planner=")
}

func common(program string, options packages.Options) []string {
	// Without Pattern-Only, a name that is unknown and holds a dot or a plus is tried as a regular expression.
	argv := []string{program, "-o", "APT::Cmd::Pattern-Only=true"}
	if options.Release != "" {
		argv = append(argv, "-o", "APT::Default-Release="+options.Release)
	}
	return argv
}

// run runs one of apt's programs, and words its failure with apt's own errors.
func run(ctx context.Context, argv []string, env ...string) (proc.Result, error) {
	result, err := tool.Try(ctx, proc.Command{Argv: argv, Dir: "/", Env: env})
	if err != nil || result.ExitCode == 0 {
		return result, err
	}
	failure := tool.Failed(argv[0], result)
	for line := range strings.Lines(string(result.Stderr)) {
		if message, ok := strings.CutPrefix(strings.TrimSpace(line), "E: "); ok {
			failure.Message = argv[0] + ": " + message
			break
		}
	}
	return result, failure
}

// Chosen lists the packages that apt has marked as installed by hand.
func (*Manager) Chosen(ctx context.Context, env modules.Env) ([]string, error) {
	result, err := run(ctx, append(reading(env, "apt-mark", packages.Options{}), "showmanual"))
	return strings.Fields(string(result.Stdout)), err
}

// Offers asks the index.
func (*Manager) Offers(ctx context.Context, env modules.Env, options packages.Options, names []string) (map[string]packages.Offer, error) {
	ask := func(settings ...string) (string, error) {
		result, err := run(ctx, slices.Concat(reading(env, "apt-cache", options), settings, []string{"policy", "--"}, names))
		return string(result.Stdout), err
	}
	out, err := ask()
	offers := parsePolicy(out)
	if err == nil && strings.Contains(out, " (phased ") {
		// An install takes an update that is being rolled out. An upgrade waits until it is this machine's turn.
		out, err = ask("-o", "APT::Get::Phase-Policy=true")
		for name, settled := range parsePolicy(out) {
			offer := offers[name]
			offer.Upgrade = settled.Candidate
			offers[name] = offer
		}
	}
	return offers, err
}

// parsePolicy reads `apt-cache policy`. A version's line is "     2.0 500", with "***" in the indent if it is installed, and perhaps more after it.
func parsePolicy(out string) map[string]packages.Offer {
	offers := map[string]packages.Offer{}
	var name string
	for line := range strings.Lines(out) {
		line = strings.Replace(line, " *** ", "     ", 1)
		words, offer := strings.Fields(line), offers[name]
		switch {
		case len(words) == 1 && line[0] != ' ':
			name, offer = strings.TrimSuffix(words[0], ":"), packages.Offer{}
		case len(words) == 2 && words[0] == "Candidate:" && words[1] != "(none)":
			offer.Candidate, offer.Upgrade = words[1], words[1]
		case len(words) > 1 && strings.HasPrefix(line, "     "+words[0]):
			offer.Versions = append(offer.Versions, words[0])
		}
		offers[name] = offer
	}
	return offers
}
