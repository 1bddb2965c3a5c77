// Package image is the kind lxd.image: it finds images, brings them to a server from files, URLs, streams and other
// servers, and points aliases at them. An instance gets its image through this package too.
package image

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type imageSpec struct {
	project.Location
	State       modules.State `json:"state,omitempty"`
	Aliases     []aliasSpec   `json:"aliases,omitempty"`
	Fingerprint string        `json:"fingerprint,omitempty"`
	Public      *bool         `json:"public,omitzero"`
	AutoUpdate  *bool         `json:"auto_update,omitzero"`
	Source      *imageSource  `json:"source,omitzero"`
}

type aliasSpec struct {
	Name        string  `json:"name"`
	Description *string `json:"description,omitzero"`
}

// UnmarshalJSON also reads a bare name.
func (a *aliasSpec) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		return json.Unmarshal(data, &a.Name)
	}
	type fields aliasSpec
	return json.Unmarshal(data, (*fields)(a))
}

// Kind makes lxd.image. Pause is for an instance that is published.
func Kind(schemas *modules.Schemas, pause Pause) modules.Kind {
	return project.Definition[imageSpec, imageStep]{
		Info: modules.Info{
			Name:    project.Images.Kind,
			Aliases: []string{"lxd_image.present"},
			Actions: []string{"restart"},
			Prune:   modules.PruneDeletes,
		},
		Check: checkImage,
		Plan:  planImage,
		Apply: func(ctx context.Context, client project.Client, spec *imageSpec, step *imageStep) (modules.Outputs, error) {
			return nil, applyImage(ctx, client, spec, step, pause)
		},
		Export: exportImages,
	}.Define(schemas)
}

func (s *imageSpec) autoUpdates() bool { return s.AutoUpdate != nil && *s.AutoUpdate }

func (s *imageSpec) aliasNames() []string {
	var names []string
	for _, alias := range s.Aliases {
		names = append(names, alias.Name)
	}
	return names
}

// setFlags gives an image those of `public` and `auto_update` that are declared.
func (s *imageSpec) setFlags(image *api.Image) {
	if s.Public != nil {
		image.Public = *s.Public
	}
	if s.AutoUpdate != nil {
		image.AutoUpdate = *s.AutoUpdate
	}
}

// checkImage names the image by its first alias, or else by its fingerprint, or else by its resource.
func checkImage(client project.Client, spec *imageSpec) modules.Checked {
	checked := modules.Checked{Absent: spec.State.Absent()}
	client.OrderRemovals(&checked, project.Images)
	for _, alias := range spec.Aliases {
		key := client.Key(project.Images, alias.Name)
		switch {
		case key == checked.Object || slices.Contains(checked.Claims, key):
			checked.Refuse("aliases", "the alias %s is listed twice", alias.Name)
		case checked.Object == "":
			checked.Object = key
		default:
			checked.Claims = append(checked.Claims, key)
		}
	}
	fingerprintKey := client.Key(project.Images, project.ShortFingerprint(spec.Fingerprint))
	switch {
	case len(spec.Aliases) > 0:
		if spec.Fingerprint != "" {
			checked.Provides = append(checked.Provides, fingerprintKey)
		}
	case spec.Fingerprint != "":
		checked.Object = fingerprintKey
	case spec.Source != nil || client.Resource.Waits("source") || client.Resource.Pruned:
		checked.Object = client.Key(project.Images, "of "+client.Resource.ID)
	default:
		checked.Refuse("", "say which image is meant, with `aliases`, `fingerprint` or `source`")
	}
	if spec.Source != nil && !checked.Absent {
		spec.checkSource(client, &checked)
	}
	namedBySource := len(spec.Aliases) == 0 && spec.Fingerprint == ""
	if checked.Absent && namedBySource && (spec.publishes() || spec.pullsOCI()) {
		checked.Refuse("source", "this source does not tell which image is to be removed; name it with `aliases` or `fingerprint`")
	}
	if client.Resource.Watches && !spec.publishes() && !client.Resource.Waits("source") {
		checked.Refuse("", "only an image that is published from an instance reacts to `watch`; for the order alone use `requires`")
	}
	return checked
}
