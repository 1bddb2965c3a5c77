package registry

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"
)

// These tests hold what the distribution specification leaves open, and what registries do that it does not foresee.

var subject = Describe(types.OCIManifestSchema1, []byte("{}"))

// answering is a repository in a registry that needs no login.
func answering(t *testing.T, handler http.HandlerFunc) *Repository {
	home(t, nil)
	return open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/" {
			handler(w, r)
		}
	}))
}

// reply answers with a status, a body, and the names and values of headers.
func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestAnswersAboutReferrers(t *testing.T) {
	site := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect to the web site was followed") })
	for title, c := range map[string]struct {
		answer http.HandlerFunc
		want   string
	}{
		"an empty list":               {reply(200, `{"manifests": null}`), "kept"},
		"Quay, of an unknown subject": {reply(400, `{"errors": [{"code": "MANIFEST_INVALID"}]}`), "kept"},
		"an unknown request":          {reply(400, `{"errors": [{"code": "UNSUPPORTED"}]}`), "none"},
		"GHCR":                        {reply(303, "", "Location", site.URL), "none"},
		"a web page for every path":   {reply(200, "<html>", "Content-Type", "text/html"), "none"},
		"an unknown route":            {reply(404, "404 page not found"), "none"},
		"an unknown repository":       {reply(404, `{"errors": [{"code": "NAME_UNKNOWN"}]}`), "open"},
		"not acceptable":              {reply(406, ""), "none"},
		"a refusal":                   {reply(403, ""), "error"},
		"a damaged list":              {reply(200, `{"manifests": [`), "error"},
	} {
		got := "none"
		if _, kept, err := answering(t, c.answer).Referrers(t.Context(), subject.Digest); errors.Is(err, ErrUnknownSubject) {
			got = "open"
		} else if err != nil {
			got = "error"
		} else if kept {
			got = "kept"
		}
		if got != c.want {
			t.Errorf("%s gives %s; want %s", title, got, c.want)
		}
	}
}

func TestAListingHasAllItsPages(t *testing.T) {
	var full page
	for i := range pageSize {
		full.Tags = append(full.Tags, fmt.Sprintf("%05d", i))
	}
	text, _ := json.Marshal(full)
	last, next := reply(200, `{"tags": ["z"]}`), "/v2/app/tags/list?last=opaque"
	for title, c := range map[string]struct {
		first, second http.HandlerFunc
		want          int
	}{
		"null":                     {reply(200, `{"tags": null}`), nil, 0},
		"a link among others":      {reply(200, `{"tags": ["a"]}`, "Link", `</before>; rel="previous", <`+next+`>; rel="next"`), last, 2},
		"a link with no brackets":  {reply(200, `{"tags": ["a"]}`, "Link", next+`; rel="next"`), last, 2},
		"a full page with no link": {reply(200, string(text)), last, pageSize + 1},
		"`last` is ignored":        {reply(200, string(text)), reply(200, string(text)), pageSize},
		"`last` is refused":        {reply(200, string(text)), reply(405, ""), pageSize},
		"a link that is refused":   {reply(200, string(text), "Link", "<"+next+`>; rel="next"`), reply(405, ""), -1},
		"links in a circle":        {reply(200, "{}", "Link", "<"+next+`>; rel="next"`), reply(200, "{}", "Link", "<"+next+`>; rel="next"`), -1},
		"a web page":               {reply(200, "<html>", "Content-Type", "text/html"), nil, -1},
	} {
		tags, err := answering(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("last") {
				c.second(w, r)
			} else {
				c.first(w, r)
			}
		}).Tags(t.Context())
		if (err != nil) != (c.want < 0) || err == nil && len(tags) != c.want {
			t.Errorf("%s: %d tags, error %v; want %d", title, len(tags), err, c.want)
		}
	}
}

func TestHeadersThatDoNotDescribeAManifest(t *testing.T) {
	const text = `{"schemaVersion": 2, "manifests": []}`
	want, kind := Describe(types.OCIImageIndex, []byte(text)), string(types.OCIImageIndex)
	for title, c := range map[string]struct {
		reference string
		headers   []string
	}{
		"no digest":      {"1", []string{"Content-Type", kind}},
		"a general type": {"1", []string{"Content-Type", "application/json", "Docker-Content-Digest", want.Digest.String()}},
		"another digest": {want.Digest.String(), []string{"Content-Type", kind, "Docker-Content-Digest", subject.Digest.String()}},
	} {
		found, err := answering(t, reply(200, text, c.headers...)).Resolve(t.Context(), c.reference)
		if err != nil || found.Digest != want.Digest || found.MediaType != want.MediaType || found.Size != want.Size {
			t.Errorf("%s: found %v, error %v", title, found, err)
		}
	}
}

// withTokens is a repository whose token server answers a scope with a status. The token is the scope.
func withTokens(t *testing.T, issue func(scope string) int, handler http.HandlerFunc) *Repository {
	home(t, nil)
	return open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if scope := r.URL.Query().Get("scope"); r.URL.Path == "/token" {
			reply(issue(scope), fmt.Sprintf(`{"access_token": %q}`, scope))(w, r)
		} else if r.Header.Get("Authorization") == "" {
			reply(401, "", "WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",scope="repository:user/image:pull"`)(w, r)
		} else {
			handler(w, r)
		}
	}))
}

func TestQuayDeletesWithTheRightToPush(t *testing.T) {
	quay := func(scope string) int {
		return map[bool]int{true: 200, false: 400}[scope == "repository:app:pull,push"]
	}
	if gone, err := withTokens(t, quay, reply(202, "")).Untag(t.Context(), "1"); !gone || err != nil {
		t.Fatalf("gone: %t, error %v", gone, err)
	}
}

func TestATokenServerDoesNotSpeakForTheRegistry(t *testing.T) {
	for _, status := range []int{400, 404} {
		r := withTokens(t, func(string) int { return status }, reply(202, ""))
		_, untag := r.Untag(t.Context(), "1")
		_, _, list := r.Referrers(t.Context(), subject.Digest)
		for _, err := range []error{untag, list, r.Delete(t.Context(), subject.Digest)} {
			if err == nil || !strings.Contains(err.Error(), "no token") {
				t.Errorf("%d gives %v", status, err)
			}
		}
	}
}

func TestARedirectDoesNotPassForAWrite(t *testing.T) {
	r := answering(t, reply(301, "", "Location", serve(t, reply(200, "{}")).URL))
	for _, err := range []error{r.Delete(t.Context(), subject.Digest), r.PutManifest(t.Context(), "1", subject, []byte("{}"))} {
		if err == nil || !strings.Contains(err.Error(), "present address") {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestAnUploadFollowsARelativeLocationAndARedirect(t *testing.T) {
	stored := make(chan string, 1)
	storage := serve(t, func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		stored <- r.URL.RawQuery + " " + string(data) + r.Header.Get("Authorization")
		w.WriteHeader(http.StatusCreated)
	})
	r := withTokens(t, func(string) int { return 200 }, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			reply(202, "", "Location", "session?state=a%3D")(w, r)
		} else if r.URL.Path == "/v2/app/blobs/uploads/session" {
			reply(307, "", "Location", storage.URL+"?"+r.URL.RawQuery)(w, r)
		}
	})
	if err := r.PutBlob(t.Context(), Bytes(subject, []byte("{}"))); err != nil {
		t.Fatal(err)
	}
	if got, want := <-stored, "state=a%3D&digest=sha256%3A"+subject.Digest.Hex+" {}"; got != want {
		t.Fatalf("the storage got %q; want %q", got, want)
	}
}
