// Package vault opens Ansible's vaults. Each value in one is a secret, which is read only when a run needs it.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// envelope is a vault as it is written: AES-256 in counter mode, with an HMAC.
type envelope struct{ salt, signature, ciphertext []byte }

var errDamaged = errors.New("the vault is damaged")

func parseEnvelope(text string) (envelope, error) {
	header, body, _ := strings.Cut(strings.TrimSpace(text), "\n")
	// A value in YAML may have been folded into one line.
	header, folded, _ := strings.Cut(strings.TrimSpace(header), " ")
	fields := strings.Split(header, ";")
	switch {
	case len(fields) < 3 || fields[0] != "$ANSIBLE_VAULT":
		return envelope{}, errors.New("a vault starts with $ANSIBLE_VAULT;1.1;AES256")
	case !slices.Contains([]string{"1.1", "1.2"}, fields[1]) || fields[2] != "AES256":
		return envelope{}, fmt.Errorf("the vault has the format %s with %s, and only 1.1 and 1.2 with AES256 are supported", fields[1], fields[2])
	}
	lines, err := hex.DecodeString(strings.Join(strings.Fields(folded+body), ""))
	parts := bytes.Split(lines, []byte("\n"))
	if err != nil || len(parts) != 3 {
		return envelope{}, errDamaged
	}
	for i, part := range parts {
		parts[i], err = hex.DecodeString(string(part))
		if err != nil {
			return envelope{}, errDamaged
		}
	}
	return envelope{salt: parts[0], signature: parts[1], ciphertext: parts[2]}, nil
}

// Check reports what keeps a sealed value from being read, as far as that shows without a password.
func Check(sealed string) error {
	if isReference(sealed) {
		return nil
	}
	_, err := parseEnvelope(sealed)
	return err
}

// open gives nil if the password is not the vault's.
func (e envelope) open(password string) ([]byte, error) {
	const rounds, keySize = 10_000, 32
	keys, err := pbkdf2.Key(sha256.New, password, e.salt, rounds, 2*keySize+aes.BlockSize)
	if err != nil {
		return nil, err
	}
	cipherKey, signingKey, counter := keys[:keySize], keys[keySize:2*keySize], keys[2*keySize:]
	signer := hmac.New(sha256.New, signingKey)
	signer.Write(e.ciphertext)
	if !hmac.Equal(signer.Sum(nil), e.signature) {
		return nil, nil
	}
	block, err := aes.NewCipher(cipherKey)
	if err != nil {
		return nil, err
	}
	padded := make([]byte, len(e.ciphertext))
	cipher.NewCTR(block, counter).XORKeyStream(padded, e.ciphertext)
	if len(padded) == 0 || int(padded[len(padded)-1]) > len(padded) {
		return nil, errDamaged
	}
	return padded[:len(padded)-int(padded[len(padded)-1])], nil
}
