package registry

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// ErrNoRepository says that a repository does not exist, which a registry may also say of one that has no tags yet.
var ErrNoRepository = errors.New("the repository does not exist")

// pageSize is the most that ECR accepts.
const pageSize = 1000

type page struct {
	Tags      []string        `json:"tags"`
	Manifests []v1.Descriptor `json:"manifests"`
}

// Tags lists the tags, sorted.
func (r *Repository) Tags(ctx context.Context) ([]string, error) {
	all, found, err := r.list(ctx, "list the tags", fmt.Sprint("tags/list?n=", pageSize), http.StatusNotFound)
	if err == nil && !found {
		err = ErrNoRepository
	}
	slices.Sort(all.Tags)
	return slices.Compact(all.Tags), err
}

// ErrUnknownSubject says that a registry lacks the repository or the manifest, so has not shown whether it keeps lists of referrers.
var ErrUnknownSubject = errors.New("the registry does not know the subject")

// Referrers lists the manifests whose subject is a digest, and reports whether the registry keeps such lists.
func (r *Repository) Referrers(ctx context.Context, subject v1.Hash) (_ []v1.Descriptor, kept bool, err error) {
	// GHCR has no lists, and answers 303 with the address of a page on its web site.
	all, kept, err := r.list(ctx, "list the referrers of "+subject.String(), "referrers/"+subject.String(),
		http.StatusSeeOther, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusNotImplemented)
	notFound := refusal(err) == http.StatusNotFound
	switch {
	case kept:
	case notFound && hasCode(err, transport.NameUnknownErrorCode, transport.ManifestUnknownErrorCode):
		return nil, false, ErrUnknownSubject
	case notFound:
		return nil, false, nil
	case refusal(err) == http.StatusBadRequest || errors.Is(err, errWebPage):
		// Quay has lists, and says this of a subject that it lacks.
		return nil, hasCode(err, transport.ManifestInvalidErrorCode), nil
	}
	return all.Manifests, kept, err
}

var errWebPage = errors.New("the answer is a web page")

// list joins the pages of a listing, and reports whether it exists. It does not if the first answer has one of the statuses.
func (r *Repository) list(ctx context.Context, what, path string, none ...int) (all page, found bool, err error) {
	c := call{method: http.MethodGet, path: path, actions: pull, accept: append(none, http.StatusOK)}
	for seen := map[string]bool{}; ; {
		var p page
		var address, next *url.URL
		err := r.fetch(ctx, what, c, func(response *http.Response) (err error) {
			if response.StatusCode == http.StatusOK {
				if p, next, err = readPage(response); err == nil {
					address = response.Request.URL
				}
			}
			return err
		})
		if address == nil {
			return all, found, err
		}
		all.Tags, all.Manifests, found = append(all.Tags, p.Tags...), append(all.Manifests, p.Manifests...), true
		// A later page that is missing would make the listing short, not empty.
		c.accept = []int{http.StatusOK}
		switch {
		case next != nil && seen[next.String()]:
			return all, true, fmt.Errorf("%s: cannot %s: its pages go in a circle", r, what)
		case next == nil && len(p.Tags) == pageSize:
			// A registry need not link to the next page. One whose `last` is a token of its own, as in ECR, may refuse a tag or repeat the page.
			next = new(*address)
			next.RawQuery = fmt.Sprintf("n=%d&last=%s", pageSize, url.QueryEscape(p.Tags[pageSize-1]))
			c.accept = append(c.accept, http.StatusBadRequest, http.StatusMethodNotAllowed)
		}
		if next == nil || seen[next.String()] {
			return all, true, nil
		}
		c.url, seen[next.String()] = next, true
	}
}

// readPage also gives the address of the next page, if the answer has one.
func readPage(response *http.Response) (p page, next *url.URL, err error) {
	data, err := readAll(response, 64<<20)
	if err != nil {
		return p, nil, err
	}
	if err := json.Unmarshal(data, &p); err != nil && mediaType(response) == "text/html" {
		return p, nil, errWebPage
	} else if err != nil {
		return p, nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	links := strings.Join(response.Header.Values("Link"), ",")
	for _, link := range strings.Split(links, "<")[1:] {
		if address, parameters, _ := strings.Cut(link, ">"); strings.Contains(parameters, "next") {
			next, err = response.Request.URL.Parse(address)
			return p, next, err
		}
	}
	// To pass over a link that lacks its brackets would cut the listing short.
	if address, parameters, _ := strings.Cut(links, ";"); !strings.Contains(links, "<") && strings.Contains(parameters, "next") {
		next, err = response.Request.URL.Parse(strings.TrimSpace(address))
	}
	return p, next, err
}
