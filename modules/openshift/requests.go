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
	type outcome struct {
		body []byte
		err  error
	}
	done := make(chan outcome, 1)
	// A credential plugin heeds no context, so the wait for it has to.
	go func() {
		body, err := call.DoRaw(ctx)
		done <- outcome{body, err}
	}()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("%s: %w", p.host, context.Cause(ctx))
	case got := <-done:
		answer, refused := errors.AsType[*apierrors.StatusError](got.err)
		if refused {
			return nil, p.refusal(r, answer, got.body)
		}
		return got.body, got.err
	}
}

// refusal makes an error of the answer with which the server has refused a request.
func (p project) refusal(r request, answer *apierrors.StatusError, body []byte) error {
	failure := &status{}
	if err := json.Unmarshal(body, failure); err != nil || failure.Message == "" {
		excerpt := bytes.TrimSpace(body[:min(len(body), 200)])
		failure = &status{Message: cmp.Or(string(excerpt), answer.Error())}
	}
	failure.Code = int(answer.ErrStatus.Code)
	switch {
	case failure.Code == http.StatusUnauthorized:
		return fmt.Errorf("%s refuses the credentials (%w); log in again", p.host, failure)
	case failure.Code == http.StatusNotFound && failure.Details.Kind == "":
		// A missing object is named in the details. This is a missing API, and says nothing of the stream.
		return fmt.Errorf("%s does not serve %s in %s; is it an OpenShift cluster?", p.host, r.resource, apiVersion)
	}
	return failure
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
	case hasCode(err, http.StatusNotFound):
		return s, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read the image stream %s/%s: %w", p.namespace, name, err)
	case !s.exists():
		return nil, fmt.Errorf("cannot read the image stream %s/%s: the answer is not an image stream", p.namespace, name)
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
	case lacksNamespace(err):
		return importStatus{}, modules.Lacks("namespace", "namespace:"+p.namespace, "the namespace "+p.namespace)
	case err != nil:
		return importStatus{}, err
	case len(reply.Status.Images) != len(spec.Images):
		return importStatus{}, fmt.Errorf("the server answers for %d images of %d", len(reply.Status.Images), len(spec.Images))
	}
	return reply.Status, nil
}

func lacksNamespace(err error) bool {
	refusal, ok := errors.AsType[*status](err)
	return ok && refusal.Code == http.StatusNotFound && refusal.Details.Kind == "namespaces"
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
