package aptrepository

import (
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

func check(it *item) modules.Checked {
	s := &it.Spec
	c := modules.Checked{
		Object: fileplan.Key(s.path()),
		Absent: s.State.Absent(),
		Spares: []string{fileplan.Key(s.armouredKeyring()), fileplan.Key(s.binaryKeyring())},
	}
	if c.Absent {
		return c
	}
	checkWords(&c, "architectures", s.Architectures)
	checkWords(&c, "components", s.Components)
	checkRequiredWords(&c, it, "suites", s.Suites)
	checkWords(&c, "types", s.Types)
	checkRequiredWords(&c, it, "uris", s.URIs)
	for _, uri := range s.URIs {
		checkURI(&c, uri)
	}
	if slices.ContainsFunc(s.Types, func(word string) bool { return word != "deb" && word != "deb-src" }) {
		c.Refuse("types", "each of types must be deb or deb-src")
	}
	hasComponents := len(s.Components) > 0
	for _, suite := range s.Suites {
		takesComponents := !strings.HasSuffix(suite, "/")
		if takesComponents != hasComponents && !it.Waits("components") {
			c.Refuse("suites", "a suite needs `components`, unless it is a folder that ends in /, which takes none")
		}
	}
	checkKey(&c, it)
	return c
}

func checkWords(c *modules.Checked, field string, words []string) {
	for _, word := range words {
		if word == "" || strings.ContainsAny(word, " \t") || !tool.OneLine(word) {
			c.Refuse(field, "each of %s must be one word; give several as a list", field)
			return
		}
	}
}

func checkRequiredWords(c *modules.Checked, it *item, field string, words []string) {
	if len(words) == 0 && !it.Waits(field) {
		c.Refuse("name", "%q is required", field)
	}
	checkWords(c, field, words)
}

func checkURI(c *modules.Checked, uri string) {
	parsed, err := url.Parse(uri)
	switch {
	case err != nil || parsed.Scheme == "":
		c.Refuse("uris", "each URI needs a scheme, as in https://example.com/debian or file:/srv/debs")
	case parsed.Scheme == "ppa":
		c.Refuse("uris", "apt does not know ppa:OWNER/NAME; give the address and the key that the archive's page shows")
	}
}

func checkKey(c *modules.Checked, it *item) {
	s := &it.Spec
	isDownload := s.keyOrigin().IsURL()
	switch {
	case s.Key != "" && !packages.IsArmoured(s.Key):
		c.Refuse("key", "the key must be the text of an armoured public key; for a file or a URL use `key_source`")
	case isDownload && s.KeySHA256 == "" && !it.Waits("key_sha256"):
		c.Refuse("key_source", "a URL needs `key_sha256`, so that the key is the one that you have checked")
	case strings.ContainsAny(s.SignedBy, " \t,") || !tool.OneLine(s.SignedBy):
		c.Refuse("signed_by", "apt cannot use a keyring whose path holds a space, a comma or a line break")
	case s.SignedBy != "":
		c.Needs = append(c.Needs, fileplan.Key(s.SignedBy))
	case s.KeySource != "" && !isDownload:
		c.Needs = append(c.Needs, fileplan.Key(s.KeySource))
	}
}
