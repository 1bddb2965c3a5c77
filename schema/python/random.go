package python

import (
	"crypto/sha512"
	"math/big"
	"math/bits"
)

// Random is random.Random with a seed: the Mersenne Twister MT19937, so that a seed gives what it gives in Python.
type Random struct {
	state [twisterWords]uint32
	next  int
}

const twisterWords = 624

// NewRandom takes a whole number or a text.
func NewRandom(seed any) *Random {
	number := new(big.Int)
	if text, ok := seed.(string); ok {
		sum := sha512.Sum512([]byte(text))
		number.SetBytes(append([]byte(text), sum[:]...))
	} else {
		number.Abs(big.NewInt(int64(Int(seed))))
	}
	key := make([]uint32, max((number.BitLen()+31)/32, 1))
	for bit := range number.BitLen() {
		key[bit/32] |= uint32(number.Bit(bit)) << (bit % 32)
	}
	r := &Random{next: twisterWords}
	r.seed(key)
	return r
}

// seed is the algorithm's initialisation by an array, whose constants these are.
func (r *Random) seed(key []uint32) {
	s := &r.state
	spread := func(i int) uint32 { return s[i-1] ^ s[i-1]>>30 }
	s[0] = 19650218
	for i := 1; i < twisterWords; i++ {
		s[i] = 1812433253*spread(i) + uint32(i)
	}
	i := 1
	advance := func() {
		i++
		if i == twisterWords {
			s[0] = s[i-1]
			i = 1
		}
	}
	for step := range max(twisterWords, len(key)) {
		j := step % len(key)
		s[i] = (s[i] ^ spread(i)*1664525) + key[j] + uint32(j)
		advance()
	}
	for range twisterWords - 1 {
		s[i] = (s[i] ^ spread(i)*1566083941) - uint32(i)
		advance()
	}
	s[0] = 1 << 31
}

func (r *Random) word() uint32 {
	s := &r.state
	i := r.next % twisterWords
	r.next++
	joined := s[i]&(1<<31) | s[(i+1)%twisterWords]&(1<<31-1)
	s[i] = s[(i+397)%twisterWords] ^ joined>>1 ^ (joined&1)*0x9908b0df
	y := s[i]
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Below gives a number from 0 up to a limit, which it never is.
func (r *Random) Below(limit int) int {
	if limit <= 0 {
		Raise("there is nothing to choose from")
	}
	size := bits.Len(uint(limit))
	for {
		n := int(r.word() >> max(32-size, 0))
		if size > 32 {
			n |= int(r.word()>>(64-size)) << 32
		}
		if n < limit {
			return n
		}
	}
}
