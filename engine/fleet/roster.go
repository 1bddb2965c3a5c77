package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/schema/facts"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
)

// Targets says which hosts a push is for.
type Targets struct {
	// Hosts are as ParseHost reads them, and Inventories as inventory.Load does, or as lxd://[CONNECTION:][?project=P].
	Hosts, Inventories []string
	// Limit, if set, is a pattern of those to keep.
	Limit *string
	// Shard, if set, is "I/N": every Nth host from the Ith, counted from 0.
	Shard string
	// Connect reaches a server, for an inventory that lists its instances.
	Connect func(Server) (*lxdconn.Server, error) `json:"-"`
	// WithStopped also chooses the instances that are not running.
	WithStopped bool
	// Notify, if set, is told which instances are left out, and the warnings of the inventory.
	Notify func(notice string) `json:"-"`
}

// Roster reads the inventories for a job, and chooses its hosts.
func (t Targets) Roster(job engine.Job) (*Roster, error) {
	r, err := t.read(job)
	if err != nil {
		return nil, err
	}
	names := r.Names
	if t.Limit != nil {
		names, err = r.Limit(*t.Limit)
	}
	if err != nil {
		return nil, fmt.Errorf("--limit: %w", err)
	}
	if len(names) == 0 {
		return nil, errors.New("that leaves no host")
	}
	// The shards are cut first, so that an instance which stops moves no other into another shard.
	r.outline.Targets, err = shard(names, t.Shard)
	if err != nil || t.WithStopped {
		return r, err
	}
	return r, t.leaveOutStopped(r, names)
}

// leaveOutStopped narrows a roster's targets to those that run. It fails if none of the chosen hosts does, in any shard.
func (t Targets) leaveOutStopped(r *Roster, chosen []string) error {
	const shown = 8
	kept, leftOut := r.running(chosen)
	if len(kept) == 0 {
		return fmt.Errorf("none of the chosen instances is running: %s", report.Listed(leftOut, shown))
	}
	r.outline.Targets, leftOut = r.running(r.outline.Targets)
	if len(leftOut) == 0 {
		return nil
	}
	t.notify("the instances that are not running are left out: " + report.Listed(leftOut, shown))
	return nil
}

func (t Targets) notify(notice string) {
	if t.Notify != nil {
		t.Notify(notice)
	}
}

// folderOf is that of the state at some paths. A bundle has none on this machine.
func folderOf(statePaths []string) string {
	if len(statePaths) == 0 {
		return "."
	}
	info, err := os.Stat(statePaths[0])
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return statePaths[0]
	}
	return filepath.Dir(statePaths[0])
}

func shard(hosts []string, part string) ([]string, error) {
	if part == "" {
		return hosts, nil
	}
	first, second, _ := strings.Cut(part, "/")
	index, errA := strconv.Atoi(first)
	count, errB := strconv.Atoi(second)
	if errA != nil || errB != nil || index < 0 || index >= count {
		return nil, fmt.Errorf("--shard %s: write it as I/N, with I from 0 to N-1", part)
	}
	var kept []string
	for i := index; i < len(hosts); i += count {
		kept = append(kept, hosts[i])
	}
	return kept, nil
}

// Roster is the hosts that a command line names.
type Roster struct {
	// Names are those of all, in written order.
	Names []string

	job       engine.Job
	given     map[string]Host
	inventory *inventory.Inventory
	// outline has the chosen hosts as its targets.
	outline inventory.Outline
	// source and sourceDir are as in inventory.View.
	source, sourceDir string
	// entries holds the hosts of the inventory that have been worked out.
	entries map[string]inventory.Host
	// notRunning holds the status of each host that a server lists as stopped, frozen or broken.
	notRunning map[string]string
}

// NewRoster reads hosts as --host gives them, and inventories, for a job. All of them are chosen.
func NewRoster(hosts, inventories []string, job engine.Job) (*Roster, error) {
	return Targets{Hosts: hosts, Inventories: inventories}.read(job)
}

