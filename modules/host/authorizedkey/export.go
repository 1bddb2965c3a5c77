package authorizedkey

import (
	"context"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/accounts"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// export describes the keys of the named users, or else of root and of those who are not the system's own.
func (k kind) export(ctx context.Context, env modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	view := k.system.View(env)
	users, err := accounts.ExportNames(ctx, view, "user", request.Names)
	if err != nil {
		return nil, err
	}
	if len(request.Names) == 0 {
		users = append(users, "root")
	}
	var all []modules.Exported
	for _, user := range users {
		text, err := readKeysOf(ctx, view, user)
		if err != nil {
			return nil, err
		}
		keys := usableEntries(text)
		if keys == nil {
			continue
		}
		all = append(all, modules.Exported{
			ID:     user + "-keys",
			Object: fileObject(user),
			Spec:   modules.JSON(spec{User: user, Key: keys}),
		})
	}
	return all, nil
}

// readKeysOf gives the text of a user's file. It is empty if there is no such user or file.
func readKeysOf(ctx context.Context, view *tool.View, user string) (string, error) {
	owner, err := FindOwner(ctx, view, user)
	if err != nil || owner == nil {
		return "", err
	}
	place, err := view.Find("user", owner.Path(keyFile))
	if err != nil {
		return "", err
	}
	var text string
	err = view.Inspect(func(files *fileplan.Draft) (err error) {
		text, err = ReadKeyFile(ctx, files, "user", place)
		return err
	})
	return text, err
}

// usableEntries lists the keys that sshd takes, with their options. An entry that is repeated is given once.
func usableEntries(text string) []string {
	var lines []string
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		e, isKey := parseEntry(line)
		usable := isKey && !e.garbled && checkOptions(e.options) == nil
		identity := e.fingerprint + " " + e.options
		if usable && !seen[identity] {
			seen[identity] = true
			lines = append(lines, e.String())
		}
	}
	return lines
}
