package kubernetes

import (
	"maps"
	"slices"
	"strings"
)

// object is a manifest, or what the server has, as JSON's values. A nil one does not exist.
type object map[string]any

// ref says which object is meant.
type ref struct {
	APIVersion string `json:"api_version"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Kinds, as groupKind spells them.
const (
	namespaceKind  = "Namespace"
	secretKind     = "Secret"
	definitionKind = "CustomResourceDefinition.apiextensions.k8s.io"
)

// group is empty for Kubernetes' core.
func (r ref) group() string {
	group, _, hasGroup := strings.Cut(r.APIVersion, "/")
	if !hasGroup {
		return ""
	}
	return group
}

func (r ref) groupKind() string { return strings.TrimSuffix(r.Kind+"."+r.group(), ".") }

// isFoundation reports whether other objects cannot exist without this one.
func (r ref) isFoundation() bool {
	return r.groupKind() == namespaceKind || r.groupKind() == definitionKind
}

func (r ref) String() string { return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

// at gives the value that some keys lead to, or nil.
func (o object) at(path ...string) any {
	var value any = map[string]any(o)
	for _, key := range path {
		mapping, _ := value.(map[string]any)
		value = mapping[key]
	}
	return value
}

func (o object) text(path ...string) string {
	text, _ := o.at(path...).(string)
	return text
}

func (o object) number(path ...string) int64 {
	number, _ := o.at(path...).(int64)
	return number
}

func (o object) mapping(path ...string) object {
	mapping, _ := o.at(path...).(map[string]any)
	return mapping
}

// list gives the mappings of a list.
func (o object) list(path ...string) []object {
	var all []object
	items, _ := o.at(path...).([]any)
	for _, item := range items {
		if mapping, ok := item.(map[string]any); ok {
			all = append(all, mapping)
		}
	}
	return all
}

// with gives a copy that has a value at a path. For nil it lacks that key, and any mapping that this leaves empty.
func (o object) with(value any, path ...string) object {
	changed := object{}
	maps.Copy(changed, o)
	key := path[0]
	if len(path) > 1 {
		inner := o.mapping(key).with(value, path[1:]...)
		value = nil
		if len(inner) > 0 {
			value = map[string]any(inner)
		}
	}
	changed[key] = value
	if value == nil {
		delete(changed, key)
	}
	return changed
}

func (o object) ref() ref {
	return ref{
		APIVersion: o.text("apiVersion"),
		Kind:       o.text("kind"),
		Namespace:  o.text("metadata", "namespace"),
		Name:       o.text("metadata", "name"),
	}
}

// defined gives the group and the kind that a CustomResourceDefinition defines.
func (o object) defined() ref {
	return ref{APIVersion: o.text("spec", "group") + "/", Kind: o.text("spec", "names", "kind")}
}

func (o object) isBeingDeleted() bool { return o.text("metadata", "deletionTimestamp") != "" }

// declarable leaves out what only the server writes, and kubectl's copy of the manifest, which may hold a secret.
func (o object) declarable() object {
	for _, key := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"} {
		o = o.with(nil, "metadata", key)
	}
	o = o.with(nil, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	return o.with(nil, "status")
}

// mayHoldData reports whether deleting the object may destroy what no manifest brings back.
func (o object) mayHoldData() bool {
	r := o.ref()
	switch r.groupKind() {
	case namespaceKind, definitionKind, "PersistentVolume", "PersistentVolumeClaim":
		return true
	case "StatefulSet.apps":
		return o.text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
	}
	// What an operator deletes along with its resource, such as a database, cannot be known.
	isCustom := strings.Contains(r.group(), ".") && !strings.HasSuffix(r.group(), ".k8s.io")
	return isCustom || strings.HasSuffix(r.group(), "snapshot.storage.k8s.io")
}

// condition gives the status of one, such as "True". It is empty if the object has none of that type.
func (o object) condition(name string) string {
	conditions := o.list("status", "conditions")
	i := slices.IndexFunc(conditions, func(c object) bool { return c.text("type") == name })
	if i < 0 {
		return ""
	}
	return conditions[i].text("status")
}

// isReady reports whether the object's controller has done what its spec says.
func (o object) isReady() bool {
	status := o.mapping("status")
	isSeen := status.number("observedGeneration") >= o.number("metadata", "generation")
	allAre := func(wanted int64, counts ...string) bool {
		return isSeen && !slices.ContainsFunc(counts, func(count string) bool { return status.number(count) != wanted })
	}
	replicas := o.number("spec", "replicas")
	// Nothing updates the pods of such a workload, or all of them, so only their readiness counts.
	updatesByHand := o.text("spec", "updateStrategy", "type") == "OnDelete" || o.number("spec", "updateStrategy", "rollingUpdate", "partition") > 0
	switch o.ref().groupKind() {
	case "Deployment.apps":
		return allAre(replicas, "replicas", "updatedReplicas", "availableReplicas")
	case "StatefulSet.apps":
		isUpdated := updatesByHand || allAre(replicas, "updatedReplicas")
		return isUpdated && allAre(replicas, "readyReplicas")
	case "DaemonSet.apps":
		nodes := status.number("desiredNumberScheduled")
		isUpdated := updatesByHand || allAre(nodes, "updatedNumberScheduled")
		return isUpdated && allAre(nodes, "numberAvailable")
	case "Job.batch":
		return o.condition("Complete") == "True"
	case "Pod":
		return o.condition("Ready") == "True" || status.text("phase") == "Succeeded"
	case definitionKind:
		return o.condition("Established") == "True"
	}
	return o.condition("Ready") == "" || o.condition("Ready") == "True"
}
