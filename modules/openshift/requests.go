package openshift

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
)

// request is a call to the image API. Its body may be empty.
type request struct {
	method, resource, name string
	body                   []byte
}

// project is a namespace of a cluster.
type project struct{ cluster.Client }

// call makes a request and gives the answer's body. The server's refusal is a *cluster.Status.
func (p project) call(ctx context.Context, r request) ([]byte, error) {
	path := []string{"apis", apiVersion, "namespaces", p.Namespace, r.resource, r.name}
	body, err := p.Do(ctx, cluster.Request{Method: r.method, Path: path, Body: r.body})
	refusal, refused := errors.AsType[*cluster.Status](err)
	if refused && refusal.LacksAPI() {
		// That says nothing of the stream.
		return nil, fmt.Errorf("%s does not serve %s in %s; is it an OpenShift cluster?", p.Host, r.resource, apiVersion)
	}
	return body, err
}

// callInto is call for an answer that is decoded into reply.
func callInto[T any](ctx context.Context, p project, r request, reply *T) error {
	body, err := p.call(ctx, r)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

// read gives a stream; one that does not exist is empty.
func (p project) read(ctx context.Context, name string) (*stream, error) {
	s := newStream(name)
	err := callInto(ctx, p, request{method: http.MethodGet, resource: "imagestreams", name: name}, s)
	switch {
	case cluster.HasCode(err, http.StatusNotFound):
		return s, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read the image stream %s/%s: %w", p.Namespace, name, err)
	case !s.exists():
		return nil, fmt.Errorf("cannot read the image stream %s/%s: the answer is not an image stream", p.Namespace, name)
	}
	return s, nil
}

func (p project) list(ctx context.Context) ([]stream, error) {
	var list struct {
		Items []stream `json:"items"`
	}
	err := callInto(ctx, p, request{method: http.MethodGet, resource: "imagestreams"}, &list)
	return list.Items, err
}

// submit sends an import. It stores nothing unless spec.Import is set; the server's dryRun would not keep it from that.
func (p project) submit(ctx context.Context, of metadata, spec importSpec) (importStatus, error) {
	var reply struct {
		Status importStatus `json:"status"`
	}
	body := modules.JSON(importRequest{APIVersion: apiVersion, Kind: "ImageStreamImport", Metadata: of, Spec: spec})
	err := callInto(ctx, p, request{method: http.MethodPost, resource: "imagestreamimports", body: body}, &reply)
	switch {
	case cluster.LacksNamespace(err):
		return importStatus{}, modules.Lacks("namespace", "namespace:"+p.Namespace, "the namespace "+p.Namespace)
	case err != nil:
		return importStatus{}, err
	case len(reply.Status.Images) != len(spec.Images):
		return importStatus{}, fmt.Errorf("the server answers for %d images of %d", len(reply.Status.Images), len(spec.Images))
	}
	return reply.Status, nil
}

// groups divides imports among requests. Within one, the first entry of a repository decides for all whether it is verified.
func groups(all []imageImport) [][]imageImport {
	const size = 25
	var out [][]imageImport
	for _, insecure := range []bool{false, true} {
		alike := slices.DeleteFunc(slices.Clone(all), func(entry imageImport) bool { return entry.Import.Insecure != insecure })
		out = slices.AppendSeq(out, slices.Chunk(alike, size))
	}
	return out
}
