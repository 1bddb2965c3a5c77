package kubernetes

import (
	"cmp"
	"encoding/json/v2"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
)

// located is the kind, with the cluster and the namespace that each resource now leads to. A key names neither where the
// kubeconfig chooses them, so after a change of context a prune would take another cluster's objects of the same name.
type located struct{ modules.Kind }

// Check reads each kubeconfig once.
func (k located) Check(resources []modules.Resource) []modules.Checked {
	all := k.Kind.Check(resources)
	destinations := map[cluster.Connection]cluster.Destination{}
	for i, r := range resources {
		var s struct {
			Connection string `json:"connection"`
			Namespace  string `json:"namespace"`
		}
		// The kind's own Check has reported the faults of both.
		_ = json.Unmarshal(r.Spec, &s)
		link, _ := cluster.ConnectionOf(r.Connections, s.Connection)
		destination, isKnown := destinations[link]
		if !isKnown {
			destination = cluster.DestinationOf(link)
			destinations[link] = destination
		}
		if destination.Server != "" {
			all[i].Endpoint = cmp.Or(s.Namespace, destination.Namespace) + " on " + destination.Server
		}
	}
	return all
}
