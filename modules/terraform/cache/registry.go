package cache

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	providersService = "providers.v1"
	modulesService   = "modules.v1"

	discoveryPath = "/.well-known/terraform.json"
	// discoveryAge is how long a registry's list of services is used without asking again.
	discoveryAge = time.Hour
)

// services gives all that a host offers, with absolute URLs. A `host` block of the user's stands in for the host.
func (c *Cache) services(ctx context.Context, host, auth string) ([]block, error) {
	if !c.shared() {
		own, overridden := c.Settings.find("host", host)
		if overridden {
			base := &answer{URL: "https://" + host + discoveryPath}
			return base.allAbsolute(own.child("services").nested(1).body), nil
		}
	}
	a, err := c.discover(ctx, host, auth)
	if err != nil {
		return nil, err
	}
	services, err := parseBlocks(a.Body)
	if err != nil {
		return nil, fmt.Errorf("%s: its list of services is malformed: %w", host, err)
	}
	return a.allAbsolute(services), nil
}

// discover asks a host for its list of services, unless it has given that lately.
func (c *Cache) discover(ctx context.Context, host, auth string) (*answer, error) {
	q := question{host: host, subject: "the list of services", auth: auth}
	old := c.lastAnswer(q)
	if old != nil && time.Since(old.Time) < discoveryAge {
		return old, nil
	}
	return c.ask(ctx, q, func(ctx context.Context) (*answer, error) {
		return c.getObject(ctx, "https://"+host+discoveryPath, auth)
	})
}

func (a *answer) allAbsolute(services []block) []block {
	resolved := make([]block, len(services))
	for i, service := range services {
		resolved[i] = a.absolute(service)
	}
	return resolved
}

// absolute resolves a service's URL, or those of a login service.
func (a *answer) absolute(service block) block {
	address, err := a.resolve(service.text())
	if err == nil && strings.HasPrefix(service.literal, `"`) {
		return attribute(service.keys[0], address)
	}
	service.body = slices.Clone(service.body)
	for i, item := range service.body {
		if item.keys[0] == "authz" || item.keys[0] == "token" {
			service.body[i] = a.absolute(item)
		}
	}
	return service
}

// service gives the base URL of one service, ending in a slash.
func (c *Cache) service(ctx context.Context, host, name, auth string) (string, error) {
	services, err := c.services(ctx, host, auth)
	if err != nil {
		return "", err
	}
	base := block{body: services}.child(name).text()
	if base == "" {
		return "", fmt.Errorf("%s does not offer %s", host, name)
	}
	return strings.TrimSuffix(base, "/") + "/", nil
}

func (c *Cache) getProviders(ctx context.Context, q question) (*answer, error) {
	base, err := c.service(ctx, q.host, providersService, q.auth)
	if err != nil {
		return nil, err
	}
	return c.getObject(ctx, base+q.subject, q.auth)
}

func versionsOf(p Provider, auth string) question {
	return question{host: p.Host, subject: p.Namespace + "/" + p.Type + "/versions", auth: auth}
}

func releaseOf(p Package, auth string) question {
	subject := p.Namespace + "/" + p.Type + "/" + p.Version + "/download/" + strings.Replace(p.Platform, "_", "/", 1)
	return question{host: p.Host, subject: subject, auth: auth}
}

// versions asks for a provider's list of versions.
func (c *Cache) versions(ctx context.Context, p Provider, auth string) (*answer, error) {
	q := versionsOf(p, auth)
	return c.ask(ctx, q, func(ctx context.Context) (*answer, error) { return c.getProviders(ctx, q) })
}

// offers reports whether a list of versions, which may be nil, has a version.
func (a *answer) offers(version string) bool {
	type entry struct {
		Version string `json:"version"`
	}
	var list struct {
		Versions []entry `json:"versions"`
	}
	if a == nil {
		return false
	}
	if err := json.Unmarshal(a.Body, &list); err != nil {
		return false
	}
	return slices.ContainsFunc(list.Versions, func(e entry) bool { return strings.TrimPrefix(e.Version, "v") == version })
}

// release asks where a package is, and fetches its checksums and their signature, for init to verify.
func (c *Cache) release(ctx context.Context, p Package, auth string) (*answer, error) {
	q := releaseOf(p, auth)
	return c.ask(ctx, q, func(ctx context.Context) (*answer, error) {
		a, err := c.getProviders(ctx, q)
		if err != nil {
			return nil, err
		}
		var named struct {
			SHA256    string `json:"shasum"`
			Archive   string `json:"download_url"`
			Sums      string `json:"shasums_url"`
			Signature string `json:"shasums_signature_url"`
		}
		if err := json.Unmarshal(a.Body, &named); err != nil {
			return nil, err
		}
		a.Package = p
		a.SHA256 = strings.ToLower(named.SHA256)
		if !isSHA256(a.SHA256) {
			return nil, fmt.Errorf("its checksum %q is not a sha256", named.SHA256)
		}
		a.Archive, err = a.resolve(named.Archive)
		if err != nil {
			return nil, err
		}
		a.Sums, err = c.getNamed(ctx, a, named.Sums)
		if err == nil && named.Signature != "" {
			a.Signature, err = c.getNamed(ctx, a, named.Signature)
		}
		return a, err
	})
}

// getNamed reads a file that an answer names, without credentials.
func (c *Cache) getNamed(ctx context.Context, a *answer, reference string) ([]byte, error) {
	// A failure is not the registry's refusal of the asker. It is not wrapped, so that it is not passed on as one.
	fail := func(err error) error { return errors.New("its checksums or their signature: " + err.Error()) }
	address, err := a.resolve(reference)
	if err != nil {
		return nil, fail(err)
	}
	file, err := c.get(ctx, address, "")
	if err != nil {
		return nil, fail(err)
	}
	return file.Body, nil
}
