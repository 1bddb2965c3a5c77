// Package cache lets Terraform and OpenTofu share one download, and one unpacked copy, of each provider.
//
// A Proxy speaks the provider registry protocol, and a `host` block leads init to
// it, so init still chooses versions, checks signatures and writes the lock file.
// A Session wraps one init: it runs a Proxy, links what the lock file vouches for
// into the stack beforehand, and swaps fresh copies for links afterwards.
package cache

import (
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"runtime"
	"strings"
	"sync"
)

// The public registries.
const (
	OpenTofuRegistry  = "registry.opentofu.org"
	TerraformRegistry = "registry.terraform.io"
)

// Native is the platform of the providers that run here.
const Native = runtime.GOOS + "_" + runtime.GOARCH

// pattern gives a test of whole strings. It compiles its expression at the first use, which keeps trueup's start short.
func pattern(text string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(" + text + ")$") })
	return func(s string) bool { return compiled().MatchString(s) }
}

// All of these become parts of paths and URLs.
var (
	isHost     = pattern(`[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?`)
	isName     = pattern(`[a-z0-9][a-z0-9_-]*`)
	isVersion  = pattern(`[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?`)
	isPlatform = pattern(`[a-z0-9]+_[a-z0-9]+`)
	isSHA256   = pattern(`[0-9a-f]{64}`)
)

// ParseHost gives a registry's name as init compares it.
func ParseHost(text string) (string, error) {
	host := strings.TrimSuffix(strings.ToLower(text), ":443")
	if !isHost(host) {
		return "", fmt.Errorf("%q is not a registry's host name, such as registry.example.com", text)
	}
	return host, nil
}

// Provider is a provider's full address.
type Provider struct {
	Host      string `json:"host"`
	Namespace string `json:"namespace"`
	Type      string `json:"type"`
}

func (p Provider) String() string { return path.Join(p.Host, p.Namespace, p.Type) }

// ParseProvider reads [HOST/]NAMESPACE/TYPE.
func ParseProvider(source, defaultHost string) (Provider, error) {
	parts := strings.Split(strings.ToLower(source), "/")
	if len(parts) == 2 {
		parts = append([]string{defaultHost}, parts...)
	}
	if len(parts) != 3 || !isName(parts[1]) || !isName(parts[2]) {
		return Provider{}, fmt.Errorf("%q is not a provider's address, such as hashicorp/aws or registry.example.com/acme/cloud", source)
	}
	host, err := ParseHost(parts[0])
	if err != nil {
		return Provider{}, err
	}
	return Provider{Host: host, Namespace: parts[1], Type: parts[2]}, nil
}

// Package is one build of a provider.
type Package struct {
	Provider
	Version  string `json:"version"`
	Platform string `json:"platform"`
}

func (p Package) String() string { return p.Provider.String() + " " + p.Version + " " + p.Platform }

// CheckVersion refuses what is not one exact version.
func CheckVersion(version string) error {
	if !isVersion(version) {
		return fmt.Errorf("%q is not an exact version, such as 5.31.0", version)
	}
	return nil
}

// CheckPlatform refuses what is not OS_ARCH.
func CheckPlatform(platform string) error {
	if !isPlatform(platform) {
		return fmt.Errorf("%q is not a platform, such as linux_amd64", platform)
	}
	return nil
}

// folder is the package's place in a data folder, a plugin cache or an unpacked mirror.
func (p Package) folder() string { return path.Join(p.Provider.String(), p.Version, p.Platform) }

func (p Package) name() string { return p.Type + "_" + p.Version + "_" + p.Platform }

func (p Package) zipName() string { return "terraform-provider-" + p.name() + ".zip" }

// DefaultBinary is tofu, unless only terraform is installed.
func DefaultBinary() string {
	if _, err := exec.LookPath("tofu"); err != nil {
		if _, err := exec.LookPath("terraform"); err == nil {
			return "terraform"
		}
	}
	return "tofu"
}

// DefaultRegistry is the registry that a binary means by an address without a host.
func DefaultRegistry(binary string) string {
	if strings.HasPrefix(path.Base(binary), "terraform") {
		return TerraformRegistry
	}
	return OpenTofuRegistry
}

// Environ is a list of NAME=VALUE, in which the last entry for a name counts.
type Environ []string

// Get gives a variable's value, or "".
func (e Environ) Get(name string) (value string) {
	for _, entry := range e {
		rest, ok := strings.CutPrefix(entry, name+"=")
		if ok {
			value = rest
		}
	}
	return value
}
