package tool

import (
	"fmt"
	"strconv"
	"strings"
)

var sizePattern = Pattern(`^(?i)(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$`)

// ParseSize gives a size in bytes, down to a whole KiB, or 0 for what is no size.
func ParseSize(text string) int64 {
	parts := sizePattern().FindStringSubmatch(text)
	if parts == nil {
		return 0
	}
	bytes, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
	if parts[2] != "" {
		bytes *= float64(int64(1024) << (10 * strings.Index("kmgt", strings.ToLower(parts[2]))))
	}
	if bytes > 1<<60 {
		return 0
	}
	return int64(bytes) &^ 1023
}

// SizeText spells a size with the largest unit that divides it.
func SizeText(bytes int64) string {
	unit := ""
	for _, next := range []string{"K", "M", "G", "T"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes /= 1024
		unit = next
	}
	return fmt.Sprint(bytes, unit)
}
