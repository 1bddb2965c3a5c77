package unpack

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
)

const (
	cpioMagic = "070701"
	// strippedMagic starts an entry that has only a number, as in a package of rpm's format 6 or with a file of over 4 GiB.
	strippedMagic = "07070X"
	cpioTrailer   = "TRAILER!!!"
	maxPathSize   = 4096
)

// The places of the numbers in the header of an entry. Each has 8 hex digits.
const (
	cpioInode    = 0
	cpioMode     = 1
	cpioLinks    = 4
	cpioSize     = 6
	cpioNameSize = 11
	cpioNumbers  = 13
)

// cpioReader reads the archive of an RPM package, which is in cpio's "new ASCII" format.
type cpioReader struct {
	stream io.Reader
	// left is how much of the current entry's content is unread, and padding is what follows that.
	left, padding int64
	// links holds, by inode, the names of a file whose content is still to come. It comes with the last of them.
	links map[uint64][]Entry
	// repeats are the hard links to the entry that came last.
	repeats []Entry
}

func (c *cpioReader) Read(buffer []byte) (int, error) {
	if c.left == 0 {
		return 0, io.EOF
	}
	n, err := io.LimitReader(c.stream, c.left).Read(buffer)
	c.left -= int64(n)
	if c.left > 0 {
		err = cutShort(err)
	}
	return n, err
}

func (c *cpioReader) next() (Entry, error) {
	for {
		if _, err := io.CopyN(io.Discard, c.stream, c.left+c.padding); err != nil {
			return Entry{}, fmt.Errorf("it is damaged: %w", cutShort(err))
		}
		c.left = 0
		c.padding = 0
		if len(c.repeats) > 0 {
			repeat := c.repeats[0]
			c.repeats = c.repeats[1:]
			return repeat, nil
		}
		entry, numbers, err := c.readEntry()
		if err != nil {
			return Entry{}, fmt.Errorf("its archive cannot be read: %w", cutShort(err))
		}
		if entry.Name == cpioTrailer {
			return Entry{}, c.finish()
		}
		inode := numbers[cpioInode]
		awaitsContent := entry.Mode.IsRegular() && c.left == 0 && uint64(len(c.links[inode]))+1 < numbers[cpioLinks]
		if awaitsContent {
			c.links[inode] = append(c.links[inode], entry)
			continue
		}
		for _, link := range c.links[inode] {
			link.SameAs = entry.Name
			c.repeats = append(c.repeats, link)
		}
		delete(c.links, inode)
		return entry, nil
	}
}

// finish reads to the end of the stream, where its checksum is. It returns io.EOF if all is well.
func (c *cpioReader) finish() error {
	if len(c.links) > 0 {
		return errors.New("it is damaged: a hard link has no content")
	}
	if _, err := io.Copy(io.Discard, c.stream); err != nil {
		return err
	}
	return io.EOF
}

// readEntry reads a header and a name, and the target of a link.
func (c *cpioReader) readEntry() (entry Entry, numbers [cpioNumbers]uint64, err error) {
	var header [len(cpioMagic) + 8*cpioNumbers]byte
	if _, err := io.ReadFull(c.stream, header[:]); err != nil {
		return entry, numbers, err
	}
	digits, isPlain := strings.CutPrefix(string(header[:]), cpioMagic)
	if strings.HasPrefix(digits, strippedMagic) {
		return entry, numbers, errors.New("it is in rpm's format for large files, which is not supported")
	}
	if !isPlain {
		return entry, numbers, errors.New("it is damaged, or compressed in an unknown way")
	}
	for i := range numbers {
		numbers[i], err = strconv.ParseUint(digits[8*i:8*i+8], 16, 32)
		if err != nil {
			return entry, numbers, err
		}
	}
	if numbers[cpioNameSize] > maxPathSize {
		return entry, numbers, errors.New("a name is too long")
	}
	// The content starts, and the next header, at a multiple of 4.
	nameSize := int(numbers[cpioNameSize])
	name := make([]byte, nameSize+(-(len(header)+nameSize)&3))
	if _, err := io.ReadFull(c.stream, name); err != nil {
		return entry, numbers, err
	}
	c.left = int64(numbers[cpioSize])
	c.padding = -c.left & 3
	entry.Name = strings.TrimRight(string(name), "\x00")
	entry.Mode = (&tar.Header{Mode: int64(numbers[cpioMode])}).FileInfo().Mode() // tar knows the bits of a Unix mode.
	if entry.Mode.Type() == fs.ModeSymlink {
		var target []byte
		target, err = io.ReadAll(io.LimitReader(c, maxPathSize))
		entry.Target = string(target)
	}
	return entry, numbers, err
}
