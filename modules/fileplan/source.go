package fileplan

import (
	"bytes"
	"context"
	"net/url"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// Origin is the `source` and `sha256` fields of a spec.
type Origin struct {
	Source string `json:"source,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// IsURL reports whether the source is to be downloaded.
func (o Origin) IsURL() bool { return o.Source != "" && o.Source[0] != '/' }

// Check adds the origin's problems and needs.
func (o Origin) Check(r *modules.Resource, c *modules.Checked) {
	switch {
	case o.Source == "" && o.SHA256 != "" && !r.Waits("source"):
		c.Refuse("sha256", "sha256 is the checksum of a source, and there is none")
	case o.Source == "":
		// There is nothing to check.
	case !o.IsURL():
		c.Needs = append(c.Needs, Key(o.Source))
	case !isWebAddress(o.Source):
		c.Refuse("source", "the source must be a path, or an http or https URL")
	case o.SHA256 == "" && !r.Waits("sha256"):
		c.Refuse("source", "a URL needs `sha256`, so that the plan can know the content")
	}
}

func isWebAddress(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return false
	}
	return u.Scheme == "http" || u.Scheme == "https"
}

// Text reads the file at a place, for an edit. It is empty if nothing is there.
func (d *Draft) Text(ctx context.Context, place *hostfs.Place) (string, error) {
	const maxEditBytes = 64 << 20
	node := place.Node
	switch {
	case node == nil:
		return "", nil
	case node.Type != hostfs.File:
		return "", modules.Fail("path", "%s is a %s, not a file", place.Path, node.Type)
	case node.Content.Size > maxEditBytes:
		return "", modules.Fail("path", "%s is larger than 64 MiB, which is the limit for editing", place.Path)
	}
	data, err := d.Opener.ReadAll(ctx, place.Node.Content)
	if err != nil {
		return "", err
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", modules.Fail("path", "%s holds NUL bytes, so it is binary or UTF-16, and has no lines to edit", place.Path)
	}
	return string(data), nil
}

// Content gives what an origin holds, and the place that it copies if it is a file.
func (d *Draft) Content(ctx context.Context, r *modules.Resource, o Origin) (*content.Content, *hostfs.Place, error) {
	sum := strings.ToLower(o.SHA256)
	if r.Waits("source") || r.Waits("sha256") {
		return &content.Content{Unknown: true}, nil, nil
	}
	if o.IsURL() {
		return &content.Content{URL: o.Source, SHA256: sum, Size: -1}, nil, nil
	}
	place, err := d.Existing("source", o.Source, hostfs.File)
	if err != nil {
		return nil, nil, err
	}
	if sum != "" {
		actual, err := d.Opener.Sum(ctx, place.Node.Content)
		if err != nil {
			return nil, nil, err
		}
		if actual != sum {
			return nil, nil, modules.Fail("sha256", "the sha256 of %s is %s, not the declared %s", o.Source, actual, sum)
		}
	}
	return place.Node.Content, place, place.Node.CheckReadable()
}
