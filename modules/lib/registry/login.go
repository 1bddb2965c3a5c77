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
	dir := os.Getenv("XDG_RUNTIME_DIR")
	if dir != "" {
		session = filepath.Join(dir, "containers/auth.json")
	}
	files := []string{os.Getenv("REGISTRY_AUTH_FILE"), session, userConfig("containers/auth.json")}
	dockerDir := os.Getenv("DOCKER_CONFIG")
	if dockerDir != "" {
		return slices.Insert(files, 1, filepath.Join(dockerDir, "config.json"))
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return files
	}
	return append(files, filepath.Join(home, ".docker/config.json"))
}

// findLogin gives the first login that a file has for a repository. The library's
// keychain stops at the first file that exists, and puts no time limit on a helper.
func findLogin(ctx context.Context, repository name.Repository, noExec bool) (authn.AuthConfig, error) {
	for _, place := range loginFiles() {
		text, err := regular.Read(place, maxConfigFile)
		// Root's logins make /run/containers unreadable to other users, who then have none there.
		rootsOwn := errors.Is(err, fs.ErrPermission) && strings.HasPrefix(place, "/run/containers/")
		if errors.Is(err, fs.ErrNotExist) || rootsOwn {
			continue
		}
		if err != nil {
			return authn.AuthConfig{}, err
		}
		if len(text) == 0 {
			continue
		}
		var file loginFile
		if err := json.Unmarshal(text, &file); err != nil {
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

// find gives the file's login for a repository, which is empty if it has none.
func (f loginFile) find(ctx context.Context, repository name.Repository, noExec bool) (authn.AuthConfig, error) {
	helper, own := f.helperFor(repository.RegistryStr())
	if helper == "" {
		return f.stored(repository)
	}
	if noExec {
		return authn.AuthConfig{}, ErrNoExec
	}
	login, err := askHelper(ctx, helper, repository.RegistryStr())
	// A host's own helper has the last word, since what `auths` holds for it is stale. Podman writes there beside a store.
	if own || err != nil || login != (authn.AuthConfig{}) {
		return login, err
	}
	return f.stored(repository)
}

// helperFor names the helper that serves a host, if any does, and reports whether it is the host's own.
func (f loginFile) helperFor(host string) (helper string, own bool) {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(f.Helpers))) {
		if loginKey(key) == host {
			return f.Helpers[key], true
		}
	}
	return f.Store, false
}

// stored gives the login that the file itself holds for a repository.
func (f loginFile) stored(repository name.Repository) (authn.AuthConfig, error) {
	var login authn.AuthConfig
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
	_, address, ok := strings.Cut(key, "://")
	if ok {
		key, _, _ = strings.Cut(address, "/")
	}
	host, rest, _ := strings.Cut(key, "/")
	if host == "docker.io" || host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	return path.Join(host, rest)
}

// hasNoLogin reports whether a credential helper failed only for lack of a login. Its protocol says so in these words.
func hasNoLogin(result proc.Result) bool {
	return result.ExitCode != 0 && strings.Contains(result.Output(), "credentials not found")
}

func askHelper(ctx context.Context, helper, host string) (authn.AuthConfig, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("no answer within a minute"))
	defer cancel()
	if host == name.DefaultRegistry {
		host = authn.DefaultAuthKey
	}
	program := "docker-credential-" + helper
	result, err := proc.Run(ctx, proc.Command{Argv: []string{program, "get"}, Stdin: []byte(host)})
	switch {
	case err != nil:
		return authn.AuthConfig{}, fmt.Errorf("the credential helper %s: %w", program, err)
	case hasNoLogin(result):
		return authn.AuthConfig{}, nil
	case result.ExitCode != 0:
		message := cmp.Or(strings.TrimSpace(result.Output()), "no message")
		return authn.AuthConfig{}, fmt.Errorf("the credential helper %s exited with %d: %s", program, result.ExitCode, message)
	}
	var answer struct{ Username, Secret string }
	if err := json.Unmarshal(result.Stdout, &answer, json.MatchCaseInsensitiveNames(true)); err != nil {
		return authn.AuthConfig{}, fmt.Errorf("the credential helper %s did not answer in JSON", program)
	}
	if answer.Username == "<token>" {
		return authn.AuthConfig{IdentityToken: answer.Secret}, nil
	}
	return authn.AuthConfig{Username: answer.Username, Password: answer.Secret}, nil
}
