package registry

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/regular"
)

// ErrNoExec says that the credentials are with a helper program, which Access.NoExec forbids running.
var ErrNoExec = errors.New("the credentials come from a helper program, which may not be run now")

// maxConfigFile is the size of the largest file of logins or certificates.
const maxConfigFile = 16 << 20

// loginFile is Docker's config.json or Podman's auth.json.
type loginFile struct {
	Auths   map[string]jsontext.Value `json:"auths"`
	Helpers map[string]string         `json:"credHelpers"`
	Store   string                    `json:"credsStore"`
}

// loginFiles lists where logins are kept, in Podman's order of search: a file that is named, its own, then Docker's.
func loginFiles() []string {
	session := fmt.Sprintf("/run/containers/%d/auth.json", os.Getuid())
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		session = filepath.Join(dir, "containers/auth.json")
	}
	files := []string{os.Getenv("REGISTRY_AUTH_FILE"), session, userConfig("containers/auth.json")}
	if dir := os.Getenv("DOCKER_CONFIG"); dir != "" {
		return slices.Insert(files, 1, filepath.Join(dir, "config.json"))
	} else if home, err := os.UserHomeDir(); err == nil {
		return append(files, filepath.Join(home, ".docker/config.json"))
	}
	return files
}

// findLogin gives the first login that a file has for a repository. The library's
// keychain stops at the first file that exists, and puts no time limit on a helper.
func findLogin(ctx context.Context, repository name.Repository, noExec bool) (authn.AuthConfig, error) {
	for _, place := range loginFiles() {
		text, err := regular.Read(place, maxConfigFile)
		// Root's logins make /run/containers unreadable to other users, who then have none there.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && strings.HasPrefix(place, "/run/containers/") || err == nil && len(text) == 0 {
			continue
		} else if err != nil {
			return authn.AuthConfig{}, err
		}
		var file loginFile
		if json.Unmarshal(text, &file) != nil {
			// The parser's own message may quote a password.
			return authn.AuthConfig{}, fmt.Errorf("%s is not a valid file of registry logins", place)
		}
		login, err := file.find(ctx, repository, noExec)
		if err != nil {
			return login, fmt.Errorf("%s: %w", place, err)
		}
		if login.Username != "" || login.IdentityToken != "" || login.RegistryToken != "" {
			return login, nil
		}
	}
	return authn.AuthConfig{}, nil
}

func (f loginFile) find(ctx context.Context, repository name.Repository, noExec bool) (login authn.AuthConfig, err error) {
	host, helper, own := repository.RegistryStr(), f.Store, false
	for _, key := range slices.Sorted(maps.Keys(f.Helpers)) {
		if loginKey(key) == host {
			helper, own = f.Helpers[key], true
		}
	}
	if helper != "" && noExec {
		return login, ErrNoExec
	} else if helper != "" {
		// A host's own helper has the last word, since what `auths` holds for it is stale. Podman writes there beside a store.
		if login, err = askHelper(ctx, helper, host); own || err != nil || login != (authn.AuthConfig{}) {
			return login, err
		}
	}
	// Podman keeps logins for parts of a registry too; the longest match wins.
	for scope := repository.Name(); scope != "."; scope = path.Dir(scope) {
		for _, key := range slices.Sorted(maps.Keys(f.Auths)) {
			if loginKey(key) != scope {
				continue
			}
			if login.UnmarshalJSON(f.Auths[key]) != nil {
				return login, fmt.Errorf("the login for %s is not valid; log in again", key)
			}
			return login, nil
		}
	}
	return login, nil
}

// loginKey gives the host, and any path in it, that a key of a login file stands for.
func loginKey(key string) string {
	if _, address, ok := strings.Cut(key, "://"); ok {
		key, _, _ = strings.Cut(address, "/")
	}
	host, rest, _ := strings.Cut(key, "/")
	if host == "docker.io" || host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	return path.Join(host, rest)
}

func askHelper(ctx context.Context, helper, host string) (authn.AuthConfig, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("no answer within a minute"))
	defer cancel()
	if host == name.DefaultRegistry {
		host = authn.DefaultAuthKey
	}
	program := "docker-credential-" + helper
	result, err := proc.Run(ctx, proc.Command{Argv: []string{program, "get"}, Stdin: []byte(host)})
	var answer struct{ Username, Secret string }
	switch {
	case err != nil:
		return authn.AuthConfig{}, fmt.Errorf("the credential helper %s: %w", program, err)
	case result.ExitCode != 0 && strings.Contains(result.Output(), "credentials not found"):
		return authn.AuthConfig{}, nil
	case result.ExitCode != 0:
		return authn.AuthConfig{}, fmt.Errorf("the credential helper %s exited with %d: %s", program, result.ExitCode, cmp.Or(strings.TrimSpace(result.Output()), "no message"))
	case json.Unmarshal(result.Stdout, &answer, json.MatchCaseInsensitiveNames(true)) != nil:
		return authn.AuthConfig{}, fmt.Errorf("the credential helper %s did not answer in JSON", program)
	case answer.Username == "<token>":
		return authn.AuthConfig{IdentityToken: answer.Secret}, nil
	}
	return authn.AuthConfig{Username: answer.Username, Password: answer.Secret}, nil
}
