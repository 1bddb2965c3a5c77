// Package dnfrepository holds the dnf_repository kind, which manages a repository of dnf's and its key.
package dnfrepository

import (
	"cmp"
	_ "embed"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/textlist"
)

//go:embed schemas.yaml
var schemaSource []byte

var schemas = modules.Schemas{Source: schemaSource}

// Kind is the dnf_repository kind. It must share its manager with the package kind, so that they take turns at the index.
func Kind(system *tool.System, manager *dnf.Manager) modules.Kind {
	k := kind{system: system, manager: manager}
	return modules.Define(modules.Definition[spec, fileplan.Step]{
		Info: modules.Info{
			Name:    "dnf_repository",
			Schema:  schemas.Of("dnf_repository"),
			Aliases: []string{"yum_repository", "rpm_key", "dnf_config_manager"},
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
	manager *dnf.Manager
}

type (
	item  = modules.Item[spec, fileplan.Step]
	batch = modules.Batch[spec, fileplan.Step]
)

type spec struct {
	Name              string            `json:"name"`
	File              string            `json:"file,omitempty"`
	State             modules.State     `json:"state,omitempty"`
	Description       string            `json:"description,omitempty"`
	BaseURL           textlist.List     `json:"baseurl,omitempty"`
	Metalink          string            `json:"metalink,omitempty"`
	Mirrorlist        string            `json:"mirrorlist,omitempty"`
	Enabled           *bool             `json:"enabled,omitzero"`
	GPGCheck          *bool             `json:"gpgcheck,omitzero"`
	RepoGPGCheck      *bool             `json:"repo_gpgcheck,omitzero"`
	GPGKey            textlist.List     `json:"gpgkey,omitempty"`
	Key               string            `json:"key,omitempty"`
	KeySource         string            `json:"key_source,omitempty"`
	KeySHA256         string            `json:"key_sha256,omitempty"`
	Priority          *int              `json:"priority,omitzero"`
	Exclude           textlist.List     `json:"exclude,omitempty"`
	IncludePkgs       textlist.List     `json:"includepkgs,omitempty"`
	ModuleHotfixes    *bool             `json:"module_hotfixes,omitzero"`
	SkipIfUnavailable *bool             `json:"skip_if_unavailable,omitzero"`
	Username          string            `json:"username,omitempty"`
	Password          string            `json:"password,omitempty"`
	Options           map[string]string `json:"options,omitempty"`
}

// setting ties a key of dnf's to the field of a spec that holds it, which is one of the four pointers.
type setting struct {
	key    string
	text   *string
	list   *textlist.List
	flag   **bool
	number **int
}

// settings lists those that have fields of their own, in the order of a new section.
func (s *spec) settings() []setting {
	return []setting{
		{key: "name", text: &s.Description},
		{key: "baseurl", list: &s.BaseURL},
		{key: "metalink", text: &s.Metalink},
		{key: "mirrorlist", text: &s.Mirrorlist},
		{key: "enabled", flag: &s.Enabled},
		{key: "gpgcheck", flag: &s.GPGCheck},
		{key: "repo_gpgcheck", flag: &s.RepoGPGCheck},
		{key: "gpgkey", list: &s.GPGKey},
		{key: "priority", number: &s.Priority},
		{key: "exclude", list: &s.Exclude},
		{key: "includepkgs", list: &s.IncludePkgs},
		{key: "module_hotfixes", flag: &s.ModuleHotfixes},
		{key: "skip_if_unavailable", flag: &s.SkipIfUnavailable},
		{key: "username", text: &s.Username},
		{key: "password", text: &s.Password},
	}
}

// field is its name in a spec.
func (s setting) field() string {
	if s.key == "name" {
		return "description"
	}
	return s.key
}

// get gives its value as a file has it, and reports whether it is declared. An empty list is.
func (s setting) get() (value string, isDeclared bool) {
	switch {
	case s.text != nil:
		return *s.text, *s.text != ""
	case s.list != nil:
		return strings.Join(dnf.SplitList(strings.Join(*s.list, " ")), " "), *s.list != nil
	case s.number != nil && *s.number != nil:
		return strconv.Itoa(**s.number), true
	case s.flag != nil && tool.IsTrue(*s.flag):
		return "1", true
	case s.flag != nil && tool.IsFalse(*s.flag):
		return "0", true
	}
	return "", false
}

// set reads the value of a file into its field, and reports whether that can hold it.
func (s setting) set(value string) bool {
	switch {
	case s.text != nil:
		*s.text = value
	case s.list != nil:
		*s.list = dnf.SplitList(value)
	case s.number != nil:
		number, err := strconv.Atoi(value)
		*s.number = &number
		return err == nil
	default:
		truth, ok := dnf.ParseBool(value)
		*s.flag = &truth
		return ok
	}
	return true
}

// declared lists what its section is to hold.
func (s *spec) declared() []dnf.Option {
	s = new(*s)
	if s.defines() {
		s.Description = cmp.Or(s.Description, s.Name)
		s.Enabled = cmp.Or(s.Enabled, new(true))
		s.GPGCheck = cmp.Or(s.GPGCheck, new(true))
	}
	if s.hasOwnKey() {
		s.GPGKey = append(textlist.List{s.keyURL()}, s.GPGKey...)
	}
	var options []dnf.Option
	for _, one := range s.settings() {
		value, isDeclared := one.get()
		if isDeclared {
			options = append(options, dnf.Option{Key: one.key, Value: value})
		}
	}
	for _, key := range lists.SortedKeys(s.Options) {
		options = append(options, dnf.Option{Key: key, Value: s.Options[key]})
	}
	return options
}

// defines reports whether it is the whole repository, and not a change to one that is there.
func (s *spec) defines() bool { return len(s.BaseURL) > 0 || s.Metalink != "" || s.Mirrorlist != "" }

func (s *spec) hasOwnKey() bool { return s.Key != "" || s.KeySource != "" }

// path is that of its file, unless it is only a change and names none.
func (s *spec) path() string { return dnf.RepositoriesDir + "/" + cmp.Or(s.File, s.Name) + ".repo" }

func (s *spec) keyPath() string { return "/etc/pki/rpm-gpg/RPM-GPG-KEY-trueup-" + s.Name }

func (s *spec) keyURL() string { return "file://" + s.keyPath() }

func (s *spec) keyOrigin() fileplan.Origin {
	return fileplan.Origin{Source: s.KeySource, SHA256: s.KeySHA256}
}

// marker is set from a change until dnf has been able to use the repository.
func (s *spec) marker(env modules.Env) packages.RefreshMarker {
	return packages.NewRefreshMarker(env, "dnf", s.Name)
}

// credentials matches an address with a user, or with a query, which is where a token goes.
var credentials = tool.Pattern(`(?i)://[^/\s]+@|[?&]\w*(token|key|secret|password|auth|signature)\w*=`)

func isSecret(option dnf.Option) bool {
	isPassword := strings.HasSuffix(option.Key, "password") && option.Value != ""
	return isPassword || credentials().MatchString(option.Value)
}
