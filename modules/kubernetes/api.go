package kubernetes

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
)

// fieldManager is the name under which the server notes the fields that trueup has written.
const fieldManager = "trueup"

// endpoint is where the server keeps the objects of one kind, in one version.
type endpoint struct {
	APIVersion string   `json:"-"`
	Plural     string   `json:"name"`
	Kind       string   `json:"kind"`
	Namespaced bool     `json:"namespaced"`
	Verbs      []string `json:"verbs"`
}

func rootOf(apiVersion string) []string {
	if strings.Contains(apiVersion, "/") {
		return []string{"apis", apiVersion}
	}
	return []string{"api", apiVersion}
}

// path is that of an object. Without a name it is that of the list, and without a namespace that of the whole cluster's.
func (e *endpoint) path(namespace, name string) []string {
	path := rootOf(e.APIVersion)
	if e.Namespaced && namespace != "" {
		path = append(path, "namespaces", namespace)
	}
	return append(path, e.Plural, name)
}

// api is a cluster, with what it has been found to serve. It is not safe for concurrent use.
type api struct {
	cluster.Client
	endpoints map[string][]endpoint
	// versions lists each apiVersion, with the preferred one of a group first.
	versions []string
}

func newAPI(client cluster.Client) *api {
	return &api{Client: client, endpoints: map[string][]endpoint{}}
}

func (a *api) discover(ctx context.Context, path []string, reply any) error {
	body, err := a.Do(ctx, cluster.Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return fmt.Errorf("cannot ask the cluster what it serves at /%s: %w", strings.Join(path, "/"), err)
	}
	return json.Unmarshal(body, reply)
}

// endpointsOf gives none for an apiVersion that is not served.
func (a *api) endpointsOf(ctx context.Context, apiVersion string) ([]endpoint, error) {
	if known, ok := a.endpoints[apiVersion]; ok {
		return known, nil
	}
	var reply struct {
		Resources []endpoint `json:"resources"`
	}
	if err := a.discover(ctx, rootOf(apiVersion), &reply); err != nil && !cluster.HasCode(err, http.StatusNotFound) {
		return nil, err
	}
	// One such as pods/log is a part of another.
	all := slices.DeleteFunc(reply.Resources, func(e endpoint) bool { return strings.Contains(e.Plural, "/") })
	for i := range all {
		all[i].APIVersion = apiVersion
	}
	a.endpoints[apiVersion] = all
	return all, nil
}

func (a *api) allVersions(ctx context.Context) ([]string, error) {
	if a.versions != nil {
		return a.versions, nil
	}
	var reply struct {
		Groups []struct {
			Versions []struct {
				Name string `json:"groupVersion"`
			} `json:"versions"`
		} `json:"groups"`
	}
	if err := a.discover(ctx, []string{"apis"}, &reply); err != nil {
		return nil, err
	}
	a.versions = []string{"v1"}
	for _, group := range reply.Groups {
		for _, version := range group.Versions {
			a.versions = append(a.versions, version.Name)
		}
	}
	return a.versions, nil
}

// findExact gives nil if the object's kind is not served in its version.
func (a *api) findExact(ctx context.Context, r ref) (*endpoint, error) {
	all, err := a.endpointsOf(ctx, r.APIVersion)
	i := slices.IndexFunc(all, func(e endpoint) bool { return e.Kind == r.Kind })
	if i < 0 {
		return nil, err
	}
	return &all[i], nil
}

// find falls back on the other versions of the group, since each of them shows the same objects.
func (a *api) find(ctx context.Context, r ref) (*endpoint, error) {
	found, err := a.findExact(ctx, r)
	if found != nil || err != nil {
		return found, err
	}
	versions, err := a.allVersions(ctx)
	for _, version := range versions {
		other := ref{APIVersion: version, Kind: r.Kind}
		if other.group() != r.group() {
			continue
		}
		found, err := a.findExact(ctx, other)
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, err
}

// everyKind gives one endpoint for each kind that can be listed, and the apiVersions whose servers are down.
func (a *api) everyKind(ctx context.Context) (all []endpoint, down []string, err error) {
	versions, err := a.allVersions(ctx)
	if err != nil {
		return nil, nil, err
	}
	seen := map[string]bool{}
	for _, version := range versions {
		served, err := a.endpointsOf(ctx, version)
		if cluster.HasCode(err, http.StatusServiceUnavailable) {
			down = append(down, version)
		} else if err != nil {
			return nil, nil, err
		}
		for _, e := range served {
			kind := ref{APIVersion: version, Kind: e.Kind}.groupKind()
			if !seen[kind] && slices.Contains(e.Verbs, "list") && slices.Contains(e.Verbs, "patch") {
				all = append(all, e)
			}
			seen[kind] = true
		}
	}
	return all, down, nil
}

func (a *api) exchange(ctx context.Context, request cluster.Request) (object, error) {
	body, err := a.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	var reply map[string]any
	err = kubejson.Unmarshal(body, &reply)
	return reply, err
}

// read gives nil for an object that does not exist.
func (a *api) read(ctx context.Context, e *endpoint, r ref) (object, error) {
	live, err := a.exchange(ctx, cluster.Request{Method: http.MethodGet, Path: e.path(r.Namespace, r.Name)})
	switch {
	case cluster.HasCode(err, http.StatusNotFound):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", r, err)
	}
	return live, nil
}

func (a *api) list(ctx context.Context, e *endpoint, namespace, selector string) ([]object, error) {
	query := map[string]string{"labelSelector": selector}
	reply, err := a.exchange(ctx, cluster.Request{Method: http.MethodGet, Path: e.path(namespace, ""), Query: query})
	if err != nil {
		return nil, fmt.Errorf("cannot list the %s: %w", e.Plural, err)
	}
	items := reply.list("items")
	for _, o := range items {
		// The items of a list lack these.
		o["apiVersion"] = e.APIVersion
		o["kind"] = e.Kind
	}
	return items, nil
}

// write applies a manifest, and gives the object as that leaves it. It takes a declared field over from whoever wrote it last.
func (a *api) write(ctx context.Context, e *endpoint, o object, dryRun bool) (object, error) {
	query := map[string]string{"fieldManager": fieldManager, "force": "true", "fieldValidation": "Strict"}
	if dryRun {
		query["dryRun"] = "All"
	}
	r := o.ref()
	return a.exchange(ctx, cluster.Request{
		Method:      http.MethodPatch,
		Path:        e.path(r.Namespace, r.Name),
		Query:       query,
		Body:        modules.JSON(o),
		ContentType: "application/apply-patch+yaml",
	})
}

// remove deletes an object with what it owns, but not another that has taken its name since it was read.
func (a *api) remove(ctx context.Context, e *endpoint, r ref, uid string) error {
	options := object{"propagationPolicy": "Background"}.with(uid, "preconditions", "uid")
	_, err := a.Do(ctx, cluster.Request{Method: http.MethodDelete, Path: e.path(r.Namespace, r.Name), Body: modules.JSON(options)})
	if cluster.HasCode(err, http.StatusNotFound) {
		return nil
	}
	return err
}
