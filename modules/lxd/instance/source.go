package instance

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/image"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

const (
	// sourceKey records what an instance was declared to be made from.
	sourceKey = project.RecordPrefix + "source"
	// baseImageKey is LXD's own record of the image's fingerprint.
	baseImageKey = "volatile.base_image"
)

// source is what an instance is made from. Its JSON is also what sourceKey holds.
type source struct {
	Alias       string            `json:"alias,omitempty"`
	Fingerprint string            `json:"fingerprint,omitempty"`
	Server      string            `json:"server,omitempty"`
	Protocol    string            `json:"protocol,omitempty"`
	Certificate string            `json:"certificate,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	Copy        string            `json:"copy,omitempty"`
	Connection  string            `json:"connection,omitempty"`
	Project     string            `json:"project,omitempty"`
	None        bool              `json:"none,omitzero"`
	// Elsewhere stands for Connection in a record, since the name of a connection means nothing beyond its state.
	Elsewhere bool `json:"elsewhere,omitzero"`
}

// declaredSource gives the spec's `image` or `source`, spelled the one way that makes equal sources compare equal.
// It is nil if there is neither. The server's product is asked for only if the image names a remote.
func (s *instanceSpec) declaredSource(product func() *lxdconn.Product) (*source, error) {
	switch {
	case s.Source != nil:
		return s.Source.normalized(), nil
	case s.Image == "":
		return nil, nil
	}
	parsed, err := parseImage(s.Image, product)
	if err != nil {
		return nil, err
	}
	return parsed.normalized(), nil
}

func (d *instanceDraft) declaredSource(ctx context.Context) (*source, error) {
	return d.spec.declaredSource(func() *lxdconn.Product { return d.client.Product(ctx) })
}

// parseImage reads ALIAS or REMOTE:ALIAS. Text with a colon is a plain alias if neither client has such a remote.
func parseImage(text string, product func() *lxdconn.Product) (source, error) {
	remoteName, alias, hasColon := strings.Cut(text, ":")
	if !hasColon {
		return source{Alias: text}, nil
	}
	own := product()
	remote, found, err := lxdconn.FindRemote(remoteName, own, own.Other())
	switch {
	case err != nil:
		return source{}, err
	case !found:
		return source{Alias: text}, nil
	case !image.IsWebURL(remote.Address):
		return source{Alias: alias}, nil
	}
	return source{
		Alias:       alias,
		Server:      remote.Address,
		Protocol:    cmp.Or(remote.Protocol, api.ImageRegistryProtocolLXD),
		Certificate: remote.Cert,
	}, nil
}

func (s source) normalized() *source {
	if project.IsFingerprint(s.Alias) {
		s.Fingerprint = s.Alias
		s.Alias = ""
	}
	s.Server = strings.TrimRight(s.Server, "/")
	switch {
	case s.Server == "":
		s.Protocol = ""
	case s.Protocol == lxdconn.Incus.ID:
		s.Protocol = api.ImageRegistryProtocolLXD
	default:
		s.Protocol = cmp.Or(s.Protocol, api.ImageRegistryProtocolSimpleStreams)
	}
	return &s
}

// imageName is the alias or the fingerprint, whichever is set.
func (s source) imageName() string { return cmp.Or(s.Alias, s.Fingerprint) }

// record is the source without the means to reach it, which do not change what it is.
func (s source) record() string {
	s.Certificate = ""
	s.Elsewhere = s.Elsewhere || s.Connection != ""
	s.Connection = ""
	if s.Server != "" {
		s.Server = download.Display(s.Server)
	}
	return string(modules.JSON(s))
}

// isSame reports whether two sources name one image. `images:` is one remote although each product has its own, so that
// an instance is not rebuilt for having come from LXD to Incus.
func (s source) isSame(other source) bool {
	if lxdconn.IsImagesRemote(s.Server) && lxdconn.IsImagesRemote(other.Server) {
		other.Server = s.Server
	}
	return s.record() == other.record()
}

// recordedSource gives what an instance was made from, or nil if it has no such record.
func recordedSource(o *project.Object) *source {
	var recorded *source
	if err := json.Unmarshal([]byte(o.Config[sourceKey]), &recorded); err != nil {
		return nil
	}
	return recorded
}

func (s source) String() string {
	switch {
	case s.None:
		return "nothing"
	case s.Copy != "":
		return "a copy of " + s.originalName()
	case s.Properties != nil:
		return "the image with " + string(modules.JSON(s.Properties))
	case s.Server != "":
		return s.imageName() + " from " + download.Display(s.Server)
	}
	return s.imageName()
}

func (s source) originalName() string {
	name := s.Copy
	if s.Project != "" {
		name += " in " + s.Project
	}
	if s.Elsewhere || s.Connection != "" {
		name += " on " + cmp.Or(s.Connection, "another server")
	}
	return name
}

// checkSource only prefers what the source names. An instance outlives what it was made from, so that may well be
// declared absent.
func (s *instanceSpec) checkSource(client project.Client, checked *modules.Checked) {
	declared, err := s.declaredSource(client.LikelyProduct)
	if err != nil {
		return // the plan reports it
	}
	unknown := client.Resource.Waits("source")
	switch {
	case declared == nil:
		if s.Rebuild && !unknown && !client.Resource.Waits("image") {
			checked.Refuse("rebuild", "`rebuild` needs an `image` or a `source` to rebuild from")
		}
	case declared.Protocol == image.ProtocolOCI && declared.Alias == "" && !unknown:
		checked.Refuse("source", "an OCI image is named by its `alias`, as NAME, NAME:TAG or NAME@DIGEST")
	case declared.Server != "":
		client.NeedPEM(checked, declared.Certificate)
		lacksName := declared.imageName() == "" && !unknown
		if lacksName || !image.IsWebURL(declared.Server) {
			checked.Refuse("source", "an image on a `server` needs an https URL, and an `alias` or a `fingerprint`")
		}
	case declared.Copy != "":
		original, _, _ := strings.Cut(declared.Copy, "/")
		holder := declared.holder(client)
		checked.Prefers = append(checked.Prefers, holder.Key(project.Instances, original), holder.Key(project.Snapshots, declared.Copy))
	case declared.imageName() != "":
		var ofImage modules.Checked
		image.Need(client, &ofImage, declared.imageName())
		checked.Prefers = slices.Concat(checked.Prefers, ofImage.Needs, ofImage.Prefers)
	case declared.Properties != nil:
		checked.Prefers = append(checked.Prefers, client.KeptKey(project.Images))
	case !declared.None && !unknown:
		checked.Refuse("source", "a source is one of {alias, server, protocol}, {fingerprint}, {properties}, {copy} and {none: true}")
	}
}
