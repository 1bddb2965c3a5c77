package openshift

import (
	"encoding/json/jsontext"

	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
)

// The parts of image.openshift.io/v1 that are used. What is written back keeps, in Rest, the fields that are not.

const apiVersion = "image.openshift.io/v1"

type fields = map[string]jsontext.Value

type metadata struct {
	Name            string `json:"name"`
	UID             string `json:"uid,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Rest            fields `json:",embed"`
}

type stream struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       struct {
		Repository string   `json:"dockerImageRepository,omitempty"`
		Tags       []tagRef `json:"tags,omitempty"`
		Rest       fields   `json:",embed"`
	} `json:"spec"`
	Status struct {
		Tags []struct {
			Tag   string `json:"tag"`
			Items []struct {
				Image string `json:"image"`
				Rest  fields `json:",embed"`
			} `json:"items"`
			Rest fields `json:",embed"`
		} `json:"tags,omitempty"`
		Rest fields `json:",embed"`
	} `json:"status,omitzero"`
}

func newStream(name string) *stream {
	return &stream{APIVersion: apiVersion, Kind: "ImageStream", Metadata: metadata{Name: name}}
}

func (s *stream) exists() bool { return s.Metadata.ResourceVersion != "" }

func (s *stream) specTags() map[string]tagRef {
	tags := make(map[string]tagRef, len(s.Spec.Tags))
	for _, tag := range s.Spec.Tags {
		tags[tag.Name] = tag
	}
	return tags
}

// digests gives the current image of each tag in the status, which is "" for one that has none.
func (s *stream) digests() map[string]string {
	digests := make(map[string]string, len(s.Status.Tags))
	for _, tag := range s.Status.Tags {
		digests[tag.Tag] = ""
		if len(tag.Items) > 0 {
			digests[tag.Tag] = tag.Items[0].Image
		}
	}
	return digests
}

// The kinds of origin.
const (
	external = "DockerImage"
	alias    = "ImageStreamTag"
)

type origin struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

type importPolicy struct {
	Insecure  bool   `json:"insecure,omitzero"`
	Scheduled bool   `json:"scheduled,omitzero"`
	Mode      string `json:"importMode,omitempty"`
}

type referencePolicy struct {
	Type string `json:"type,omitempty"`
}

// settings is all of a tag that the kind manages.
type settings struct {
	From      origin          `json:"from,omitzero"`
	Import    importPolicy    `json:"importPolicy"`
	Reference referencePolicy `json:"referencePolicy,omitzero"`
}

type tagRef struct {
	Name string `json:"name"`
	settings
	// Unimported is set on a tag that only names its image.
	Unimported  bool              `json:"reference,omitzero"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Generation  *int64            `json:"generation,omitzero"`
	Rest        fields            `json:",embed"`
}

func (t tagRef) imported() bool { return t.From.Kind == external && !t.Unimported }

// The server's words for the values of a spec.
var (
	modes      = map[string]string{"legacy": "Legacy", "preserve_original": "PreserveOriginal"}
	references = map[string]string{"source": "Source", "local": "Local"}
)

// specWord gives the word of a spec for one of the server's.
func specWord(words map[string]string, theirs string) string {
	for word, meaning := range words {
		if meaning == theirs {
			return word
		}
	}
	return theirs
}

type imageImport struct {
	settings
	To struct {
		Name string `json:"name"`
	} `json:"to"`
}

type importSpec struct {
	Import     bool          `json:"import"`
	Images     []imageImport `json:"images,omitempty"`
	Repository *settings     `json:"repository,omitzero"`
}

type importRequest struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Metadata   metadata   `json:"metadata"`
	Spec       importSpec `json:"spec"`
}

type importStatus struct {
	Images     []importedImage `json:"images"`
	Repository struct {
		Status         cluster.Status  `json:"status"`
		Images         []importedImage `json:"images"`
		AdditionalTags []string        `json:"additionalTags"`
	} `json:"repository"`
}

type importedImage struct {
	Tag    string         `json:"tag"`
	Status cluster.Status `json:"status"`
	Image  struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
	} `json:"image"`
}

// digest gives what was found, or why nothing was.
func (i importedImage) digest() (string, error) {
	if i.Status.Status != "Success" || i.Image.Metadata.Name == "" {
		return "", &i.Status
	}
	return i.Image.Metadata.Name, nil
}
