package oci

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/trueup-dev/trueup/modules"
)

// place is a repository in its full spelling, or "layout:" and an absolute path.
type place string

func (p place) folder() (string, bool) { return strings.CutPrefix(string(p), "layout:") }

func (p place) local() bool { return strings.HasPrefix(string(p), "layout:") }

// neverDeletes reports whether the place is in GHCR, which has no deletion in its registry API.
func (p place) neverDeletes() bool { return strings.HasPrefix(strings.ToLower(string(p)), "ghcr.io/") }

func (p place) base() string { return filepath.Base(string(p)) }

// The keys that order the resources of one repository: all that write tags, the
// oci.image ones among them, and the oci.repository ones.
func (p place) writersKey() string { return "oci-writers:" + string(p) }
func (p place) imagesKey() string  { return "oci-images:" + string(p) }
func (p place) mirrorsKey() string { return "oci-repository:" + string(p) }

// tagPrefix starts the key of each tag, and of each declaration that a purge must respect.
func (p place) tagPrefix() string { return "oci-tag:" + string(p) + ":" }

// What may follow tagPrefix in place of a tag: a tag or a digest that a resource reads, and a mirror's selector.
const (
	usesMark    = "?uses "
	selectsMark = "?selects "
)

// reads notes in c that a resource reads a tag or a digest of the place; for "", any of them.
func (p place) reads(c *modules.Checked, target string) {
	dir, ok := p.folder()
	if ok {
		c.Prefers = append(c.Prefers, "path:"+dir+"/")
		c.Spares = append(c.Spares, "path:"+dir)
	}
	switch {
	case target == "":
		c.Prefers = append(c.Prefers, p.writersKey())
		return
	case isDigest(target):
		c.Prefers = append(c.Prefers, p.imagesKey(), p.mirrorsKey())
	default:
		c.Needs = append(c.Needs, p.tagPrefix()+target)
		c.Prefers = append(c.Prefers, p.mirrorsKey())
	}
	c.Spares = append(c.Spares, p.tagPrefix()+usesMark+target)
}

// writes notes in c that a resource changes the place. A removal waits for the writers, whose tags it must not take.
func (p place) writes(c *modules.Checked) {
	dir, ok := p.folder()
	if ok {
		c.Prefers = append(c.Prefers, "path:"+dir)
		c.Spares = append(c.Spares, "path:"+dir)
	}
	if c.Absent {
		c.Prefers = append(c.Prefers, p.writersKey())
		c.Surveys = p.tagPrefix()
	} else {
		c.Provides = append(c.Provides, p.writersKey())
	}
}

// reference is a place, with the tag and the digest that were given.
type reference struct {
	place       place
	tag, digest string
}

func (r reference) key() string { return r.place.tagPrefix() + r.tag }

func (r reference) String() string { return spell(r.place, r.tag) }

// spell joins a place and a tag or a digest.
func spell(p place, target string) string {
	if isDigest(target) {
		return string(p) + "@" + target
	}
	return string(p) + ":" + target
}

func isDigest(target string) bool { return strings.Contains(target, ":") }

var tagPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.-]*$`) })

// IsTag reports whether text can be the name of a tag.
func IsTag(text string) bool { return len(text) <= 128 && tagPattern().MatchString(text) }

var transports = []string{"dir", "oci", "oci-archive", "docker-archive", "docker-daemon", "containers-storage"}

// hasTransport reports whether text starts with one of skopeo's transports. A host of such a name has a port there.
func hasTransport(text string) bool {
	transport, path, _ := strings.Cut(text, ":")
	startsWithPort := strings.IndexAny(path, digits) == 0
	return slices.Contains(transports, transport) && !startsWithPort && strings.Contains(path, "/")
}

// cutFromLastPart splits text at the last separator, if that comes after every slash.
func cutFromLastPart(text string, separator byte) (before, after string, found bool) {
	i := strings.LastIndexByte(text, separator)
	if i <= strings.LastIndexByte(text, '/') {
		return text, "", false
	}
	return text[:i], text[i+1:], true
}

// parseReference reads a reference. A relative layout path starts at dir.
func parseReference(text, dir string) (reference, error) {
	var ref reference
	rest, isLayout := strings.CutPrefix(text, "layout:")
	if strings.Contains(text, "://") {
		return ref, fmt.Errorf("%q has a scheme; write HOST/REPOSITORY[:TAG] or layout:PATH[:TAG]", text)
	}
	if hasTransport(text) {
		return ref, fmt.Errorf("%q starts with a transport of skopeo; write HOST/REPOSITORY[:TAG], or layout:PATH[:TAG] for a folder in OCI layout", text)
	}
	rest, digest, hasDigest := cutFromLastPart(rest, '@')
	ref.digest = digest
	if hasDigest {
		if _, err := v1.NewHash(ref.digest); err != nil {
			return ref, fmt.Errorf("%q is not a digest: it takes sha256: and 64 hexadecimal digits", ref.digest)
		}
	}
	rest, tag, hasTag := cutFromLastPart(rest, ':')
	ref.tag = tag
	if hasTag && !IsTag(tag) {
		return ref, notATag(tag)
	}
	if isLayout {
		path, err := absolute(rest, dir)
		ref.place = place("layout:" + path)
		return ref, err
	}
	repository, err := name.NewRepository(rest)
	if err != nil {
		return ref, fmt.Errorf("%q is not a repository: %w", rest, err)
	}
	for part := range strings.SplitSeq(rest, "/") {
		if strings.Trim(part, ".") == "" {
			return ref, fmt.Errorf("%q is not a repository; for a folder write layout:PATH", rest)
		}
	}
	ref.place = place(repository.Name())
	return ref, nil
}

// parsePlace reads a reference that may have no tag and no digest.
func parsePlace(text, dir string) (place, error) {
	ref, err := parseReference(text, dir)
	if err == nil && (ref.tag != "" || ref.digest != "") {
		err = fmt.Errorf("%q names one image; give the repository alone", text)
	}
	return ref.place, err
}

func notATag(text string) error {
	return fmt.Errorf("%q is not a tag: that takes up to 128 letters, digits, _, . and -, and starts with neither . nor -", text)
}

func absolute(path, dir string) (string, error) {
	switch {
	case path == "":
		return "", fmt.Errorf("layout: needs the path of a folder")
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	case !filepath.IsAbs(path):
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}
