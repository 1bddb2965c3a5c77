package cache

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/bgentry/go-netrc/netrc"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// authorization is the header that init would send to a host, or "". A variable beats a block, which beats the helper.
func (s *Settings) authorization(ctx context.Context, host string) (string, error) {
	credentials, _ := s.find("credentials", host)
	token := credentials.child("token").text()
	for _, entry := range s.env {
		name, value, _ := strings.Cut(entry, "=")
		named, isToken := strings.CutPrefix(name, "TF_TOKEN_")
		if isToken && strings.EqualFold(hostOfVariable(named), host) {
			token = value
		}
	}
	var err error
	for _, b := range s.blocks {
		if token == "" && b.keys[0] == "credentials_helper" {
			token, err = s.askHelper(ctx, b, host)
		}
	}
	if token == "" {
		return "", err
	}
	return "Bearer " + token, nil
}

// hostOfVariable decodes the part of a variable's name that stands for a host.
func hostOfVariable(name string) string {
	return strings.NewReplacer("__", "-", "_", ".").Replace(name)
}

func (s *Settings) askHelper(ctx context.Context, helper block, host string) (string, error) {
	name := "terraform-credentials-" + helper.keys[1]
	program := s.newestPlugin(name)
	if program == "" {
		return "", nil // Init carries on without it, too.
	}
	argv := slices.Concat([]string{program}, helper.child("args").texts, []string{"get", host})
	result, err := proc.Run(ctx, proc.Command{Argv: argv, Dir: s.dir, Env: s.env})
	if err != nil {
		return "", err
	}
	var answer struct {
		Token string `json:"token"`
	}
	if err := json.Unmarshal(result.Stdout, &answer); err != nil || result.ExitCode != 0 {
		return "", fmt.Errorf("%s gave no credentials for %s: %s", name, host, strings.TrimSpace(string(result.Stderr)))
	}
	return answer.Token, nil
}

// newestPlugin finds the program NAME or NAME_vVERSION that the binary would run.
func (s *Settings) newestPlugin(name string) (program string) {
	var newest *semver.Version
	for _, dir := range s.pluginDirs() {
		for _, place := range []string{name, name + "_v*", Native + "/" + name, Native + "/" + name + "_v*"} {
			matches, _ := filepath.Glob(filepath.Join(dir, place)) // A malformed name matches nothing.
			for _, path := range matches {
				suffix := strings.TrimPrefix(filepath.Base(path)[len(name):], "_v")
				text, _, _ := strings.Cut(suffix, "_")
				version, err := semver.NewVersion(cmp.Or(text, "0"))
				if err != nil {
					continue
				}
				if newest == nil || version.GreaterThan(newest) {
					program = path
					newest = version
				}
			}
		}
	}
	return program
}

// withLogin adds to a zip's address the login that .netrc has for its host, as Terraform does and OpenTofu does not.
func (s *Settings) withLogin(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.User != nil || s.isTofu() {
		return address
	}
	path := cmp.Or(s.env.Get("NETRC"), filepath.Join(s.home, ".netrc"))
	logins, err := netrc.ParseFile(absolute(s.dir, path))
	if err != nil {
		return address
	}
	machine := logins.FindMachine(u.Host)
	if machine != nil {
		u.User = url.UserPassword(machine.Login, machine.Password)
		return u.String()
	}
	return address
}
