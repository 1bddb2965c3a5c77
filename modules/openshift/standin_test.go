package openshift_test

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/trueup-dev/trueup/modules"
)

// The stand-in has types of its own, so that a wrong name in the kind's is not wrong here too.
type (
	object struct {
		Kind      string `json:"kind,omitempty"`
		Name      string `json:"name,omitempty"`
		Namespace string `json:"namespace,omitempty"`
	}
	meta struct {
		Name            string            `json:"name"`
		UID             string            `json:"uid,omitempty"`
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Labels          map[string]string `json:"labels,omitempty"`
	}
	policies struct {
		From         object `json:"from,omitzero"`
		ImportPolicy struct {
			Insecure   bool   `json:"insecure,omitzero"`
			Scheduled  bool   `json:"scheduled,omitzero"`
			ImportMode string `json:"importMode,omitempty"`
		} `json:"importPolicy"`
		ReferencePolicy struct {
			Type string `json:"type"`
		} `json:"referencePolicy"`
	}
	specTag struct {
		Name string `json:"name"`
		policies
		Annotations map[string]string `json:"annotations"`
		Generation  *int              `json:"generation"`
		Reference   bool              `json:"reference,omitzero"`
	}
	event struct {
		Image      string `json:"image"`
		Reference  string `json:"dockerImageReference"`
		Generation int    `json:"generation"`
	}
	statusTag struct {
		Tag        string    `json:"tag"`
		Items      []event   `json:"items"`
		Conditions []verdict `json:"conditions,omitempty"`
	}
	verdict struct {
		Type    string            `json:"type,omitempty"`
		Status  string            `json:"status"`
		Reason  string            `json:"reason,omitempty"`
		Message string            `json:"message,omitempty"`
		Code    int               `json:"code,omitzero"`
		Details map[string]string `json:"details,omitempty"`
	}
	imageStream struct {
		Metadata meta `json:"metadata"`
		Spec     struct {
			LookupPolicy map[string]bool `json:"lookupPolicy,omitempty"`
			Repository   string          `json:"dockerImageRepository,omitempty"`
			Tags         []*specTag      `json:"tags,omitempty"`
		} `json:"spec"`
		Status struct {
			Tags []*statusTag `json:"tags,omitempty"`
		} `json:"status"`
	}
)

func (p *policies) setDefaults() {
	if p.ReferencePolicy.Type == "" {
		p.ReferencePolicy.Type = "Source"
	}
	if p.ImportPolicy.ImportMode == "" {
		p.ImportPolicy.ImportMode = "Legacy"
	}
}

func (s *imageStream) spec(name string) *specTag {
	if i := slices.IndexFunc(s.Spec.Tags, func(t *specTag) bool { return t.Name == name }); i >= 0 {
		return s.Spec.Tags[i]
	}
	return nil
}

// current gives a tag's newest event, which is empty if it has none.
func (s *imageStream) current(name string) event {
	for _, t := range s.Status.Tags {
		if t.Tag == name && len(t.Items) > 0 {
			return t.Items[0]
		}
	}
	return event{}
}

func (s *imageStream) status(name string) *statusTag {
	i := slices.IndexFunc(s.Status.Tags, func(t *statusTag) bool { return t.Tag == name })
	if i < 0 {
		i, s.Status.Tags = len(s.Status.Tags), append(s.Status.Tags, &statusTag{Tag: name})
	}
	return s.Status.Tags[i]
}

func (s *imageStream) record(name string, e event) {
	t := s.status(name)
	if len(t.Items) > 0 && t.Items[0].Image == e.Image {
		t.Items = t.Items[1:]
	}
	t.Items = append([]event{e}, t.Items...)
}

// moveAliases moves the aliases for which due holds, by one hop.
func (s *imageStream) moveAliases(due func(alias *specTag, target string) bool) {
	before := clone(s)
	for _, t := range s.Spec.Tags {
		target := strings.TrimPrefix(t.From.Name, s.Metadata.Name+":")
		if e := before.current(target); t.From.Kind == "ImageStreamTag" && e.Image != "" && due(t, target) {
			s.record(t.Name, e)
		}
	}
}

func clone(s *imageStream) *imageStream {
	var copied imageStream
	if err := json.Unmarshal(modules.JSON(s), &copied); err != nil {
		panic(err)
	}
	return &copied
}

// standIn answers as OpenShift's image API does, by its source code, for the namespace "shop".
type standIn struct {
	mu      sync.Mutex
	streams map[string]*imageStream
	// clock gives resource versions and generations.
	clock int
	// refuse, if set, gives a status to refuse a request with, or zero.
	refuse func(*http.Request) int
	// conflicts is how many writes are to meet another, as they do when the controller imports a tag.
	conflicts int
	// writes lists the requests that were allowed to store something.
	writes []string
}

