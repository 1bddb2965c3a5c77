package lossless

import (
	"math/rand/v2"
	"reflect"
	"testing"
)

func TestEveryByteComesBack(t *testing.T) {
	type record struct {
		Name  string
		Names map[string][]string
	}
	pieces := []string{"a", "é", "\xe9", "\xff", "\x00", "00", "e9", `\u0000`, "\uFFFD", `"`}
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		name := ""
		for range random.IntN(6) {
			name += pieces[random.IntN(len(pieces))]
		}
		want := record{name, map[string][]string{name: {name}}}
		var got record
		err := Unmarshal(JSON(want), &got)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q comes back as %q, with the error %v", want, got, err)
		}
	}
}

func TestReadable(t *testing.T) {
	if got := Readable("café caf\xe9"); got != `café caf\xe9` {
		t.Errorf("got %s", got)
	}
}
