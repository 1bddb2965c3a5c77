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

// page is one answer of a listing of tags or of referrers.
type page struct {
	Tags      []string        `json:"tags"`
	Manifests []v1.Descriptor `json:"manifests"`

	// address is where the page came from. next is nil if it links to no other.
	address, next *url.URL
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
		// The list exists, though a later page of it may have failed.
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
	seen := map[string]bool{}
	for {
		p, err := r.fetchPage(ctx, what, c)
		if p == nil {
			return all, found, err
		}
		found = true
		all.Tags = append(all.Tags, p.Tags...)
		all.Manifests = append(all.Manifests, p.Manifests...)

		// A later page that is missing would make the listing short, not empty.
		c.accept = []int{http.StatusOK}
		next := p.next
		switch {
		case next != nil && seen[next.String()]:
			return all, true, fmt.Errorf("%s: cannot %s: its pages go in a circle", r, what)
		case next == nil && len(p.Tags) == pageSize:
			// A registry need not link to the next page. One whose `last` is a token of its own, as in ECR, may refuse a tag or repeat the page.
			next = new(*p.address)
			next.RawQuery = fmt.Sprintf("n=%d&last=%s", pageSize, url.QueryEscape(p.Tags[pageSize-1]))
			c.accept = append(c.accept, http.StatusBadRequest, http.StatusMethodNotAllowed)
		}
		if next == nil || seen[next.String()] {
			return all, true, nil
		}
		c.url = next
		seen[next.String()] = true
	}
}

// fetchPage gives nil if the answer has a status that the call accepts, other than 200.
func (r *Repository) fetchPage(ctx context.Context, what string, c call) (p *page, err error) {
	err = r.fetch(ctx, what, c, func(response *http.Response) (err error) {
		if response.StatusCode == http.StatusOK {
			p, err = readPage(response)
		}
		return err
	})
	return p, err
}

// maxPage is the size of the largest page that is read.
const maxPage = 64 << 20

func readPage(response *http.Response) (*page, error) {
	data, err := readAll(response, maxPage)
	if err != nil {
		return nil, err
	}
	p := &page{address: response.Request.URL}
	if err := json.Unmarshal(data, p); err != nil {
		if mediaType(response) == "text/html" {
			return nil, errWebPage
		}
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	link, found := nextLink(response.Header)
	if !found {
		return p, nil
	}
	next, err := p.address.Parse(link)
	if err != nil {
		return nil, err
	}
	p.next = next
	return p, nil
}

// nextLink finds the address of the next page in the Link headers.
func nextLink(header http.Header) (address string, found bool) {
	links := strings.Join(header.Values("Link"), ",")
	if !strings.Contains(links, "<") {
		// To pass over a link that lacks its brackets would cut the listing short.
		address, parameters, _ := strings.Cut(links, ";")
		return strings.TrimSpace(address), strings.Contains(parameters, "next")
	}
	for _, link := range strings.Split(links, "<")[1:] {
		address, parameters, _ := strings.Cut(link, ">")
		if strings.Contains(parameters, "next") {
			return address, true
		}
	}
	return "", false
}