func (t Targets) read(job engine.Job) (*Roster, error) {
	job.Keyring = job.KeyringOrNew()
	r := &Roster{job: job, given: map[string]Host{}, entries: map[string]inventory.Host{}, notRunning: map[string]string{}}
	var faults *multierror.Error
	for _, given := range t.Hosts {
		h, err := ParseHost(given)
		faults = multierror.Append(faults, err)
		r.given[h.Name] = h
		r.Names = append(r.Names, h.Name)
	}
	r.outline.Groups = []inventory.Group{{Name: inventory.All, Hosts: r.Names}, {Name: inventory.Ungrouped, Hosts: r.Names}}
	if len(t.Inventories) > 0 {
		faults = multierror.Append(faults, r.load(t))
	}
	if err := faults.ErrorOrNil(); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, name := range r.Names {
		if seen[name] {
			return nil, fmt.Errorf("the host %s is named twice", name)
		}
		seen[name] = true
	}
	r.outline.Hosts = r.Names
	r.outline.Targets = r.Names
	return r, nil
}

// load adds the hosts and groups of inventories to those that were given.
func (r *Roster) load(t Targets) error {
	listings, err := r.listServers(t)
	if err != nil {
		return err
	}
	options := inventory.Options{StateDir: folderOf(r.job.Paths), Keyring: r.job.Keyring, NoExec: r.job.NoExec, Listings: listings}
	r.inventory, err = inventory.Load(t.Inventories, options)
	if err != nil {
		return err
	}
	for _, warning := range r.inventory.Warnings {
		t.notify(warning)
	}
	groups := r.inventory.Groups()
	for i, implicit := range r.outline.Groups {
		groups[i].Hosts = slices.Concat(implicit.Hosts, groups[i].Hosts)
	}
	r.outline.Groups = groups
	r.Names = slices.Concat(r.Names, r.inventory.Hosts)
	sources := slices.DeleteFunc(slices.Clone(t.Inventories), hasServerScheme)
	dir := folderOf(sources)
	if len(sources) == 0 || dir == "" {
		return nil // A server has no folder, nor has a list of names.
	}
	r.source, _ = filepath.Abs(sources[0]) // It fails only where the next does.
	r.sourceDir, err = filepath.Abs(dir)
	return err
}

// view is the inventory as the state of a host sees it.
func (r *Roster) view(host string, factsOf func(host string) facts.Source) *inventory.View {
	whole := &inventory.Fleet{Outline: r.outline, Layers: r.layersOf, Facts: factsOf}
	return &inventory.View{Host: host, Source: r.source, SourceDir: r.sourceDir, Fleet: whole}
}

func (r *Roster) layersOf(name string) (layers []source.Layer, found bool, err error) {
	if h, given := r.given[name]; given {
		return h.Variables(), true, nil
	}
	if r.inventory == nil || (!r.inventory.Has(name) && name != inventory.Localhost) {
		return nil, false, nil
	}
	entry, err := r.entry(name)
	return slices.Concat([]source.Layer{inventory.Identity(name, entry.Groups)}, entry.Layers, entry.Settings), true, err
}

func (r *Roster) entry(name string) (inventory.Host, error) {
	if known, ok := r.entries[name]; ok {
		return known, nil
	}
	entry, err := r.inventory.Host(name)
	if err == nil {
		r.entries[name] = entry
	}
	return entry, err
}

// Hosts gives the chosen hosts, each with its variables and the way to it. Only those are checked, and a fault that several share is told once.
func (r *Roster) Hosts(ctx context.Context) ([]Host, error) {
	hosts := make([]Host, len(r.outline.Targets))
	var faults source.Problems
	for i, name := range r.outline.Targets {
		var err error
		hosts[i], err = r.host(ctx, name)
		faults.Add(err)
	}
	return hosts, faults.Err()
}

func (r *Roster) host(ctx context.Context, name string) (Host, error) {
	if h, given := r.given[name]; given {
		return h, nil
	}
	entry, err := r.entry(name)
	if err != nil {
		return Host{}, err
	}
	s, hidden, err := r.settingsOf(ctx, entry)
	if err != nil {
		return Host{}, err
	}
	h, err := s.host(name)
	h.hidden = hidden
	if err != nil {
		return Host{}, fmt.Errorf("%s: %s", name, h.scrub(err.Error()))
	}
	if r.job.NoExec && len(h.FirstOptions)+len(h.LastOptions) > 0 {
		return Host{}, fmt.Errorf("%s: options for ssh can run programs, so --no-exec takes none from an inventory; put them in a file for --ssh-config", name)
	}
	h.Name = name
	h.Groups = entry.Groups
	h.Layers = entry.Layers
	return h, nil
}
