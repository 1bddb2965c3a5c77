package authorizedkey

import (
	"context"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
)

// exportKeys describes the keys of the named users, or else of root and of those who are not the system's own.
func exportKeys(ctx context.Context, env modules.Env, request modules.ExportRequest) (all []modules.Exported, err error) {
	p := fileplan.New(env)
	names, err := accounts.ExportNames(ctx, p, "user", request)
	if err != nil {
		return nil, err
	} else if len(request.Names) == 0 {
		names = append(names, "root")
	}
	_, err = p.Draft(&fileplan.Step{}, func(d *fileplan.Draft) error {
		for _, name := range names {
			keys, err := liveKeys(ctx, d, env, name)
			if err != nil {
				return err
			}
			if keys != nil {
				all = append(all, modules.Exported{ID: name + "-keys", Object: keysOf(name), Spec: modules.JSON(keySpec{User: name, Key: keys})})
			}
		}
		return nil
	})
	return all, err
}

// liveKeys lists the keys that sshd takes, with their options. An entry that is repeated is given once.
func liveKeys(ctx context.Context, d *fileplan.Draft, env modules.Env, name string) (keys []string, err error) {
	user, err := owner(ctx, d.Planner, env, name)
	if err != nil || user == nil {
		return nil, err
	}
	place, err := d.Locate("user", keyFile(user), true, true)
	if err != nil {
		return nil, err
	}
	text, err := readKeyFile(ctx, d, place)
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		key, ok := parseKey(line)
		usable := ok && !key.garbled && checkOptions(key.options) == nil
		entry := key.fingerprint + " " + key.options
		if usable && !seen[entry] {
			seen[entry] = true
			keys = append(keys, key.String())
		}
	}
	return keys, err
}
