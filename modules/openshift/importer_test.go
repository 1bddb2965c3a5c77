package openshift_test

import (
	"cmp"
	"crypto/tls"
	"encoding/json/v2"
	"net/http"
	"regexp"
	"slices"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// bulkLimit is how many tags of a repository one import takes.
const bulkLimit = 50

type (
	wanted struct {
		policies
		To object `json:"to"`
	}
	result struct {
		Tag    string  `json:"tag,omitempty"`
		Status verdict `json:"status"`
		Image  struct {
			Metadata meta `json:"metadata"`
		} `json:"image,omitzero"`
	}
	streamImport struct {
		Metadata meta `json:"metadata"`
		Spec     struct {
			Import     bool      `json:"import"`
			Images     []wanted  `json:"images"`
			Repository *policies `json:"repository,omitzero"`
		} `json:"spec"`
		Status struct {
			Images     []result `json:"images,omitempty"`
			Repository struct {
				Status         verdict  `json:"status"`
				Images         []result `json:"images"`
				AdditionalTags []string `json:"additionalTags"`
			} `json:"repository,omitzero"`
		} `json:"status"`
	}
)

var transports = map[bool]remote.Option{
	false: remote.WithTransport(&http.Transport{}),
	true:  remote.WithTransport(&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}),
}

// importImages pays no heed to dryRun, as the server does not.
func (c *standIn) importImages(r *http.Request) (int, any) {
	var request streamImport
	if err := json.UnmarshalRead(r.Body, &request); err != nil || request.Spec.Repository == nil && len(request.Spec.Images) == 0 {
		return failure(http.StatusUnprocessableEntity, "Invalid", "you must specify at least one image or a repository import")
	}
	next := &imageStream{Metadata: meta{Name: request.Metadata.Name}}
	if old := c.streams[next.Metadata.Name]; old == nil && request.Metadata.ResourceVersion != "" {
		return failure(http.StatusNotFound, "NotFound", "the stream does not exist")
	} else if request.Spec.Import && c.conflict(old, request.Metadata.ResourceVersion) {
		return failure(http.StatusConflict, "Conflict", "the object has been modified")
	} else if old != nil {
		next = clone(old)
	}
	before, insecure := clone(next), map[string]bool{}
	for _, w := range request.Spec.Images {
		request.Status.Images = append(request.Status.Images, c.importOne(next, w, insecure))
	}
	if p, reply := request.Spec.Repository, &request.Status.Repository; p != nil {
		tags, err := remote.List(testbed.Sure(name.NewRepository(p.From.Name)), transports[p.ImportPolicy.Insecure])
		if reply.Status.Status = "Success"; err != nil {
			reply.Status = verdict{Status: "Failure", Reason: "NotFound", Message: err.Error()}
		}
		slices.SortFunc(tags, byPriority)
		for _, tag := range tags[:min(bulkLimit, len(tags))] {
			w := wanted{*p, object{Name: tag}}
			w.From.Name += ":" + tag
			reply.Images = append(reply.Images, c.importOne(next, w, insecure))
		}
		reply.AdditionalTags = tags[min(bulkLimit, len(tags)):]
	}
	if request.Spec.Import {
		next.moveAliases(func(_ *specTag, target string) bool { return next.current(target) != before.current(target) })
		c.store("POST imagestreamimports", next)
	}
	return http.StatusCreated, request
}

var minor, patch = regexp.MustCompile(`^v?\d+\.\d+$`), regexp.MustCompile(`^v?\d+\.\d+\.\d+$`)

func byPriority(a, b string) int {
	class := func(tag string) int {
		return slices.Index([]bool{tag == "latest", minor.MatchString(tag), patch.MatchString(tag), true}, true)
	}
	if class(a) == class(b) && (class(a) == 1 || class(a) == 2) {
		return semver.MustParse(b).Compare(semver.MustParse(a))
	}
	return cmp.Or(class(a)-class(b), cmp.Compare(a, b))
}

// importOne imports a tag. The first entry for a repository decides whether all of them are insecure.
func (c *standIn) importOne(s *imageStream, w wanted, insecure map[string]bool) result {
	w.setDefaults()
	ref, tag := testbed.Sure(name.ParseReference(w.From.Name)), s.spec(w.To.Name)
	if _, decided := insecure[ref.Context().Name()]; !decided {
		insecure[ref.Context().Name()] = w.ImportPolicy.Insecure
	}
	if tag == nil {
		tag = &specTag{Name: w.To.Name, policies: w.policies, Generation: new(c.clock + 1)}
		s.Spec.Tags = append(s.Spec.Tags, tag)
	}
	found, err := remote.Get(ref, transports[insecure[ref.Context().Name()]])
	if err != nil {
		s.status(tag.Name).Conditions = []verdict{{Type: "ImportSuccess", Status: "False", Message: err.Error()}}
		return result{Tag: ref.Identifier(), Status: verdict{Status: "Failure", Reason: "NotFound", Message: err.Error()}}
	}
	digest := found.Digest
	if found.MediaType.IsIndex() && w.ImportPolicy.ImportMode == "Legacy" {
		children := testbed.Sure(testbed.Sure(found.ImageIndex()).IndexManifest()).Manifests
		arch := cmp.Or(tag.Annotations["importer.image.openshift.io/prefer-arch"], "amd64")
		digest = children[max(0, slices.IndexFunc(children, func(d v1.Descriptor) bool { return d.Platform.Architecture == arch }))].Digest
	}
	e := event{digest.String(), ref.Context().Digest(digest.String()).String(), c.clock + 1}
	if now := s.current(tag.Name); now.Reference != e.Reference || tag.Generation != nil && now.Generation < *tag.Generation {
		tag.From, tag.Generation = w.From, &e.Generation
		s.record(tag.Name, e)
	}
	tag.ImportPolicy, s.status(tag.Name).Conditions = w.ImportPolicy, nil
	r := result{Tag: ref.Identifier(), Status: verdict{Status: "Success"}}
	r.Image.Metadata.Name = e.Image
	return r
}
