package unpack

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
)

// rpmMagic starts the lead of an RPM package. After the lead come its signatures, its header and a compressed cpio archive.
const (
	rpmMagic    = "\xed\xab\xee\xdb"
	rpmLeadSize = 96
	headerMagic = "\x8e\xad\xe8\x01"
)

// The limits that rpm itself sets on a header.
const (
	maxTags       = 0xffff
	maxHeaderSize = 256 << 20
)

// The types of a tag's values that are read.
const (
	typeInt16       = 3
	typeInt32       = 4
	typeString      = 6
	typeStringArray = 8
)

// RPMHeader describes an RPM package, by tags of rpm's numbering.
type RPMHeader struct {
	entries map[uint32]headerEntry
	store   []byte
}

// headerEntry says where in the store the values of a tag are.
type headerEntry struct {
	Tag, Type, Offset, Count uint32
}

// ReadRPMHeader reads the header of a package's file. It checks no signature.
func ReadRPMHeader(name string) (*RPMHeader, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readHeaders(bufio.NewReader(f))
}

// readHeaders reads up to the archive, and gives the main header.
func readHeaders(stream *bufio.Reader) (*RPMHeader, error) {
	damaged := func(err error) error { return fmt.Errorf("it is damaged, or is not an RPM package: %w", err) }
	if _, err := stream.Discard(rpmLeadSize); err != nil {
		return nil, damaged(cutShort(err))
	}
	signatures, err := readHeader(stream)
	if err != nil {
		return nil, damaged(cutShort(err))
	}
	// The main header starts at a multiple of 8.
	if _, err := stream.Discard(-len(signatures.store) & 7); err != nil {
		return nil, damaged(cutShort(err))
	}
	header, err := readHeader(stream)
	if err != nil {
		return nil, damaged(cutShort(err))
	}
	return header, nil
}

// cutShort keeps the end of a stream, where more must follow, from being taken for the end of its entries.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func readHeader(stream io.Reader) (*RPMHeader, error) {
	var intro struct {
		Magic      [4]byte
		_          uint32
		Tags, Size uint32
	}
	if err := binary.Read(stream, binary.BigEndian, &intro); err != nil {
		return nil, err
	}
	if string(intro.Magic[:]) != headerMagic || intro.Tags > maxTags || intro.Size > maxHeaderSize {
		return nil, errors.New("a header is not valid")
	}
	entries := make([]headerEntry, intro.Tags)
	if err := binary.Read(stream, binary.BigEndian, entries); err != nil {
		return nil, err
	}
	header := &RPMHeader{entries: map[uint32]headerEntry{}, store: make([]byte, intro.Size)}
	for _, entry := range entries {
		if entry.Offset > intro.Size {
			return nil, errors.New("a tag lies outside its header")
		}
		header.entries[entry.Tag] = entry
	}
	_, err := io.ReadFull(stream, header.store)
	return header, err
}

// Strings gives the values of a tag that holds text. It is nil for any other.
func (h *RPMHeader) Strings(tag uint32) []string {
	entry := h.entries[tag]
	if entry.Type != typeString && entry.Type != typeStringArray {
		return nil
	}
	var values []string
	rest := h.store[entry.Offset:]
	for range entry.Count {
		value, after, isWhole := bytes.Cut(rest, []byte{0})
		if !isWhole {
			break
		}
		values = append(values, string(value))
		rest = after
	}
	return values
}

// Numbers gives the values of a tag that holds numbers of 16 or 32 bits. It is nil for any other.
func (h *RPMHeader) Numbers(tag uint32) []uint32 {
	entry := h.entries[tag]
	var values []uint32
	rest := h.store[entry.Offset:]
	for range entry.Count {
		switch {
		case entry.Type == typeInt16 && len(rest) >= 2:
			values = append(values, uint32(binary.BigEndian.Uint16(rest)))
			rest = rest[2:]
		case entry.Type == typeInt32 && len(rest) >= 4:
			values = append(values, binary.BigEndian.Uint32(rest))
			rest = rest[4:]
		default:
			return values
		}
	}
	return values
}

func (r *Reader) readRPM(buffered *bufio.Reader) error {
	if _, err := readHeaders(buffered); err != nil {
		return err
	}
	first, _ := buffered.Peek(6) // A shorter archive fails as a cpio.
	stream, err := r.decompress(buffered, string(first))
	if err != nil {
		return err
	}
	archive := &cpioReader{stream: stream, links: map[uint64][]Entry{}}
	r.Reader = archive
	r.next = archive.next
	return nil
}
