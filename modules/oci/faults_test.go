package oci_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/registry"
	"github.com/trueup-dev/trueup/modules/moduletest"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/oci"
)

var faults = map[string]story{
	"passing faults are retried":          passingFaults,
	"a cut download goes on":              downloadResumes,
	"wrong bytes are never stored":        wrongBytes,
	"a failed copy leaves the old tag":    failedCopy,
	"refusals and silence are not absent": refusals,
	"a rate limit is kept to":             rateLimit,
	"tokens are renewed":                  tokensExpire,
	"listings are paged":                  pagedListing,
}

func answer(status int) testbed.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(status) }
}

// on applies a fault to the requests that have a method, and a part in their address.
func on(method, part string, fault testbed.Fault) testbed.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == method && strings.Contains(r.URL.RequestURI(), part) {
			fault(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}
}

// rewriting changes the body of an answer, and keeps its headers. A shorter body is a cut connection.
func rewriting(change func([]byte) []byte) testbed.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		recorded := httptest.NewRecorder()
		next.ServeHTTP(recorded, r)
		maps.Copy(w.Header(), recorded.Header())
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(change(recorded.Body.Bytes()))
	}
}

var flipped = rewriting(func(body []byte) []byte {
	if len(body) > 0 {
		body[len(body)-1] ^= 1
	}
	return body
})

func cut(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.CopyN(io.Discard, r.Body, 100)
	panic(http.ErrAbortHandler)
}

func passingFaults(t *testing.T, from, to *site) {
	digest := from.push("app:1", indexOf(imageFor("linux/amd64", 2, 100_000)))
	for name, fault := range map[string]testbed.Fault{
		"cut": cut, "500": answer(500), "502": answer(502), "503": answer(503), "429": answer(429), "wrong": on("GET", "/app/", flipped),
	} {
		// Each request fails the first time. A retried upload has a new session, so it is known by its digest.
		var seen sync.Map
		once := func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			key := r.Host + r.Method + r.URL.Path
			if digest := r.URL.Query().Get("digest"); digest != "" {
				key = digest
			}
			if _, again := seen.LoadOrStore(key, true); again {
				next.ServeHTTP(w, r)
			} else {
				fault(w, r, next)
			}
		}
		from.proxy.Inject(once)
		to = fresh(to, once)
		driver(t, "oci.image").Converge(copySpec(from.at("app:1"), to.at("copy-"+name+":1")))
		testbed.Must(t, to.whole("copy-"+name+":1", digest))
	}
}

// fresh injects a fault, and has the registry deny that it has any blob: the one in memory shares them among repositories.
func fresh(s *site, fault testbed.Fault) *site {
	s.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		fault(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { on("HEAD", "/blobs/", answer(404))(w, r, next) }))
	})
	return s
}

func downloadResumes(t *testing.T, from, to *site) {
	digest := from.push("app:1", imageFor("linux/amd64", 1, 200_000))
	var resumed atomic.Int64
	from.proxy.Inject(on("GET", "/blobs/", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		var offset int
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset); err == nil {
			resumed.Add(1)
		}
		r.Header.Del("Range")
		recorded := httptest.NewRecorder()
		next.ServeHTTP(recorded, r)
		rest := recorded.Body.Bytes()[offset:]
		w.Header().Set("Content-Length", fmt.Sprint(len(rest)))
		w.WriteHeader(map[bool]int{true: http.StatusOK, false: http.StatusPartialContent}[offset == 0])
		_, _ = w.Write(rest[:min(len(rest), 20_000)])
	}))
	driver(t, "oci.image").Converge(copySpec(from.at("app:1"), to.at("app:1")))
	testbed.Must(t, to.whole("app:1", digest))
	testbed.Equal(t, "resumed downloads", resumed.Load(), 10)
}

