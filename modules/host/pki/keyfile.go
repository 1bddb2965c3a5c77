package pki

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// keyFile is a private key as a file holds it.
type keyFile struct {
	public crypto.PublicKey
	// signer is nil for a key of OpenSSH that has a passphrase.
	signer    crypto.Signer
	isOpenSSH bool
}

var errPassphrase = errors.New("it has a passphrase")

// parseKey reads PKCS #8, PKCS #1, SEC 1 and OpenSSH's own format.
func parseKey(text []byte) (*keyFile, error) {
	block := firstBlock(text, "PRIVATE KEY")
	if block == nil {
		return nil, errors.New("it has no private key in PEM")
	}
	key := &keyFile{isOpenSSH: block.Type == "OPENSSH PRIVATE KEY"}
	private, err := ssh.ParseRawPrivateKey(pem.EncodeToMemory(block))
	locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err)
	switch {
	case isLocked && locked.PublicKey != nil:
		private = locked.PublicKey
	case isLocked || block.Type == "ENCRYPTED PRIVATE KEY":
		return nil, errPassphrase
	case err != nil:
		return nil, err
	}
	switch k := private.(type) {
	case ssh.CryptoPublicKey:
		key.public = k.CryptoPublicKey()
	case *ed25519.PrivateKey:
		key.signer = *k
		key.public = k.Public()
	case crypto.Signer:
		key.signer = k
		key.public = k.Public()
	}
	if shapeOf(key.public) == (shape{}) {
		return nil, errors.New("it is not of the type rsa, ecdsa or ed25519")
	}
	return key, nil
}

// parseSigner is parseKey for the file in a field, which is to sign something.
func parseSigner(field, path string, text []byte) (crypto.Signer, error) {
	key, err := parseKey(text)
	if err == nil && key.signer == nil {
		err = errPassphrase
	}
	if err != nil {
		return nil, modules.Fail(field, "%s cannot sign: %v; name a private key that has no passphrase", path, err)
	}
	return key.signer, nil
}

func readSigner(system *tool.System, path string) (crypto.Signer, error) {
	text, err := system.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseSigner("", path, text)
}

// publicKey gives the public half, in PKIX, of the key in a field. It is nil if the key is still to be made.
func (d *draft) publicKey(ctx context.Context, field, path string) ([]byte, error) {
	text, promised, err := d.input(ctx, field, path, keyType)
	if err != nil || promised != nil {
		return nil, err
	}
	signer, err := parseSigner(field, path, text)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKIXPublicKey(signer.Public())
}

// shape is the algorithm of a key, and its size if that can be chosen.
type shape struct {
	algorithm string
	size      int
}

func (s shape) String() string {
	if s.size == 0 {
		return s.algorithm
	}
	return fmt.Sprint(s.algorithm, " ", s.size)
}

func shapeOf(public crypto.PublicKey) shape {
	switch key := public.(type) {
	case *rsa.PublicKey:
		return shape{"rsa", key.N.BitLen()}
	case *ecdsa.PublicKey:
		return shape{"ecdsa", key.Params().BitSize}
	case ed25519.PublicKey:
		return shape{algorithm: "ed25519"}
	}
	return shape{}
}

// withDefaults is the shape of a new key.
func (s shape) withDefaults() shape {
	s.algorithm = cmp.Or(s.algorithm, "rsa")
	s.size = cmp.Or(s.size, map[string]int{"rsa": 4096, "ecdsa": 256}[s.algorithm])
	return s
}

func (s shape) generate() (crypto.Signer, error) {
	switch s.algorithm {
	case "rsa":
		return rsa.GenerateKey(rand.Reader, s.size)
	case "ecdsa":
		curves := map[int]elliptic.Curve{256: elliptic.P256(), 384: elliptic.P384(), 521: elliptic.P521()}
		return ecdsa.GenerateKey(curves[s.size], rand.Reader)
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	return key, err
}

func (s *keySpec) privateText(key crypto.Signer) ([]byte, error) {
	if s.isOpenSSH() {
		block, err := ssh.MarshalPrivateKey(key, s.Comment)
		if err != nil {
			return nil, err
		}
		return pem.EncodeToMemory(block), nil
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// publicText spells a public key in the format of the spec. It has no line ending if it is one line.
func (s *keySpec) publicText(public crypto.PublicKey, comment string) (string, error) {
	if !s.isOpenSSH() {
		der, err := x509.MarshalPKIXPublicKey(public)
		return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return "", err
	}
	line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	return strings.TrimSpace(line + " " + comment), nil
}
