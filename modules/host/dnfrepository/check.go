package dnfrepository

import (
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/packages/dnf"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/lists"
)

// idSpace starts the key of a repository, in whichever file it is.
const idSpace = "dnf-repository:"

// anyFileKey is the object of which each change to a repository in an unnamed file is a part.
const anyFileKey = "dnf:repositories"

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{
		Object: fileplan.Key(s.path()),
		Shared: s.File != "",
		Absent: s.State.Absent(),
		Spares: []string{fileplan.Key(s.keyPath())},
		Reads:  []string{fileplan.Key(dnf.RepositoriesDir + "/")},
	}
	if s.Name == "main" {
		c.Refuse("name", "main is the section of dnf's own settings; choose another id")
	}
	if strings.HasSuffix(s.File, ".repo") {
		c.Refuse("file", "leave out the .repo")
	}
	if c.Absent {
		return c
	}
	c.Claims = []string{idSpace + s.Name}
	defines := s.defines() || slices.ContainsFunc([]string{"baseurl", "metalink", "mirrorlist"}, it.Waits)
	switch {
	case defines:
		c.Provides = []string{packages.RepositoriesKey}
	case s.declared() == nil && it.Unknown == nil:
		c.Refuse("name", "give a `baseurl`, `metalink` or `mirrorlist`, or else the settings to change in a repository that is there")
	case s.File == "":
		// Which file it writes is not known yet, so it takes turns with its like, after all else that writes in the folder.
		c.Object = anyFileKey
		c.Shared = true
		c.Prefers = []string{fileplan.Key(dnf.RepositoriesDir + "/")}
	}
	checkSettings(&c, s)
	checkKey(&c, it)
	return c
}

var (
	optionKey = tool.Pattern(`^[A-Za-z][A-Za-z0-9_.-]*$`)
	// An address may start with a variable.
	address = tool.Pattern(`^([a-z][a-z0-9+]*:/|\$)\S+$`)
)

func checkSettings(c *modules.Checked, s *spec) {
	for _, one := range s.settings() {
		value, _ := one.get()
		checkValue(c, one.field(), value)
		isAddress := slices.Contains([]string{"baseurl", "metalink", "mirrorlist", "gpgkey"}, one.key)
		if isAddress && slices.ContainsFunc(strings.Fields(value), func(url string) bool { return !address().MatchString(url) }) {
			c.Refuse(one.key, "each address needs a scheme, as in https://example.com/el9 or file:///srv/rpms; write a space as %%20, and a comma as %%2C")
		}
	}
	for _, key := range lists.SortedKeys(s.Options) {
		own, hasField := s.settingOf(key)
		switch {
		case !optionKey().MatchString(key):
			c.Refuse("options", "%q is not the name of a setting", key)
		case hasField:
			c.Refuse("options", "%s has a field of its own, `%s`", key, own.field())
		default:
			checkValue(c, "options."+key, s.Options[key])
		}
	}
	if s.Password != "" && s.Username == "" && s.defines() {
		c.Refuse("password", "a password needs a `username`")
	}
}

func checkValue(c *modules.Checked, field, value string) {
	switch {
	case !tool.OneLine(value):
		c.Refuse(field, "it must be one line")
	case dnf.Unquote(value) != value:
		c.Refuse(field, "dnf would drop the spaces or the quotes around it")
	}
}

func checkKey(c *modules.Checked, it *item) {
	s := &it.Spec
	isDownload := s.keyOrigin().IsURL()
	switch {
	case s.Key != "" && !packages.IsArmoured(s.Key):
		c.Refuse("key", "the key must be the text of an armoured public key; for a file or a URL use `key_source`")
	case isDownload && s.KeySHA256 == "" && !it.Waits("key_sha256"):
		c.Refuse("key_source", "a URL needs `key_sha256`; to trust whatever it serves, use `gpgkey`")
	case s.KeySHA256 != "" && s.KeySource == "" && !it.Waits("key_source"):
		c.Refuse("key_sha256", "it is the checksum of `key_source`, and there is none; nothing checks a `gpgkey`")
	case s.KeySource != "" && !isDownload:
		c.Needs = append(c.Needs, fileplan.Key(s.KeySource))
	}
	for _, option := range s.declared() {
		namesFiles := option.Key == "gpgkey" || option.Key == "baseurl" || strings.HasPrefix(option.Key, "ssl")
		for _, word := range strings.Fields(option.Value) {
			path := strings.TrimRight(strings.TrimPrefix(word, "file://"), "/")
			if namesFiles && strings.HasPrefix(path, "/") && path != s.keyPath() {
				c.Prefers = append(c.Prefers, fileplan.Key(path))
			}
		}
	}
}
