package lxd

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

type serverSpec struct {
	project.Location
	project.Settings
}

type serverStep struct {
	// Set holds only the keys that change.
	Set  project.Keys `json:"set"`
	ETag string       `json:"etag"`
}

// serverPatch is the body of a write that leaves the other keys as they are.
type serverPatch struct {
	Config map[string]string `json:"config"`
}

func serverKind() modules.Kind {
	return project.Definition[serverSpec, serverStep]{
		Info:   modules.Info{Name: project.Servers.Kind},
		Check:  checkServer,
		Plan:   planServer,
		Apply:  applyServer,
		Export: exportServer,
	}.Define(schemas)
}

func serverKey(client project.Client) string { return client.Key(project.Servers, "config") }

func checkServer(client project.Client, spec *serverSpec) modules.Checked {
	checked := modules.Checked{Object: serverKey(client)}
	for _, key := range []string{"storage.backups_volume", "storage.images_volume"} {
		volume := spec.Config[key]
		if volume != "" {
			client.InDefault().Need(&checked, project.Volumes, volume)
		}
	}
	return checked
}

// readServer gives the server's configuration as it is this moment.
func readServer(ctx context.Context, client project.Client) (live *project.Object, etag string, err error) {
	var server api.Server
	etag, err = client.InDefault().Get(ctx, "", &server)
	if err != nil {
		return nil, "", err
	}
	live = &project.Object{Config: map[string]string{}}
	for key, value := range server.Config {
		text, isShown := value.(string)
		if !isShown {
			text = concealed
		}
		live.Config[key] = text
	}
	return live, etag, nil
}

func planServer(ctx context.Context, client project.Client, spec *serverSpec, step *serverStep) (modules.Plan, error) {
	live, etag, err := readServer(ctx, client)
	if err != nil {
		return modules.Plan{}, err
	}
	want := spec.ApplyTo(project.Servers, live)
	if maps.Equal(live.Config, want.Config) {
		return modules.Plan{}, nil
	}
	known, err := client.Catalog(ctx, project.Servers.Noun)
	if err != nil {
		return modules.Plan{}, err
	}
	if err := client.Validate(ctx, project.Servers, live, want); err != nil {
		return modules.Plan{}, err
	}
	var plan modules.Plan
	step.Set = project.Keys{}
	step.ETag = etag
	for _, change := range project.Diff(live, want) {
		key := strings.TrimPrefix(change.Path, "config.")
		same, err := isSameValue(client, key, known[key], live.Config[key], want.Config[key])
		if err != nil {
			return modules.Plan{}, err
		}
		if same {
			continue
		}
		step.Set[key] = want.Config[key]
		if known[key].IsBool() { // LXD 5.0 takes a switch that is unset for one that is off
			step.Set[key] = cmp.Or(want.Config[key], known[key].Default)
		}
		change.Private = project.IsPrivate(key) && !strings.HasPrefix(key, "user.")
		plan.Action = modules.Update
		plan.Changes = append(plan.Changes, change)
	}
	return plan, nil
}

// isSameValue reports whether a key has the wanted value, though the server shows it otherwise or not at all.
func isSameValue(client project.Client, key string, info project.KeyInfo, live, want string) (bool, error) {
	if live == concealed && want != "" {
		return matchesRecordedHash(client, key, want)
	}
	return info.Normalize(live) == info.Normalize(want), nil
}

func applyServer(ctx context.Context, client project.Client, _ *serverSpec, step *serverStep) (modules.Outputs, error) {
	request := lxdconn.Request{Method: http.MethodPatch, Body: serverPatch{Config: step.Set}, ETag: step.ETag}
	if err := client.InDefault().Send(ctx, request); err != nil {
		return nil, project.StaleOnConflict(err, "the server's configuration")
	}
	now, _, err := readServer(ctx, client)
	if err != nil {
		return nil, err
	}
	for key, value := range step.Set {
		if now.Config[key] == concealed {
			err = errors.Join(err, recordHash(client, key, value))
		}
	}
	return nil, err
}

// exportServer also names what the server holds that no kind manages.
func exportServer(ctx context.Context, client project.Client, _ []string) ([]modules.Exported, error) {
	live, _, err := readServer(ctx, client)
	if err != nil {
		return nil, err
	}
	exported := modules.Exported{ID: "server", Object: serverKey(client)}
	for _, key := range slices.Sorted(maps.Keys(live.Config)) {
		if live.Config[key] == concealed {
			delete(live.Config, key)
			exported.Note += key + " is set, and the server does not show it.\n"
		}
	}
	spec := serverSpec{Location: client.Location()}
	spec.Settings, exported.Private = project.Describe(project.Servers, live)
	exported.Spec = modules.JSON(spec)
	notes, err := client.OmittedOfServer(ctx)
	if err != nil {
		return nil, err
	}
	return append(notes, exported), nil
}