func wrongBytes(t *testing.T, from, to *site) {
	from.push("app:1", newImage())
	dir := t.TempDir()
	for _, target := range []string{to.at("app:1"), "layout:" + dir + ":1"} {
		d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), target)
		from.proxy.Inject(on("GET", "/manifests/", flipped))
		moduletest.Fails(t, d.Plan(spec).Error, "corrupt")
		from.proxy.Inject(on("GET", "/blobs/", flipped))
		moduletest.Fails(t, d.Apply(spec, d.Plan(spec)).Error, "corrupt")
	}
	testbed.Same(t, "the tags", to.tags("app"))
	testbed.Equal(t, "the folder has a blob or an index", strings.Contains(testbed.Tree(t, dir), "sha256/") || strings.Contains(testbed.Tree(t, dir), "index.json"), false)
}

func failedCopy(t *testing.T, from, to *site) {
	old, next := to.push("app:1", newImage()), imageFor("linux/amd64", 3, 1000)
	from.push("app:1", next)
	other := from.push("app:2", newImage())
	to.push("app:surplus", newImage())
	m := testbed.Sure(next.Manifest())
	from.proxy.Inject(on("GET", m.Layers[2].Digest.Hex, func(w http.ResponseWriter, r *http.Request, handler http.Handler) {
		// The layer fails only once the others have arrived.
		testbed.Eventually(t, time.Minute, "the other blobs", func() bool {
			return to.hasBlob("app", m.Layers[0].Digest) && to.hasBlob("app", m.Layers[1].Digest)
		})
		cut(w, r, handler)
	}))
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "purge: true")
	moduletest.Fails(t, d.Apply(spec, d.Plan(spec)).Error, m.Layers[2].Digest.Hex)
	testbed.Must(t, to.whole("app:1", old))
	testbed.Must(t, to.whole("app:2", other))
	testbed.Same(t, "the tags after a failed copy", to.tags("app"), "1", "2", "surplus")
	from.proxy.Inject(nil)
	to.proxy.Requests()
	d.Converge(spec)
	testbed.Equal(t, "uploads in the next run: the layer, and the configuration that follows it", to.count("PUT", "/blobs/"), 2)
}

func refusals(t *testing.T, from, to *site) {
	from.push("app:1", newImage())
	to.push("app:1", newImage())
	silence := func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }
	for word, fault := range map[string]testbed.Fault{"401": answer(401), "403": answer(403), "500": answer(500), "timeout": silence} {
		for _, s := range []*site{from, to} {
			for kind, tag := range map[string]string{"oci.image": ":1", "oci.repository": ""} {
				d := driver(t, kind)
				if word == "timeout" {
					d.Family = oci.Family(&registry.Pool{Backoff: time.Millisecond, Stall: 40 * time.Millisecond})
				}
				s.proxy.Inject(on("HEAD", "/manifests/", fault))
				failure := d.Plan(copySpec(from.at("app"+tag), to.at("app"+tag))).Error
				moduletest.Fails(t, failure, word)
				testbed.Equal(t, "the failure says that something is missing", failure.Missing, "")
				s.proxy.Inject(nil)
			}
		}
	}
	moduletest.Fails(t, driver(t, "oci.repository").Plan(copySpec(from.at("other"), to.at("app"), "purge: true")).Error, "does not exist")
}

func rateLimit(t *testing.T, from, to *site) {
	for i := range 12 {
		from.push(fmt.Sprint("app:", i), newImage())
	}
	var mu sync.Mutex
	var limitedAt time.Time
	var waiting, early, busy, most int
	burst := make(chan struct{})
	from.proxy.Inject(on("HEAD", "/manifests/", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		if limitedAt.IsZero() {
			// The first four fill the limit, and are refused together.
			if waiting++; waiting == 4 {
				limitedAt = time.Now()
				close(burst)
			}
			mu.Unlock()
			<-burst
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if time.Since(limitedAt) < time.Second {
			early++
		}
		busy++
		most = max(most, busy)
		mu.Unlock()
		time.Sleep(5 * time.Millisecond)
		mu.Lock()
		busy--
		mu.Unlock()
		next.ServeHTTP(w, r)
	}))
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"))
	d.Preamble = fmt.Sprintf("connections: {a: {registry: {host: %q, concurrency: 4}}}", from.proxy.Host)
	testbed.Equal(t, "changes", len(d.Plan(spec).Changes), 12)
	testbed.Equal(t, "requests before Retry-After was over", early, 0)
	testbed.Equal(t, "the limit was halved", most <= 2, true)

	from.proxy.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", "21600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	moduletest.Fails(t, d.Plan(spec).Error, "429", "6h0m0s")
}

