// Package aptrepository holds the apt_repository kind, which manages a source of packages and its key.
package aptrepository

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages/apt"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the apt_repository kind. It must share its manager with the package kind, which then knows of its refreshes.
func Kind(system *tool.System, manager *apt.Manager) modules.Kind {
	k := kind{system: system, manager: manager}
	return modules.Define(modules.Definition[spec, fileplan.Step]{
		Info: modules.Info{
			Name:    "apt_repository",
			Schema:  schemas.Of("apt_repository"),
			Aliases: []string{"apt_key"},
			Prune:   modules.PruneDeletes,
		},
		Check:  check,
		Plan:   k.plan,
		Apply:  k.apply,
		Export: k.export,
	})
}

type kind struct {
	system  *tool.System
	manager *apt.Manager
}

type (
	item  = modules.Item[spec, fileplan.Step]
	batch = modules.Batch[spec, fileplan.Step]
)

type spec struct {
	Name          string        `json:"name"`
	State         modules.State `json:"state,omitempty"`
	URIs          textlist.List `json:"uris,omitempty"`
	Suites        textlist.List `json:"suites,omitempty"`
	Components    textlist.List `json:"components,omitempty"`
	Types         textlist.List `json:"types,omitempty"`
	Architectures textlist.List `json:"architectures,omitempty"`
	Key           string        `json:"key,omitempty"`
	KeySource     string        `json:"key_source,omitempty"`
	KeySHA256     string        `json:"key_sha256,omitempty"`
	SignedBy      string        `json:"signed_by,omitempty"`
	Trusted       bool          `json:"trusted,omitzero"`
}

func (s *spec) path() string { return apt.SourcesDir + "/" + s.Name + ".sources" }

// apt tells an armoured keyring from a binary one by its name, so a repository's own has one of these two.
func (s *spec) armouredKeyring() string { return apt.KeyringsDir + "/" + s.Name + ".asc" }
func (s *spec) binaryKeyring() string   { return apt.KeyringsDir + "/" + s.Name + ".gpg" }

func (s *spec) keyOrigin() fileplan.Origin {
	return fileplan.Origin{Source: s.KeySource, SHA256: s.KeySHA256}
}

func (s *spec) hasPassword() bool {
	return slices.ContainsFunc(s.URIs, func(uri string) bool {
		parsed, err := url.Parse(uri)
		return err == nil && parsed.User != nil
	})
}

// sources lists what its file will hold. An absent repository has none.
func (s *spec) sources(keyring string) []source {
	if s.State.Absent() {
		return nil
	}
	return parseSources(s.path(), s.render(keyring))
}

// render gives the text of its file. keyring is empty if it has none.
func (s *spec) render(keyring string) string {
	var out strings.Builder
	write := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, "%s: %s\n", name, value)
		}
	}
	write("Types", cmp.Or(strings.Join(s.Types, " "), "deb"))
	write("URIs", strings.Join(s.URIs, " "))
	write("Suites", strings.Join(s.Suites, " "))
	write("Components", strings.Join(s.Components, " "))
	write("Architectures", strings.Join(s.Architectures, " "))
	write("Signed-By", keyring)
	if s.Trusted {
		write("Trusted", "yes")
	}
	return out.String()
}
