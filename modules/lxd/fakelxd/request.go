package fakelxd

import (
	"cmp"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
)

// request is a client's request, with its body read.
type request struct {
	*http.Request
	body []byte
}

// response is the answer of a handler: a body with its ETag, an operation that has begun, or a file.
type response struct {
	// body is sent as JSON.
	body      any
	etag      string
	operation *operation
	file      []byte
}

// handler answers a request. It is called with the server locked.
type handler func(*request) (response, error)

// route adds a handler. A client that is not trusted may only ask about the server, and ask to be trusted.
func (s *Server) route(pattern string, handle handler) {
	isPublic := pattern == "GET /1.0" || pattern == "POST /1.0/certificates"
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, raw *http.Request) {
		body, err := io.ReadAll(raw.Body)
		if err != nil {
			writeError(w, err)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, raw.Method+" "+raw.URL.RequestURI())
		r := &request{Request: raw, body: body}
		if !isPublic && !s.trusts(r) {
			writeError(w, forbidden())
			return
		}
		answer, err := handle(r)
		if err != nil {
			writeError(w, err)
			return
		}
		answer.write(w)
	})
}

func (r *request) project() string { return cmp.Or(r.URL.Query().Get("project"), defaultName) }

// target is the member of the cluster that the request is for, if it names one.
func (r *request) target() string { return r.URL.Query().Get("target") }

func (r *request) decode(into any) error {
	if err := json.Unmarshal(r.body, into); err != nil {
		return badRequest("%v", err)
	}
	return nil
}

// decodeIfMatch is decode for a write, which is refused if it brings another ETag than the current one.
func (r *request) decodeIfMatch(etag string, into any) error {
	given := r.Header.Get("If-Match")
	if given != "" && given != etag {
		return api.StatusErrorf(http.StatusPreconditionFailed, "ETag doesn't match: %s vs %s", etag, given)
	}
	return r.decode(into)
}

func etagOf(value any) string { return fmt.Sprintf("%x", sha256.Sum256(modules.JSON(value))) }

// write sends the response. A client that has gone away is no fault of the server's, so errors are dropped.
func (r response) write(w http.ResponseWriter) {
	if r.etag != "" {
		w.Header().Set("ETag", r.etag)
	}
	switch {
	case r.file != nil:
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(r.file)
	case r.operation != nil:
		w.WriteHeader(http.StatusAccepted)
		_, _ = w.Write(modules.JSON(api.ResponseRaw{Type: api.AsyncResponse, Metadata: r.operation.asBegun()}))
	default:
		_, _ = w.Write(modules.JSON(api.ResponseRaw{Type: api.SyncResponse, Metadata: r.body}))
	}
}

func writeError(w http.ResponseWriter, err error) {
	status, hasStatus := api.StatusErrorMatch(err)
	if !hasStatus {
		status = http.StatusInternalServerError
	}
	w.WriteHeader(status)
	_, _ = w.Write(modules.JSON(api.ResponseRaw{Type: api.ErrorResponse, Code: status, Error: err.Error()}))
}

func notFound(message string) error { return api.NewStatusError(http.StatusNotFound, message) }

func forbidden() error { return api.NewStatusError(http.StatusForbidden, "not authorized") }

func badRequest(format string, args ...any) error {
	return api.StatusErrorf(http.StatusBadRequest, format, args...)
}

// refusal is an error in LXD's own words, which start with a capital.
func refusal(message string) error {
	return api.NewStatusError(http.StatusInternalServerError, message)
}
