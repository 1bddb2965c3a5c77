package journal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/durable"
)

// Sensitive outputs are encrypted, so that the journal can be copied or shown without giving them away.

// keyFile, in the state directory, holds the key. It is made with the first such output.
const keyFile = "key"

// RememberSealed replaces a command's sensitive outputs. With none it forgets them. The caller must hold the lock.
func (j *Journal) RememberSealed(key string, values map[string]jsontext.Value) error {
	if len(values) == 0 {
		if j.sealed[key] != nil {
			j.change(record{Fact: sealed, Key: key, Drop: true})
		}
		return nil
	}
	aead, err := j.cipher()
	if errors.Is(err, fs.ErrNotExist) {
		aead, err = j.newCipher()
	}
	if err != nil {
		// What cannot be opened fails its readers, where no record would give them a default.
		j.change(record{Fact: sealed, Key: key, Sealed: []byte{0}})
		return err
	}
	j.change(record{Fact: sealed, Key: key, Sealed: aead.Seal(nil, nil, modules.JSON(values), nil)})
	return nil
}

// SealedOutputs are the sensitive ones of a command's last run.
func (j *Journal) SealedOutputs(key string) (map[string]jsontext.Value, error) {
	if j.sealed[key] == nil {
		return nil, nil
	}
	aead, err := j.cipher()
	var plain []byte
	if err == nil {
		plain, err = aead.Open(nil, nil, j.sealed[key], nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; restore %s, or have the command run again", err, j.keyPath())
	}
	var values map[string]jsontext.Value
	err = json.Unmarshal(plain, &values)
	return values, err
}

func (j *Journal) keyPath() string { return filepath.Join(filepath.Dir(j.path), keyFile) }

func (j *Journal) cipher() (cipher.AEAD, error) {
	key, err := os.ReadFile(j.keyPath())
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (j *Journal) newCipher() (cipher.AEAD, error) {
	err := durable.Write(j.keyPath(), 0o600, func(w io.Writer) error {
		_, err := io.CopyN(w, rand.Reader, 32)
		return err
	})
	if err != nil {
		return nil, err
	}
	return j.cipher()
}
