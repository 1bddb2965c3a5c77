package lxd

import (
	"cmp"
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

type serverSpec struct {
	where
	settings
}

type serverStep struct {
	// Set holds only the keys that change.
	Set  keys   `json:"set"`
	ETag string `json:"etag"`
}

func serverKind() kind[serverSpec, serverStep] {
	return kind[serverSpec, serverStep]{name: servers.kind, check: checkServer, plan: planServer, apply: applyServer, export: exportServer}
}

func checkServer(at site, spec *serverSpec) modules.Checked {
	c := modules.Checked{Object: at.key(servers, "config")}
	for _, key := range []string{"storage.backups_volume", "storage.images_volume"} {
		if volume := spec.Config[key]; volume != "" {
			at.in("").need(&c, volumes, volume)
		}
	}
	return c
}

// concealed stands for a value of which the server only says that it is set.
const concealed = "(set)"

func readServer(ctx context.Context, at site) (live *object, etag string, err error) {
	var server api.Server
	etag, err = at.in("").get(ctx, "", &server)
	live = &object{Config: map[string]string{}}
	for key, value := range server.Config {
		if text, shown := value.(string); shown {
			live.Config[key] = text
		} else {
			live.Config[key] = concealed
		}
	}
	return live, etag, err
}

func planServer(ctx context.Context, at site, spec *serverSpec, step *serverStep) (modules.Plan, error) {
	live, etag, err := readServer(ctx, at)
	if err != nil {
		return modules.Plan{}, err
	}
	want := spec.onto(servers, live)
	if maps.Equal(live.Config, want.Config) {
		return modules.Plan{}, nil
	}
	known, err := at.catalog(ctx, servers.noun)
	if err = cmp.Or(err, at.vet(ctx, servers, live, want)); err != nil {
		return modules.Plan{}, err
	}
	for _, change := range differences(live, want) {
		key := strings.TrimPrefix(change.Path, "config.")
		same := known[key].meaning(live.Config[key]) == known[key].meaning(want.Config[key])
		if live.Config[key] == concealed && want.Config[key] != "" {
			if same, err = at.wasSet(key, want.Config[key]); err != nil {
				return modules.Plan{}, err
			}
		}
		if same {
			want.Config = keys{key: live.Config[key]}.onto(want.Config, keepAll)
		}
	}
	plan := modules.Plan{Changes: differences(live, want)}
	step.Set, step.ETag = keys{}, etag
	for i, change := range plan.Changes {
		key := strings.TrimPrefix(change.Path, "config.")
		step.Set[key], plan.Action = want.Config[key], modules.Update
		if known[key].form == "bool" { // LXD 5.0 takes a switch that is unset for one that is off
			step.Set[key] = cmp.Or(want.Config[key], known[key].fallback)
		}
		plan.Changes[i].Private = private(key) && !hasPrefix(key, "user.")
	}
	return plan, nil
}

func applyServer(ctx context.Context, at site, _ *serverSpec, step *serverStep) (modules.Outputs, error) {
	err := at.in("").send(ctx, lxdconn.Request{Method: http.MethodPatch, Body: map[string]keys{"config": step.Set}, ETag: step.ETag})
	if err != nil {
		return nil, staleOnConflict(err, "the server's configuration", true)
	}
	now, _, err := readServer(ctx, at)
	for key, value := range step.Set {
		if now.Config[key] == concealed {
			err = errors.Join(err, at.recordSet(key, value))
		}
	}
	return nil, err
}

// recordPath is where the salted hash of a concealed value is kept. Without it, the value is simply set again.
func (at site) recordPath(key string) string {
	return filepath.Join(at.env.StateDir, "lxd", fmt.Sprintf("%x", sha256.Sum256([]byte(at.key(servers, key)))))
}

func salted(salt, value string) (string, error) {
	hash, err := pbkdf2.Key(sha256.New, value, []byte(salt), 20_000, sha256.Size)
	return salt + " " + hex.EncodeToString(hash), err
}

func (at site) wasSet(key, value string) (bool, error) {
	record, err := os.ReadFile(at.recordPath(key))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	salt, _, _ := strings.Cut(string(record), " ")
	expected, err := salted(salt, value)
	return string(record) == expected, err
}

func (at site) recordSet(key, value string) error {
	record, err := salted(rand.Text(), value)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(at.recordPath(key)), 0o700)); err != nil {
		return err
	}
	return durable.WriteFile(at.recordPath(key), 0o600, []byte(record))
}

func exportServer(ctx context.Context, at site, _ []string) ([]modules.Exported, error) {
	live, _, err := readServer(ctx, at)
	if err != nil {
		return nil, err
	}
	out := modules.Exported{ID: "server", Object: at.key(servers, "config")}
	for _, key := range slices.Sorted(maps.Keys(live.Config)) {
		if live.Config[key] == concealed {
			delete(live.Config, key)
			out.Note += key + " is set, and the server does not show it.\n"
		}
	}
	out.Spec = modules.JSON(serverSpec{at.where(), describe(servers, live, &out)})
	notes, err := at.omittedOfServer(ctx)
	return append(notes, out), err
}