func tokensExpire(t *testing.T, from, to *site) {
	digest := from.push("app:1", imageFor("linux/amd64", 4, 1000))
	var generation, issued atomic.Int64
	var expired sync.Map
	to.proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if user, password, _ := r.BasicAuth(); r.URL.Path == "/token" && user == "ann" && password == "secret" {
			// A bare login has no scope.
			issued.Add(int64(len(r.URL.Query()["scope"])))
			_, _ = fmt.Fprintf(w, `{"token": "%d %s"}`, generation.Load(), r.URL.Query().Get("scope"))
			return
		}
		// Every token expires as the first blob is sent, and again at the manifest.
		if _, done := expired.LoadOrStore(fmt.Sprint(r.Method, strings.Contains(r.URL.Path, "/blobs/")), true); !done && r.Method == http.MethodPut {
			generation.Add(1)
		}
		want := fmt.Sprintf("Bearer %d repository:app:pull", generation.Load())
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			want += ",push"
		}
		if r.Header.Get("Authorization") == want {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	d, spec := driver(t, "oci.image"), copySpec(from.at("app:1"), to.at("app:1"))
	moduletest.Fails(t, d.Plan(spec).Error, "401", "log in")
	d.Preamble = fmt.Sprintf("connections: {a: {registry: {host: %q, username: ann, password: secret}}}", to.proxy.Host)
	d.Converge(spec)
	testbed.Must(t, to.whole("app:1", digest))
	testbed.Equal(t, "tokens: two to read and three to write", issued.Load(), 5)
}

func pagedListing(t *testing.T, from, to *site) {
	tags := []string{"a", "b", "c"}
	for _, tag := range tags {
		from.push("app:"+tag, newImage())
	}
	paged := func(lost string) testbed.Fault {
		return on("GET", "/tags/list", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			tag := tags[slices.Index(tags, r.URL.Query().Get("last"))+1]
			if tag == lost {
				w.WriteHeader(http.StatusNotFound)
			} else if tag != "c" {
				w.Header().Set("Link", `</v2/app/tags/list?n=1&last=`+tag+`>; rel="next"`)
			}
			_, _ = io.Copy(w, bytes.NewReader(modules.JSON(map[string][]string{"tags": {tag}})))
		})
	}
	d, spec := driver(t, "oci.repository"), copySpec(from.at("app"), to.at("app"), "purge: true")
	from.proxy.Inject(paged(""))
	d.Converge(spec)
	testbed.Same(t, "the tags", to.tags("app"), tags...)
	from.proxy.Inject(paged("c"))
	moduletest.Fails(t, d.Plan(spec).Error, "404")
}

func TestACopyWithinARegistryNeedsOnlyOnePlace(t *testing.T) {
	s := inMemory(false)(t)
	digest := s.push("app:1", imageFor("linux/amd64", 3, 1000))
	fresh(s, func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
	d := driver(t, "oci.image")
	d.Preamble = fmt.Sprintf("connections: {a: {registry: {host: %q, concurrency: 1}}}", s.proxy.Host)
	d.Converge(copySpec(s.at("app:1"), s.at("copy:1")))
	testbed.Equal(t, "uploads", s.count("PUT", "/blobs/"), 4)
	testbed.Must(t, s.whole("copy:1", digest))
}
