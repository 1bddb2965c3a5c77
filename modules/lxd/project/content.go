package project

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// Content is what only some classes hold beside their keys, spelled alike in a spec and in the API. In a spec, what is
// nil or empty text is not managed. The order of a list means nothing to the server, and is no difference.
type Content struct {
	// Ingress and Egress are an ACL's.
	Ingress []api.NetworkACLRule `json:"ingress,omitzero"`
	Egress  []api.NetworkACLRule `json:"egress,omitzero"`
	// Ports are those of a forward or a load balancer.
	Ports    []Port    `json:"ports,omitzero"`
	Backends []Backend `json:"backends,omitzero"`
	// Entries are those of a zone's record.
	Entries []Entry `json:"entries,omitzero"`
	// Members are a cluster group's.
	Members []string `json:"members,omitzero"`
	// TargetProject and TargetNetwork are a peer's.
	TargetProject string `json:"target_project,omitempty"`
	TargetNetwork string `json:"target_network,omitempty"`
	// Role, AccessKey and SecretKey are those of a bucket's key.
	Role      string `json:"role,omitempty"`
	AccessKey string `json:"access-key,omitempty"`
	SecretKey string `json:"secret-key,omitempty"`
}

// Port is some ports that a forward or a load balancer listens on, and where they lead.
type Port struct {
	Description   string   `json:"description,omitempty"`
	Protocol      string   `json:"protocol"`
	ListenPort    string   `json:"listen_port"`
	TargetAddress string   `json:"target_address,omitempty"`
	TargetPort    string   `json:"target_port,omitempty"`
	SNAT          bool     `json:"snat,omitzero"`
	TargetBackend []string `json:"target_backend,omitempty"`
	TargetPool    string   `json:"target_pool,omitempty"`
}

// Backend is where a load balancer may send a connection.
type Backend struct {
	Name          string `json:"name"`
	Description   string `json:"description,omitempty"`
	TargetAddress string `json:"target_address"`
	TargetPort    string `json:"target_port,omitempty"`
}

// Entry is one value of a zone's record. A TTL of zero stands for the server's default.
type Entry struct {
	Type  string `json:"type"`
	Value string `json:"value"`
	TTL   uint64 `json:"ttl,omitzero"`
}

// applyTo gives the live content with what is declared in its place.
func (c Content) applyTo(live Content) Content {
	return Content{
		Ingress:       declaredOr(c.Ingress, live.Ingress),
		Egress:        declaredOr(c.Egress, live.Egress),
		Ports:         declaredOr(c.Ports, live.Ports),
		Backends:      declaredOr(c.Backends, live.Backends),
		Entries:       declaredOr(c.Entries, live.Entries),
		Members:       declaredOr(c.Members, live.Members),
		TargetProject: cmp.Or(c.TargetProject, live.TargetProject),
		TargetNetwork: cmp.Or(c.TargetNetwork, live.TargetNetwork),
		Role:          cmp.Or(c.Role, live.Role),
		AccessKey:     cmp.Or(c.AccessKey, live.AccessKey),
		SecretKey:     cmp.Or(c.SecretKey, live.SecretKey),
	}
}

func declaredOr[T any](declared, live []T) []T {
	if declared == nil {
		return live
	}
	return declared
}

func diffContent(from, to Content) []modules.Change {
	changes := slices.Concat(
		diffList("ingress", from.Ingress, to.Ingress),
		diffList("egress", from.Egress, to.Egress),
		diffList("backends", from.Backends, to.Backends),
		diffList("ports", from.Ports, to.Ports),
		diffList("entries", from.Entries, to.Entries),
	)
	for _, change := range DiffKeys("", from.texts(), to.texts()) {
		change.Private = change.Path == "access-key" || change.Path == "secret-key"
		changes = append(changes, change)
	}
	return changes
}

// texts gives the fields that a plan shows as one value each, if they are set.
func (c Content) texts() map[string]string {
	return Keys{
		"members":        strings.Join(slices.Sorted(slices.Values(c.Members)), ", "),
		"target_project": c.TargetProject,
		"target_network": c.TargetNetwork,
		"role":           c.Role,
		"access-key":     c.AccessKey,
		"secret-key":     c.SecretKey,
	}.ApplyTo(nil)
}

// diffList shows the items that only one of two lists has, each under its place in that list.
func diffList[T any](field string, from, to []T) []modules.Change {
	if len(from) == 0 && len(to) == 0 {
		return nil
	}
	before := wordItems(from)
	after := wordItems(to)
	return DiffKeys(field+".", onlyIn(before, after), onlyIn(after, before))
}

func onlyIn(items, others []string) map[string]string {
	byPlace := map[string]string{}
	for i, item := range items {
		if !slices.Contains(others, item) {
			byPlace[strconv.Itoa(i)] = item
		}
	}
	return byPlace
}

// wordItems gives each item as its fields, in the form NAME=VALUE that lxc takes.
func wordItems[T any](items []T) []string {
	var all []string
	for _, item := range items {
		var fields map[string]any
		if err := json.Unmarshal(modules.JSON(item), &fields); err != nil {
			panic(err) // each list holds structs
		}
		var words []string
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			words = append(words, name+"="+wordValue(fields[name]))
		}
		all = append(all, strings.Join(words, " "))
	}
	return all
}

func wordValue(value any) string {
	text, isText := value.(string)
	switch {
	case !isText:
		return string(modules.JSON(value))
	case strings.ContainsAny(text, " \"\n"):
		return fmt.Sprintf("%q", text)
	}
	return text
}