func failure(code int, reason, message string) (int, any) {
	return code, verdict{Status: "Failure", Code: code, Reason: reason, Message: message, Details: map[string]string{"kind": "imagestreams"}}
}

func (c *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path, served := strings.CutPrefix(r.URL.Path, "/apis/image.openshift.io/v1/namespaces/shop/")
	code, body := failure(http.StatusNotFound, "NotFound", "the stream is not found")
	if served {
		code, body = c.route(r, path)
	} else if r.Method == http.MethodPost {
		body = verdict{Status: "Failure", Code: code, Reason: "NotFound", Message: "the namespace is not found", Details: map[string]string{"kind": "namespaces"}}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(modules.JSON(body))
}

func (c *standIn) route(r *http.Request, path string) (int, any) {
	if c.refuse != nil && c.refuse(r) != 0 {
		return failure(c.refuse(r), http.StatusText(c.refuse(r)), "the request is refused")
	}
	resource, name, _ := strings.Cut(path, "/")
	name, tag, _ := strings.Cut(name, ":")
	old := c.streams[name]
	switch call := r.Method + " " + resource; {
	case call == "POST imagestreamimports":
		return c.importImages(r)
	case call == "GET imagestreams" && name == "":
		var items []*imageStream
		for _, s := range c.streams {
			items = append(items, s)
		}
		return http.StatusOK, map[string][]*imageStream{"items": items}
	case call == "POST imagestreams" || call == "PUT imagestreams" && old != nil:
		return c.put(r)
	case old == nil:
	case call == "GET imagestreams":
		return http.StatusOK, old
	case call == "DELETE imagestreams":
		delete(c.streams, name)
		return http.StatusOK, verdict{Status: "Success"}
	case call == "DELETE imagestreamtags":
		next := clone(old)
		next.Spec.Tags = slices.DeleteFunc(next.Spec.Tags, func(t *specTag) bool { return t.Name == tag })
		next.Status.Tags = slices.DeleteFunc(next.Status.Tags, func(t *statusTag) bool { return t.Tag == tag })
		if c.store(call, next) {
			return http.StatusOK, verdict{Status: "Success"}
		}
	}
	return failure(http.StatusNotFound, "NotFound", fmt.Sprintf("%s %q not found", resource, name))
}

// store saves a stream, and reports whether it differs. One that does not keeps its resource version.
func (c *standIn) store(call string, s *imageStream) bool {
	c.writes = append(c.writes, call)
	old := c.streams[s.Metadata.Name]
	if old != nil && string(modules.JSON(old)) == string(modules.JSON(s)) {
		return false
	}
	if c.clock++; old == nil {
		s.Metadata.UID = fmt.Sprint("uid-", c.clock)
	}
	s.Metadata.ResourceVersion, c.streams[s.Metadata.Name] = strconv.Itoa(c.clock), s
	return true
}

func (c *standIn) conflict(old *imageStream, version string) bool {
	if old != nil && c.conflicts > 0 {
		c.conflicts--
		c.clock++
		old.Metadata.ResourceVersion = strconv.Itoa(c.clock)
	}
	return old != nil && version != "" && version != old.Metadata.ResourceVersion
}

func (c *standIn) put(r *http.Request) (int, any) {
	next := &imageStream{}
	if err := json.UnmarshalRead(r.Body, next); err != nil {
		return failure(http.StatusBadRequest, "BadRequest", err.Error())
	}
	old := c.streams[next.Metadata.Name]
	switch {
	case r.Method == http.MethodPut && next.Metadata.ResourceVersion == "":
		return failure(http.StatusUnprocessableEntity, "Invalid", "metadata.resourceVersion must be specified for an update")
	case r.Method == http.MethodPost && old != nil || c.conflict(old, next.Metadata.ResourceVersion):
		return failure(http.StatusConflict, "Conflict", "the object has been modified")
	case old == nil:
		old = &imageStream{}
	}
	next.Status = clone(old).Status
	changed := map[string]bool{}
	for _, t := range next.Spec.Tags {
		if t.setDefaults(); t.From.Kind == "ImageStreamTag" && t.ImportPolicy.Scheduled {
			return failure(http.StatusUnprocessableEntity, "Invalid", "only tags pointing to Docker repositories may be scheduled")
		}
		was := old.spec(t.Name)
		if was == nil || was.From != t.From || was.ImportPolicy.ImportMode != t.ImportPolicy.ImportMode || t.Generation != nil && *t.Generation == 0 {
			t.Generation, changed[t.Name] = new(c.clock+1), true
		} else {
			t.Generation = was.Generation
		}
	}
	next.moveAliases(func(alias *specTag, _ string) bool { return changed[alias.Name] })
	c.store(r.Method+" imagestreams", next)
	return http.StatusOK, next
}
