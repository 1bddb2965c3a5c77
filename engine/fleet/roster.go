package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hashicorp/go-multierror"
	"github.com/trueup-dev/trueup/schema/inventory"
	"github.com/trueup-dev/trueup/schema/source"
)

// Targets says which hosts a push is for.
type Targets struct {
	// Hosts are as ParseHost reads them, and Inventories are files.
	Hosts, Inventories []string
	// Limit, if set, is a pattern of those to keep.
	Limit *string
	// Shard, if set, is "I/N": every Nth host from the Ith, counted from 0.
	Shard string
}

// choose gives the hosts, for the state at some paths. Only those are checked.
func (t Targets) choose(statePaths []string) ([]Host, error) {
	for _, path := range t.Inventories {
		if err := checkInventoryPath(path); err != nil {
			return nil, err
		}
	}
	roster, err := NewRoster(t.Hosts, t.Inventories, folderOf(statePaths))
	if err != nil {
		return nil, err
	}
	names := roster.Names
	if t.Limit != nil {
		names, err = roster.Limit(*t.Limit)
	}
	if err != nil {
		return nil, fmt.Errorf("--limit: %w", err)
	}
	if len(names) == 0 {
		return nil, errors.New("that leaves no host")
	}
	names, err = shard(names, t.Shard)
	if err != nil {
		return nil, err
	}
	return roster.Hosts(names)
}

// checkInventoryPath refuses what Ansible takes for an inventory, and is no file.
func checkInventoryPath(path string) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return fmt.Errorf("--inventory: %s is a folder; name each YAML file of hosts in it, beside which group_vars and host_vars are found", path)
	case err != nil && strings.Contains(path, ","):
		return fmt.Errorf("--inventory: there is no file %q; to name hosts here, give each its own --host", path)
	}
	return nil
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

// Roster is the hosts that a command line names, before any is chosen.
type Roster struct {
	// Names are in written order.
	Names []string

	given     map[string]Host
	inventory *inventory.Inventory
}

// NewRoster reads hosts as --host gives them, and inventories. stateDir is the folder of the state, if it has one.
func NewRoster(hosts, inventories []string, stateDir string) (*Roster, error) {
	r := &Roster{given: map[string]Host{}}
	var faults *multierror.Error
	for _, given := range hosts {
		h, err := ParseHost(given)
		faults = multierror.Append(faults, err)
		r.given[h.Name] = h
		r.Names = append(r.Names, h.Name)
	}
	if len(inventories) > 0 {
		var err error
		r.inventory, err = inventory.Load(inventories, stateDir)
		faults = multierror.Append(faults, err)
	}
	if err := faults.ErrorOrNil(); err != nil {
		return nil, err
	}
	if r.inventory != nil {
		r.Names = append(r.Names, r.inventory.Hosts...)
	}
	seen := map[string]bool{}
	for _, name := range r.Names {
		if seen[name] {
			return nil, fmt.Errorf("the host %s is named twice", name)
		}
		seen[name] = true
	}
	return r, nil
}

// Hosts gives some of the hosts, each with its variables and the way to it. A fault that several share is told once.
func (r *Roster) Hosts(names []string) ([]Host, error) {
	hosts := make([]Host, len(names))
	var faults source.Problems
	for i, name := range names {
		var err error
		hosts[i], err = r.host(name)
		faults.Add(err)
	}
	return hosts, faults.Err()
}

func (r *Roster) host(name string) (Host, error) {
	if h, given := r.given[name]; given {
		return h, nil
	}
	entry, err := r.inventory.Host(name)
	if err != nil {
		return Host{}, err
	}
	return FromInventory(entry)
}
