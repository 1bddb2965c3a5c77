package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Request is a call to the API.
type Request struct {
	Method string
	// Path is in parts, of which an empty one is left out.
	Path  []string
	Query map[string]string
	// Body may be empty. It is JSON, unless ContentType says otherwise.
	Body        []byte
	ContentType string
}

// requestLimit is what the server is given for one request; its own default is too short for an import of many tags.
const requestLimit = 3 * time.Minute

// Do makes a request and gives the answer's body. The server's refusal is a *Status.
func (c Client) Do(ctx context.Context, r Request) ([]byte, error) {
	if slices.Contains(strings.Split(strings.Join(r.Path, "/"), "/"), "..") {
		return nil, errors.New(`".." is not a name`)
	}
	call := c.client.Verb(r.Method).AbsPath(r.Path...).Timeout(requestLimit)
	for name, value := range r.Query {
		call = call.Param(name, value)
	}
	if r.Body != nil {
		call = call.SetHeader("Content-Type", cmp.Or(r.ContentType, "application/json")).Body(r.Body)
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
		return nil, fmt.Errorf("%s: %w", c.Host, context.Cause(ctx))
	case got := <-done:
		answer, refused := errors.AsType[*apierrors.StatusError](got.err)
		if refused {
			return nil, c.refusal(answer, got.body)
		}
		return got.body, got.err
	}
}

// refusal makes an error of the answer with which the server has refused a request.
func (c Client) refusal(answer *apierrors.StatusError, body []byte) error {
	failure := &Status{}
	if err := json.Unmarshal(body, failure); err != nil || failure.Message == "" {
		excerpt := bytes.TrimSpace(body[:min(len(body), 200)])
		failure = &Status{Message: cmp.Or(string(excerpt), answer.Error())}
	}
	failure.Code = int(answer.ErrStatus.Code)
	if failure.Code == http.StatusUnauthorized {
		return fmt.Errorf("%s refuses the credentials (%w); log in again", c.Host, failure)
	}
	return failure
}

// Status is the server's account of a failure.
type Status struct {
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Code    int    `json:"code"`
	Details struct {
		Kind string `json:"kind"`
	} `json:"details"`
}

func (s *Status) Error() string {
	text := strings.Trim(s.Reason+": "+s.Message, ": ")
	if text != "" {
		return text
	}
	return "the server gives no reason"
}

// HasCode reports whether an error is a refusal with one of some HTTP statuses.
func HasCode(err error, codes ...int) bool {
	s, ok := errors.AsType[*Status](err)
	return ok && slices.Contains(codes, s.Code)
}

// LacksAPI reports whether it is the API that is missing. A missing object is named in the details.
func (s *Status) LacksAPI() bool { return s.Code == http.StatusNotFound && s.Details.Kind == "" }

// LacksNamespace reports whether an error is the refusal to write into a namespace that does not exist.
func LacksNamespace(err error) bool {
	refusal, ok := errors.AsType[*Status](err)
	return ok && refusal.Code == http.StatusNotFound && refusal.Details.Kind == "namespaces"
}
