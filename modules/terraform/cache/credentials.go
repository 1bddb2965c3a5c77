package cache

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// authorization is the header that init would send to a host, or "". A variable beats a block, which beats the helper.
func (s *Settings) authorization(ctx context.Context, host string) (string, error) {
	credentials, _ := s.find("credentials", host)
	token := credentials.child("token").text()
	for _, entry := range s.env {
		name, value, _ := strings.Cut(entry, "=")
		if named, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok && strings.EqualFold(strings.NewReplacer("__", "-", "_", ".").Replace(named), host) {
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

func (s *Settings) askHelper(ctx context.Context, helper block, host string) (string, error) {
	name := "terraform-credentials-" + helper.keys[1]
	var found []string
	for _, dir := range append(s.impliedMirrors()[1:], filepath.Join(s.configDir(), "plugins")) {
		for _, place := range []string{name, name + "_v*", Native + "/" + name, Native + "/" + name + "_v*"} {
			matches, _ := filepath.Glob(filepath.Join(dir, place)) // a malformed name matches nothing
			found = append(found, matches...)
		}
	}
	if found == nil {
		return "", nil // init carries on without it, too
	}
	argv := append(append(found[:1:1], helper.child("args").texts...), "get", host)
	result, err := proc.Run(ctx, proc.Command{Argv: argv, Dir: s.dir, Env: s.env})
	var answer struct {
		Token string `json:"token"`
	}
	if err == nil && (result.ExitCode != 0 || json.Unmarshal(result.Stdout, &answer) != nil) {
		err = fmt.Errorf("%s gave no credentials for %s: %s", name, host, strings.TrimSpace(string(result.Stderr)))
	}
	return answer.Token, err
}
