package lxd

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// concealed stands for a value of which the server only says that it is set, such as its trust password. Such a value
// is compared with a salted hash in the state directory. Without that, it is simply set again.
const concealed = "(set)"

const hashIterations = 20_000

// hashPath is where the hash of a concealed key's value is kept.
func hashPath(client project.Client, key string) string {
	name := sha256.Sum256([]byte(client.Key(project.Servers, key)))
	return filepath.Join(client.Env().StateDir, "lxd", fmt.Sprintf("%x", name))
}

// saltedHash gives the text of a record: the salt, a space and the hash.
func saltedHash(salt, value string) (string, error) {
	hash, err := pbkdf2.Key(sha256.New, value, []byte(salt), hashIterations, sha256.Size)
	if err != nil {
		return "", err
	}
	return salt + " " + hex.EncodeToString(hash), nil
}

// matchesRecordedHash reports whether a value is the one that a concealed key was last given from here.
func matchesRecordedHash(client project.Client, key, value string) (bool, error) {
	record, err := os.ReadFile(hashPath(client, key))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	salt, _, _ := strings.Cut(string(record), " ")
	expected, err := saltedHash(salt, value)
	if err != nil {
		return false, err
	}
	return string(record) == expected, nil
}

func recordHash(client project.Client, key, value string) error {
	record, err := saltedHash(rand.Text(), value)
	if err != nil {
		return err
	}
	file := hashPath(client, key)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(file, 0o600, []byte(record))
}
