package unpack

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// arMagic starts an ar archive, which is what a Debian package is.
const arMagic = "!<arch>\n"

// arMember finds the first member of an ar archive whose name has a prefix.
func arMember(archive io.ReaderAt, prefix string) (io.Reader, error) {
	var header [60]byte
	offset := int64(len(arMagic))
	for {
		if _, err := archive.ReadAt(header[:], offset); err != nil {
			return nil, fmt.Errorf("it has no %s: %w", prefix, err)
		}
		offset += int64(len(header))
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[48:58])), 10, 63)
		if err != nil {
			return nil, fmt.Errorf("it is damaged: %w", err)
		}
		if strings.HasPrefix(string(header[:16]), prefix) {
			return io.NewSectionReader(archive, offset, int64(size)), nil
		}
		// Each member starts at an even offset.
		offset += int64(size + size%2)
	}
}
