package accounts

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// defaults are the settings of useradd and userdel that a plan depends on.
type defaults struct {
	homesDir    string
	skeletonDir string
	mailDir     string
	homeMode    uint32
	// userGroups is set if a user's own group goes with the user.
	userGroups bool
}

// readDefaults takes the tools' built-in value for each setting that this user cannot read.
func readDefaults(ctx context.Context, view *tool.View) (*defaults, error) {
	settings := map[string]string{}
	for _, path := range []string{"/etc/login.defs", "/etc/default/useradd"} {
		text, err := view.Text(ctx, path)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		// One file has "NAME VALUE", and the other "NAME=VALUE".
		for line := range strings.Lines(text) {
			words := strings.Fields(strings.Replace(line, "=", " ", 1))
			if len(words) == 2 {
				settings[words[0]] = words[1]
			}
		}
	}
	return &defaults{
		homesDir:    cmp.Or(settings["HOME"], "/home"),
		skeletonDir: cmp.Or(settings["SKEL"], "/etc/skel"),
		mailDir:     cmp.Or(settings["MAIL_DIR"], "/var/mail"),
		homeMode:    homeMode(settings),
		userGroups:  strings.EqualFold(settings["USERGROUPS_ENAB"], "yes"),
	}, nil
}

func homeMode(settings map[string]string) uint32 {
	mode, err := strconv.ParseUint(settings["HOME_MODE"], 8, 12)
	if err == nil {
		return uint32(mode)
	}
	mask, err := strconv.ParseUint(settings["UMASK"], 8, 12)
	if err == nil {
		return 0o777 &^ uint32(mask)
	}
	return 0o755
}
