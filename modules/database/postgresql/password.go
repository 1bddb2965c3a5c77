package postgresql

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	scramPrefix = "SCRAM-SHA-256$"
	// scramRounds is the server's own default.
	scramRounds = 4096
	// maxRounds bounds the work of a comparison: a role may store any verifier for itself.
	maxRounds = 1 << 20
)

// scramVerifier is what the server stores for a password, as RFC 5802 and RFC 5803 define it.
func scramVerifier(password string, salt []byte, rounds int) (string, error) {
	salted, err := pbkdf2.Key(sha256.New, password, salt, rounds, sha256.Size)
	if err != nil {
		return "", err
	}
	sign := func(text string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	storedKey := sha256.Sum256(sign("Client Key"))
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s%d:%s$%s:%s", scramPrefix, rounds, encode(salt), encode(storedKey[:]), encode(sign("Server Key"))), nil
}

// parseSCRAM gives the parameters of a verifier, and reports whether it is one.
func parseSCRAM(verifier string) (salt []byte, rounds int, ok bool) {
	rest, isSCRAM := strings.CutPrefix(verifier, scramPrefix)
	parts := strings.FieldsFunc(rest, func(r rune) bool { return r == ':' || r == '$' })
	if !isSCRAM || len(parts) != 4 {
		return nil, 0, false
	}
	for _, encoded := range parts[2:] {
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(key) != sha256.Size {
			return nil, 0, false
		}
	}
	rounds, roundsErr := strconv.Atoi(parts[0])
	salt, saltErr := base64.StdEncoding.DecodeString(parts[1])
	return salt, rounds, roundsErr == nil && saltErr == nil && rounds > 0
}

func md5Verifier(password, role string) string {
	sum := md5.Sum([]byte(password + role))
	return "md5" + hex.EncodeToString(sum[:])
}

// isVerifier reports whether the server would store a text as it is. Any other it takes for the password itself.
func isVerifier(text string) bool {
	digits, isMD5 := strings.CutPrefix(text, "md5")
	if isMD5 {
		return len(digits) == 2*md5.Size && strings.Trim(digits, "0123456789abcdef") == ""
	}
	_, _, isSCRAM := parseSCRAM(text)
	return isSCRAM
}

// matches reports whether a stored verifier is that of a password.
func matches(verifier, password, role string) bool {
	salt, rounds, isSCRAM := parseSCRAM(verifier)
	if !isSCRAM || rounds > maxRounds {
		return verifier == md5Verifier(password, role)
	}
	expected, err := scramVerifier(password, salt, rounds)
	return err == nil && expected == verifier
}

// newVerifier hashes a password here, as the server would, so that the password itself is never sent.
func newVerifier(c *cluster, password, role string) (string, error) {
	if c.HashesWithMD5 {
		return md5Verifier(password, role), nil
	}
	salt := make([]byte, 16)
	rand.Read(salt)
	return scramVerifier(password, salt, scramRounds)
}

// mayBeRewritten reports whether SASLprep (RFC 4013) may change a password before a client hashes it. Clients differ on when it does.
func mayBeRewritten(password string) bool {
	isMapped := func(r rune) bool {
		isInvisible := unicode.In(r, unicode.Cf, unicode.Variation_Selector) || r == '\u034f' || r == '\u1806'
		isOddSpace := r != ' ' && unicode.Is(unicode.Zs, r)
		return isInvisible || isOddSpace
	}
	return !norm.NFKC.IsNormalString(password) || strings.ContainsFunc(password, isMapped)
}
