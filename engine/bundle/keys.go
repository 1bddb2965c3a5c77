package bundle

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json/v2"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/nacl/secretbox"
	"golang.org/x/crypto/scrypt"
)

var errKeyType = errors.New("it is not an ECDSA P-256 key; `cosign generate-key-pair` makes one")

// Key is a public key.
type Key struct {
	public *ecdsa.PublicKey
	der    []byte
}

// String is the key's fingerprint: the checksum of its DER form.
func (k Key) String() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(k.der)) }

// Keys are those that may sign a repository's bundles. A signature by any one of them is enough.
type Keys []Key

// ParseKeys reads the public keys in a PEM text. There must be one at least.
func ParseKeys(text []byte) (Keys, error) {
	var keys Keys
	for _, block := range pemBlocks(text) {
		if block.Type != "PUBLIC KEY" {
			return nil, fmt.Errorf("it holds a block of the type %q; name the public key, such as cosign.pub", block.Type)
		}
		parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
		public, isECDSA := parsed.(*ecdsa.PublicKey)
		if err != nil || !isECDSA || public.Curve != elliptic.P256() {
			return nil, errKeyType
		}
		keys = append(keys, Key{public: public, der: block.Bytes})
	}
	if keys == nil {
		return nil, errors.New("it holds no public key in PEM form, as cosign.pub does")
	}
	return keys, nil
}

// Encode gives the same text for the same keys, in whichever order they are.
func (keys Keys) Encode() string {
	var blocks []string
	for _, key := range keys {
		blocks = append(blocks, string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: key.der})))
	}
	slices.Sort(blocks)
	return strings.Join(slices.Compact(blocks), "")
}

// signed reports whether one of the keys has made a signature of a message.
func (keys Keys) signed(message, signature []byte) bool {
	sum := sha256.Sum256(message)
	return slices.ContainsFunc(keys, func(key Key) bool { return ecdsa.VerifyASN1(key.public, sum[:], signature) })
}

// pemBlocks passes over a byte order mark, and over the curve's name that OpenSSL writes before a key.
func pemBlocks(text []byte) []*pem.Block {
	var blocks []*pem.Block
	text = bytes.ReplaceAll(text, []byte("\ufeff"), nil)
	for {
		block, rest := pem.Decode(text)
		if block == nil {
			return blocks
		}
		if block.Type != "EC PARAMETERS" {
			blocks = append(blocks, block)
		}
		text = rest
	}
}

// ParseSigningKey reads a private key: one of cosign's, or an unencrypted one in PEM. It asks for the password only if it needs one.
func ParseSigningKey(text []byte, password func() ([]byte, error)) (*ecdsa.PrivateKey, error) {
	blocks := pemBlocks(text)
	if blocks == nil {
		return nil, errors.New("it holds no private key in PEM form, as cosign.key does")
	}
	block := blocks[0]
	switch block.Type {
	case "ENCRYPTED SIGSTORE PRIVATE KEY", "ENCRYPTED COSIGN PRIVATE KEY":
		der, err := decryptKey(block.Bytes, password)
		if err != nil {
			return nil, err
		}
		return parsePrivateKey(der)
	case "PUBLIC KEY":
		return nil, errors.New("it is a public key; name the private one, such as cosign.key")
	}
	if strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED") {
		return nil, errors.New("it is encrypted, but not by cosign; decrypt it, and let `cosign import-key-pair` encrypt it")
	}
	return parsePrivateKey(block.Bytes)
}

// parsePrivateKey reads SEC 1 or PKCS #8.
func parsePrivateKey(der []byte) (*ecdsa.PrivateKey, error) {
	key, err := x509.ParseECPrivateKey(der)
	if err != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(der) // What is neither is no such key.
		key, _ = parsed.(*ecdsa.PrivateKey)
	}
	if key == nil || key.Curve != elliptic.P256() {
		return nil, errKeyType
	}
	return key, nil
}

// encryptedKey is what the PEM block of a cosign key holds.
type encryptedKey struct {
	KDF struct {
		Name   string `json:"name"`
		Params struct {
			N uint32 `json:"N"`
			R uint8  `json:"r"`
			P uint8  `json:"p"`
		} `json:"params"`
		Salt []byte `json:"salt"`
	} `json:"kdf"`
	Cipher struct {
		Name  string   `json:"name"`
		Nonce [24]byte `json:"nonce"`
	} `json:"cipher"`
	Ciphertext []byte `json:"ciphertext"`
}

// maxScryptCost bounds N × r × p, and so the memory for opening a key to 1 GiB. A key of cosign's takes 64 MiB.
const maxScryptCost = 1 << 23

func decryptKey(data []byte, password func() ([]byte, error)) ([]byte, error) {
	errDamaged := errors.New("it is damaged, or encrypted in a way that this trueup does not know")
	var key encryptedKey
	err := json.Unmarshal(data, &key)
	params := key.KDF.Params
	cost := int64(params.N) * int64(params.R) * int64(params.P)
	isKnown := key.KDF.Name == "scrypt" && key.Cipher.Name == "nacl/secretbox"
	if err != nil || !isKnown || cost == 0 || cost > maxScryptCost {
		return nil, errDamaged
	}
	phrase, err := password()
	if err != nil {
		return nil, err
	}
	secret, err := scrypt.Key(phrase, key.KDF.Salt, int(params.N), int(params.R), int(params.P), 32)
	if err != nil {
		return nil, errDamaged
	}
	der, opened := secretbox.Open(nil, key.Ciphertext, &key.Cipher.Nonce, (*[32]byte)(secret))
	if !opened {
		return nil, errors.New("the password does not open it; put the right one in COSIGN_PASSWORD")
	}
	return der, nil
}
