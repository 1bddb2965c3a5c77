package source

import (
	"encoding/binary"

	"gopkg.in/yaml.v3"
)

// This file is the form in which a Store keeps nodes. It needs no version, since only the program that has written a file
// reads it, and no checks, since the file has a checksum. Texts are read as parts of the file, and so are not copied.

// joinRecords gives the file for those of some entries that have a record.
func joinRecords(entries []storedEntry) []byte {
	const overhead = len(checksum{}) + binary.MaxVarintLen64
	size := 0
	for _, entry := range entries {
		size += overhead + len(entry.record)
	}
	data := make([]byte, 0, size)
	for _, entry := range entries {
		if entry.record != "" {
			data = append(data, entry.sum[:]...)
			data = appendText(data, entry.record)
		}
	}
	return data
}

func splitRecords(data string) map[checksum]string {
	const usualSize = 256
	records := make(map[checksum]string, len(data)/usualSize)
	r := recordReader{rest: data}
	for r.rest != "" {
		sum := checksum([]byte(r.take(len(checksum{}))))
		records[sum] = r.text()
	}
	return records
}

// recordOf writes an entry, with its lines counted from the first, so that it holds wherever the entry moves.
func recordOf(id, resource *yaml.Node) string {
	data := appendNode(nil, id, id.Line)
	return string(appendNode(data, resource, id.Line))
}

func appendNode(data []byte, n *yaml.Node, firstLine int) []byte {
	for _, number := range []int{int(n.Kind), int(n.Style), n.Line - firstLine, n.Column, len(n.Content)} {
		data = binary.AppendVarint(data, int64(number))
	}
	data = appendText(data, n.Tag)
	data = appendText(data, n.Value)
	for _, child := range n.Content {
		data = appendNode(data, child, firstLine)
	}
	return data
}

func appendText(data []byte, text string) []byte {
	return append(binary.AppendVarint(data, int64(len(text))), text...)
}

// appendEntry adds the id and the resource of a record to the content of a mapping.
func appendEntry(content []*yaml.Node, record string, firstLine int) []*yaml.Node {
	r := recordReader{rest: record}
	id := r.node(firstLine)
	return append(content, id, r.node(firstLine))
}

type recordReader struct{ rest string }

func (r *recordReader) take(size int) string {
	taken := r.rest[:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *recordReader) number() int {
	number, size := binary.Varint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	r.take(size)
	return int(number)
}

func (r *recordReader) text() string { return r.take(r.number()) }

func (r *recordReader) node(firstLine int) *yaml.Node {
	n := &yaml.Node{}
	n.Kind = yaml.Kind(r.number())
	n.Style = yaml.Style(r.number())
	n.Line = firstLine + r.number()
	n.Column = r.number()
	n.Content = make([]*yaml.Node, r.number())
	n.Tag = r.text()
	n.Value = r.text()
	for i := range n.Content {
		n.Content[i] = r.node(firstLine)
	}
	return n
}
