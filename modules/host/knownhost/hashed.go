package knownhost

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"hash"
	"strings"
)

// hashPrefix starts a hashed name, which goes on "SALT|HMAC".
const hashPrefix = "|1|"

func hashName(name string, salt []byte) string {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return hashPrefix + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// hashedName can be tried against many names, by one goroutine. One that is damaged is no name's.
type hashedName struct {
	mac hash.Hash
	sum []byte
	// tried is room for a name, and then for its sum.
	tried []byte
}

func parseHashed(text string) *hashedName {
	encodedSalt, encodedSum, _ := strings.Cut(strings.TrimPrefix(text, hashPrefix), "|")
	salt, errSalt := base64.StdEncoding.DecodeString(encodedSalt)
	sum, errSum := base64.StdEncoding.DecodeString(encodedSum)
	if errSalt != nil || errSum != nil {
		sum = nil
	}
	return &hashedName{mac: hmac.New(sha1.New, salt), sum: sum}
}

func (h *hashedName) is(name string) bool {
	h.tried = append(h.tried[:0], name...)
	h.mac.Reset()
	h.mac.Write(h.tried)
	h.tried = h.mac.Sum(h.tried[:0])
	return hmac.Equal(h.tried, h.sum)
}

// hashedNames holds those of a file by their text. Each has its own salt, so every name must be tried against them all.
type hashedNames map[string]*hashedName

func (all hashedNames) parse(text string) *hashedName {
	parsed := all[text]
	if parsed == nil {
		parsed = parseHashed(text)
		all[text] = parsed
	}
	return parsed
}
