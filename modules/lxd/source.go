package lxd

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// sourceKey records what an instance was declared to be made from.
const sourceKey = ownPrefix + "source"

// source is what an instance is made from.
type source struct {
	Alias       string            `json:"alias,omitempty"`
	Fingerprint string            `json:"fingerprint,omitempty"`
	Server      string            `json:"server,omitempty"`
	Protocol    string            `json:"protocol,omitempty"`
	Certificate string            `json:"certificate,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	Copy        string            `json:"copy,omitempty"`
	None        bool              `json:"none,omitzero"`
}

// declaredSource gives the spec's source, spelled the one way that makes equal sources compare equal. It is nil if there is none.
func (s *instanceSpec) declaredSource() (*source, error) {
	if s.Image == "" && s.Source == nil {
		return nil, nil
	}
	src := *cmp.Or(s.Source, &source{Alias: s.Image})
	if name, image, ok := strings.Cut(s.Image, ":"); ok {
		remote, found, err := lxdconn.FindRemote(name)
		if err != nil {
			return nil, err
		}
		if found {
			src.Alias = image
		}
		if found && isWeb(remote.Address) {
			src.Server, src.Protocol, src.Certificate = remote.Address, cmp.Or(remote.Protocol, "lxd"), remote.Cert
		}
	}
	if isFingerprint(src.Alias) {
		src.Fingerprint, src.Alias = src.Alias, ""
	}
	if src.Server = strings.TrimRight(src.Server, "/"); src.Server == "" {
		src.Protocol = ""
	} else {
		src.Protocol = cmp.Or(src.Protocol, "simplestreams")
	}
	return &src, nil
}

// record is the source without the means to reach it, which do not change what it is.
func (s source) record() string {
	if s.Certificate = ""; s.Server != "" {
		s.Server = download.Display(s.Server)
	}
	return string(modules.JSON(s))
}

func recordedSource(o *object) *source {
	var s *source
	if json.Unmarshal([]byte(o.Config[sourceKey]), &s) != nil {
		return nil
	}
	return s
}

func (s *source) String() string {
	switch {
	case s.None:
		return "nothing"
	case s.Copy != "":
		return "a copy of " + s.Copy
	case s.Properties != nil:
		return "the image with " + string(modules.JSON(s.Properties))
	case s.Server != "":
		return s.Alias + s.Fingerprint + " from " + download.Display(s.Server)
	}
	return s.Alias + s.Fingerprint
}

func (s *instanceSpec) checkSource(at site, c *modules.Checked) {
	src, err := s.declaredSource()
	switch {
	case err != nil || src == nil:
		if s.Rebuild && err == nil && !at.Waits("image") && !at.Waits("source") {
			c.Refuse("rebuild", "`rebuild` needs an `image` or a `source` to rebuild from")
		}
	case src.Server != "":
		if at.needPEM(c, src.Certificate); !isWeb(src.Server) || src.Alias+src.Fingerprint == "" && !at.Waits("source") {
			c.Refuse("source", "an image on a `server` needs an https URL, and an `alias` or a `fingerprint`")
		}
	case src.Copy != "":
		// An instance outlives what it was made from, so the source may well be declared absent.
		name, _, _ := strings.Cut(src.Copy, "/")
		c.Prefers = append(c.Prefers, at.key(instances, name), at.key(snapshots, src.Copy))
	case src.Alias+src.Fingerprint != "":
		var wanted modules.Checked
		at.needImage(&wanted, src.Alias+src.Fingerprint)
		c.Prefers = slices.Concat(c.Prefers, wanted.Needs, wanted.Prefers)
	case src.Properties != nil:
		c.Prefers = append(c.Prefers, images.kept(at))
	case !src.None && !at.Waits("source"):
		c.Refuse("source", "a source is one of {alias, server, protocol}, {fingerprint}, {properties}, {copy} and {none: true}")
	}
}

// origin is a source as LXD is told it, and what an instance made from it starts out as.
type origin struct {
	request api.InstanceSource
	base    *object
	// fingerprint and architecture are those of the image, where they are known.
	fingerprint, architecture string
	// doubt says why the source could not be checked.
	doubt string
	// carried is an image that must be brought to the server first, and reason says why.
	carried *offer
	reason  string
}

func imageOrigin() origin {
	return origin{request: api.InstanceSource{Type: api.SourceTypeImage}, base: &object{Profiles: []string{"default"}}}
}

func (s *source) resolve(ctx context.Context, at site, spec *instanceSpec) (origin, error) {
	o := imageOrigin()
	field := "source"
	if spec.Image != "" {
		field = "image"
	}
	switch {
	case s == nil || at.Waits("source"):
	case s.None:
		o.request.Type = api.SourceTypeNone
	case s.Copy != "":
		return s.resolveCopy(ctx, at)
	case s.Server != "":
		return s.resolveRemote(ctx, at, field, spec.Type)
	default:
		image, err := s.findLocal(ctx, at, spec.Type)
		_, arriving := at.env.Pending.Get(images.kept(at))
		switch {
		case err != nil:
			return o, err
		case image == nil && arriving && s.Properties != nil:
			o.doubt = "an image that is still to be imported must have these properties"
		case image == nil && s.Properties != nil:
			return o, modules.Lacks(field, images.kept(at), s.String())
		case image == nil:
			return o, at.lacksImage(ctx, field, s.Alias+s.Fingerprint)
		default:
			o.request.Fingerprint, o.fingerprint, o.base.Type = image.Fingerprint, image.Fingerprint, image.Type
			o.architecture = architectureName(image.Architecture)
			if len(image.Profiles) > 0 {
				o.base.Profiles = image.Profiles
			}
		}
	}
	return o, nil
}

// resolveRemote finds an image on a public server.
//
//nolint:staticcheck // LXD 5 knows no other way to name a server
func (s *source) resolveRemote(ctx context.Context, at site, field, instanceType string) (origin, error) {
	o := imageOrigin()
	certificate, err := at.readPEM(ctx, "source.certificate", s.Certificate)
	if err != nil {
		return o, err
	}
	from := imageServer{address: s.Server, protocol: s.Protocol}
	way, err := at.routeFrom(ctx, field, from)
	if err != nil {
		return o, err
	}
	o.request.Mode, o.request.Alias, o.request.Fingerprint = "pull", s.Alias, s.Fingerprint
	o.request.Server, o.request.Protocol, o.request.Certificate = s.Server, s.Protocol, certificate
	o.request.ImageRegistry = way.registry

	wanted := api.ImageSource{Server: s.Server, Protocol: s.Protocol, Certificate: certificate, ImageType: instanceType}
	found, err := at.lookUp(ctx, wanted, s.Alias+s.Fingerprint)
	_, definite := errors.AsType[unlisted](err)
	switch {
	case definite:
		return o, modules.Fail(field, "%v", err)
	case err != nil && way.carried:
		return o, modules.Fail(field, "%s, nor can trueup fetch the image for it (%v); %s", from.undeclared(), err, from.remedy())
	case err != nil: // the server may have a way there that this machine has not
		o.doubt = "the image could not be checked from here: " + err.Error()
		return o, nil //nolint:nilerr // the plan tells it as a doubt
	}
	o.fingerprint, o.architecture, o.base.Type = found.Fingerprint, architectureName(found.Architecture), found.Type
	switch {
	case way.carried:
		o.reason = from.undeclared() + carrying
	case way.registry != "" && certificate != "" && s.Protocol == api.ImageRegistryProtocolSimpleStreams:
		o.reason = "an image registry cannot be told a stream's certificate" + carrying
	default:
		return o, nil
	}
	carried := *found // an offer is shared
	carried.Carried = true
	o.carried, o.request = &carried, api.InstanceSource{Type: api.SourceTypeImage, Fingerprint: found.Fingerprint}
	return o, nil
}

// lacksImage is the failure of a missing image, with the likely slip.
func (at site) lacksImage(ctx context.Context, field, name string) error {
	failure := at.lacks(field, images, name)
	if remote, _, qualified := strings.Cut(name, ":"); qualified {
		failure.Message += fmt.Sprintf("; nor has lxc a remote %q, so give that server as `source: {server, alias}`", remote)
	} else if holder, _, err := at.holder(ctx, images); err == nil && holder.project != api.ProjectDefaultName {
		failure.Message += "; a project sees the default project's images only with features.images set to false"
	}
	return failure
}

// findLocal gives the image that the source names, or the newest with its properties.
func (s *source) findLocal(ctx context.Context, at site, instanceType string) (*api.Image, error) {
	if s.Properties == nil {
		return at.findImage(ctx, s.Alias+s.Fingerprint)
	}
	all, err := at.allImages(ctx)
	var newest *api.Image
	for _, image := range all {
		matches := instanceType == "" || instanceType == image.Type
		for key, value := range s.Properties {
			matches = matches && image.Properties[key] == value
		}
		if matches && (newest == nil || image.CreatedAt.After(newest.CreatedAt)) {
			newest = &image
		}
	}
	return newest, err
}

func (s *source) resolveCopy(ctx context.Context, at site) (origin, error) {
	name, snapshot, ofSnapshot := strings.Cut(s.Copy, "/")
	original, err := at.existing(ctx, "source.copy", instances, name)
	if err != nil {
		return origin{}, err
	}
	model := *original
	if planned, touched := at.env.Pending.Get(at.key(snapshots, s.Copy)); ofSnapshot && (!touched || planned.Gone) {
		model = object{Type: original.Type}
		_, err := at.get(ctx, snapshotPath(name, snapshot), &model)
		if lxdconn.IsNotFound(err) || planned.Gone {
			return origin{}, at.lacks("source.copy", snapshots, s.Copy)
		} else if err != nil {
			return origin{}, fmt.Errorf("cannot read the snapshot %s: %w", s.Copy, err)
		}
	}
	base := &object{Type: model.Type, Architecture: model.Architecture, Profiles: model.Profiles, Config: maps.Clone(model.Config), Devices: model.Devices}
	maps.DeleteFunc(base.Config, func(key, _ string) bool { return bookkeeping(key) })
	return origin{request: api.InstanceSource{Type: api.SourceTypeCopy, Source: s.Copy, InstanceOnly: true}, base: base}, nil
}
