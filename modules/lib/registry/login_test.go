package registry

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
)

// home makes a home folder with files, in place of that of whoever runs the tests.
func home(t *testing.T, files map[string]string) {
	t.Helper()
	dir := t.TempDir()
	for variable, value := range map[string]string{
		"HOME": dir, "XDG_RUNTIME_DIR": dir + "/run", "REGISTRY_AUTH_FILE": dir + "/named.json", "PATH": dir + "/bin:" + os.Getenv("PATH"),
		"DOCKER_CONFIG": "", "XDG_CONFIG_HOME": "",
	} {
		t.Setenv(variable, value)
	}
	for path, text := range files {
		path = filepath.Join(dir, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
}

func repository(t *testing.T, text string) name.Repository {
	t.Helper()
	r, err := name.NewRepository(text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestLoginsAreFoundAsDockerAndPodmanFindThem(t *testing.T) {
	entry := func(key, user string) string {
		return fmt.Sprintf(`%q: {"auth": %q}`, key, base64.StdEncoding.EncodeToString([]byte(user+":pass:word")))
	}
	home(t, map[string]string{
		"named.json": `{"auths": {` + entry("both.example", "named") + `}}`,
		".docker/config.json": `{"credHelpers": {"helped.example": "test", "token.example": "test", "unknown.example": "test", "moved.example": "test", "broken.example": "test", "lost.example": "missing"},
			"auths": {` + entry("both.example", "docker") + "," + entry("podman.example", "docker") + "," + entry("moved.example", "stale") + "," + entry("https://index.docker.io/v1/", "hub") + `}}`,
		"run/containers/auth.json":     `{"auths": {` + entry("podman.example", "host") + "," + entry("podman.example/team", "team") + `}}`,
		".config/containers/auth.json": `{"auths": {` + entry("unknown.example", "lasting") + `}}`,
		"bin/docker-credential-test": `#!/bin/sh
case $(cat) in
helped.example) echo '{"Username": "helper", "Secret": "pass:word"}' ;;
token.example) echo '{"Username": "<token>", "Secret": "refresh"}' ;;
broken.example) echo the keyring is locked; exit 1 ;;
*) echo credentials not found in native keychain; exit 1 ;;
esac`,
	})
	for text, want := range map[string]string{
		"both.example/a": "named pass:word", "nginx": "hub pass:word", "podman.example/team/a": "team pass:word", "podman.example/teams": "host pass:word",
		"helped.example/a": "helper pass:word", "token.example/a": "refresh", "unknown.example/a": "lasting pass:word", "both.example:5000/a": "",
		"moved.example/a": "",
	} {
		login, err := findLogin(t.Context(), repository(t, text), false)
		if got := strings.TrimSpace(login.Username + " " + login.Password + login.IdentityToken); got != want || err != nil {
			t.Errorf("the login for %s is %q, error %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{"broken.example/a": "the keyring is locked", "lost.example/a": "docker-credential-missing"} {
		if _, err := findLogin(t.Context(), repository(t, text), false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the login for %s fails with %v; want %q", text, err, want)
		}
	}
	if _, err := findLogin(t.Context(), repository(t, "helped.example/a"), true); !errors.Is(err, ErrNoExec) {
		t.Errorf("a helper that may not run gives %v", err)
	}
}

func TestADamagedLoginFileIsAnErrorThatQuotesNothing(t *testing.T) {
	for _, text := range []string{`{"auths": hunter2}`, `{"auths": {"r.example": {"auth": "hunter2"}}}`} {
		home(t, map[string]string{".docker/config.json": text})
		if _, err := findLogin(t.Context(), repository(t, "r.example/a"), false); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
