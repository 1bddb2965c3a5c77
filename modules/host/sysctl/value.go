package sysctl

import (
	"cmp"
	"fmt"
	"math/big"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/tool"
)

// trimValue drops the space around a value, and puts spaces for the tabs that the kernel prints between numbers.
func trimValue(value string) string {
	return strings.TrimSpace(strings.ReplaceAll(value, "\t", " "))
}

// checkValue refuses what the kernel would refuse or drop, as far as the live value shows what it takes.
func checkValue(name, live, want string) error {
	f := formatOf(name)
	liveParts := f.split(live)
	wantParts := f.split(want)
	switch {
	case f == formatText && len(want) > textLimits[name]:
		return fmt.Errorf("the kernel keeps only the first %d bytes of %s", textLimits[name], name)
	case f == formatRanges && wantParts == nil:
		return fmt.Errorf("%s takes numbers and rising ranges with commas between them, as in 1,4-8", name)
	case !f.mayBeNumeric() || !areNumbers(liveParts):
		return nil
	case !areNumbers(wantParts):
		return fmt.Errorf("%s takes only whole numbers, with no unit, quote or comment", name)
	case len(wantParts) > len(liveParts):
		return fmt.Errorf("%d numbers are too many for %s, which has %d", len(wantParts), name, len(liveParts))
	}
	return nil
}

// split gives the parts of a value, each in one spelling. It is nil for ranges that are not valid.
func (f format) split(value string) []string {
	switch f {
	case formatText:
		return []string{value}
	case formatRanges:
		return mergeRanges(value)
	case formatNames:
		return tool.SortedSet(strings.Fields(strings.ReplaceAll(value, ",", " ")))
	case formatMask:
		return []string{joinMask(value)}
	case formatHexKeys:
		return splitHexKeys(value)
	case formatAddress:
		address, err := netip.ParseAddr(value)
		if err == nil {
			return []string{address.String()}
		}
	}
	return splitWords(value)
}

// splitWords spells each word that is a number in decimal.
func splitWords(value string) []string {
	words := strings.Fields(value)
	for i, word := range words {
		number := parseNumber(word)
		if number != nil {
			words[i] = number.String()
		}
	}
	return words
}

func splitHexKeys(value string) []string {
	groups := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == '-' || r == ',' || r == ' ' })
	for i, group := range groups {
		groups[i] = strings.TrimLeft(group, "0")
	}
	return groups
}

// joinMask spells a mask as one number. Each of its groups stands for 32 bits, however few digits it has.
func joinMask(value string) string {
	const groupDigits = 8
	var digits strings.Builder
	for group := range strings.SplitSeq(strings.ToLower(value), ",") {
		digits.WriteString(strings.Repeat("0", max(groupDigits-len(group), 0)))
		digits.WriteString(group)
	}
	return strings.TrimLeft(digits.String(), "0")
}

type span struct {
	low, high int64
}

// mergeRanges gives the fewest ranges that hold a set, in order, or nil if the text is no set.
func mergeRanges(value string) []string {
	var spans []span
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
		s, ok := parseSpan(part)
		if !ok {
			return nil
		}
		spans = append(spans, s)
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	merged := []string{}
	for len(spans) > 0 {
		whole := spans[0]
		for len(spans) > 0 && spans[0].low <= whole.high+1 {
			whole.high = max(whole.high, spans[0].high)
			spans = spans[1:]
		}
		merged = append(merged, fmt.Sprintf("%d-%d", whole.low, whole.high))
	}
	return merged
}

// parseSpan reads "80" or "8000-8100".
func parseSpan(text string) (span, bool) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	low := parseNumber(first)
	high := parseNumber(last)
	if low == nil || high == nil || low.Cmp(high) > 0 || high.BitLen() > 16 {
		return span{}, false
	}
	return span{low: low.Int64(), high: high.Int64()}, true
}

// rounded gives the numbers that a kernel with hz ticks in a second keeps in place of those that it is given.
func (f format) rounded(words []string, hz int64) []string {
	// With no more bits than this, a number can be multiplied by hz.
	const maxBits = 40
	var numbers []int64
	for _, word := range words {
		number, err := strconv.ParseInt(word, 10, maxBits)
		if err != nil {
			return words
		}
		numbers = append(numbers, number)
	}
	if f == formatGroups && len(numbers) == 2 && numbers[0] > numbers[1] {
		return emptyGroupRange
	}
	if len(numbers) != 1 {
		return words
	}
	return []string{strconv.FormatInt(f.round(numbers[0], hz), 10)}
}

func (f format) round(number, hz int64) int64 {
	sign := int64(cmp.Compare(number, 0))
	size := number * sign
	switch {
	case f == formatMillis:
		ticks := (size*hz + 999) / 1000
		size = (ticks*1000 + hz - 1) / hz
	case f == formatCentis:
		ticks := size * hz / 100
		size = ticks * 100 / hz
	case f == formatPowerOfTwo && size > 0:
		size = 1 << bits.Len64(uint64(size-1))
	case f == formatFlag && size > 0:
		return 1
	}
	return size * sign
}

var numberPattern = tool.Pattern(`^-?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)$`)

// parseNumber reads an integer as the kernel does: 0x10 and 020 are 16. It is nil for any other word.
func parseNumber(word string) *big.Int {
	const maxDigits = 64
	if len(word) > maxDigits || !numberPattern().MatchString(word) {
		return nil
	}
	number, _ := new(big.Int).SetString(word, 0)
	return number
}

func areNumbers(words []string) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return parseNumber(word) == nil })
}

func isZero(value string) bool {
	number := parseNumber(strings.TrimSpace(value))
	return number != nil && number.Sign() == 0
}
