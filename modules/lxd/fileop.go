package lxd

import (
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"path"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// fileOp puts New in place of Old. Either may be nil, and a file is written only if New has Content.
type fileOp struct {
	Path     string
	Old, New *hostfs.Node
	// Parent is set for a folder that another resource may be making too.
	Parent bool
}

// replaces reports whether the operation builds a file or a link, and renames it into place.
func (op fileOp) replaces() bool {
	return op.New != nil && (op.New.Type == hostfs.Link || op.New.Content != nil)
}

// stagedPath is where that is built: in a folder of its own, beside its place.
func (op fileOp) stagedPath() string {
	dir := fmt.Sprintf(".%.8x%s", sha256.Sum256([]byte(op.Path)), durable.TempSuffix)
	return path.Join(path.Dir(op.Path), dir, "new")
}

// encodedOp is a fileOp as JSON. Names are bytes there, since they need not be UTF-8 as its text must.
type encodedOp struct {
	Path   []byte       `json:"path"`
	Old    *encodedNode `json:"old,omitzero"`
	New    *encodedNode `json:"new,omitzero"`
	Parent bool         `json:"parent,omitzero"`
}

// MarshalJSON writes an encodedOp.
func (op fileOp) MarshalJSON() ([]byte, error) {
	return json.Marshal(encodedOp{Path: []byte(op.Path), Old: encodeNode(op.Old), New: encodeNode(op.New), Parent: op.Parent})
}

// UnmarshalJSON reads one.
func (op *fileOp) UnmarshalJSON(data []byte) error {
	var encoded encodedOp
	err := json.Unmarshal(data, &encoded)
	*op = fileOp{Path: string(encoded.Path), Old: encoded.Old.decode(), New: encoded.New.decode(), Parent: encoded.Parent}
	return err
}

// encodedNode is a node whose names are held beside it, as bytes.
type encodedNode struct {
	Node   hostfs.Node `json:"node"`
	Target []byte      `json:"target,omitempty"`
	Source []byte      `json:"source,omitempty"`
}

func encodeNode(node *hostfs.Node) *encodedNode {
	if node == nil {
		return nil
	}
	encoded := &encodedNode{Node: *node, Target: []byte(node.Target)}
	encoded.Node.Target = ""
	if node.Content != nil {
		data := *node.Content
		encoded.Source, data.File = []byte(data.File), ""
		encoded.Node.Content = &data
	}
	return encoded
}

func (e *encodedNode) decode() *hostfs.Node {
	if e == nil {
		return nil
	}
	e.Node.Target = string(e.Target)
	if e.Node.Content != nil {
		e.Node.Content.File = string(e.Source)
	}
	return &e.Node
}
