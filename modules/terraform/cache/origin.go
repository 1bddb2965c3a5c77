package cache

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/download"
)

const (
	// fallbackLimit is how long an origin may take when there is an earlier answer to fall back on. Init itself waits 10s.
	fallbackLimit = 4 * time.Second
	// askLimit is how long it may take otherwise.
	askLimit = 30 * time.Second
	// outage is how long an origin that could not be reached is left alone, where there is an earlier answer.
	outage = 30 * time.Second

	maxAnswerBytes = 32 << 20
)

// answer is what a registry said to one question.
type answer struct {
	Time time.Time      `json:"time"`
	URL  string         `json:"url"`
	Body jsontext.Value `json:"body"`
	// The rest is set for a package.
	Package   Package `json:"package,omitzero"`
	SHA256    string  `json:"sha256,omitempty"`
	Archive   string  `json:"archive,omitempty"`
	Sums      []byte  `json:"sums,omitempty"`
	Signature []byte  `json:"signature,omitempty"`
	// Key names the file that keeps it.
	Key string `json:"key"`
}

// resolve makes an address in the answer absolute.
func (a *answer) resolve(reference string) (string, error) {
	invalid := func() error {
		return fmt.Errorf("it names %q, which is no http or https URL", download.Display(reference))
	}
	base, err := url.Parse(a.URL)
	if err != nil {
		return "", invalid()
	}
	address, err := base.Parse(reference)
	if err != nil || reference == "" || !isWeb(address) {
		return "", invalid()
	}
	return address.String(), nil
}

func isWeb(address *url.URL) bool { return address.Scheme == "https" || address.Scheme == "http" }

// question is something to ask of a registry, with the asker's Authorization header.
type question struct {
	host, subject, auth string
}

// key keeps what was said to a server's client apart from what was said to any other.
func (c *Cache) key(q question) string {
	if q.auth != "" && !c.shared() {
		q.auth = "the user's own"
	}
	return digest(q.host, q.subject, q.auth)
}

// lastAnswer gives the last answer to the same credentials, or else to none.
func (c *Cache) lastAnswer(q question) *answer {
	a := cache.Get[*answer](c.path("answers", c.key(q)))
	if a == nil && q.auth != "" {
		return c.lastAnswer(question{q.host, q.subject, ""})
	}
	return a
}

// ask gets an answer from the origin and keeps it. If the origin is down, the last one serves; if it refuses, that is forgotten.
func (c *Cache) ask(ctx context.Context, q question, fetch func(context.Context) (*answer, error)) (*answer, error) {
	old := c.lastAnswer(q)
	limit := askLimit
	if old != nil {
		limit = fallbackLimit
		// A server tries the origin each time for a client that brings credentials.
		mayGoUnasked := q.auth == "" || !c.shared()
		if mayGoUnasked && c.isDown(q.host) {
			c.staleAnswers.Add(1)
			return old, nil
		}
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	a, err := fetch(limited)
	switch {
	case err == nil:
		a.Time = time.Now()
		a.Key = c.key(q)
		return a, cache.Put(c.path("answers", a.Key), a)
	case refusal(err) != 0:
		_ = os.Remove(c.path("answers", c.key(q))) // There may be none.
	case old != nil && ctx.Err() == nil:
		_, unreachable := errors.AsType[*networkError](err)
		if unreachable {
			c.down.Store(q.host, time.Now())
		}
		c.warn("%s: %v; using what it said before", q.host, err)
		c.staleAnswers.Add(1)
		return old, nil
	}
	return nil, fmt.Errorf("cannot get %s from %s: %w", q.subject, q.host, err)
}

// isDown reports whether a host has lately been unreachable.
func (c *Cache) isDown(host string) bool {
	since, ok := c.down.Load(host)
	return ok && time.Since(since.(time.Time)) < outage
}

// refusal is the status with which an origin that is up said no, or 0.
func refusal(err error) int {
	status, ok := errors.AsType[*download.StatusError](err)
	if !ok {
		return 0
	}
	clientError := status.Code >= http.StatusBadRequest && status.Code < http.StatusInternalServerError
	passing := status.Code == http.StatusTooManyRequests || status.Code == http.StatusRequestTimeout
	if clientError && !passing {
		return status.Code
	}
	return 0
}

// networkError says that no answer came. It leaves out the URL, which may hold credentials.
type networkError struct{ cause error }

func (e *networkError) Error() string { return e.cause.Error() }

// get reads a small document. The credentials go only to the address's own host.
func (c *Cache) get(ctx context.Context, address, auth string) (*answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	request.Header.Set("User-Agent", "trueup")
	if auth != "" {
		request.Header.Set("Authorization", auth)
	}
	if strings.HasSuffix(address, discoveryPath) {
		request.Header.Set("Accept", "application/json")
	}
	client := http.Client{CheckRedirect: download.CheckRedirect}
	c.originRequests.Add(1)
	response, err := client.Do(request)
	withAddress, ok := errors.AsType[*url.Error](err)
	if ok {
		return nil, &networkError{withAddress.Err}
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, download.Refused(response)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	return &answer{URL: response.Request.URL.String(), Body: body}, err
}

// getObject is get for a JSON object.
func (c *Cache) getObject(ctx context.Context, address, auth string) (*answer, error) {
	a, err := c.get(ctx, address, auth)
	if err != nil {
		return nil, err
	}
	if a.Body.Kind() != '{' || !a.Body.IsValid() {
		return nil, errors.New("its answer is not a JSON object")
	}
	return a, nil
}
