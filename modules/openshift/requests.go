package openshift

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trueup-dev/trueup/modules"
)

// request is a call to the image API. Its body may be empty.
type request struct {
	method, resource, name string
	body                   []byte
}

// requestLimit is what the server is given for one request; its own default is too short for an import of many tags.
const requestLimit = 3 * time.Minute

// call makes a request and gives the answer's body. The server's refusal is a *status.
func (p project) call(ctx context.Context, r request) ([]byte, error) {
	call := p.client.Verb(r.method).AbsPath("/apis", apiVersion).Namespace(p.namespace).Resource(r.resource).Timeout(requestLimit)
	if r.name != "" {
		call = call.Name(r.name)
	}
	if r.body != nil {
		call = call.SetHeader("Content-Type", "application/json").Body(r.body)
	}
	var body []byte
	done := make(chan error, 1)
	// A credential plugin heeds no context, so the wait for it has to.
	go func() {
		var err error
		body, err = call.DoRaw(ctx)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		return nil, fmt.Errorf("%s: %w", p.host, context.Cause(ctx))
	}
	answer, refused := errors.AsType[*apierrors.StatusError](err)
	if !refused {
		return body, err
	}
	failure := &status{}
	if json.Unmarshal(body, failure) != nil || failure.Message == "" {
		failure = &status{Message: cmp.Or(string(bytes.TrimSpace(body[:min(len(body), 200)])), answer.Error())}
	}
	switch failure.Code = int(answer.ErrStatus.Code); {
	case failure.Code == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s refuses the credentials (%w); log in again", p.host, failure)
	case failure.Code == http.StatusNotFound && failure.Details.Kind == "":
		// A missing object is named in the details. This is a missing API, and says nothing of the stream.
		return nil, fmt.Errorf("%s does not serve %s in %s; is it an OpenShift cluster?", p.host, r.resource, apiVersion)
	}
	return nil, failure
}

// read gives a stream; one that does not exist is empty.
func (p project) read(ctx context.Context, name string) (*stream, error) {
	s := newStream(name)
	body, err := p.call(ctx, request{method: http.MethodGet, resource: "imagestreams", name: name})
	if hasCode(err, http.StatusNotFound) {
		return s, nil
	} else if err == nil {
		err = json.Unmarshal(body, s)
	}
	if err == nil && !s.exists() {
		err = errors.New("the answer is not an image stream")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the image stream %s/%s: %w", p.namespace, name, err)
	}
	return s, nil
}

func (p project) list(ctx context.Context) ([]stream, error) {
	var list struct {
		Items []stream `json:"items"`
	}
	body, err := p.call(ctx, request{method: http.MethodGet, resource: "imagestreams"})
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	return list.Items, err
}

// submit sends an import. It stores nothing unless spec.Import is set; the server's dryRun would not keep it from that.
func (p project) submit(ctx context.Context, of metadata, spec importSpec) (importStatus, error) {
	var reply struct {
		Status importStatus `json:"status"`
	}
	body, err := p.call(ctx, request{method: http.MethodPost, resource: "imagestreamimports", body: modules.JSON(importRequest{apiVersion, "ImageStreamImport", of, spec})})
	if err == nil {
		err = json.Unmarshal(body, &reply)
	} else if refusal, ok := errors.AsType[*status](err); ok && refusal.Code == http.StatusNotFound && refusal.Details.Kind == "namespaces" {
		err = modules.Lacks("namespace", "namespace:"+p.namespace, "the namespace "+p.namespace)
	}
	if err == nil && len(reply.Status.Images) != len(spec.Images) {
		err = fmt.Errorf("the server answers for %d images of %d", len(reply.Status.Images), len(spec.Images))
	}
	return reply.Status, err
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
