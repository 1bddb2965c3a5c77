package registry

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// ErrCorrupt says that content is not what its digest or its size promises.
var ErrCorrupt = errors.New("the content is corrupt")

// Describe gives the descriptor of content.
func Describe(kind types.MediaType, data []byte) v1.Descriptor {
	sum := sha256.Sum256(data)
	return v1.Descriptor{
		MediaType: kind,
		Size:      int64(len(data)),
		Digest:    v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])},
	}
}

// Check fails unless data has a digest.
func Check(digest v1.Hash, data []byte) error {
	_, err := io.Copy(io.Discard, Verified(io.NopCloser(bytes.NewReader(data)), v1.Descriptor{Digest: digest, Size: int64(len(data))}))
	return err
}

// Verified reads a blob, and fails in place of giving its last bytes if they are not
// the described ones. So whoever receives the stream never holds a whole wrong blob.
func Verified(body io.ReadCloser, blob v1.Descriptor) io.ReadCloser {
	v := &verifier{ReadCloser: body, digest: blob.Digest, left: blob.Size}
	v.hash, v.err = v1.Hasher(blob.Digest.Algorithm)
	if blob.Size < 0 {
		v.err = fmt.Errorf("%w: the size of %s is negative", ErrCorrupt, blob.Digest)
	}
	return v
}

type verifier struct {
	io.ReadCloser
	digest v1.Hash
	hash   hash.Hash
	left   int64
	err    error
}

func (v *verifier) Read(p []byte) (n int, err error) {
	if v.err != nil {
		return 0, v.err
	}
	if v.left > 0 {
		n, v.err = v.ReadCloser.Read(p[:min(int64(len(p)), v.left)])
		v.hash.Write(p[:n])
		v.left -= int64(n)
	}
	switch {
	case v.left == 0 && hex.EncodeToString(v.hash.Sum(nil)) == v.digest.Hex:
		v.err = io.EOF
	case v.left == 0 || errors.Is(v.err, io.EOF):
		v.err = fmt.Errorf("%w: what was read does not match %s", ErrCorrupt, v.digest)
		return 0, v.err
	}
	return n, v.err
}
