package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/schema/inventory"
)

// This file makes an inventory of the instances that LXD servers list.

const (
	// listingLimit is how long a server may take to list its instances.
	listingLimit = 5 * time.Minute

	defaultProject = "default"
)

// serverSource is an inventory that is written as lxd://[CONNECTION:][?project=P].
type serverSource struct {
	Server
	given, project string
}

func parseServerSource(given string) (serverSource, error) {
	form := regexp.MustCompile(`^(lxd|incus)://(?:([^:?/]+):)?(?:\?project=([^&]+))?$`)
	parts := form.FindStringSubmatch(given)
	if parts == nil {
		return serverSource{}, fmt.Errorf("%q is no inventory; write lxd://[CONNECTION:][?project=NAME], and choose among its instances with --limit", given)
	}
	server := Server{Connection: parts[2], OnlyIncus: parts[1] == lxdconn.Incus.ID}
	return serverSource{Server: server, given: given, project: parts[3]}, nil
}

// listServers gives a listing for each inventory that is a server, and notes which of the hosts are not running.
func (r *Roster) listServers(t Targets) (map[string]*inventory.Listing, error) {
	var sources []serverSource
	var connections []string
	for _, given := range t.Inventories {
		if !hasServerScheme(given) {
			continue
		}
		s, err := parseServerSource(given)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
		connections = lists.AppendNew(connections, s.Connection)
	}
	listings := map[string]*inventory.Listing{}
	for _, s := range sources {
		instances, err := t.instancesOf(s)
		if err == nil {
			err = checkProjectGroups(instances)
		}
		if err != nil {
			return nil, fmt.Errorf("the inventory %s: %w", s.given, err)
		}
		listings[s.given] = r.listingOf(s, instances, len(connections) > 1)
	}
	return listings, nil
}

// instancesOf asks a server once. The instances come in the order of their projects and names.
func (t Targets) instancesOf(s serverSource) ([]instance, error) {
	if t.Connect == nil {
		return nil, errors.New("this command reaches no server")
	}
	server, err := t.Connect(s.Server)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), listingLimit, fmt.Errorf("timed out after %s", listingLimit))
	defer cancel()
	path := "instances?recursion=2"
	if s.project == "" {
		path += "&all-projects=true"
	}
	var instances []instance
	if _, err := server.In(s.project).Get(ctx, path, &instances); err != nil {
		return nil, err
	}
	for i := range instances {
		// A server that is older than the listing of all projects does not name them.
		instances[i].Project = cmp.Or(instances[i].Project, s.project, defaultProject)
	}
	slices.SortFunc(instances, func(a, b instance) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Name, b.Name))
	})
	return slices.DeleteFunc(instances, instance.isThrowaway), nil
}

// checkProjectGroups refuses two projects whose groups would be one, since each would get the other's variables.
func checkProjectGroups(instances []instance) error {
	projects := map[string]string{}
	for _, i := range instances {
		group := groupName("project", i.Project)
		first := cmp.Or(projects[group], i.Project)
		if first != i.Project {
			return fmt.Errorf("the projects %s and %s would both be the group %s; choose one with ?project=NAME", first, i.Project, group)
		}
		projects[group] = first
	}
	return nil
}

// listingOf names each host without regard to the other instances, so that a new one never changes what a name means.
func (r *Roster) listingOf(s serverSource, instances []instance, amongServers bool) *inventory.Listing {
	listing := &inventory.Listing{
		Name:   s.url(),
		Groups: []string{"status_running", "status_stopped", "status_frozen"},
	}
	for _, i := range instances {
		host := i.listed(s)
		if amongServers {
			host.Name = s.prefix() + host.Name
		}
		if i.status() != "running" {
			r.notRunning[host.Name] = i.status()
		}
		listing.Hosts = append(listing.Hosts, host)
	}
	return listing
}

// running takes the instances that are not running out of some hosts, and names each with its status.
func (r *Roster) running(hosts []string) (kept, leftOut []string) {
	for _, name := range hosts {
		if status, isDown := r.notRunning[name]; isDown {
			leftOut = append(leftOut, name+" ("+status+")")
		} else {
			kept = append(kept, name)
		}
	}
	return kept, leftOut
}
