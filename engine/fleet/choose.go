package fleet

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema"
)

// Roster is the hosts that a command line names, before any is chosen.
type Roster struct {
	// Names are in written order.
	Names []string

	given     map[string]Host
	inventory *schema.Inventory
}

// NewRoster reads hosts as --host gives them, and inventories. stateDir is the folder of the state, if it has one.
func NewRoster(hosts, inventories []string, stateDir string) (*Roster, error) {
	r := &Roster{given: map[string]Host{}}
	var errs []error
	for _, given := range hosts {
		h, err := ParseHost(given)
		errs = append(errs, err)
		r.given[h.Name] = h
		r.Names = append(r.Names, h.Name)
	}
	if len(inventories) > 0 {
		var problems *schema.Problems
		r.inventory, problems = schema.LoadInventory(inventories, stateDir)
		for _, problem := range problems.Sorted() {
			errs = append(errs, &problem)
		}
		r.Names = append(r.Names, r.inventory.Hosts...)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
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
	var errs []error
	told := map[string]bool{}
	for i, name := range names {
		var err error
		hosts[i], err = r.host(name)
		if err != nil && !told[err.Error()] {
			told[err.Error()] = true
			errs = append(errs, err)
		}
	}
	return hosts, errors.Join(errs...)
}

func (r *Roster) host(name string) (Host, error) {
	h, given := r.given[name]
	if given {
		return h, nil
	}
	entry, err := r.inventory.Host(name)
	if err != nil {
		return Host{}, err
	}
	return FromInventory(entry)
}

// Shard keeps every Nth host from the Ith, for "I/N" with I counted from 0.
func Shard(hosts []string, shard string) ([]string, error) {
	first, second, _ := strings.Cut(shard, "/")
	index, errA := strconv.Atoi(first)
	count, errB := strconv.Atoi(second)
	if errA != nil || errB != nil || index < 0 || index >= count {
		return nil, fmt.Errorf("--shard %s: write it as I/N, with I from 0 to N-1", shard)
	}
	var kept []string
	for i := index; i < len(hosts); i += count {
		kept = append(kept, hosts[i])
	}
	return kept, nil
}

// Portion reads a number of hosts, or a percentage of total that is rounded down.
func Portion(text string, total int) (int, error) {
	digits, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 || percent && n > 100 {
		return 0, fmt.Errorf("%q is neither a number of hosts nor a percentage", text)
	}
	if percent {
		return total * n / 100, nil
	}
	return n, nil
}
