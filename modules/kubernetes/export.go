package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
)

// export describes the objects that are named, each as [NAMESPACE/]KIND/NAME. The name "*" stands for all.
func export(ctx context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	if len(request.Names) == 0 {
		return nil, modules.ErrNoNames
	}
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	link, err := cluster.ConnectionOf(request.Connections, request.Connection)
	if err != nil {
		return nil, err
	}
	client, err := cluster.Connect(link)
	if err != nil {
		return nil, err
	}
	a := newAPI(client)
	var all []modules.Exported
	for _, name := range request.Names {
		objects, err := a.named(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, live := range objects {
			all = append(all, describe(live, request.Connection, keysOf(link)))
		}
	}
	return all, nil
}

// named reads what one name of an export stands for.
func (a *api) named(ctx context.Context, name string) ([]object, error) {
	parts := strings.Split(name, "/")
	if len(parts) == 2 {
		parts = slices.Insert(parts, 0, a.Namespace)
	}
	if len(parts) != 3 || slices.Contains(parts, "") {
		return nil, fmt.Errorf("%q does not name an object, as deployment/web, shop/deployment/web and shop/configmap/* do", name)
	}
	r := ref{Namespace: parts[0], Kind: parts[1], Name: parts[2]}
	kinds, _, err := a.everyKind(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(kinds, func(e endpoint) bool {
		spellings := []string{e.Kind, e.Plural, ref{APIVersion: e.APIVersion, Kind: e.Kind}.groupKind()}
		return slices.ContainsFunc(spellings, func(spelling string) bool { return strings.EqualFold(spelling, r.Kind) })
	})
	if i < 0 {
		return nil, fmt.Errorf("the cluster has no kind %s", r.Kind)
	}
	if r.Name == "*" {
		return a.list(ctx, &kinds[i], r.Namespace, "")
	}
	live, err := a.read(ctx, &kinds[i], r)
	if live == nil && err == nil {
		err = fmt.Errorf("there is no %s", name)
	}
	return []object{live}, err
}

func describe(live object, connection string, k keys) modules.Exported {
	r := live.ref()
	s := spec{Connection: connection, APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
	fields := live.declarable().with(nil, "apiVersion").with(nil, "kind").with(nil, "metadata", "name").with(nil, "metadata", "namespace")
	if live.owner() == alone {
		fields = fields.with(nil, "metadata", "labels", ownerLabel)
	}
	if len(fields) > 0 {
		s.Fields = modules.JSON(fields)
	}
	exported := modules.Exported{
		ID:     strings.TrimPrefix(r.Namespace+"-"+strings.ToLower(r.Kind)+"-"+r.Name, "-"),
		Object: k.object(r),
		Spec:   modules.JSON(s),
	}
	if r.groupKind() == secretKind {
		// To apply a Secret without its data would empty it.
		exported.Private = []string{"fields"}
		exported.Whole = true
	}
	return exported
}
